"""A procedure's result as the clinician has corrected it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from edge.programs.colitis import MAYO, SEGMENTS, modified_mayo
from edge.scoring.edits import edited
from edge.scoring.stream import NO_GRADE
from edge.scoring.summary import Summary, summarise
from edge.scoring.timeline import indices_of, rows_of
from edge.scoring.weighing import Footage, counted_grades, weigh, with_judged
from edge.store.findings import Findings
from edge.store.procedures import Picture, Procedure
from engines.manifest import ColitisManifest, Timing
from engines.runner import Array


@dataclass(frozen=True)
class Exhibit:
    """A picture that is put before the clinician."""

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


@dataclass(frozen=True)
class Assessment:
    findings: Findings
    timeline: Array
    summary: Summary
    exhibits: list[Exhibit]
    segment_of: Array  # for each frame, its place in SEGMENTS, or -1
    segments: dict[str, int | None]
    mmes: float | None
    counted: Array  # for each frame, the grade that the score was made from

    @property
    def shown(self) -> set[float]:
        return {exhibit.picture.time for exhibit in self.exhibits}

    def record(self) -> dict[str, Any]:
        """Return what a signature vouches for."""
        return {
            "summary": self.summary.model_dump(),
            "segments": self.segments,
            "mmes": self.mmes,
            "uceis": self.findings.uceis,
            "entered": self.findings.entered,
            "excluded": self.findings.excluded,
            "regraded": sorted(self.findings.regraded.items()),
            "levels": sorted(self.findings.levels.items()),
            "journal": sorted(self.findings.journal),
        }


def _grade(value: int) -> int | None:
    return None if value == NO_GRADE else int(value)


def _weighed_segments(
    timeline: Array,
    segment_of: Array,
    findings: Findings,
    summary: Summary,
    manifest: ColitisManifest,
) -> list[int]:
    """No segment is worse than the whole, and the one where the score was set has that score."""
    grades = [NO_GRADE] * len(SEGMENTS)
    if summary.score is None or not findings.segments:
        return grades
    footage, judged = Footage.of(timeline), indices_of(timeline, findings.regraded)
    for place in range(len(SEGMENTS)):
        its_footage = footage.part(segment_of[footage.rows] == place)
        decision = weigh(its_footage, manifest, summary.scored_seconds)
        if decision := with_judged(decision, timeline, judged[segment_of[judged] == place]):
            grades[place] = min(decision.score, summary.score)
    for row in indices_of(timeline, [one.time for one in summary.evidence[:1]]):
        if segment_of[row] >= 0 and summary.score not in grades:
            grades[segment_of[row]] = summary.score
    return grades


def _peak_segments(
    timeline: Array, segment_of: Array, findings: Findings, timing: Timing
) -> list[int]:
    """Just past a mark, the rolling mean still remembers the segment before. Take that out."""
    scores = timeline["score"].copy()
    for first in np.flatnonzero(np.diff(segment_of)) + 1:
        time = float(timeline["time"][first])
        lead_in = rows_of(timeline, (time, time + timing.window_s + 2 * timing.flash_s))
        own = timeline["grade"][lead_in]
        if (own != NO_GRADE).any():
            scores[lead_in] = scores[lead_in].clip(max=int(np.median(own[own != NO_GRADE])))
    judged = indices_of(timeline, findings.regraded)
    scores[judged] = timeline["score"][judged]
    return [scores[segment_of == place].max(initial=NO_GRADE) for place in range(len(SEGMENTS))]


def assess(
    procedure: Procedure, original: Array, pictures: list[Picture], findings: Findings
) -> Assessment:
    manifest = procedure.manifest
    assert isinstance(manifest, ColitisManifest)
    timeline = edited(original, findings.excluded, findings.regraded, manifest)
    kept = {one.time for one in pictures if one.kind == "candidate"} | set(findings.regraded)
    summary = procedure.summary
    if timeline is not original:
        summary = summarise(timeline, kept, manifest, findings.regraded)

    segment_of = np.full(len(timeline), -1, np.int8)
    for span, segment in findings.segments:
        segment_of[rows_of(timeline, span)] = SEGMENTS.index(segment)
    if manifest.weighings:
        grades = _weighed_segments(timeline, segment_of, findings, summary, manifest)
    else:
        grades = _peak_segments(timeline, segment_of, findings, manifest.timing)
    segments = dict(zip(SEGMENTS, map(_grade, grades), strict=True))

    # The model's own picks keep their places, so that nothing moves away from under a finger.
    roles = {one.time: "evidence" for one in procedure.summary.evidence[:1]}
    roles |= {one.time: "evidence" for one in procedure.summary.flags if one.time is not None}
    roles |= {one.time: "evidence" for one in procedure.summary.evidence}
    roles |= {one.time: "unsure" for one in procedure.summary.unsure}
    roles |= {one.time: one.kind for one in pictures if one.kind != "candidate"}
    for time in (*summary.key_times, *findings.regraded, *findings.journal):
        roles.setdefault(time, "evidence")
    if summary.score is not None:
        roles |= {one.time: "sets the score" for one in summary.evidence[:1]}
    flags = {flag.time: flag.text for flag in summary.flags}
    by_time = {one.time: one for one in pictures if one.time in roles}
    exhibits = [
        Exhibit(
            by_time[at := float(timeline["time"][row])],
            roles[at],
            _grade(original["grade"][row]),
            _grade(timeline["grade"][row]),
            SEGMENTS[segment_of[row]] if segment_of[row] >= 0 else None,
            findings.levels.get(at, ""),
            flags.get(at, ""),
        )
        for row in indices_of(timeline, by_time)
    ]
    exhibits.sort(key=lambda exhibit: list(roles).index(exhibit.picture.time))
    is_mayo = manifest.scale.name == MAYO.name
    mmes = modified_mayo(segments, findings.entered.get("extent")) if is_mayo else None
    counted = counted_grades(timeline, manifest)
    return Assessment(findings, timeline, summary, exhibits, segment_of, segments, mmes, counted)
