"""A case of photographs, slides or lesions: each with the model's answers and the clinician's."""

from dataclasses import dataclass
from typing import Any

from edge.programs import indices
from edge.programs.questions import REJECTED
from edge.store.findings import Findings
from edge.store.procedures import Item, Picture
from engines.manifest import Manifest, SkinManifest


@dataclass(frozen=True)
class Line:
    number: int
    time: float
    file: str
    original: str  # the exact pixels, where those are kept
    content: dict[str, Any]
    clinician: dict[str, str]

    @property
    def model(self) -> dict[str, str]:
        return self.content["answers"]

    @property
    def answers(self) -> dict[str, str]:
        return self.model | self.clinician

    @property
    def flag(self) -> str:
        return self.content.get("reason", "")

    @property
    def is_rejected(self) -> bool:
        return self.clinician.get("label") == REJECTED


@dataclass(frozen=True)
class Sheet:
    manifest: Manifest
    findings: Findings
    lines: list[Line]
    own_pictures: list[Picture]  # which the clinician kept during a hysteroscopy

    @property
    def shown(self) -> set[float]:
        return {line.time for line in self.lines}

    @property
    def unanswered(self) -> list[Line]:
        """Return the slides that a person has yet to read."""
        flagged = self.lines if self.manifest.program == "ema" else ()
        return [line for line in flagged if line.flag and not line.clinician]

    def from_photographs(self, index: str) -> dict[str, dict[str, Any]]:
        """Return an index's signs: each the mean over its region's photographs, with its scale."""
        assert isinstance(self.manifest, SkinManifest)
        signs = {one.key: one for one in self.manifest.signs if one.graded and one.scale_is_stated}
        found = {}
        for item in indices.INDICES[index].items:
            region, _, key = item.rpartition(".")
            lines = [one for one in self.lines if one.answers.get("region") == region or not region]
            grades = [int(one.answers[key]) for one in lines if key in signs and key in one.answers]
            if grades:
                found[item] = {
                    "value": int(sum(grades) / len(grades) + 0.5),
                    "scale": signs[key].scale,
                }
        return found

    def entered_for(self, index: str) -> dict[str, float]:
        named = ((*key.split(".", 1), value) for key, value in self.findings.entries.items())
        return {item: value for name, item, value in named if name == index}  # type: ignore[misc]

    def index(self, name: str) -> dict[str, Any]:
        return indices.compute(name, {**self.from_photographs(name), **self.entered_for(name)})

    def record(self) -> dict[str, Any]:
        """Return what a signature vouches for."""
        begun = filter(self.entered_for, indices.INDICES if self.manifest.program == "skin" else ())
        return {
            "items": [
                {"number": one.number, "model": one.model, "answers": one.answers}
                for one in self.lines
            ],
            "entries": self.findings.entries,
            "indices": {name: self.index(name)["total"] for name in begun},
        }


def sheet_of(
    manifest: Manifest, items: list[Item], pictures: list[Picture], findings: Findings
) -> Sheet:
    shown = {one.time: one.file for one in pictures if one.kind != "original"}
    originals = {one.time: one.file for one in pictures if one.kind == "original"}
    lines = [
        Line(
            *(number, time, shown[time], originals.get(time, shown[time])),
            content | findings.reread.get(str(number), {}),
            findings.answers.get(number, {}),
        )
        for number, time, content in items
    ]
    own = [one for one in pictures if manifest.LIVE and one.kind != "candidate"]
    return Sheet(manifest, findings, sorted(lines, key=lambda one: (not one.flag, one.number)), own)
