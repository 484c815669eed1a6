"""How far two sets of grades agree. A figure that is undefined is NaN, which fails every test."""

import numpy as np

from endoscore.schema import Array


def ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else np.nan


def soft_labels(grades: Array, count: int) -> Array:
    """Share each grade between its two neighbours. NaN, for no grade, gives a row of zeros."""
    shares = 1 - np.abs(np.asarray(grades, np.float32)[:, None] - np.arange(count))
    return np.nan_to_num(shares.clip(0)).astype(np.float32)


def confusion(truth: Array, predicted: Array, grades: int) -> Array:
    """Rows are true grades and columns called ones. A 1-2 counts half in each of its rows."""
    return soft_labels(truth, grades).T @ soft_labels(predicted, grades)


def kappa(matrix: Array, quadratic: bool = False) -> float:
    index = np.arange(len(matrix))
    distance = np.abs(index[:, None] - index)
    cost = distance**2 if quadratic else distance > 0
    by_chance = np.outer(matrix.sum(axis=1), matrix.sum(axis=0))
    return 1 - ratio((cost * matrix).sum() * matrix.sum(), (cost * by_chance).sum())
