"""What a clinician has said about a procedure: a list of edits, and what it adds up to."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple

from endoscore.edge.scoring.timeline import Span
from endoscore.formatting import minutes_and_seconds

ON_A_PICTURE = ("grade", "levels", "journal")


class Edit(NamedTuple):
    """One tap's change to a case."""

    kind: str
    value: Any = None
    start: float | None = None  # a frame's time, where a span starts, or an item's number
    until: float | None = None

    @classmethod
    def answer(cls, item: float | None, key: str, choice: str) -> "Edit":
        return cls("answer", f"{key}={choice}", item)

    @classmethod
    def entries(
        cls, values: dict[str, float | None], reread: dict[int, Any] | None = None
    ) -> "Edit":
        """Numbers about the case, with what the model made of its items once it had them."""
        return cls("entries", json.dumps([values, reread or {}]))

    @property
    def is_live_mark(self) -> bool:
        """Tell whether it marked a segment during the procedure, and not in review."""
        return self.kind == "segment" and self.until is None

    def __str__(self) -> str:
        """Say in a few words what it did, for the key that undoes it."""
        if self.kind == "entries":
            return next(iter(self.entered), "").replace(".", " ").replace("_", " ")
        if self.kind == "answer":
            return self.value.replace("label=", "").replace("=", " ").replace("_", " ")
        value = "" if self.value is None or self.kind == "journal" else self.value
        when = "" if self.start is None else f"at {minutes_and_seconds(self.start)}"
        return " ".join(f"{self.kind} {value} {when}".split())

    @property
    def entered(self) -> dict[str, float | None]:
        """Return the numbers of an edit that `entries` made."""
        return json.loads(self.value)[0]


@dataclass
class Findings:
    """What all of a case's edits add up to."""

    edits: tuple[Edit, ...] = ()  # for a program in which their order matters
    regraded: dict[float, int | None] = field(default_factory=dict)  # None is unusable
    journal: set[float] = field(default_factory=set)
    excluded: list[Span] = field(default_factory=list)
    segments: list[tuple[Span, str]] = field(default_factory=list)  # later ones lie on top
    entered: dict[str, Any] = field(default_factory=dict)  # about the whole case, by kind
    levels: dict[float, str] = field(default_factory=dict)
    answers: dict[int, dict[str, str]] = field(default_factory=dict)  # by item
    entries: dict[str, float] = field(default_factory=dict)
    reread: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, edits: Iterable[Edit]) -> "Findings":
        findings = cls(tuple(edits))
        for kind, value, start, until in findings.edits:
            if kind == "entries":
                values, findings.reread = json.loads(value)
                merged = (findings.entries | values).items()
                findings.entries = {key: number for key, number in merged if number is not None}
            elif start is None:
                findings.entered[kind] = value
            elif kind == "answer":
                key, _, choice = value.partition("=")
                answers = findings.answers.get(int(start), {}) | {key: choice}
                findings.answers[int(start)] = {key: said for key, said in answers.items() if said}
            elif kind == "levels":
                findings.levels[start] = value
                findings.regraded[start] = sum(map(int, value))
            elif kind == "grade":
                findings.regraded[start] = value
            elif kind == "journal":
                (findings.journal.add if value else findings.journal.discard)(start)
            elif kind == "segment":  # a tap during the procedure holds until the next
                findings.segments.append(((start, inf if until is None else until), value))
            elif until is not None:
                findings.excluded.append((start, until))
                for time in [time for time in findings.regraded if start <= time <= until]:
                    del findings.regraded[time]
        return findings
