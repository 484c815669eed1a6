"""A procedure's result as the clinician has corrected it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from endoscore.edge.programs.colitis.clinical import (
    MAYO,
    SEGMENT_CODES,
    SEGMENTS,
    UCEIS,
    modified_mayo,
)
from endoscore.edge.programs.colitis.edits import edited
from endoscore.edge.programs.colitis.flags import flags_in_segments
from endoscore.edge.programs.colitis.manifest import ColitisManifest
from endoscore.edge.programs.colitis.segments import peak_segments, weighed_segments
from endoscore.edge.programs.colitis.summary import leading_times, summarise
from endoscore.edge.programs.colitis.weighing import counted_grades
from endoscore.edge.programs.content import CaseContent, Picture
from endoscore.edge.programs.findings import Findings
from endoscore.edge.programs.interface import Assessment, Labels
from endoscore.edge.programs.observations import Figure
from endoscore.edge.scoring.frame_result import NO_GRADE
from endoscore.edge.scoring.summary import Flag, Summary
from endoscore.edge.scoring.timeline import indices_of, rows_of
from endoscore.edge.scoring.timeline_chart import TimelineChart, chart_of
from endoscore.formatting import minutes_and_seconds
from endoscore.schema import Array


@dataclass(frozen=True)
class KeyFrame:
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
class ColitisAssessment(Assessment):
    """A colonoscopy's grade, segments and key frames, with the corrections."""

    manifest: ColitisManifest
    model_summary: Summary
    timeline: Array
    summary: Summary
    flags: list[Flag]  # the summary's, and those within a segment
    key_frames: list[KeyFrame]
    segment_of: Array  # for each frame, its place in SEGMENTS, or -1
    segments: dict[str, int | None]
    mmes: float | None

    @property
    def shown(self) -> set[float]:
        return {key_frame.picture.time for key_frame in self.key_frames}

    @property
    def uceis(self) -> int | None:
        levels = [level for item in UCEIS if (level := self.findings.entered.get(item)) is not None]
        return sum(levels) if len(levels) == len(UCEIS) else None

    @property
    def proposed_grade(self) -> int | None:
        return self.findings.entered.get("own", self.summary.score)

    @property
    def chart(self) -> TimelineChart:
        grades = counted_grades(self.timeline, self.manifest)
        return chart_of(self.timeline["time"], grades, self.segment_of, SEGMENTS)

    def figures(self, data: Path) -> list[Figure]:
        chosen = [
            key_frame
            for key_frame in self.key_frames
            if key_frame.picture.time in self.findings.journal
        ]
        chosen = chosen or [
            key_frame for key_frame in self.key_frames if key_frame.role == "sets the score"
        ]
        figures = []
        for frame in sorted(chosen, key=lambda key_frame: key_frame.picture.time):
            whose = "clinician" if frame.picture.time in self.findings.regraded else "model"
            grade = (
                frame.grade if whose == "clinician" or frame.grade is None else frame.model_grade
            )
            told = "not graded" if grade is None else f"{whose} {grade}"
            caption = ", ".join(
                filter(None, (minutes_and_seconds(frame.picture.time), frame.segment, told))
            )
            body_site = SEGMENT_CODES.get(frame.segment or "")
            figures.append(Figure(data / frame.picture.file, caption, body_site))
        return figures

    def notes(self) -> list[str]:
        scored = minutes_and_seconds(self.model_summary.scored_seconds)
        length = minutes_and_seconds(self.model_summary.seconds)
        notes = [f"The model scored {scored} of the recording ({length})."]
        if self.manifest.scale.name == MAYO.name:
            notes.append("The subscore is that of Schroeder et al. 1987.")
        if self.findings.excluded:
            notes.append("The clinician excluded a part. The model's own grade covers the whole.")
        return notes

    def annotations(self, grade: int | None, rater: str) -> Iterator[tuple[str, Labels]]:
        regraded = self.findings.regraded
        descriptors = self.manifest.scale.descriptors
        for key_frame in self.key_frames:
            time = key_frame.picture.time
            file = key_frame.picture.file
            # A signature confirms the frame that set the score, and says nothing of the others.
            confirmed = key_frame.role == "sets the score" and key_frame.grade == grade
            if regraded.get(time, 0) is None:
                yield file, {"usable": "no"}
            elif key_frame.grade is not None and (time in regraded or confirmed):
                if not descriptors:
                    yield file, {"grade": str(key_frame.grade)}
                elif key_frame.levels:
                    levels = zip(descriptors, key_frame.levels, strict=True)
                    yield file, {descriptor.name: str(level) for descriptor, level in levels}

    def record(self) -> dict[str, Any]:
        return {
            "summary": self.summary.model_dump(),
            "segments": self.segments,
            "mmes": self.mmes,
            "uceis": self.uceis,
            "entered": self.findings.entered,
            "excluded": self.findings.excluded,
            "regraded": sorted(self.findings.regraded.items()),
            "levels": sorted(self.findings.levels.items()),
            "journal": sorted(self.findings.journal),
        }


