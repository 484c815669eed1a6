"""Agreement figures. One that is undefined is NaN, which fails every comparison."""

from collections.abc import Callable, Mapping

import numpy as np

from endoscore.edge.scoring.agreement import kappa, ratio, soft_labels
from endoscore.schema import Array

RESAMPLES = 500
RELIABILITY_BINS = 10


def by_class(matrix: Array) -> dict[str, list[float]]:
    """Return the figures of each class against the rest."""
    hit = matrix.diagonal()
    true = matrix.sum(1)
    predicted = matrix.sum(0)
    total = matrix.sum()
    rest_right = total - true - predicted + hit
    fractions = {
        "precision": (hit, predicted),
        "recall": (hit, true),
        "specificity": (rest_right, total - true),
        "f1": (2 * hit, true + predicted),
        "accuracy": (hit + rest_right, np.full(len(hit), total)),
    }
    return {name: list(map(ratio, *fraction)) for name, fraction in fractions.items()}


def overall(matrix: Array) -> dict[str, float]:
    """Means are over the classes that occur. `majority` always answers the commonest."""
    occurs = matrix.sum(1) > 0
    classes = by_class(matrix)
    return {
        "accuracy": ratio(matrix.trace(), matrix.sum()),
        "majority": ratio(matrix.sum(1).max(), matrix.sum()),
        "balanced_accuracy": ratio(np.array(classes["recall"])[occurs].sum(), occurs.sum()),
        "f1": ratio(np.array(classes["f1"])[occurs].sum(), occurs.sum()),
        "kappa": kappa(matrix),
    }


def auroc(positive: Array, values: Array) -> float:
    """Return how often a positive has a higher value than a negative, with ties as half."""
    negatives = np.sort(values[~positive])
    positives = values[positive]
    ranks = sum(np.searchsorted(negatives, positives, side).sum() for side in ("left", "right"))
    return ratio(ranks / 2, len(positives) * len(negatives))


def reliability(truth: Array, probabilities: Array) -> Array:
    """Return the count, summed confidence and summed correctness in each bin of confidence."""
    confidence = probabilities.max(axis=1)
    likeliest = probabilities.argmax(axis=1)
    correct = soft_labels(truth, probabilities.shape[1])[np.arange(len(truth)), likeliest]
    bins = np.minimum(confidence * RELIABILITY_BINS, RELIABILITY_BINS - 1).astype(int)
    return np.array([np.bincount(bins, of, RELIABILITY_BINS) for of in (None, confidence, correct)])


def calibration_error(truth: Array, probabilities: Array) -> float:
    _, confidence, correct = reliability(truth, probabilities)
    return ratio(np.abs(confidence - correct).sum(), len(truth))


def bootstrap(
    metrics: Callable[[Array], Mapping[str, float]], groups: Array
) -> dict[str, tuple[float, float]]:
    """Return 95% intervals, resampling whole groups. `figures` takes the indices to use."""
    rng = np.random.default_rng(0)
    names, membership = np.unique(groups, return_inverse=True)
    draws = []
    for _ in range(RESAMPLES):
        repeats = np.bincount(rng.integers(len(names), size=len(names)), minlength=len(names))
        draws.append(metrics(np.repeat(np.arange(len(groups)), repeats[membership])))
    intervals = {}
    for name in draws[0]:
        values = np.array([draw[name] for draw in draws])
        defined = values[np.isfinite(values)]
        enough = len(names) > 1 and len(defined) > RESAMPLES / 2
        low, high = np.quantile(defined, [0.025, 0.975]) if enough else (np.nan, np.nan)
        intervals[name] = float(low), float(high)
    return intervals
