"""A colonoscopy's results, coded."""

from collections.abc import Iterator

from endoscore.edge.programs.codes import Code
from endoscore.edge.programs.colitis.clinical import MAYO, SEGMENT_CODES
from endoscore.edge.programs.colitis.manifest import ColitisManifest
from endoscore.edge.programs.observations import Author, Observation, SignedRecord


def scale_code(manifest: ColitisManifest) -> Code:
    if manifest.scale.name == MAYO.name:
        return Code("project", "mes", "Mayo endoscopic subscore")
    return Code("project", "-".join(manifest.scale.name.lower().split()), manifest.scale.name)


def observations_of(manifest: ColitisManifest, record: SignedRecord) -> Iterator[Observation]:
    code = scale_code(manifest)
    grades = manifest.scale.grades

    def graded(subject: str, by: Author, grade: int | None) -> Observation:
        meaning = "" if grade is None else grades[grade].name
        return Observation(
            subject, code, by, grade, f"0-{len(grades) - 1}", meaning, SEGMENT_CODES.get(subject)
        )

    if "grade" in record:
        yield graded("", "clinician", record["grade"])
    yield graded("", "model", record["model"])
    for segment, grade in record["segments"].items():
        if grade is not None:
            yield graded(segment, "reviewed", grade)
    if record["mmes"] is not None:
        yield Observation(
            "",
            Code("project", "mmes", "Modified Mayo endoscopic score"),
            "reviewed",
            record["mmes"],
        )
    if record["uceis"] is not None and code.code != "uceis":
        yield Observation(
            "", Code("project", "uceis", "UCEIS"), "clinician", record["uceis"], "0-8"
        )
