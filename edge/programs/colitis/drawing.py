"""The colon from the front, as a thick line for each segment."""

from collections.abc import Mapping

import numpy as np

from endoscore.edge.programs.observations import Part

# Each is a cubic Bézier curve that starts where the one before ended, and the place of its name.
CURVES = {
    "ascending": (((14, 60), (11, 46), (9, 26), (15, 16)), (39, 38)),
    "transverse": (((15, 16), (42, 34), (80, 2), (87, 15)), (42, 7)),
    "descending": (((87, 15), (90, 32), (90, 50), (86, 63)), (60, 48)),
    "sigmoid": (((86, 63), (74, 94), (62, 58), (48, 74)), (78, 91)),
    "rectum": (((48, 74), (44, 80), (44, 87), (46, 93)), (23, 88)),
}
POINTS = 17


def colon(grades: Mapping[str, int | None]) -> list[Part]:
    along = np.linspace(0, 1, POINTS)[:, None]
    weights = np.array([1, 3, 3, 1]) * along ** np.arange(4) * (1 - along) ** np.arange(3, -1, -1)
    return [
        Part(name, tuple(map(tuple, (weights @ curve).round(1).tolist())), name_at, grades[name])
        for name, (curve, name_at) in CURVES.items()
    ]
