"""A procedure's result as the clinician has corrected it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from endoscore.edge.programs.colitis.clinical import (
    DETAILS,
    MAYO,
    SEGMENT_CODES,
    SEGMENTS,
    UCEIS,
    modified_mayo,
)
from endoscore.edge.programs.colitis.corrected import Corrected
from endoscore.edge.programs.colitis.key_frames import SETS_THE_SCORE, KeyFrame, key_frames_of
from endoscore.edge.programs.colitis.results import ColitisResults
from endoscore.edge.programs.colitis.segments import withdrawal_s
from endoscore.edge.programs.colitis.weighing import counted_grades
from endoscore.edge.programs.findings import ON_A_PICTURE, Edit
from endoscore.edge.programs.interface import Assessment, Labels
from endoscore.edge.programs.observations import Figure
from endoscore.edge.scoring.summary import Flag, Summary
from endoscore.edge.scoring.timeline import indices_of, rows_of
from endoscore.edge.scoring.timeline_chart import TimelineChart, chart_of
from endoscore.formatting import minutes_and_seconds


@dataclass(frozen=True)
class ColitisAssessment(Assessment):
    """An endoscopy's grade, segments and key frames, with the corrections."""

    corrected: Corrected

    @property
    def summary(self) -> Summary:
        return self.corrected.summary

    @property
    def flags(self) -> list[Flag]:
        return self.corrected.flags

    @cached_property
    def key_frames(self) -> list[KeyFrame]:
        return key_frames_of(self.corrected)

    @property
    def shown(self) -> set[float]:
        own = {one.time for one in self.corrected.content.pictures if one.kind != "candidate"}
        return own | {key_frame.picture.time for key_frame in self.key_frames}

    @property
    def grade(self) -> int | None:
        return self.corrected.grade

    @property
    def proposed_grade(self) -> int | None:
        """A blinded grade is offered until the clinician changes a grade with the model in view."""
        grading = ("own", "overall", "grade", "levels", "exclude", *SEGMENTS)
        last = next((edit for edit in reversed(self.findings.edits) if edit.kind in grading), None)
        return last.value if last and last.kind == "own" else self.grade

    @property
    def chart(self) -> TimelineChart:
        timeline = self.corrected.timeline
        grades = counted_grades(timeline, self.corrected.manifest)
        return chart_of(timeline["time"], grades, self.corrected.segment_of, SEGMENTS)

    def results(self) -> ColitisResults:
        corrected = self.corrected
        names = *DETAILS, *UCEIS, "extent"
        entered = {
            name: self.findings.entered[name] for name in names if name in self.findings.entered
        }
        levels = [level for item in UCEIS if (level := entered.get(item)) is not None]
        is_mayo = corrected.manifest.scale.name == MAYO.name
        has_mmes = is_mayo and not self._is_worst_unplaced
        return ColitisResults(
            segments=corrected.segments,
            clinicians_segments=corrected.clinicians_segments,
            mmes=modified_mayo(corrected.segments, entered.get("extent")) if has_mmes else None,
            uceis=sum(levels) if len(levels) == len(UCEIS) else None,
            entered=entered | {"procedure": corrected.procedure},
            withdrawal_s=withdrawal_s(corrected.content.timeline, corrected.segment_of),
        )

    @property
    def _is_worst_unplaced(self) -> bool:
        grades = [self.corrected.segments[name] for name in self.corrected.reached]
        return None not in grades and self.grade not in grades

    def why_not_signable(self) -> str:
        if self._is_worst_unplaced:
            worst = f"{self.corrected.manifest.scale.name} {self.grade}"
            return f"No segment is {worst}. Go back, and tap the one that is."
        return ""

    def why_not(self, edit: Edit) -> str:
        content = self.corrected.content
        if edit.kind in ON_A_PICTURE:
            times = {picture.time for picture in content.pictures} & {edit.start}
            return "" if len(indices_of(content.timeline, times)) else "That picture is gone."
        if edit.kind == "own" and "own" in self.findings.entered:
            return "Your blinded grade is given already, and cannot be changed."
        is_raised = edit.kind == "overall" and (edit.value or 0) > (self.grade or 0)
        if is_raised and self.corrected.has_graded_every_segment:
            return "Every segment has your grade. Tap the one that is worse."
        if edit.start is not None and edit.until is not None:
            rows = rows_of(content.timeline, (edit.start, edit.until))
            return "" if rows.start < rows.stop else "That span holds no footage. Drag over more."
        return ""

    def _caption(self, frame: KeyFrame) -> str:
        is_own = frame.grade != frame.model_grade or frame.picture.time in self.findings.regraded
        told = f"{'clinician' if is_own else 'model'} {frame.grade}"
        if frame.grade is None:
            told = "not graded"
        elif frame.grade > (self.corrected.segments.get(frame.segment or "", self.grade) or 0):
            told = "too brief to count"
        return ", ".join(
            filter(None, (minutes_and_seconds(frame.picture.time), frame.segment, told))
        )

    def figures(self, data: Path) -> list[Figure]:
        frames = self.key_frames
        chosen = [frame for frame in frames if frame.picture.time in self.findings.journal]
        chosen = chosen or [frame for frame in frames if frame.role == SETS_THE_SCORE] or frames[:1]
        return [
            Figure(
                data / one.picture.file, self._caption(one), SEGMENT_CODES.get(one.segment or "")
            )
            for one in sorted(chosen, key=lambda frame: frame.picture.time)
        ]

    def notes(self) -> list[str]:
        scored = minutes_and_seconds(self.corrected.content.summary.scored_seconds)
        length = minutes_and_seconds(self.corrected.content.summary.seconds)
        notes = [f"The model scored {scored} of the recording ({length})."]
        if self.corrected.manifest.scale.name == MAYO.name:
            notes.append("The subscore is that of Schroeder et al. 1987.")
        if self.findings.excluded:
            notes.append("The clinician excluded a part. The model's own grade covers the whole.")
        return notes

    def annotations(self, grade: int | None, rater: str) -> Iterator[tuple[str, Labels]]:
        regraded = self.corrected.judgement.frames
        descriptors = self.corrected.manifest.scale.descriptors
        for key_frame in self.key_frames:
            time = key_frame.picture.time
            file = key_frame.picture.file
            # A signature confirms the frame that set the score, and says nothing of the others.
            confirmed = key_frame.role == SETS_THE_SCORE and key_frame.model_grade == grade
            if regraded.get(time, 0) is None:
                yield file, {"usable": "no"}
            elif key_frame.grade is not None and (time in regraded or confirmed):
                if not descriptors:
                    yield file, {"grade": str(key_frame.grade)}
                elif key_frame.levels:
                    levels = zip(descriptors, key_frame.levels, strict=True)
                    yield file, {descriptor.name: str(level) for descriptor, level in levels}
