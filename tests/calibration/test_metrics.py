import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from endoscore.calibration.evaluation.metrics import auroc, bootstrap, calibration_error
from endoscore.calibration.evaluation.temperature import fit_temperature
from endoscore.calibration.programs.colitis.fitting import fit_grade_thresholds
from endoscore.edge.scoring.agreement import confusion, kappa
from endoscore.edge.scoring.analysis import softmax


@given(st.integers(0, 10**6))
def test_the_figures_equal_scikit_learns(seed):
    truth, predicted = np.random.default_rng(seed).integers(4, size=(2, 60))
    matrix = confusion(truth, predicted, 4)
    for weights in (None, "quadratic"):
        expected = cohen_kappa_score(truth, predicted, labels=range(4), weights=weights)
        assert kappa(matrix, bool(weights)) == pytest.approx(expected, abs=1e-5)
    assert auroc(truth > 1, predicted) == pytest.approx(roc_auc_score(truth > 1, predicted))


def test_one_class_leaves_them_undefined():
    ones = np.ones(5)
    assert np.isnan(kappa(confusion(ones, ones, 4)))
    assert np.isnan(auroc(ones > 0, ones))


def test_copies_of_a_patients_picture_do_not_narrow_an_interval():
    values = np.random.default_rng(0).normal(size=20)
    once = bootstrap(lambda drawn: {"": values[drawn].mean()}, np.arange(20))
    often = bootstrap(lambda drawn: {"": values[drawn // 9].mean()}, np.arange(180) // 9)
    assert often[""] == pytest.approx(once[""])


def test_the_temperature_undoes_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 1.5, (3000, 4))
    truth = np.array([rng.choice(4, p=row) for row in softmax(logits)])
    assert fit_temperature(2 * logits, truth) == pytest.approx(2, rel=0.08)
    errors = [calibration_error(truth, softmax(gain * logits)) for gain in (1, 2)]
    assert errors[0] < 0.03 < 0.1 < errors[1]


def test_cuts_move_only_where_there_are_enough_pictures():
    grades = np.repeat([1.0, 2.0, 3.0], 50)
    assert fit_grade_thresholds(0.6 * grades + 0.8, grades, 4) == pytest.approx(
        (0.5, 1.8, 2.2), abs=0.01
    )
