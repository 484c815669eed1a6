"""Fit the temperature that makes a model as sure as it is right."""

from collections.abc import Callable

import numpy as np

from endoscore.edge.scoring.agreement import soft_labels
from endoscore.edge.scoring.analysis import softmax
from endoscore.schema import Array

TEMPERATURES = np.geomspace(0.4, 5, 120)


def fit_temperature(
    logits: Array,
    grades: Array,
    probabilities: Callable[[Array], Array] = softmax,
    among: Array = TEMPERATURES,
) -> float:
    """Return the temperature at which the labels are likeliest."""
    labels = soft_labels(grades, probabilities(logits).shape[1])
    losses = [
        -(labels * np.log(probabilities(logits / candidate) + 1e-12)).sum() for candidate in among
    ]
    return float(f"{among[np.argmin(losses)]:.4g}")
