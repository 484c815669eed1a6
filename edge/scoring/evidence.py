"""Keep the best frame of every few seconds. The evidence is later picked among them."""

from typing import Generic, TypeVar

from edge.scoring.stream import NO_GRADE, Reading

SLOT_S = 1.5  # with the store's delay, under the two seconds that a power cut may take

Picture = TypeVar("Picture")


def relevance(reading: Reading) -> tuple[int, int, float]:
    """Prefer the highest smoothed score, then a frame that itself shows it, then certainty."""
    return reading.score, -abs(reading.grade - reading.score), reading.certainty


class BestOfSlot(Generic[Picture]):
    def __init__(self) -> None:
        self._best: tuple[Reading, Picture] | None = None

    def wants(self, reading: Reading) -> bool:
        """Tell whether the frame beats the slot's best, before anyone pays to copy it."""
        if reading.score == NO_GRADE:
            return False
        return self._best is None or relevance(reading) > relevance(self._best[0])

    def hold(self, reading: Reading, picture: Picture) -> None:
        self._best = reading, picture

    def release(self, time: float | None = None) -> list[tuple[Reading, Picture]]:
        """Give up the best frame once `time` is past its slot, or at once with no time."""
        best = self._best
        if best is None or (time is not None and time // SLOT_S == best[0].time // SLOT_S):
            return []
        self._best = None
        return [best]
