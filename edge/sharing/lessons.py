"""What signed cases can teach: only pictures on which the clinician gave a word of their own."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from edge.programs.hysteroscopy import FACTORS
from edge.programs.questions import REJECTED
from edge.sheets import as_csv
from edge.store.assessment import Assessment
from edge.store.cases import Case
from edge.store.history import RETRACTED, signed_ids
from edge.store.procedures import Store
from edge.store.sheet import Sheet
from engines.bundle import digest
from engines.errors import InputError
from engines.manifest import ColitisManifest, Manifest, Program, Scale, SkinManifest

Labels = dict[str, str]  # the columns of a data set's table


class Lesson(NamedTuple):
    picture: Path
    labels: Labels


class Taught(NamedTuple):
    """One case's lessons. Both names are keyed pseudonyms."""

    id: int
    case: str
    patient: str
    revision: int
    manifest: Manifest
    lessons: list[Lesson]


def _graded(case: Case, assessment: Assessment, scale: Scale) -> Iterator[tuple[str, Labels]]:
    findings, signed = assessment.findings, case.signatures()[-1]["grade"]
    for exhibit in assessment.exhibits:
        time = exhibit.picture.time
        # A signature confirms the frame that set the score, and says nothing of the others.
        confirmed = exhibit.role == "sets the score" and exhibit.grade == signed
        if findings.regraded.get(time, 0) is None:
            yield exhibit.picture.file, {"usable": "no"}
        elif exhibit.grade is not None and (time in findings.regraded or confirmed):
            if not scale.descriptors:
                yield exhibit.picture.file, {"grade": str(exhibit.grade)}
            elif exhibit.levels:
                levels = zip(scale.descriptors, exhibit.levels, strict=True)
                yield exhibit.picture.file, {one.name: str(level) for one, level in levels}


def _answered(sheet: Sheet, manifest: Manifest, rater: str) -> Iterator[tuple[str, Labels]]:
    for line in sheet.lines:
        if isinstance(manifest, SkinManifest):
            said = line.clinician
            if labels := {one.heading: said[one.key] for one in manifest.signs if one.key in said}:
                yield line.file, {**labels, "rater": rater}
        elif label := line.clinician.get("label"):
            if manifest.program == "ema" and label != REJECTED:
                yield line.original, {"label": label}
            # Beside another lesion, whose box nobody judged, it would teach a miss.
            elif manifest.program == "hysteroscopy" and line.content["alone"]:
                box = {**line.content["box"], "label": label} if label != REJECTED else {}
                known = {name: sheet.findings.entries.get(name, "") for name in FACTORS}
                yield line.file, {name: str(value) for name, value in (box | known).items()}


def taught(store: Store, program: Program, unshared: bool = False) -> Iterator[Taught]:
    for number in signed_ids(store, program, unshared):
        case = Case(store, number, "")
        procedure, signature = case.procedure, case.signatures()[-1]
        assessed, manifest = case.assess(), procedure.manifest
        if isinstance(assessed, Sheet):
            rater = store.pseudonym("rater", signature["clinician"])
            found = _answered(assessed, manifest, rater)
        else:
            assert isinstance(manifest, ColitisManifest)
            found = _graded(case, assessed, manifest.scale)
        lessons = [Lesson(store.data / file, labels) for file, labels in found]
        patient = store.patient_pseudonym(procedure.patient.number, procedure.uid)
        names = store.pseudonym("case", procedure.uid), patient
        present = [
            one for one in lessons if one.picture.exists() and signature["reason"] != RETRACTED
        ]
        yield Taught(number, *names, signature["id"], manifest, present)


def write_dataset(out: Path, rows: Iterable[tuple[bytes, str, Labels]]) -> int:
    """Write pictures, each with its suffix and its labels, as a folder that `train` reads."""
    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out}: already exists. Name a new folder.")
    (out / "pictures").mkdir(0o700, parents=True)
    table: dict[str, Labels] = {}
    for content, suffix, labels in rows:
        name = f"pictures/{digest(content)[:20]}{suffix}"
        (out / name).write_bytes(content)
        table[name] = {"file": name, **labels}
    columns = tuple(
        dict.fromkeys(["file", "patient", *(key for row in table.values() for key in row)])
    )
    filled = ([row.get(column, "") for column in columns] for row in table.values())
    (out / "labels.csv").write_text(as_csv([columns, *filled]), encoding="utf-8", newline="")
    return len(table)


def export_lessons(store: Store, program: Program, out: Path, scale: Scale | None = None) -> int:
    def rows() -> Iterator[tuple[bytes, str, Labels]]:
        seen = scale
        for one in taught(store, program):
            if isinstance(one.manifest, ColitisManifest):
                seen = seen or one.manifest.scale  # the newest case's
                if one.manifest.scale.name != seen.name:
                    continue
            for picture, labels in one.lessons:
                # A batch of slides has no patient, and each slide is another person's.
                patient = picture.stem + one.case if program == "ema" else one.patient
                yield picture.read_bytes(), picture.suffix, {"patient": patient, **labels}

    return write_dataset(out, rows())
