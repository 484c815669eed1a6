"""The grades that a clinician has given to frames, segments and the whole. The latest one holds.

A grade for a segment or for the whole says "nothing here is worse", so it lowers what is within
it. A later grade on a frame raises what is around it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from endoscore.edge.programs.colitis.clinical import SEGMENTS
from endoscore.edge.programs.findings import Findings
from endoscore.edge.scoring.frame_result import NO_GRADE


def segment_at(findings: Findings, time: float) -> str | None:
    marks = reversed(findings.segments)
    return next((name for (start, end), name in marks if start <= time <= end), None)


@dataclass
class Judgement:
    """What a case's edits add up to, taken in their order."""

    frames: dict[float, int | None] = field(default_factory=dict)  # None is unusable
    segments: dict[str, int] = field(default_factory=dict)  # NO_GRADE is "not seen"
    ceilings: dict[str, int] = field(default_factory=dict)  # what each segment's footage is held to
    overall: int | None = None  # NO_GRADE is "not assessable"

    @classmethod
    def of(cls, findings: Findings) -> "Judgement":
        judgement = cls()
        for kind, value, start, _ in findings.edits:
            grade = NO_GRADE if value is None else value
            if kind == "overall":
                judgement._grade_the_whole(grade)
            elif kind in SEGMENTS:
                within = [time for time in judgement.frames if segment_at(findings, time) == kind]
                judgement._grade_a_segment(kind, grade, within)
            elif kind in ("grade", "levels") and start in findings.regraded:
                judgement._grade_a_frame(
                    start, findings.regraded[start], segment_at(findings, start)
                )
        return judgement

    def _lower_frames(self, times: Iterable[float], grade: int) -> None:
        for time in times:
            if grade == NO_GRADE:
                del self.frames[time]
            elif (self.frames[time] or 0) > grade:
                self.frames[time] = grade

    def _grade_the_whole(self, grade: int) -> None:
        self.overall = grade
        self.segments = {name: min(its, grade) for name, its in self.segments.items()}
        self.ceilings = {name: min(its, grade) for name, its in self.ceilings.items()}
        if grade == NO_GRADE:
            self.segments.clear()
            self.ceilings.clear()
        self._lower_frames(list(self.frames), grade)

    def _grade_a_segment(self, name: str, grade: int, frames: list[float]) -> None:
        self.segments[name] = self.ceilings[name] = grade
        self._lower_frames(frames, grade)

    def _grade_a_frame(self, time: float, grade: int | None, segment: str | None) -> None:
        self.frames[time] = grade
        if segment in self.segments and grade is not None:
            self.segments[segment] = max(self.segments[segment], grade)

    @property
    def limits_footage(self) -> bool:
        return self.overall is not None or bool(self.ceilings)
