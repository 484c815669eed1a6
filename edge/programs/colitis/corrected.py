"""Work out a procedure's grade and segments from the corrections, so that they cannot disagree."""

import re
from functools import cached_property

import numpy as np

from endoscore.edge.programs.colitis.clinical import DETAILS, SEGMENTS
from endoscore.edge.programs.colitis.edits import edited, held_to
from endoscore.edge.programs.colitis.flags import flags_in_segments
from endoscore.edge.programs.colitis.judgement import Judgement
from endoscore.edge.programs.colitis.manifest import ColitisManifest
from endoscore.edge.programs.colitis.segments import segment_grades, segment_of_each_frame
from endoscore.edge.programs.colitis.summary import summarise
from endoscore.edge.programs.content import CaseContent
from endoscore.edge.programs.findings import Findings
from endoscore.edge.scoring.frame_result import NO_GRADE, grade_or_none
from endoscore.edge.scoring.summary import Flag, Summary
from endoscore.edge.scoring.timeline import indices_of
from endoscore.schema import Array

SHORT_PROCEDURE = re.compile("sigmo|procto|re[ck]to", re.IGNORECASE)  # in most of Europe's words
USUAL_REACH = {"colonoscopy": "ascending", "sigmoidoscopy": "sigmoid"}


class Corrected:
    """A procedure with the clinician's findings laid over it."""

    def __init__(self, content: CaseContent, findings: Findings, manifest: ColitisManifest) -> None:
        self.content = content
        self.findings = findings
        self.manifest = manifest
        self.judgement = Judgement.of(findings)
        self.segment_of = segment_of_each_frame(content.timeline, findings)
        self._kept = {one.time for one in content.pictures if one.kind == "candidate"}
        self._kept |= set(self.judgement.frames)
        self._regraded = edited(
            content.timeline, findings.excluded, self.judgement.frames, manifest, self.segment_of
        )

    def _summary_of(self, timeline: Array) -> Summary:
        if timeline is self.content.timeline:
            return self.content.summary
        return summarise(timeline, self._kept, self.manifest, self.judgement.frames)

    def _segments_of(self, timeline: Array, summary: Summary) -> list[int]:
        judged = () if timeline is self.content.timeline else self.judgement.frames
        return segment_grades(timeline, self.segment_of, judged, summary, self.manifest)

    @property
    def procedure(self) -> str:
        booked = (
            "sigmoidoscopy" if SHORT_PROCEDURE.search(self.content.booked_as) else "colonoscopy"
        )
        return str(self.findings.entered.get("procedure") or booked)

    @cached_property
    def reached(self) -> tuple[str, ...]:
        """Return the segments that the scope was in: as entered, else as marked, else as usual."""
        marked = int(self.segment_of.max(initial=-1))
        graded = [SEGMENTS.index(name) for name, its in self.judgement.segments.items() if its >= 0]
        furthest = self.findings.entered.get("reached")
        furthest = furthest or (SEGMENTS[marked] if marked >= 0 else USUAL_REACH[self.procedure])
        return SEGMENTS[: max([DETAILS["reached"][1].index(furthest), marked, *graded]) + 1]

    @property
    def has_graded_every_segment(self) -> bool:
        return all(name in self.judgement.segments for name in self.reached)

    @cached_property
    def timeline(self) -> Array:
        judgement = self.judgement
        if not judgement.limits_footage:
            return self._regraded
        whole = len(self.manifest.scale.grades) if judgement.overall is None else judgement.overall
        by_segment = [judgement.ceilings.get(name, whole) for name in SEGMENTS]
        unmarked = max(judgement.segments.values()) if self.has_graded_every_segment else whole
        ceilings = np.array([*by_segment, min(unmarked, whole)], np.int8)[self.segment_of]
        judged = indices_of(self._regraded, judgement.frames)
        ceilings[judged] = self._regraded["grade"][judged]
        return held_to(self._regraded, ceilings)

    @cached_property
    def summary(self) -> Summary:
        return self._summary_of(self.timeline)

    @cached_property
    def _seen_segments(self) -> list[int]:
        return self._segments_of(self.timeline, self.summary)

    @cached_property
    def segments(self) -> dict[str, int | None]:
        grades = dict(zip(SEGMENTS, self._seen_segments, strict=True))
        if self.judgement.overall == 0:  # all healthy
            grades |= {name: max(grades[name], 0) for name in self.reached}
        return {
            name: grade_or_none(its) for name, its in (grades | self.judgement.segments).items()
        }

    @cached_property
    def clinicians_segments(self) -> tuple[str, ...]:
        """Return those that the clinician has graded, or has moved from the model's grade."""
        if self.timeline is self.content.timeline:
            return ()
        models = self._segments_of(self.content.timeline, self.content.summary)
        return tuple(
            name
            for (name, grade), model in zip(self.segments.items(), models, strict=True)
            if grade is not None and (name in self.judgement.segments or grade != model)
        )

    @cached_property
    def grade(self) -> int | None:
        """Return the worst of the footage, the segments, and what was said of the whole."""
        said = None if self.has_graded_every_segment else self.judgement.overall
        grades = self.summary.score, said, *self.segments.values()
        return grade_or_none(max((its for its in grades if its is not None), default=NO_GRADE))

    @cached_property
    def flags(self) -> list[Flag]:
        """A flag stays until its own frame is judged, whatever is said of the colon around it."""
        is_same = self.timeline is self._regraded
        summary = self.summary if is_same else self._summary_of(self._regraded)
        flags = list(summary.flags)
        if self.manifest.weighings and self.findings.segments:
            grades = self._seen_segments if is_same else self._segments_of(self._regraded, summary)
            pictured = indices_of(self._regraded, self._kept)
            within = flags_in_segments(
                self._regraded, pictured, self.segment_of, grades, self.manifest
            )
            flags += [flag for flag in within if (flag.grade or 0) <= (summary.score or 0)]
        return flags
