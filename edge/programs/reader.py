"""What every program gives for one file. It is plain data, which can cross between machines."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from endoscore.console import Cell, OnProgress
from endoscore.edge.media.inputs import Input
from endoscore.edge.scoring.analysis import Analysis
from endoscore.edge.scoring.frame import Frame
from endoscore.edge.scoring.frame_result import FrameResult
from endoscore.edge.scoring.layout import LayoutTracker
from endoscore.edge.scoring.locator import LocatedFrame, Locator
from endoscore.parallel import cores, in_order

MAX_VIDEO_WORKERS = 8  # one decoder feeds no more, and each holds a frame in memory


class Wanted(NamedTuple):
    """Which of the costlier outputs a reader should make."""

    frames: bool = False
    evidence: bool = False
    review: bool = False


class ForReview(NamedTuple):
    """A still picture and the model's answers, ready to be stored as an item."""

    pictures: dict[str, bytes]  # by their kind in the store
    content: dict[str, Any]


@dataclass(frozen=True)
class FileResult:
    """What a program makes of one file."""

    record: dict[str, Any]
    rows: list[tuple[Any, ...]]  # under the reader's `columns`
    cells: list[Cell]  # under its `headings`
    frames: str = ""  # CSV, under its `frame_columns`
    evidence: dict[str, bytes] = field(
        default_factory=dict
    )  # by file name, in the order of the record's
    for_review: ForReview | None = None


class Reader(Protocol):
    """Scores one program's files. It is safe to call from many threads."""

    columns: tuple[str, ...]
    headings: tuple[str, ...]
    frame_columns: tuple[str, ...]

    def read(
        self, path: Input, wanted: Wanted, on_progress: OnProgress | None = None
    ) -> FileResult: ...


class Stream(Protocol):
    """Turns the analyses of a video's frames, in order, into their results."""

    def read(self, time: float, analysis: Analysis | str) -> FrameResult: ...


class Keeper(Protocol):
    """Chooses the frames of a video whose pictures are kept."""

    def wants(self, frame_result: FrameResult) -> bool:
        """Tell whether a frame is worth holding, before anyone pays to copy it."""

    def hold(self, frame_result: FrameResult, picture: LocatedFrame) -> None: ...

    def release(self, time: float | None = None) -> list[tuple[FrameResult, LocatedFrame]]:
        """Give up what is due to be stored at this time or, with no time, all that is held."""


def follow(
    locator: Locator,
    stream: Stream,
    keeper: Keeper,
    frames: Iterable[Frame],
    keep: Callable[[FrameResult, LocatedFrame], None],
) -> Iterator[tuple[FrameResult, LocatedFrame]]:
    """Decode on this thread while the others shrink frames and run the network."""
    tracker = LayoutTracker()
    located_frames = (locator.locate(frame, tracker) for frame in frames)
    for located, analysis in in_order(
        locator.analyse, located_frames, min(cores(), MAX_VIDEO_WORKERS)
    ):
        frame_result = stream.read(located.frame.time, analysis)
        for best in keeper.release(frame_result.time):
            keep(*best)
        if keeper.wants(frame_result):
            keeper.hold(frame_result, located)
        yield frame_result, located
    for best in keeper.release():
        keep(*best)


def damage_note(damage: str | None, seconds: float) -> dict[str, str]:
    note = f"the recording is {damage}: scored as far as it goes, {seconds:.1f} s"
    return {"warning": note} if damage else {}
