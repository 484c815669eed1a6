"""Grade stills and recordings."""

import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from edge.files.reading import Result, Wanted, damage_note, follow
from edge.scoring.scorer import Scorer, Shot
from edge.scoring.site import SiteProfile
from edge.scoring.stream import NO_GRADE, Reading
from edge.scoring.summary import Summary, summarise, summarise_still
from edge.scoring.timeline import pack, readings_in, unpack
from edge.sheets import as_csv
from edge.video.inputs import is_still, open_recording
from edge.video.stills import read_still
from engines.bundle import Bundle
from engines.console import Cell, OnProgress
from engines.manifest import Scale
from engines.runner import Array

HEADINGS = ("score", "severity", "scored", "time at each grade, or why none", "flags")


@dataclass(frozen=True)
class Scored:
    summary: Summary
    timeline: Array
    levels: dict[float, tuple[int, ...]]  # of the descriptors, by time, for the frames kept
    pictures: dict[float, bytes] = field(default_factory=dict)  # the evidence, by its time
    damage: str | None = None


def score_still(scorer: Scorer, path: Path, with_pictures: bool = False) -> Scored:
    shot = scorer.locate(read_still(path))
    verdict = scorer.judge_still(shot)
    reading = Reading.of(0.0, verdict, verdict.reason)
    if not reading.reason:  # there is nothing to smooth over
        reading = reading._replace(smoothed=reading.severity, score=reading.grade)
    timeline = unpack(pack([reading]))
    summary = summarise_still(reading, scorer.manifest)
    pictures = {0.0: shot.jpeg()} if with_pictures and summary.evidence else {}
    return Scored(summary, timeline, {0.0: reading.levels}, pictures)


def score_recording(
    scorer: Scorer, path: Path, with_pictures: bool = False, on_progress: OnProgress | None = None
) -> Scored:
    packed, levels = bytearray(), {}
    kept: dict[float, tuple[int, int]] = {}  # where each picture lies in the spool
    # Candidates wait on disk, because an hour has thousands and any may become evidence.
    with closing(open_recording(path)) as recording, TemporaryFile() as spool:

        def keep(reading: Reading, shot: Shot) -> None:
            kept[reading.time] = spool.tell(), spool.write(shot.jpeg() if with_pictures else b"")
            levels[reading.time] = reading.levels

        for reading, _ in follow(scorer, scorer.manifest, recording, keep):
            packed += pack([reading])
            if on_progress and recording.duration_s:
                on_progress(min(reading.time / recording.duration_s, 1))
        timeline = unpack(packed)
        summary = summarise(timeline, kept, scorer.manifest)
        pictures = {}
        for time in summary.key_times if with_pictures else ():
            start, length = kept[time]
            spool.seek(start)
            pictures[time] = spool.read(length)
    return Scored(summary, timeline, levels, pictures, recording.damage)


def summary_cells(summary: Summary, scale: Scale) -> list[Cell]:
    is_still = summary.frames == 1
    scored = "" if is_still else f"{summary.scored_seconds:.1f} of {summary.seconds:.1f} s"
    first, *others = [flag.text for flag in summary.flags] or [""]
    flags = f"{first} And {len(others)} more." if others else first
    if summary.score is None:
        return [(" - ", "reverse", ""), "", scored, f"{summary.reason}", flags]
    grade = scale.grades[summary.score]
    numeral = f" {summary.score} ", f"black on {grade.colour}", f" {grade.name}"
    times = [f"{at}: {time:.1f} s" for at, time in enumerate(summary.seconds_at_grade) if time]
    return [numeral, f"{summary.severity:.2f}", scored, ", ".join(times), flags]


def _frame_rows(path: Path, timeline: Array) -> Iterator[tuple[Any, ...]]:
    for reading in readings_in(timeline):
        score, grade = (None if one == NO_GRADE else one for one in (reading.score, reading.grade))
        severity = None if math.isnan(reading.severity) else round(reading.severity, 3)
        yield (
            str(path),
            reading.time,
            int(not reading.reason),
            reading.reason,
            score,
            severity,
            grade,
        )


def _evidence_files(scored: Scored, scale: Scale) -> dict[str, bytes]:
    from edge.files.chart import draw_timeline

    grades = {one.time: f"grade{one.score}" for one in scored.summary.evidence}
    files = {
        f"{rank}_{grades.get(time, 'not_colitis')}_at_{time:.1f}s.jpg": picture
        for rank, (time, picture) in enumerate(scored.pictures.items(), 1)
    }
    if scored.summary.frames > 1:
        files["timeline.png"] = draw_timeline(scored.summary, scored.timeline, scale)
    return files


class GradeReader:
    headings: tuple[str, ...] = HEADINGS
    frame_columns: tuple[str, ...] = ("time", "assessable", "reason", "score", "severity", "grade")

    def __init__(self, bundle: Bundle, site: SiteProfile | None) -> None:
        self._scorer = Scorer.on_cpu(bundle, site)
        self._scale = self._scorer.manifest.scale
        self.columns: tuple[str, ...] = (
            *("score", "severity", "frames", "assessable", "reason", "note"),
            *(f"seconds_at_{grade}" for grade in range(len(self._scale.grades))),
            *(one.name for one in self._scale.descriptors),
            *("peak", "scored_seconds", "flags"),
        )

    def read(self, path: Path, wanted: Wanted, on_progress: OnProgress | None = None) -> Result:
        if is_still(path):
            scored = score_still(self._scorer, path, wanted.evidence)
        else:
            scored = score_recording(self._scorer, path, wanted.evidence, on_progress)
        summary, names = scored.summary, [one.name for one in self._scale.descriptors]
        record: dict[str, Any] = summary.model_dump() | damage_note(scored.damage, summary.seconds)
        for evidence in record["evidence"] if names else ():
            evidence["descriptors"] = dict(zip(names, scored.levels[evidence["time"]], strict=True))
        figures = summary.score, summary.severity, summary.frames, summary.assessable
        levels = (
            scored.levels[summary.evidence[0].time] if summary.evidence else [None] * len(names)
        )
        notes = summary.reason, record.get("warning")
        flags = " ".join(flag.text for flag in summary.flags)
        support = summary.peak, summary.scored_seconds, flags
        return Result(
            record,
            [(*figures, *notes, *summary.seconds_at_grade, *levels, *support)],
            summary_cells(summary, self._scale),
            as_csv(_frame_rows(path, scored.timeline)) if wanted.frames else "",
            _evidence_files(scored, self._scale) if wanted.evidence else {},
        )
