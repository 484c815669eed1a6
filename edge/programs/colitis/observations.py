"""A colonoscopy's results, coded."""

from collections.abc import Iterator

from endoscore.edge.programs.codes import Code
from endoscore.edge.programs.colitis.clinical import DETAILS, MAYO, SEGMENT_CODES, UCEIS
from endoscore.edge.programs.colitis.manifest import ColitisManifest
from endoscore.edge.programs.colitis.results import ColitisResults
from endoscore.edge.programs.observations import Author, Grades, Observation


def scale_code(manifest: ColitisManifest) -> Code:
    if manifest.scale.name == MAYO.name:
        return Code("project", "mes", "Mayo endoscopic subscore")
    return Code("project", "-".join(manifest.scale.name.lower().split()), manifest.scale.name)


def _details(results: ColitisResults) -> Iterator[Observation]:
    def said(
        code: str, title: str, value: float | str, scale: str = "", meaning: str = ""
    ) -> Observation:
        return Observation("", Code("project", code, title), "clinician", value, scale, meaning)

    entered = results.entered
    for item, levels in UCEIS.items():
        if isinstance(level := entered.get(item), int):
            yield said(
                f"uceis-{item}", f"UCEIS, {item}", level, f"0-{len(levels) - 1}", levels[level]
            )
    if (extent := entered.get("extent")) is not None:
        yield said("extent", "Extent of inflammation", extent, "cm")
    for name, (title, _) in DETAILS.items():
        if name != "procedure" and (choice := entered.get(name)):
            yield said(name, title, choice)
    if results.withdrawal_s is not None:
        yield said("withdrawal", "Withdrawal time", round(results.withdrawal_s / 60, 1), "minutes")


def observations_of(
    manifest: ColitisManifest, results: ColitisResults, grades: Grades
) -> Iterator[Observation]:
    code = scale_code(manifest)
    steps = manifest.scale.grades

    def graded(subject: str, by: Author, grade: int | None) -> Observation:
        meaning = "" if grade is None else steps[grade].name
        return Observation(
            subject, code, by, grade, f"0-{len(steps) - 1}", meaning, SEGMENT_CODES.get(subject)
        )

    if grades.is_signed:
        yield graded("", "clinician", grades.clinician)
    yield graded("", "model", grades.model)
    for segment, grade in results.segments.items():
        if grade is not None:
            is_own = segment in results.clinicians_segments
            yield graded(segment, "clinician" if is_own else "reviewed", grade)
    if results.mmes is not None:
        mmes = Code("project", "mmes", "Modified Mayo endoscopic score")
        by: Author = "clinician" if results.clinicians_segments else "reviewed"
        yield Observation("", mmes, by, results.mmes)
    if results.uceis is not None and code.code != "uceis":
        yield Observation("", Code("project", "uceis", "UCEIS"), "clinician", results.uceis, "0-8")
    yield from _details(results)
