"""The skin program."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from endoscore.edge.programs.codes import Code, Examination
from endoscore.edge.programs.content import CaseContent
from endoscore.edge.programs.findings import Edit, Findings
from endoscore.edge.programs.interface import Assessment, Labels, StillProgram
from endoscore.edge.programs.items import (
    REJECTED,
    ItemResults,
    ItemReview,
    Question,
    ReviewedItem,
    is_answer,
)
from endoscore.edge.programs.observations import Figure, Grades, Observation
from endoscore.edge.programs.reader import Reader
from endoscore.edge.programs.skin.indices import INDICES, REGIONS, compute
from endoscore.edge.programs.skin.manifest import Sign, SkinManifest
from endoscore.edge.programs.skin.observations import observations_of
from endoscore.edge.programs.skin.signs import title_of
from endoscore.edge.scoring.site import SiteProfile
from endoscore.engines.bundle import Bundle

REMOVAL = Question("label", "Remove", (REJECTED,))
LARGEST_ENTRY = 1e6  # an index names its own bad items, so any number up to this may be entered


@dataclass(frozen=True)
class PhotographReview(ItemReview):
    """The photographs with their signs, and the indices that are made of those."""

    noun = "photograph"

    signs: tuple[Sign, ...]

    @property
    def signed_lines(self) -> list[ReviewedItem]:
        return [line for line in self.lines if not line.is_rejected]

    @property
    def shown(self) -> set[float]:
        return {line.time for line in self.signed_lines}

    def from_photographs(self, index: str) -> dict[str, dict[str, Any]]:
        """Return an index's signs: each the mean over its region's photographs, with its scale."""
        signs = {sign.key: sign for sign in self.signs if sign.graded and sign.scale_is_stated}
        found = {}
        for item in INDICES[index].items:
            region, _, key = item.rpartition(".")
            lines = [
                line
                for line in self.signed_lines
                if line.answers.get("region") == region or not region
            ]
            grades = [
                int(line.answers[key]) for line in lines if key in signs and key in line.answers
            ]
            if grades:
                mean = int(sum(grades) / len(grades) + 0.5)
                found[item] = {"value": mean, "scale": signs[key].scale}
        return found

    def entered_for(self, index: str) -> dict[str, float]:
        prefix = f"{index}."
        entries = self.findings.entries
        return {key.removeprefix(prefix): entries[key] for key in entries if key.startswith(prefix)}

    def index(self, name: str) -> dict[str, Any]:
        return compute(name, {**self.from_photographs(name), **self.entered_for(name)})

    @property
    def _totals(self) -> dict[str, float | None]:
        return {name: self.index(name)["total"] for name in filter(self.entered_for, INDICES)}

    def results(self) -> ItemResults:
        return super().results().model_copy(update={"indices": self._totals})

    def why_not_signable(self) -> str:
        unfinished = [name.upper() for name, total in self._totals.items() if total is None]
        if unfinished:
            return f"{unfinished[0]} is unfinished. Complete it, or clear it."
        return "" if self.signed_lines else "Every photograph is removed. Add one, or discard it."

    def figure(self, line: ReviewedItem, data: Path) -> Figure:
        caption = ", ".join(filter(None, (f"Photograph {line.number}", line.answers.get("region"))))
        return Figure(data / line.file, caption)

    def annotations(self, grade: int | None, rater: str) -> Iterator[tuple[str, Labels]]:
        headings = {sign.key: sign.heading for sign in self.signs}
        for line in self.signed_lines:
            said = line.clinician.items() & line.answers.items()
            if labels := {headings[key]: level for key, level in sorted(said) if key in headings}:
                yield line.file, {**labels, "rater": rater}


class Skin(StillProgram[SkinManifest]):
    """Reads clinical signs in photographs of skin."""

    MANIFEST = SkinManifest
    RESULTS = ItemResults
    title = "Skin"
    examination = Examination(
        Code("project", "skin-report", "Skin assessment"),
        Code("project", "skin-photo", "Clinical photography"),
        Code("snomed", "39937001", "Skin"),
        is_endoscopy=False,
    )
    indices: ClassVar = {name: index.items for name, index in INDICES.items()}
    max_items = 20
    advice = "Fill the picture with the lesion, in even light. Its place and time are not kept."

    @property
    def _questions(self) -> list[Question]:
        signs = (
            Question(sign.key, title_of(sign), sign.levels, may_be_cleared=True)
            for sign in self.manifest.signs
        )
        return [Question("region", "Region", tuple(REGIONS), asked_of_model=False), *signs]

    def reader(self, bundle: Bundle, site: SiteProfile | None = None) -> Reader:
        from endoscore.edge.programs.skin.reader import SignReader

        return SignReader(bundle)

    def accepts(self, edit: Edit) -> bool:
        if edit.kind != "entries":
            return is_answer(edit, [*self._questions, REMOVAL])
        known = {f"{index}.{item}" for index, items in self.indices.items() for item in items}
        entered = edit.entered.items()
        return all(key in known and abs(value or 0) < LARGEST_ENTRY for key, value in entered)

    def assess(self, content: CaseContent, findings: Findings) -> Assessment:
        return PhotographReview(findings, content, self._questions, self.manifest.signs)

    def observations(self, results: ItemResults, grades: Grades) -> list[Observation]:
        return list(observations_of(self.manifest, results, grades.is_signed))


PROGRAM = Skin
