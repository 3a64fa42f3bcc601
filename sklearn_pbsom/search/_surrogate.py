"""A small Gaussian process that predicts which proposals are worth evaluating."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import ndtr

from ._dimensions import Floats

_MAX_POINTS = 100  # Those nearest the best, which bounds the cost of a round.
_HALF_LOSS_QUANTILE = 0.5
# Far from all evidence, expect a loss this many deviations worse than the average.
# Without it, evaluations are wasted on the corners of the space.
_PESSIMISM = 2.0
# A process fitted to few points is too sure of itself, so its deviation is widened.
_DOUBT = 1.5
# Log-normal priors, as median and deviation of the logarithm.
_LENGTH_PRIOR = 0.35, 0.8  # The median grows with the root of the number of features.
_NOISE_PRIOR = 0.001, 2.0
_AMPLITUDE_PRIOR_COUNT = 2  # Imagined observations of unit variance.


class Surrogate:
    """A Matérn 5/2 process with one fitted length scale for each feature."""

    def __init__(self) -> None:
        # Log length scales and log noise, in prior deviations from the prior median.
        self._offsets: Floats | None = None

    def fit(self, features: Floats, losses: Floats) -> None:
        """Learn from (n, n_features) features and their losses, inf for failures."""
        width = features.shape[1]
        if self._offsets is None:
            self._offsets = np.zeros(width + 1)
        scaled = features / _hyperparameters(self._offsets)[0]
        distances = np.square(scaled - scaled[np.argmin(losses)]).sum(axis=1)
        nearest = np.argsort(distances, kind="stable")[:_MAX_POINTS]
        features = features[nearest]
        self._targets = _warp(losses[nearest]) - _PESSIMISM

        # A few steps suffice, since each round starts where the last one ended.
        self._offsets = minimize(
            negative_log_posterior,
            self._offsets,
            args=(features, self._targets),
            jac=True,
            method="L-BFGS-B",
            bounds=[(-4, 4)] * (width + 1),
            options={"maxfun": 10, "ftol": 1e-3},
        ).x
        self._lengths, self._noise = _hyperparameters(self._offsets)
        self._points = features / self._lengths
        self._factorize()
        self._amplitude = _amplitude(self._whitener @ self._targets)
        self._best = float(self.predict(features)[0].min())

    def predict(self, features: Floats) -> tuple[Floats, Floats]:
        """Return the mean and deviation of the warped loss at each row."""
        covariances = _matern(cdist(features / self._lengths, self._points))[0]
        whitened = covariances @ self._whitener.T
        unexplained = np.maximum(1 - np.square(whitened).sum(axis=1), 1e-12)
        mean = whitened @ (self._whitener @ self._targets)
        return mean, np.sqrt(self._amplitude * unexplained)

    def promise(self, features: Floats) -> Floats:
        """Return the expected improvement at each row."""
        mean, deviation = self.predict(features)
        deviation *= _DOUBT
        z = (self._best - mean) / deviation
        gain: Floats = z * ndtr(z) + np.exp(-0.5 * z * z) / np.sqrt(2 * np.pi)
        return deviation * gain

    def expect(self, features: Floats) -> None:
        """Believe the prediction at one row, so that the next frog goes elsewhere."""
        mean = self.predict(features)[0]
        self._best = min(self._best, float(mean[0]))
        self._points = np.vstack([self._points, features / self._lengths])
        self._targets = np.r_[self._targets, mean]
        self._factorize()

    def _factorize(self) -> None:
        kernel = _matern(cdist(self._points, self._points))[0]
        self._whitener = _inverse_factor(kernel, self._noise)


def negative_log_posterior(
    offsets: Floats, features: Floats, targets: Floats
) -> tuple[float, Floats]:
    """Return the cost of the hyperparameters, and its gradient."""
    lengths, noise = _hyperparameters(offsets)
    points = features / lengths
    kernel, slope = _matern(cdist(points, points))
    whitener = _inverse_factor(kernel, noise)
    whitened = whitener @ targets
    amplitude = _amplitude(whitened)
    cost = (
        0.5 * (len(targets) + _AMPLITUDE_PRIOR_COUNT) * np.log(amplitude)
        - np.log(np.diag(whitener)).sum()
        + 0.5 * offsets @ offsets
    )
    # The cost changes by half the sum of `sensitivity` times the kernel's change.
    weights = whitener.T @ whitened
    sensitivity = whitener.T @ whitener - np.outer(weights, weights) / amplitude
    pull = sensitivity * slope
    by_length = pull.sum(axis=1) @ points**2 - (pull @ points * points).sum(axis=0)
    by_noise = 0.5 * noise * np.trace(sensitivity)
    gradient = np.r_[_LENGTH_PRIOR[1] * by_length, _NOISE_PRIOR[1] * by_noise]
    return float(cost), gradient + offsets


def _hyperparameters(offsets: Floats) -> tuple[Floats, float]:
    median_length = _LENGTH_PRIOR[0] * np.sqrt(len(offsets) - 1)
    lengths = median_length * np.exp(_LENGTH_PRIOR[1] * offsets[:-1])
    return lengths, float(_NOISE_PRIOR[0] * np.exp(_NOISE_PRIOR[1] * offsets[-1]))


def _matern(distances: Floats) -> tuple[Floats, Floats]:
    """Return the kernel, and -2 times its derivative by the squared distance."""
    r = np.sqrt(5) * distances
    decay = np.exp(-r)
    return (1 + r + r * r / 3) * decay, 5 / 3 * (1 + r) * decay


def _inverse_factor(kernel: Floats, noise: float) -> Floats:
    identity = np.eye(len(kernel))
    factor = np.linalg.cholesky(kernel + noise * identity)
    inverse: Floats = solve_triangular(factor, identity, lower=True, check_finite=False)
    return inverse


def _amplitude(whitened: Floats) -> float:
    count = _AMPLITUDE_PRIOR_COUNT
    return float(whitened @ whitened + count) / (len(whitened) + count)


def _warp(losses: Floats) -> Floats:
    """Standardize losses so that good ones stay apart and terrible ones look alike."""
    finite = losses[np.isfinite(losses)]
    gaps = np.maximum(losses - (finite.min() if len(finite) else 0.0), 0.0)
    positive = gaps[np.isfinite(gaps) & (gaps > 0)]
    half = np.quantile(positive, _HALF_LOSS_QUANTILE) if len(positive) else 1.0
    warped = 1 - half / (half + gaps)
    standardized: Floats = (warped - warped.mean()) / (warped.std() or 1.0)
    return standardized
