import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, make_scorer, roc_curve

from sklearn_pbsom.metrics import cllr, det_points, equal_error_rate, min_detection_cost


def trials(seed, n=300, decimals=1):
    rng = np.random.default_rng(seed)
    truth = rng.random(n) < 0.3
    return truth, np.round(rng.normal(size=n) + 2 * truth, decimals)


@pytest.mark.parametrize("seed", range(5))
def test_det_points_are_the_roc_curve_of_scikit_learn(seed):
    truth, scores = trials(seed)
    accepted, found, thresholds = roc_curve(truth, scores, drop_intermediate=False)
    expected = accepted[::-1], 1 - found[::-1], thresholds[::-1]
    assert_allclose(det_points(truth, scores), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("truth", "scores", "expected"),
    [
        ([0, 0, 1, 1], [1, 2, 3, 4], 0),
        ([1, 1, 0, 0], [1, 2, 3, 4], 1),
        ([0, 0, 0, 1], [7, 7, 7, 7], 0.5),
        ([0, 0, 1, 0], [1, 2, 3, 4], 1 / 3),
        ([-1, -1, 1, 1], [1, 2, 2, 3], 0.25),
        ([0, 1, 0, 1], [-np.inf, -np.inf, 0, 1], 0.5),
    ],
)
def test_equal_error_rate_by_hand(truth, scores, expected):
    assert equal_error_rate(truth, scores) == pytest.approx(expected)


def test_equal_error_rate_of_two_gaussians():
    rate = equal_error_rate(*trials(0, n=100_000, decimals=9))
    assert rate == pytest.approx(norm.cdf(-1), abs=0.005)  # 4 standard errors


@pytest.mark.parametrize(("prior", "miss"), [(0.01, 1), (0.01, 10), (0.9, 1)])
def test_minimum_cost_is_the_best_of_all_thresholds(prior, miss):
    truth, scores = trials(1)
    best = min(
        miss * prior * np.mean(scores[truth] < t)
        + 2 * (1 - prior) * np.mean(scores[~truth] >= t)
        for t in [*scores, np.inf]
    )
    cost = min_detection_cost(
        truth, scores, p_target=prior, cost_miss=miss, cost_false_accept=2
    )
    assert cost == pytest.approx(best / min(miss * prior, 2 * (1 - prior)))


def test_cllr_is_the_balanced_log_loss_in_bits():
    truth, scores = trials(2)
    weights = np.where(truth, 1 / truth.sum(), 1 / (~truth).sum())
    expected = log_loss(truth, expit(scores), sample_weight=weights) / np.log(2)
    assert cllr(truth, scores) == pytest.approx(expected)
    assert cllr([0, 1], [1e4, -1e4]) == pytest.approx(1e4 / np.log(2))


def test_works_as_a_scorer_with_named_classes():
    truth, scores = trials(3)
    names, X = np.where(truth, "ada", "other"), scores[:, None]
    scorer = make_scorer(
        equal_error_rate, response_method="decision_function", pos_label="ada"
    )
    rate = scorer(LogisticRegression().fit(X, names), X, names)
    assert rate == pytest.approx(equal_error_rate(truth, scores))


@pytest.mark.parametrize("metric", [det_points, equal_error_rate, cllr])
@pytest.mark.parametrize(
    ("truth", "scores", "message"),
    [
        ([1, 1], [1, 2], "2 target and 0 other"),
        ([], [], "0 target and 0 other"),
        ([0, 1], [1, np.nan], "NaN"),
        ([0, 1], [1, 2, 3], "shape"),
        ([0, 1, 2], [1, 2, 3], "verification_trials"),
        ([1, 2], [1, 2], "pos_label"),
        (["a", "b"], [1, 2], "pos_label"),
    ],
)
def test_bad_trials(metric, truth, scores, message):
    with pytest.raises(ValueError, match=message):
        metric(truth, scores)


@pytest.mark.parametrize("option", [{"p_target": 1}, {"cost_miss": 0}])
def test_bad_costs(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        min_detection_cost([0, 1], [0, 1], **option)
