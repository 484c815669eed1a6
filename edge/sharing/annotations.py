"""What signed cases can teach: only pictures on which the clinician gave a word of their own."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from endoscore.edge.programs.interface import Labels
from endoscore.edge.programs.registry import program_class
from endoscore.edge.review.case import Case
from endoscore.edge.scoring.redact import fit_to_leave
from endoscore.edge.scoring.scale import Scale
from endoscore.edge.store.history import RETRACTED, signed_ids
from endoscore.edge.store.procedures import Store
from endoscore.edge.store.withdrawals import withdrawn_patients
from endoscore.engines.bundle import digest
from endoscore.errors import InputError
from endoscore.formatting import as_csv


class Annotation(NamedTuple):
    """A picture with the labels that a clinician gave it."""

    picture: Path
    labels: Labels


class AnnotatedCase(NamedTuple):
    """One case's annotations. Both names are keyed pseudonyms."""

    id: int
    case: str
    patient: str
    revision: int
    scale: Scale | None
    annotations: list[Annotation]


def annotated_cases(store: Store, program: str, unshared: bool = False) -> Iterator[AnnotatedCase]:
    """A case that is retracted or withdrawn comes empty, which takes back what it said before."""
    withdrawn = withdrawn_patients(store)
    for number in signed_ids(store, program, unshared):
        case = Case(store, number, "")
        procedure = case.procedure
        signature = case.signatures()[-1]
        rater = store.pseudonym("rater", signature.clinician)
        found = case.assess().annotations(signature.grade, rater)
        annotations = [Annotation(store.data / file, labels) for file, labels in found]
        patient = store.patient_pseudonym(procedure.patient.number, procedure.uid)
        names = store.pseudonym("case", procedure.uid), patient
        stands = signature.reason != RETRACTED and patient not in withdrawn
        present = [one for one in annotations if stands and one.picture.exists()]
        yield AnnotatedCase(number, *names, signature.id, procedure.program.scale, present)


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


def export_annotations(store: Store, program: str, out: Path, scale: Scale | None = None) -> int:
    def rows() -> Iterator[tuple[bytes, str, Labels]]:
        seen = scale
        examination = program_class(program).examination
        for case in annotated_cases(store, program):
            if case.scale:
                seen = seen or case.scale  # the newest case's
                if case.scale.name != seen.name:
                    continue
            for picture, labels in case.annotations:
                # A batch has no patient, and each picture is another person's.
                patient = case.patient if examination else picture.stem + case.case
                content = picture.read_bytes()
                content = (
                    fit_to_leave(content, examination.is_endoscopy) if examination else content
                )
                yield content, picture.suffix, {"patient": patient, **labels}

    return write_dataset(out, rows())
