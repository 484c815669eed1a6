"""What one frame adds to a procedure, in any program."""

from typing import NamedTuple

import numpy as np

from endoscore.edge.scoring.lesions import Lesion

# Reasons that every program has. With two pictures, nothing tells which one is live.
NO_PICTURE, TWO_PICTURES, DARK, FROZEN = "no picture", "two pictures", "dark", "frozen"
NO_GRADE = -1


class FrameResult(NamedTuple):
    """What one frame adds to a procedure."""

    time: float
    reason: str  # empty if the frame is assessable
    severity: float = np.nan
    certainty: float = np.nan
    grade: int = NO_GRADE  # the frame's own
    smoothed: float = np.nan
    score: int = NO_GRADE  # the grade of `smoothed`: what the monitor shows
    usable: float = 0.0
    in_body: bool = False
    # The rest is kept with a picture, and not in the timeline.
    levels: tuple[int, ...] = ()
    lesions: tuple[Lesion, ...] = ()
    best: Lesion | None = None  # the lesion that the picture is kept for


def grade_or_none(grade: int) -> int | None:
    return None if grade == NO_GRADE else int(grade)
