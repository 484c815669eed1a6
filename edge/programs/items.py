"""Review for a case that is a list of items: photographs, slides or lesions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from endoscore.edge.programs.content import CaseContent, Item
from endoscore.edge.programs.findings import Edit
from endoscore.edge.programs.interface import Assessment
from endoscore.edge.programs.observations import Figure, Results
from endoscore.schema import Record

NO_PICTURE_AT = -1.0  # the time of an item that has none
NOT_GIVEN = "not given"  # an answer that takes the model's away too
REJECTED = "rejected"  # the label of an item that is nothing, or cannot be read


class Question(NamedTuple):
    """What a clinician can answer about each item, with one tap."""

    key: str
    title: str
    choices: tuple[str, ...]
    asked_of_model: bool = True
    may_be_cleared: bool = False


class SignedItem(Record):
    """One item's answers: the model's, and those that stand."""

    number: int
    model: dict[str, str]
    answers: dict[str, str]
    title: str = ""  # where it is not known by its number


class ItemResults(Results):
    """The answers about each item, and the numbers about the case."""

    items: tuple[SignedItem, ...]
    entries: dict[str, float] = {}  # noqa: RUF012  (pydantic copies defaults)
    indices: dict[str, float | None] = {}  # noqa: RUF012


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
        answers = self.model | self.clinician
        return {key: answer for key, answer in answers.items() if answer != NOT_GIVEN}

    @property
    def title(self) -> str:
        return self.content.get("title", "")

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

    @property
    def items(self) -> list[Item]:
        return self.content.items

    @cached_property
    def lines(self) -> list[ReviewedItem]:
        pictures = self.content.pictures
        findings = self.findings
        shown = {picture.time: picture.file for picture in pictures if picture.kind != "original"}
        shown[NO_PICTURE_AT] = ""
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
            for number, time, content in self.items
            if time in shown  # signing deletes a photograph that was removed
        ]
        return sorted(lines, key=lambda line: (not line.flag, line.number))

    @property
    def shown(self) -> set[float]:
        return {line.time for line in self.lines}

    @property
    def signed_lines(self) -> list[ReviewedItem]:
        return self.lines

    def results(self) -> ItemResults:
        items = (
            SignedItem(number=line.number, model=line.model, answers=line.answers, title=line.title)
            for line in self.signed_lines
        )
        return ItemResults(items=tuple(items), entries=self.findings.entries)

    def why_not(self, edit: Edit) -> str:
        is_known = edit.kind != "answer" or any(line.number == edit.start for line in self.lines)
        return "" if is_known else f"This case has no such {self.noun}."

    def figure(self, line: ReviewedItem, data: Path) -> Figure:
        return Figure(data / line.file, f"{self.noun.capitalize()} {line.number}")

    def figures(self, data: Path) -> list[Figure]:
        return [
            self.figure(line, data) for line in self.lines if line.file and not line.is_rejected
        ]


def is_answer(edit: Edit, questions: Sequence[Question]) -> bool:
    """An empty choice takes the clinician's answer back."""
    answers = (
        f"{question.key}={choice}"
        for question in questions
        for choice in (*question.choices, "", *[NOT_GIVEN] * question.may_be_cleared)
    )
    return edit.kind == "answer" and edit.start is not None and edit.value in answers
