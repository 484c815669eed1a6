"""Grade stills and recordings."""

import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from endoscore.console import OnProgress
from endoscore.edge.media.inputs import Input, is_still, name_of, open_recording
from endoscore.edge.media.stills import read_still
from endoscore.edge.programs.colitis.evidence import BestOfSlot
from endoscore.edge.programs.colitis.scorer import Scorer
from endoscore.edge.programs.colitis.stream import StreamReader, frame_result_of
from endoscore.edge.programs.colitis.summary import summarise, summarise_still
from endoscore.edge.programs.reader import FileResult, Wanted, damage_note, follow
from endoscore.edge.programs.summary_cells import SUMMARY_HEADINGS, summary_cells
from endoscore.edge.scoring.frame_result import NO_GRADE, FrameResult
from endoscore.edge.scoring.locator import LocatedFrame
from endoscore.edge.scoring.scale import Scale
from endoscore.edge.scoring.site import SiteProfile
from endoscore.edge.scoring.spool import Spool
from endoscore.edge.scoring.summary import Summary
from endoscore.edge.scoring.timeline import frame_results_in, pack, unpack
from endoscore.engines.bundle import Bundle
from endoscore.formatting import as_csv
from endoscore.schema import Array


@dataclass(frozen=True)
class Scored:
    """A file's summary, with the timeline and the pictures behind it."""

    summary: Summary
    timeline: Array
    levels: dict[float, tuple[int, ...]]  # of the descriptors, by time, for the frames kept
    pictures: dict[float, bytes] = field(default_factory=dict)  # the evidence, by its time
    damage: str | None = None
    probabilities: Array | None = None  # of a still's grades


def score_still(scorer: Scorer, path: Input, with_pictures: bool = False) -> Scored:
    located = scorer.locate(read_still(path))
    prediction = scorer.predict_still(located)
    frame_result = frame_result_of(0.0, prediction, prediction.reason)
    if not frame_result.reason:  # there is nothing to smooth over
        frame_result = frame_result._replace(
            smoothed=frame_result.severity, score=frame_result.grade
        )
    timeline = unpack(pack([frame_result]))
    summary = summarise_still(frame_result, scorer.manifest)
    probabilities = None if prediction.reason else prediction.probabilities
    pictures = {0.0: located.jpeg()} if with_pictures and summary.evidence else {}
    return Scored(
        summary, timeline, {0.0: frame_result.levels}, pictures, probabilities=probabilities
    )


def score_recording(
    scorer: Scorer, path: Path, with_pictures: bool = False, on_progress: OnProgress | None = None
) -> Scored:
    packed = bytearray()
    levels = {}
    stream = StreamReader(scorer.manifest)
    with closing(open_recording(path)) as recording, closing(Spool()) as spool:

        def keep(frame_result: FrameResult, located: LocatedFrame) -> None:
            if with_pictures:
                spool.add(frame_result.time, located)
            levels[frame_result.time] = frame_result.levels

        for frame_result, _ in follow(scorer, stream, BestOfSlot(), recording, keep):
            packed += pack([frame_result])
            if on_progress and recording.duration_s:
                on_progress(min(frame_result.time / recording.duration_s, 1))
        timeline = unpack(packed)
        summary = summarise(timeline, levels, scorer.manifest)
        pictures = spool.jpegs(summary.key_times if with_pictures else [])
    return Scored(summary, timeline, levels, pictures, recording.damage)


def _frame_rows(path: Input, timeline: Array) -> Iterator[tuple[Any, ...]]:
    for frame_result in frame_results_in(timeline):
        score, grade = (
            None if value == NO_GRADE else value
            for value in (frame_result.score, frame_result.grade)
        )
        severity = None if math.isnan(frame_result.severity) else round(frame_result.severity, 3)
        yield (
            name_of(path),
            frame_result.time,
            int(not frame_result.reason),
            frame_result.reason,
            score,
            severity,
            grade,
        )


def _evidence_files(scored: Scored, scale: Scale) -> dict[str, bytes]:
    from endoscore.edge.programs.colitis.chart import draw_timeline

    grades = {frame.time: f"grade{frame.score}" for frame in scored.summary.evidence}
    files = {
        f"{rank}_{grades.get(time, 'not_colitis')}_at_{time:.1f}s.jpg": picture
        for rank, (time, picture) in enumerate(scored.pictures.items(), 1)
    }
    if scored.summary.frames > 1:
        files["timeline.png"] = draw_timeline(scored.summary, scored.timeline, scale)
    return files


class GradeReader:
    """Grades stills and recordings."""

    headings: tuple[str, ...] = SUMMARY_HEADINGS
    frame_columns: tuple[str, ...] = ("time", "assessable", "reason", "score", "severity", "grade")

    def __init__(self, bundle: Bundle, site: SiteProfile | None) -> None:
        self._scorer = Scorer.on_cpu(bundle, site)
        self._scale = self._scorer.manifest.scale
        self.columns: tuple[str, ...] = (
            *("score", "severity", "frames", "assessable", "reason", "note"),
            *(f"seconds_at_{grade}" for grade in range(len(self._scale.grades))),
            *(descriptor.name for descriptor in self._scale.descriptors),
            *("peak", "scored_seconds", "flags"),
        )

    def read(
        self, path: Input, wanted: Wanted, on_progress: OnProgress | None = None
    ) -> FileResult:
        if not isinstance(path, Path) or is_still(path):
            scored = score_still(self._scorer, path, wanted.evidence)
        else:
            scored = score_recording(self._scorer, path, wanted.evidence, on_progress)
        summary = scored.summary
        names = [descriptor.name for descriptor in self._scale.descriptors]
        record: dict[str, Any] = summary.model_dump(mode="json") | damage_note(
            scored.damage, summary.seconds
        )
        if scored.probabilities is not None:
            record["probabilities"] = scored.probabilities.astype(float).round(4).tolist()
        for evidence in record["evidence"] if names else ():
            evidence["descriptors"] = dict(zip(names, scored.levels[evidence["time"]], strict=True))
        figures = summary.score, summary.severity, summary.frames, summary.assessable
        levels = (
            scored.levels[summary.evidence[0].time] if summary.evidence else [None] * len(names)
        )
        notes = summary.reason, record.get("warning")
        flags = " ".join(flag.text for flag in summary.flags)
        support = summary.peak, summary.scored_seconds, flags
        return FileResult(
            record,
            [(*figures, *notes, *summary.seconds_at_grade, *levels, *support)],
            summary_cells(summary, self._scale),
            as_csv(_frame_rows(path, scored.timeline)) if wanted.frames else "",
            _evidence_files(scored, self._scale) if wanted.evidence else {},
        )
