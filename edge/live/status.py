"""What the scorer and the video process tell the others. All times are monotonic."""

from typing import Literal, NamedTuple

from endoscore.edge.scoring.lesions import Outline
from endoscore.edge.settings import Corner

STALE_AFTER_S = 0.6


class Status(NamedTuple):
    """What the scorer last said."""

    state: Literal["starting", "idle", "recording", "fault"] = "starting"
    beat: float = 0.0  # when this was said
    hint: str = ""  # why there is no grade, in a word or two
    detail: str = ""  # a fault's cause, and what to do
    score: int | None = None
    colour: str = ""
    frame_time: float = 0.0  # when the frame behind the score was captured
    inset: tuple[int, int, int, int] | None = None
    press: str = ""  # what the last press did
    pressed_at: float = 0.0
    procedure: int | None = None
    origin: float = 0.0  # when that procedure started
    recorded_at: float = 0.0  # when a scorer last worked on it
    engine: str = ""
    route: str = ""
    button_fault: str = ""
    in_body: bool = False
    blinded: bool = False
    disk_low: bool = False
    corner: Corner | None = None
    pinned: bool = False  # the engine is named in the settings, so installing changes nothing
    rolled_back: bool = False
    outlines: list[Outline] | None = None  # None in a program that has none

    def is_stale(self, now: float) -> bool:
        return now - self.beat > STALE_AFTER_S


class Signal(NamedTuple):
    """What the video process last said."""

    beat: float = 0.0
    problem: str = "the video process is not running"  # empty while frames arrive
    mode: str = ""
    fps: float = 0.0
    monitor_problem: str = ""
    delay_ms: float = 0.0  # that the box adds to the picture, before the monitor's refresh
