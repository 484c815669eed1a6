"""Tell a frozen picture from a moving one."""

import numpy as np

from endoscore.schema import Array

FROZEN_AFTER_S = 0.25  # longer than the repeats of a frame-rate converter
STILL_LEVELS = 0.2  # mean change of a tile: codec and cable noise stay under it
THAWING_LEVELS = 1.0  # a codec draws a frozen picture anew at each key frame, a little differently


class FreezeWatch:
    """Compares with the last picture that differed, so that slow movement adds up."""

    def __init__(self) -> None:
        self._anchor: Array | None = None
        self._moved_at = 0.0
        self._was_frozen = False

    def is_frozen(self, time: float, tiles: Array) -> bool:
        green = tiles[..., 1]
        least = THAWING_LEVELS if self._was_frozen else STILL_LEVELS
        if self._anchor is None or np.abs(green - self._anchor).mean() > least:
            self._anchor = green
            self._moved_at = time
        self._was_frozen = time - self._moved_at > FROZEN_AFTER_S
        return self._was_frozen
