"""A case's results as coded observations, which every format then writes in its own way."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from edge.programs import indices, skin
from edge.programs.codes import SEGMENTS, Code
from edge.programs.colitis import MAYO
from edge.programs.questions import REJECTED
from engines.manifest import ColitisManifest, Manifest, SkinManifest

# A reviewed value is the model's, with whatever the clinician corrected.
Author = Literal["clinician", "model", "reviewed"]
Record = Mapping[str, Any]  # what a signature vouches for, or would


class Observation(NamedTuple):
    subject: str  # what within the case it is about; empty for the whole
    code: Code
    by: Author
    value: int | float | str | None  # None is "not assessable"
    scale: str = ""
    meaning: str = ""
    site: Code | None = None

    @property
    def key(self) -> str:
        return f"{self.subject}/{self.code.code}/{self.by}"

    @property
    def text(self) -> str:
        if self.value is None:
            return "not assessable"
        return f"{self.value}" + (f" ({note})" if (note := self.meaning or self.scale) else "")


def scale_code(manifest: ColitisManifest) -> Code:
    if manifest.scale.name == MAYO.name:
        return Code("project", "mes", "Mayo endoscopic subscore")
    return Code("project", "-".join(manifest.scale.name.lower().split()), manifest.scale.name)


def _colitis(manifest: ColitisManifest, record: Record) -> Iterator[Observation]:
    code, grades = scale_code(manifest), manifest.scale.grades

    def graded(subject: str, by: Author, grade: int | None) -> Observation:
        meaning = "" if grade is None else grades[grade].name
        return Observation(
            subject, code, by, grade, f"0-{len(grades) - 1}", meaning, SEGMENTS.get(subject)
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


def sign_observations(
    manifest: SkinManifest, answers: Mapping[str, str], by: Author, subject: str
) -> list[Observation]:
    return [
        Observation(
            subject,
            skin.code_of(sign),
            by,
            int(answer) if sign.graded else answer,
            sign.scale if sign.graded else "",
        )
        for sign in manifest.signs
        if (answer := answers.get(sign.key))
    ]


def _skin(manifest: SkinManifest, record: Record) -> Iterator[Observation]:
    for item in record["items"]:
        subject = f"photograph {item['number']}"
        if "grade" in record:
            yield from sign_observations(manifest, item["answers"], "clinician", subject)
        yield from sign_observations(manifest, item["model"], "model", subject)
    for name, total in record["indices"].items():
        if total is not None:
            scale = f"0-{indices.INDICES[name].highest}"
            yield Observation(
                "", Code("project", name, name.upper()), "reviewed", float(total), scale
            )


def _hysteroscopy(record: Record) -> Iterator[Observation]:
    code = Code("project", "lesion-class", "Appearance, not histology")
    for item in record["items"]:
        subject, label = f"lesion {item['number']}", item["answers"]["label"]
        if "grade" in record:
            yield Observation(
                subject, code, "clinician", "box rejected" if label == REJECTED else label
            )
        yield Observation(subject, code, "model", item["model"]["label"])


def observations_of(manifest: Manifest, record: Record) -> list[Observation]:
    """A record has `model`, the model's own score, and has `grade` only if it is signed."""
    if isinstance(manifest, ColitisManifest):
        return list(_colitis(manifest, record))
    return list(
        _skin(manifest, record) if isinstance(manifest, SkinManifest) else _hysteroscopy(record)
    )
