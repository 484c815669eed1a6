"""What a clinician has said about a procedure: a list of edits, and what it adds up to."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple

from endoscore.edge.scoring.timeline import Span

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
    def entered(self) -> dict[str, float | None]:
        """Return the numbers of an edit that `entries` made."""
        return json.loads(self.value)[0]


@dataclass
class Findings:
    """What all of a case's edits add up to."""

    regraded: dict[float, int | None] = field(default_factory=dict)  # None is unusable
    journal: set[float] = field(default_factory=set)
    excluded: list[Span] = field(default_factory=list)
    segments: list[tuple[Span, str]] = field(default_factory=list)  # later ones lie on top
    entered: dict[str, int | None] = field(default_factory=dict)  # about the whole case, by kind
    levels: dict[float, str] = field(default_factory=dict)
    answers: dict[int, dict[str, str]] = field(default_factory=dict)  # by item
    entries: dict[str, float] = field(default_factory=dict)
    reread: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, edits: Iterable[Edit]) -> "Findings":
        findings = cls()
        for kind, value, start, until in edits:
            if kind == "entries":
                values, findings.reread = json.loads(value)
                merged = (findings.entries | values).items()
                findings.entries = {key: number for key, number in merged if number is not None}
            elif start is None:
                findings.entered[kind] = value
            elif kind == "answer":
                key, _, choice = value.partition("=")
                findings.answers.setdefault(int(start), {})[key] = choice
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
        return findings
