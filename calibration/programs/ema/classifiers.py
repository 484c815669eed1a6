"""The two published classifiers. Each fits all that it needs, to only what it is given."""

import numpy as np
from joblib import parallel_config
from sklearn.ensemble import AdaBoostClassifier
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from endoscore.calibration.data.datasets import assign_folds
from endoscore.calibration.programs.ema.classes import Polarity
from endoscore.parallel import cores
from endoscore.schema import Array

INNER_FOLDS = 3
PENALTIES, WIDTHS = (1, 10, 100), (0.1, 0.3, 1, 3)  # widths in units of 1 / features
ROUNDS = 100


def fewest_patients(labels: Array, groups: Array) -> int:
    return min(len(set(groups[labels == label])) for label in set(labels))


def folds_of(labels: Array, groups: Array, count: int, seed: int) -> Array:
    folds = assign_folds(list(zip(groups.tolist(), labels.tolist(), strict=True)), count, seed)
    return np.array([folds[group] for group in groups])


def under_sampled(labels: Array, classes: tuple[str, ...], polarity: Polarity, seed: int) -> Array:
    """Return which slides stay once negatives are dropped to the number of positives.

    Where no class is named so, the largest stands for them, and the next largest for the positives.
    """
    counts = np.bincount(labels, minlength=len(classes))
    by_size = np.argsort(-counts, kind="stable").tolist()
    negative = next((at for at in by_size if classes[at] in polarity.negative), by_size[0])
    others = [at for at in by_size if at != negative]
    positive = next((at for at in others if classes[at] in polarity.positive), others[0])
    negatives = np.random.default_rng(seed).permutation(np.flatnonzero(labels == negative))
    return np.setdiff1d(np.arange(len(labels)), negatives[max(counts[positive], 1) :])


def fit_svm(features: Array, labels: Array, groups: Array, seed: int) -> Pipeline:
    """One against all, which is the published output code, tuned in folds of its own."""
    machines = OneVsRestClassifier(
        SVC(C=10, gamma=0.3 / features.shape[1], class_weight="balanced")
    )
    pipeline = Pipeline([("scale", StandardScaler()), ("svm", machines)])
    if (count := min(fewest_patients(labels, groups), INNER_FOLDS)) < 2:
        return pipeline.fit(features, labels)
    grid = {
        "svm__estimator__C": PENALTIES,
        "svm__estimator__gamma": [width / features.shape[1] for width in WIDTHS],
    }
    inner = PredefinedSplit(folds_of(labels, groups, count, seed))
    search = GridSearchCV(pipeline, grid, scoring="balanced_accuracy", cv=inner, n_jobs=cores())
    with parallel_config("threading"):
        return search.fit(features, labels).best_estimator_


def fit_adaboost(features: Array, labels: Array, groups: Array, seed: int) -> Pipeline:
    trees = DecisionTreeClassifier(max_depth=3, max_features="sqrt")
    return make_pipeline(AdaBoostClassifier(trees, n_estimators=ROUNDS, random_state=seed)).fit(
        features, labels
    )


def scores_of(model: Pipeline, features: Array, classes: int) -> Array:
    """Return a score for every class. One that the model never saw gets the lowest."""
    found = model.decision_function(features)
    found = np.column_stack([-found, found]) if found.ndim == 1 else found
    scores = np.full((len(features), classes), found.min() - 1)
    scores[:, model.classes_] = found
    return scores
