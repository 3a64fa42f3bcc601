import numpy as np
import pytest
from sklearn.calibration import calibration_curve

from sklearn_pbsom.metrics import (
    expected_calibration_error,
    open_set_identification_rate,
    verification_trials,
)


def test_trials_follow_the_order_of_the_labels():
    is_target, scores = verification_trials([7, 3, 5], [[1, 2], [3, 4], [5, 6]], [7, 3])
    assert is_target.tolist() == [True, False, False, True, False, False]
    assert scores.tolist() == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("rate", "expected"), [(0, 0.25), (0.49, 0.25), (0.5, 0.5), (1, 0.75)]
)
def test_open_set_rate_by_hand(rate, expected):
    # The fourth clip is confident but wrong; the second ties with a stranger.
    scores = [[9, 0], [5, 0], [0, 1], [9, 0], [5, 0], [0, 2]]
    result = open_set_identification_rate(
        list("aabbxy"), scores, labels=["a", "b"], false_accept_rate=rate
    )
    assert result == expected


def test_open_set_threshold_admits_exactly_the_stated_share():
    scores = np.append(np.arange(100.0), 70.5)[:, None]
    truth = ["x"] * 100 + ["a"]
    for rate, expected in [(0.29, 1), (0.28, 0)]:
        assert expected == open_set_identification_rate(
            truth, scores, labels=["a"], false_accept_rate=rate
        )


def test_calibration_error_agrees_with_the_calibration_curve():
    rng = np.random.default_rng(0)
    proba, truth = rng.dirichlet([0.5] * 4, size=500), rng.integers(4, size=500)
    top = proba.max(axis=1)
    accuracy, confidence = calibration_curve(proba.argmax(1) == truth, top, n_bins=10)
    counts = np.histogram(top, np.linspace(0, 1, 11))[0]
    expected = np.average(abs(accuracy - confidence), weights=counts[counts > 0])
    assert expected_calibration_error(truth, proba) == pytest.approx(expected)


def test_honest_probabilities_are_calibrated():
    rng = np.random.default_rng(0)
    proba = rng.random(50_000)
    assert expected_calibration_error(rng.random(50_000) < proba, proba) < 0.01


def test_bad_tables():
    with pytest.raises(ValueError, match="classes_"):
        expected_calibration_error(["a", "a"], [[1, 0], [1, 0]])
    with pytest.raises(ValueError, match="predict_proba"):
        expected_calibration_error([0, 1], [[2, -1], [0, 1]])
    with pytest.raises(ValueError, match="same type"):
        expected_calibration_error([0, 1], np.eye(2), labels=["0", "1"])
    with pytest.raises(ValueError, match="strangers"):
        open_set_identification_rate([0, 1], np.eye(2), labels=[0, 1])
    with pytest.raises(ValueError, match="twice"):
        verification_trials([0, 1], np.eye(2), [0, 0])
