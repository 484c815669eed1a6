"""Score stills and recordings."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryFile

from edge.parallel import cores, in_order
from edge.scoring.analysis import Analysis
from edge.scoring.evidence import BestOfSlot
from edge.scoring.frame import Frame
from edge.scoring.layout import LayoutTracker
from edge.scoring.scorer import Scorer, Shot
from edge.scoring.stream import Reading, StreamReader
from edge.scoring.timeline import Summary, pack, summarise, unpack
from edge.video.inputs import is_still
from edge.video.recordings import Recording
from edge.video.stills import read_still
from engines.console import OnProgress
from engines.errors import InputError
from engines.runner import Array

MAX_VIDEO_WORKERS = 8  # one decoder feeds no more, and each holds a frame in memory


@dataclass(frozen=True)
class Scored:
    path: Path
    summary: Summary
    timeline: Array
    pictures: dict[float, bytes] = field(default_factory=dict)  # the evidence, by its time
    warning: str | None = None


def analyse_frames(
    scorer: Scorer, frames: Iterable[Frame]
) -> Iterator[tuple[Shot, Analysis | None]]:
    """Decode on this thread while the others shrink frames and run the network."""
    tracker = LayoutTracker()
    shots = (scorer.locate(frame, tracker) for frame in frames)
    return in_order(scorer.analyse, shots, min(cores(), MAX_VIDEO_WORKERS))


def score_still(scorer: Scorer, path: Path, with_pictures: bool = False) -> Scored:
    shot = scorer.locate(read_still(path))
    verdict = scorer.judge_still(shot)
    reading = Reading.of(0.0, verdict, verdict.reason)
    if not reading.reason:  # there is nothing to smooth over
        reading = reading._replace(smoothed=reading.severity, score=reading.grade)
    timeline = unpack(pack([reading]))
    summary = summarise(timeline, [0.0], scorer.manifest)
    pictures = {0.0: shot.jpeg()} if with_pictures and summary.evidence else {}
    return Scored(path, summary, timeline, pictures)


def _readings(
    scorer: Scorer, frames: Iterable[Frame], keep: Callable[[Reading, Shot], None]
) -> Iterator[Reading]:
    reader, slot = StreamReader(scorer.manifest), BestOfSlot[Shot]()
    for shot, analysis in analyse_frames(scorer, frames):
        reading = reader.read(shot.frame.time, analysis)
        if best := slot.release(reading.time):
            keep(*best)
        if slot.wants(reading):
            slot.hold(reading, shot)
        yield reading
    if best := slot.release():
        keep(*best)


def score_recording(
    scorer: Scorer, path: Path, with_pictures: bool = False, on_progress: OnProgress | None = None
) -> Scored:
    packed = bytearray()
    kept: dict[float, tuple[int, int]] = {}  # where each picture lies in the spool
    # Candidates wait on disk, because an hour has thousands and any may become evidence.
    with closing(Recording(path)) as recording, TemporaryFile() as spool:

        def keep(reading: Reading, shot: Shot) -> None:
            kept[reading.time] = spool.tell(), spool.write(shot.jpeg() if with_pictures else b"")

        for reading in _readings(scorer, recording, keep):
            packed += pack([reading])
            if on_progress and recording.duration_s:
                on_progress(min(reading.time / recording.duration_s, 1))
        timeline = unpack(packed)
        summary = summarise(timeline, kept, scorer.manifest)
        pictures = {}
        for evidence in summary.evidence if with_pictures else ():
            start, length = kept[evidence.time]
            spool.seek(start)
            pictures[evidence.time] = spool.read(length)
    warning = recording.damage and (
        f"the recording is {recording.damage}: scored as far as it goes, {summary.seconds:.1f} s"
    )
    return Scored(path, summary, timeline, pictures, warning)


def score_paths(
    scorer: Scorer,
    paths: Iterable[Path],
    with_pictures: bool = False,
    on_progress: OnProgress | None = None,
) -> Iterator[tuple[Path, Scored | InputError]]:
    """Score each path in turn. Stills share the cores; a recording takes them all."""

    def attempt(path: Path) -> Scored | InputError:
        try:
            if is_still(path):
                return score_still(scorer, path, with_pictures)
            return score_recording(scorer, path, with_pictures, on_progress)
        except InputError as error:
            return error

    for stills, group in groupby(paths, is_still):
        run = list(group)
        yield from in_order(attempt, run) if stills else zip(run, map(attempt, run), strict=True)
