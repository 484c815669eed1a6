"""The EmA program."""

from collections.abc import Iterator

import numpy as np

from endoscore.edge.programs.content import CaseContent
from endoscore.edge.programs.ema.manifest import EmaManifest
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
from endoscore.edge.programs.observations import Grades, Observation
from endoscore.edge.programs.reader import ForReview, Reader
from endoscore.edge.scoring.redact import jpeg_of
from endoscore.edge.scoring.site import SiteProfile
from endoscore.engines.bundle import Bundle

HEADER = "file", "label", "model", "confidence", "flag", "read_by_a_person", "signed_by"


class SlideReview(ItemReview):
    """A batch of slides, each of another patient."""

    noun = "slide"

    @property
    def unanswered(self) -> list[ReviewedItem]:
        """Return the slides that a person has yet to read."""
        return [line for line in self.lines if line.flag and not line.clinician]

    def why_not_signable(self) -> str:
        count = len(self.unanswered)
        return f"{count} flagged slides need your reading." if count else ""

    def table(self, signer: str) -> list[tuple[object, ...]]:
        unanswered = {line.number for line in self.unanswered}
        rows = [
            (
                line.content["name"],
                # A flagged slide has no result until a person has read it.
                "" if line.number in unanswered else line.answers["label"],
                line.model.get("label"),
                line.content["confidence"],
                line.flag,
                int(bool(line.clinician)),
                signer,
            )
            for line in self.lines
        ]
        return [HEADER, *rows]

    def annotations(self, grade: int | None, rater: str) -> Iterator[tuple[str, Labels]]:
        for line in self.lines:
            if (label := line.clinician.get("label")) and not line.is_rejected:
                yield line.original, {"label": label}


class Ema(StillProgram[EmaManifest]):
    """Classes immunofluorescence slides, and flags those that a person must read."""

    MANIFEST = EmaManifest
    RESULTS = ItemResults
    title = "Slides"
    examination = None
    max_items = 1000
    advice = "Choose the whole fields of one batch, as the microscope saved them."

    @property
    def _questions(self) -> list[Question]:
        return [Question("label", "Class", (*self.manifest.classes, REJECTED))]

    def reader(self, bundle: Bundle, site: SiteProfile | None = None) -> Reader:
        from endoscore.edge.programs.ema.reader import SlideReader

        return SlideReader(bundle)

    def unreadable(self, name: str, cause: str) -> ForReview:
        """A slide whose file is damaged still has its place, so that no serum goes missing."""
        blank = jpeg_of(np.zeros((96, 128, 3), np.uint8))
        content = {"answers": dict[str, str](), "confidence": None, "reason": cause, "name": name}
        return ForReview({"photograph": blank}, content)

    def accepts(self, edit: Edit) -> bool:
        return is_answer(edit, self._questions)

    def assess(self, content: CaseContent, findings: Findings) -> Assessment:
        return SlideReview(findings, content, self._questions)

    def observations(self, results: ItemResults, grades: Grades) -> list[Observation]:
        return []  # a batch has a table, and no report


PROGRAM = Ema
