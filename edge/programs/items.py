"""Review for a case that is a list of items: photographs, slides or lesions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from endoscore.edge.programs.content import CaseContent
from endoscore.edge.programs.findings import Edit
from endoscore.edge.programs.interface import Assessment
from endoscore.edge.programs.observations import Figure

REJECTED = "rejected"  # the label of an item that is nothing, or cannot be read


class Question(NamedTuple):
    """What a clinician can answer about each item, with one tap."""

    key: str
    title: str
    choices: tuple[str, ...]
    asked_of_model: bool = True


@dataclass(frozen=True)
class ReviewedItem:
    """An item, with the model's answers and the clinician's."""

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
class ItemReview(Assessment):
    """The items of a case, flagged ones first."""

    noun: ClassVar[str]  # for one item

    content: CaseContent
    questions: Sequence[Question]

    @cached_property
    def lines(self) -> list[ReviewedItem]:
        pictures = self.content.pictures
        findings = self.findings
        shown = {picture.time: picture.file for picture in pictures if picture.kind != "original"}
        originals = shown | {
            picture.time: picture.file for picture in pictures if picture.kind == "original"
        }
        lines = [
            ReviewedItem(
                number,
                time,
                shown[time],
                originals[time],
                content | findings.reread.get(str(number), {}),
                findings.answers.get(number, {}),
            )
            for number, time, content in self.content.items
        ]
        return sorted(lines, key=lambda line: (not line.flag, line.number))

    @property
    def shown(self) -> set[float]:
        return {line.time for line in self.lines}

    def record(self) -> dict[str, Any]:
        items = [
            {"number": line.number, "model": line.model, "answers": line.answers}
            for line in self.lines
        ]
        return {"items": items, "entries": self.findings.entries, "indices": {}}

    def figure(self, line: ReviewedItem, data: Path) -> Figure:
        return Figure(data / line.file, f"{self.noun.capitalize()} {line.number}")

    def figures(self, data: Path) -> list[Figure]:
        return [self.figure(line, data) for line in self.lines if not line.is_rejected]


def is_answer(edit: Edit, questions: Sequence[Question]) -> bool:
    answers = (f"{question.key}={choice}" for question in questions for choice in question.choices)
    return edit.kind == "answer" and edit.value in answers
