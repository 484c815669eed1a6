"""What a clinician has said about a procedure: a list of edits, and what it adds up to."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from math import inf
from typing import Any, Literal, NamedTuple

from edge.programs.colitis import SEGMENTS, UCEIS
from edge.scoring.edits import Span

Kind = Literal[
    "grade", "journal", "exclude", "segment", "extent", "own", "vessels", "bleeding", "ulcers"
]
MAX_EXTENT_CM = 200


class Edit(NamedTuple):
    kind: Kind
    value: Any = None
    start: float | None = None  # a frame's time, or where a span starts
    until: float | None = None

    def is_valid(self, grades: int) -> bool:
        a_grade = (None, *range(grades))
        allowed: dict[str, Any] = {
            "grade": a_grade,
            "own": a_grade,
            "journal": (0, 1),
            "exclude": (None,),
            "segment": SEGMENTS,
            "extent": (None, *range(MAX_EXTENT_CM + 1)),
            **{item: range(len(levels)) for item, levels in UCEIS.items()},
        }
        timed = self.kind in ("grade", "journal", "exclude", "segment")
        spanned = self.until is None or (self.start is not None and self.start <= self.until < inf)
        return (
            self.value in allowed.get(self.kind, ())
            and (self.start is not None) == timed
            and 0 <= (self.start or 0) < inf
            and spanned
            and (self.kind != "exclude" or self.until is not None)
        )


@dataclass
class Findings:
    regraded: dict[float, int | None] = field(default_factory=dict)  # None is unusable
    journal: set[float] = field(default_factory=set)
    excluded: list[Span] = field(default_factory=list)
    segments: list[tuple[Span, str]] = field(default_factory=list)  # later ones lie on top
    entered: dict[str, int | None] = field(default_factory=dict)  # extent, UCEIS and `own`

    @classmethod
    def of(cls, edits: Iterable[Edit]) -> "Findings":
        findings = cls()
        for kind, value, start, until in edits:
            if start is None:
                findings.entered[kind] = value
            elif kind == "grade":
                findings.regraded[start] = value
            elif kind == "journal":
                (findings.journal.add if value else findings.journal.discard)(start)
            elif kind == "segment":  # a tap during the procedure holds until the next
                findings.segments.append(((start, inf if until is None else until), value))
            elif until is not None:
                findings.excluded.append((start, until))
        return findings

    @property
    def uceis(self) -> int | None:
        levels = [level for item in UCEIS if (level := self.entered.get(item)) is not None]
        return sum(levels) if len(levels) == len(UCEIS) else None
