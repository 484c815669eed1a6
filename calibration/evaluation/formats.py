"""How a metric is written, for people and for programs."""

import numpy as np


def shown(value: float) -> str:
    return "undefined" if np.isnan(value) else f"{value:.3f}"


def with_interval(value: float, interval: tuple[float, float]) -> str:
    low, high = interval
    return shown(value) + ("" if np.isnan(low + value) else f" ({low:.2f} to {high:.2f})")


def rounded(value: float) -> float | None:
    return None if np.isnan(value) else round(value, 4)
