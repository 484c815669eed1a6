"""Keep the worst frame of every few seconds. The evidence is later picked among them."""

from math import inf
from typing import Generic, TypeVar

from endoscore.edge.programs.colitis.clinical import VIEWS
from endoscore.edge.programs.colitis.prediction import NOT_COLITIS
from endoscore.edge.scoring.frame_result import DARK, NO_PICTURE, TWO_PICTURES, FrameResult
from endoscore.edge.scoring.timeline import SLOT_S

UNSEEN = (DARK, NO_PICTURE, TWO_PICTURES)
SETTLE_S = 0.5  # so soon after the room was seen, a frame that passes the gate may be the room

Held = TypeVar("Held")


def _relevance(frame_result: FrameResult) -> tuple[int, float]:
    if frame_result.reason:
        return 0, -frame_result.usable
    return frame_result.grade, frame_result.certainty


class BestOfSlot(Generic[Held]):
    """Holds a slot's worst graded frame and, beside it, its clearest polyp or tumour."""

    def __init__(self) -> None:
        self._best: dict[str, tuple[FrameResult, Held]] = {}  # by the frame's reason
        self._slot = 0.0
        self._outside_at = -inf
        self._was_pale = False

    def wants(self, frame_result: FrameResult) -> bool:
        """Tell whether the frame beats the slot's best, before anyone pays to copy it."""
        if frame_result.reason == VIEWS[-1]:
            self._outside_at = frame_result.time
        # A blurred room is named for its blur, so a lone frame among pale ones is no safer.
        is_settled = frame_result.time - self._outside_at >= SETTLE_S and not self._was_pale
        self._was_pale = not frame_result.in_body and frame_result.reason not in UNSEEN
        if frame_result.reason not in ("", NOT_COLITIS) or not is_settled:
            return False
        best = self._best.get(frame_result.reason)
        return best is None or _relevance(frame_result) > _relevance(best[0])

    def hold(self, frame_result: FrameResult, picture: Held) -> None:
        self._best[frame_result.reason] = frame_result, picture
        self._slot = frame_result.time // SLOT_S

    def release(self, time: float | None = None) -> list[tuple[FrameResult, Held]]:
        """Give up the best frames once `time` is past their slot, or at once with no time."""
        if time is not None and time // SLOT_S == self._slot:
            return []
        released = list(self._best.values())
        self._best.clear()
        return released
