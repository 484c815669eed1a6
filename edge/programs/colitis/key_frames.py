"""The pictures that are put before the clinician."""

from dataclasses import dataclass

from endoscore.edge.programs.colitis.clinical import SEGMENTS
from endoscore.edge.programs.colitis.corrected import Corrected
from endoscore.edge.programs.colitis.summary import leading_times
from endoscore.edge.programs.content import Picture
from endoscore.edge.scoring.frame_result import grade_or_none
from endoscore.edge.scoring.timeline import indices_of

SETS_THE_SCORE = "sets the score"


@dataclass(frozen=True)
class KeyFrame:
    """A picture, with why it is shown and what it is graded."""

    picture: Picture
    role: str
    model_grade: int | None
    grade: int | None  # with the corrections; None if it no longer counts
    segment: str | None
    said: str  # the clinician's level for each descriptor, if they gave any
    flag: str  # why it needs a look

    @property
    def levels(self) -> tuple[int, ...]:
        """Return the descriptors' levels, if they still add up to the grade."""
        levels = tuple(map(int, self.said or self.picture.levels))
        return levels if sum(levels) == self.grade else ()


def _roles(case: Corrected) -> dict[float, str]:
    """The model's own picks keep their places, so that nothing moves away from under a finger."""
    model = case.content.summary
    findings = case.findings
    roles = {frame.time: "evidence" for frame in model.evidence[:1]}
    roles |= {flag.time: "evidence" for flag in model.flags if flag.time is not None}
    roles |= {frame.time: "evidence" for frame in model.evidence}
    roles |= {frame.time: "unsure" for frame in model.unsure}
    roles |= {one.time: one.kind for one in case.content.pictures if one.kind != "candidate"}
    flagged = (flag.time for flag in case.flags if flag.time is not None)
    for time in (*case.summary.key_times, *flagged, *findings.regraded, *findings.journal):
        roles.setdefault(time, "evidence")
    if case.summary.score == case.grade:
        roles |= dict.fromkeys(leading_times(case.summary, case.manifest), SETS_THE_SCORE)
    return roles


def key_frames_of(case: Corrected) -> list[KeyFrame]:
    roles = _roles(case)
    flagged = {flag.time: flag.text for flag in case.flags}
    pictures = {one.time: one for one in case.content.pictures if one.time in roles}
    found = {}
    for row in indices_of(case.timeline, pictures):
        time = float(case.timeline["time"][row])
        place = case.segment_of[row]
        found[time] = KeyFrame(
            pictures[time],
            roles[time],
            grade_or_none(case.content.timeline["grade"][row]),
            grade_or_none(case.timeline["grade"][row]),
            SEGMENTS[place] if place >= 0 else None,
            case.findings.levels.get(time, ""),
            flagged.get(time, ""),
        )
    return [found[time] for time in roles if time in found]
