"""Keep the worst frame of every few seconds. The evidence is later picked among them."""

from math import inf
from typing import Generic, TypeVar

from edge.scoring.gate import DARK, NO_PICTURE, NOT_COLITIS
from edge.scoring.stream import Reading

SLOT_S = 1.5  # with the store's delay, under the two seconds that a power cut may take
SETTLE_S = 0.5  # so soon after the room was seen, a frame that passes the gate may be the room

Picture = TypeVar("Picture")


def _relevance(reading: Reading) -> tuple[int, float]:
    if reading.reason:
        return 0, -reading.usable
    return reading.grade, reading.certainty


class BestOfSlot(Generic[Picture]):
    """Holds a slot's worst graded frame and, beside it, its clearest polyp or tumour."""

    def __init__(self) -> None:
        self._best: dict[str, tuple[Reading, Picture]] = {}  # by the reading's reason
        self._slot = 0.0
        self._outside_at = -inf

    def wants(self, reading: Reading) -> bool:
        """Tell whether the frame beats the slot's best, before anyone pays to copy it."""
        if not reading.in_body and reading.reason not in (DARK, NO_PICTURE):
            self._outside_at = reading.time
        if reading.reason not in ("", NOT_COLITIS) or reading.time - self._outside_at < SETTLE_S:
            return False
        best = self._best.get(reading.reason)
        return best is None or _relevance(reading) > _relevance(best[0])

    def hold(self, reading: Reading, picture: Picture) -> None:
        self._best[reading.reason] = reading, picture
        self._slot = reading.time // SLOT_S

    def release(self, time: float | None = None) -> list[tuple[Reading, Picture]]:
        """Give up the best frames once `time` is past their slot, or at once with no time."""
        if time is not None and time // SLOT_S == self._slot:
            return []
        released = list(self._best.values())
        self._best.clear()
        return released