def _grade(value: int) -> int | None:
    return None if value == NO_GRADE else int(value)


def assess(
    content: CaseContent, findings: Findings, manifest: ColitisManifest
) -> ColitisAssessment:
    original = content.timeline
    pictures = content.pictures
    timeline = edited(original, findings.excluded, findings.regraded, manifest)
    kept = {picture.time for picture in pictures if picture.kind == "candidate"}
    kept |= set(findings.regraded)
    summary = content.summary
    if timeline is not original:
        summary = summarise(timeline, kept, manifest, findings.regraded)

    segment_of = np.full(len(timeline), -1, np.int8)
    for span, segment in findings.segments:
        segment_of[rows_of(timeline, span)] = SEGMENTS.index(segment)
    if manifest.weighings:
        grades = weighed_segments(timeline, segment_of, findings, summary, manifest)
    else:
        grades = peak_segments(timeline, segment_of, findings, manifest.timing)
    flags = list(summary.flags)
    if manifest.weighings and findings.segments:
        pictured = indices_of(timeline, kept)
        within = flags_in_segments(timeline, pictured, segment_of, grades, manifest)
        flags += [flag for flag in within if (flag.grade or 0) <= (summary.score or 0)]
    flagged = {flag.time: flag.text for flag in flags if flag.time is not None}
    segments = dict(zip(SEGMENTS, map(_grade, grades), strict=True))

    # The model's own picks keep their places, so that nothing moves away from under a finger.
    roles = {frame.time: "evidence" for frame in content.summary.evidence[:1]}
    roles |= {flag.time: "evidence" for flag in content.summary.flags if flag.time is not None}
    roles |= {frame.time: "evidence" for frame in content.summary.evidence}
    roles |= {frame.time: "unsure" for frame in content.summary.unsure}
    roles |= {picture.time: picture.kind for picture in pictures if picture.kind != "candidate"}
    for time in (*summary.key_times, *flagged, *findings.regraded, *findings.journal):
        roles.setdefault(time, "evidence")
    roles |= dict.fromkeys(leading_times(summary, manifest), "sets the score")
    by_time = {picture.time: picture for picture in pictures if picture.time in roles}
    key_frames = [
        KeyFrame(
            by_time[at := float(timeline["time"][row])],
            roles[at],
            _grade(original["grade"][row]),
            _grade(timeline["grade"][row]),
            SEGMENTS[segment_of[row]] if segment_of[row] >= 0 else None,
            findings.levels.get(at, ""),
            flagged.get(at, ""),
        )
        for row in indices_of(timeline, by_time)
    ]
    key_frames.sort(key=lambda key_frame: list(roles).index(key_frame.picture.time))
    is_mayo = manifest.scale.name == MAYO.name
    mmes = modified_mayo(segments, findings.entered.get("extent")) if is_mayo else None
    return ColitisAssessment(
        findings,
        manifest,
        content.summary,
        timeline,
        summary,
        flags,
        key_frames,
        segment_of,
        segments,
        mmes,
    )
