"""What every program gives for one file. It is plain data, which can cross between machines."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from edge.parallel import cores, in_order
from edge.scoring.following import keeper_for, reader_for
from edge.scoring.frame import Frame
from edge.scoring.layout import LayoutTracker
from edge.scoring.scorer import Locator, Shot
from edge.scoring.site import SiteProfile
from edge.scoring.stream import Reading
from engines.bundle import Bundle
from engines.console import Cell, OnProgress
from engines.manifest import LiveManifest

MAX_VIDEO_WORKERS = 8  # one decoder feeds no more, and each holds a frame in memory


class Wanted(NamedTuple):
    frames: bool = False
    evidence: bool = False
    review: bool = False


class ForReview(NamedTuple):
    pictures: dict[str, bytes]  # by their kind in the store
    content: dict[str, Any]


@dataclass(frozen=True)
class Result:
    record: dict[str, Any]
    rows: list[tuple[Any, ...]]  # under the reader's `columns`
    cells: list[Cell]  # under its `headings`
    frames: str = ""  # CSV, under its `frame_columns`
    evidence: dict[str, bytes] = field(default_factory=dict)  # by file name
    for_review: ForReview | None = None


class Reader(Protocol):
    columns: tuple[str, ...]
    headings: tuple[str, ...]
    frame_columns: tuple[str, ...]

    def read(self, path: Path, wanted: Wanted, on_progress: OnProgress | None = None) -> Result: ...


def open_reader(bundle: Bundle, site: SiteProfile | None = None) -> Reader:
    """Each program is imported only when it is used, which keeps start-up short."""
    match bundle.manifest.program:
        case "colitis":
            from edge.files.colitis import GradeReader

            return GradeReader(bundle, site)
        case "hysteroscopy":
            from edge.files.hysteroscopy import LesionFinder

            return LesionFinder(bundle, site)
        case "skin":
            from edge.files.skin import SignReader

            return SignReader(bundle)
        case "ema":
            from edge.files.ema import SlideReader

            return SlideReader(bundle)


def follow(
    locator: Locator,
    manifest: LiveManifest,
    frames: Iterable[Frame],
    keep: Callable[[Reading, Shot], None],
) -> Iterator[tuple[Reading, Shot]]:
    """Decode on this thread while the others shrink frames and run the network."""
    tracker, reader, keeper = LayoutTracker(), reader_for(manifest), keeper_for(manifest)
    shots = (locator.locate(frame, tracker) for frame in frames)
    for shot, analysis in in_order(locator.analyse, shots, min(cores(), MAX_VIDEO_WORKERS)):
        reading = reader.read(shot.frame.time, analysis)
        for best in keeper.release(reading.time):
            keep(*best)
        if keeper.wants(reading):
            keeper.hold(reading, shot)
        yield reading, shot
    for best in keeper.release():
        keep(*best)


def damage_note(damage: str | None, seconds: float) -> dict[str, str]:
    note = f"the recording is {damage}: scored as far as it goes, {seconds:.1f} s"
    return {"warning": note} if damage else {}
