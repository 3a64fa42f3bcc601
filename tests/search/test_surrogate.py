import numpy as np
from scipy.optimize import approx_fprime
from sklearn.gaussian_process.kernels import Matern

from sklearn_pbsom.search._surrogate import (
    SETTINGS,
    Evidence,
    Surrogate,
    negative_log_posterior,
)


def surrogate_of(points, table):
    surrogate = Surrogate()
    for point, losses in zip(points, table, strict=True):
        surrogate.add(point, losses)
    return surrogate


def test_surrogate_finds_what_matters():
    points = np.random.default_rng(0).random((40, 3))
    surrogate = surrogate_of(points, np.sin(6 * points[:, :1]))
    surrogate.predict(points)
    assert 3 * surrogate._lengths[0] < surrogate._lengths[1:].min()


def test_forecast_and_prediction_equal_the_textbook_posterior():
    rng = np.random.default_rng(0)
    points, new = rng.random((20, 2)), rng.random(2)
    table = np.sin(4 * points[:, :1] + [0, 0.2, 0.4]) + rng.normal(0, 0.05, (20, 3))
    table[5:15, 1:] = np.nan
    surrogate = surrogate_of(points, table)
    mean, covariance, warp = surrogate.forecast(new)

    rows, folds = np.nonzero(~np.isnan(table))
    targets = warp(table)[rows, folds]
    folds = np.r_[folds, 0, 1, 2]
    shared = Matern(surrogate._lengths, nu=2.5)(np.vstack([points[rows], [new] * 3]))
    own = np.equal.outer(folds, folds) * (shared + SETTINGS.fold_level)
    joint = shared + surrogate._own * own + surrogate._noise * np.eye(len(folds))
    gain = joint[-3:, :-3] @ np.linalg.inv(joint[:-3, :-3])
    left = joint[-3:, -3:] - gain @ joint[:-3, -3:]
    np.testing.assert_allclose(mean, gain @ targets, atol=1e-7)
    np.testing.assert_allclose(covariance, surrogate._amplitude * left, atol=1e-7)

    variance = surrogate._amplitude * (left.mean() - surrogate._noise / 3)
    expected = [[mean.mean()], [np.sqrt(variance)]]
    np.testing.assert_allclose(surrogate.predict(new[None]), expected, atol=1e-7)


def test_gradient_equals_finite_differences():
    rng = np.random.default_rng(0)
    rows, folds = np.nonzero(rng.random((10, 3)) < 0.7)
    evidence = Evidence(rng.random((10, 3)), rows, folds, rng.normal(size=len(rows)))
    offsets = rng.normal(size=5)
    numeric = approx_fprime(
        offsets, lambda z: negative_log_posterior(z, evidence)[0], 1e-6
    )
    exact = negative_log_posterior(offsets, evidence)[1]
    np.testing.assert_allclose(exact, numeric, atol=1e-3)
