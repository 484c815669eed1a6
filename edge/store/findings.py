"""What a clinician has said about a procedure: a list of edits, and what it adds up to."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import product
from math import inf
from typing import Any, Literal, NamedTuple

from edge.programs.colitis import SEGMENTS, UCEIS
from edge.programs.questions import can_enter, questions_of
from edge.scoring.timeline import Span
from engines.manifest import ColitisManifest, Manifest, Scale

Kind = Literal[
    "grade", "levels", "journal", "exclude", "segment", "extent", "own",
    "vessels", "bleeding", "ulcers", "answer", "entries",
]  # fmt: skip
ON_A_PICTURE = ("grade", "levels", "journal")
MAX_EXTENT_CM = 200


class Edit(NamedTuple):
    kind: Kind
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

    def is_valid(self, manifest: Manifest) -> bool:
        if isinstance(manifest, ColitisManifest):
            return self._suits(manifest.scale)
        if self.kind == "entries":
            return all(can_enter(manifest, *entry) for entry in json.loads(self.value)[0].items())
        answers = (
            f"{one.key}={choice}" for one in questions_of(manifest) for choice in one.choices
        )
        return self.kind == "answer" and self.value in answers

    def _suits(self, scale: Scale) -> bool:
        a_grade = (None, *range(len(scale.grades)))
        levels = product(*(map(str, range(count)) for count in scale.heads))
        allowed: dict[str, Any] = {
            "grade": (None,) if scale.descriptors else a_grade,
            "levels": map("".join, levels) if scale.descriptors else (),
            "own": a_grade,
            "journal": (0, 1),
            "exclude": (None,),
            "segment": SEGMENTS,
            "extent": (None, *range(MAX_EXTENT_CM + 1)),
            **{item: range(len(levels)) for item, levels in UCEIS.items()},
        }
        timed = self.kind in (*ON_A_PICTURE, "exclude", "segment")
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
                findings.entries = {key: one for key, one in merged if one is not None}
            elif start is None:
                findings.entered[kind] = value
            elif kind == "answer":
                key, _, choice = value.partition("=")
                findings.answers.setdefault(int(start), {})[key] = choice
            elif kind == "levels":
                findings.levels[start], findings.regraded[start] = value, sum(map(int, value))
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
