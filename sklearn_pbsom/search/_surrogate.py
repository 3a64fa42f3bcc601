"""A small Gaussian process that predicts a candidate's loss, on each fold and in all.

The loss on a fold is a smooth function that all folds share, plus a smaller one of that
fold's own, plus noise. So one fold tells how the others would turn out.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import ndtr

from ._dimensions import Floats


@dataclass(frozen=True)
class SurrogateSettings:
    """The constants of the process. Variances are shares of the shared function's."""

    # The candidates nearest the best are learnt from, which bounds a round's cost.
    max_candidates: int = 100
    max_losses: int = 160
    # The hyperparameters are fitted again when the losses have grown by this factor.
    regrowth: float = 1.15
    # Far from all evidence, expect a loss this many deviations worse than the average.
    # Without it, evaluations are wasted on the corners of the space.
    pessimism: float = 1.5
    # A process fitted to few points is too sure of itself, so its deviation is widened.
    doubt: float = 1.5
    # The best candidates with all folds, which show how hard and how noisy each is.
    n_references: int = 3
    # The warp bends no sooner than so many deviations of a fold, to keep noise linear.
    least_bend: float = 5.0
    # The variance of a fold's level, as a share of that of its own function.
    fold_level: float = 0.3
    # Log-normal priors, as median and deviation of the logarithm. The median length
    # grows with the root of the number of features.
    length_prior: tuple[float, float] = 0.35, 0.8
    noise_prior: tuple[float, float] = 0.003, 2.0
    fold_prior: tuple[float, float] = 0.03, 1.5
    amplitude_prior_count: int = 2  # Imagined observations of unit variance.


SETTINGS = SurrogateSettings()


class Evidence(NamedTuple):
    """Warped losses, each of one candidate on one fold."""

    features: Floats  # (n_candidates, n_features)
    candidates: NDArray[np.intp]  # (n_losses,)
    folds: NDArray[np.intp]  # (n_losses,)
    targets: Floats  # (n_losses,)


class Warp:
    """Standardizes losses so that good ones stay apart and terrible ones look alike."""

    def __init__(self, table: Floats) -> None:
        whole = table[np.isfinite(table).all(axis=1)]
        if not len(whole):
            whole = np.zeros((1, table.shape[1]))
        best = whole[np.argsort(whole.mean(axis=1), kind="stable")]
        spread = best[: SETTINGS.n_references]
        spread = spread - spread.mean(axis=1, keepdims=True)
        self._origins = best[0].mean() + spread.mean(axis=0)
        n_free = max((len(spread) - 1) * (table.shape[1] - 1), 1)
        noise = np.sqrt(np.square(spread - spread.mean(axis=0)).sum() / n_free)
        gaps = np.nanmean(np.abs(table - self._origins), axis=1)
        gaps = gaps[np.isfinite(gaps) & (gaps > 0)]
        typical = np.median(gaps) if len(gaps) else 1.0
        self._bend = max(typical, SETTINGS.least_bend * noise)
        means = np.nanmean(self._squash(table), axis=1)
        self._center, self._scale = means.mean(), means.std() or 1.0

    def _squash(self, losses: Floats) -> Floats:
        gaps = losses - self._origins
        squashed: Floats = np.sign(gaps) * (1 - self._bend / (self._bend + abs(gaps)))
        return squashed

    def __call__(self, losses: Floats) -> Floats:
        """Warp losses of shape (..., n_folds)."""
        standard: Floats = (self._squash(losses) - self._center) / self._scale
        return standard - SETTINGS.pessimism


class Surrogate:
    """A Matérn 5/2 process with one fitted length scale for each feature."""

    def __init__(self) -> None:
        self._features: list[Floats] = []
        self._rows: list[Floats] = []
        # The logarithms of the lengths, the noise and the folds' variance, each in
        # prior deviations from its prior median.
        self._offsets = np.empty(0)
        self._n_fitted = self._n_tuned = 0

    def __len__(self) -> int:
        return len(self._rows)

    def add(self, features: Floats, losses: Floats) -> None:
        """Note a candidate's loss on each fold: inf if it failed, NaN if not run."""
        self._features.append(features)
        self._rows.append(losses)

    def _refresh(self) -> None:
        if self._n_fitted == len(self):
            return
        self._n_fitted = len(self)
        features, table = np.array(self._features), np.array(self._rows)
        if not len(self._offsets):
            self._offsets = np.zeros(features.shape[1] + 2)
        ran = ~np.isnan(table)
        scaled = features / _hyperparameters(self._offsets)[0]
        best = np.argmin(np.where(ran, np.maximum(table, -1e300), np.inf).sum(axis=1))
        distances = np.square(scaled - scaled[best]).sum(axis=1)
        distances[best] = -1
        nearest = np.argsort(distances, kind="stable")[: SETTINGS.max_candidates]
        nearest = nearest[ran[nearest].sum(axis=1).cumsum() <= SETTINGS.max_losses]
        self._warp = Warp(table[nearest])
        targets = self._warp(table[nearest])[ran[nearest]]
        candidates, folds = np.nonzero(ran[nearest])
        evidence = Evidence(features[nearest], candidates, folds, targets)

        if ran.sum() >= SETTINGS.regrowth * self._n_tuned:
            self._n_tuned = int(ran.sum())
            # A few steps suffice, since each fit starts where the last one ended.
            self._offsets = minimize(
                negative_log_posterior,
                self._offsets,
                args=(evidence,),
                jac=True,
                method="L-BFGS-B",
                bounds=[(-4, 4)] * len(self._offsets),
                options={"maxfun": 10, "ftol": 1e-3},
            ).x
        self._lengths, self._noise, self._own = _hyperparameters(self._offsets)
        self._evidence, self._n_folds = evidence, table.shape[1]
        self._points = evidence.features / self._lengths
        shared, own, _ = _covariances(self._points, evidence)
        self._whitener = _inverse_factor(shared + self._own * own, self._noise)
        self._whitened = self._whitener @ targets
        self._amplitude = _amplitude(self._whitened)
        self._expected: list[tuple[Floats, Floats, float]] = []
        self._best: float | None = None

    def _shared(self, features: Floats, points: Floats) -> Floats:
        return _matern(cdist(features / self._lengths, points))[0]

    def _of_means(self, shared: Floats | float) -> Floats:
        """Turn the shared covariance into that of a mean over the folds."""
        own = self._own * (shared + SETTINGS.fold_level) / self._n_folds
        return np.asarray(shared + own)

    def _posterior(self, features: Floats) -> tuple[Floats, Floats]:
        """Return whitened covariances with the evidence, and the variance left."""
        shared = self._shared(features, self._points)[:, self._evidence.candidates]
        whitened = self._of_means(shared) @ self._whitener.T
        variance = self._of_means(1.0) - np.square(whitened).sum(axis=1)
        for point, other, spread in self._expected:
            prior = self._of_means(self._shared(features, point)[:, 0])
            variance -= np.square(prior - whitened @ other) / spread
        return whitened, np.maximum(variance, 1e-12)

    def predict(self, features: Floats) -> tuple[Floats, Floats]:
        """Return the mean and deviation of each row's warped loss over all folds."""
        self._refresh()
        whitened, variance = self._posterior(features)
        return whitened @ self._whitened, np.sqrt(self._amplitude * variance)

    def promise(self, features: Floats) -> Floats:
        """Return the expected improvement at each row."""
        mean, deviation = self.predict(features)
        if self._best is None:
            self._best = float(self.predict(self._evidence.features)[0].min())
        deviation *= SETTINGS.doubt
        z = (self._best - mean) / deviation
        gain: Floats = z * ndtr(z) + np.exp(-0.5 * z * z) / np.sqrt(2 * np.pi)
        return deviation * gain

    def expect(self, features: Floats) -> None:
        """Believe the prediction at one row, so that the next frog goes elsewhere."""
        whitened, variance = self._posterior(features)
        if self._best is not None:
            self._best = min(self._best, float(whitened[0] @ self._whitened))
        spread = float(variance[0]) + self._noise
        self._expected.append((features / self._lengths, whitened[0], spread))

    def forecast(self, features: Floats) -> tuple[Floats, Floats, Warp]:
        """Return the mean and covariance of a candidate's warped loss by fold."""
        self._refresh()
        evidence, n_folds = self._evidence, self._n_folds
        shared = self._shared(features[None], self._points)[0, evidence.candidates]
        is_same = np.arange(n_folds)[:, None] == evidence.folds
        own = self._own * is_same * (shared + SETTINGS.fold_level)
        whitened = (shared + own) @ self._whitener.T
        alone = self._own * (1 + SETTINGS.fold_level) + self._noise
        covariance = 1 + alone * np.eye(n_folds) - whitened @ whitened.T
        return whitened @ self._whitened, self._amplitude * covariance, self._warp


def negative_log_posterior(offsets: Floats, evidence: Evidence) -> tuple[float, Floats]:
    """Return the cost of the hyperparameters, and its gradient."""
    lengths, noise, share = _hyperparameters(offsets)
    points, targets = evidence.features / lengths, evidence.targets
    shared, own, slope = _covariances(points, evidence)
    whitener = _inverse_factor(shared + share * own, noise)
    whitened = whitener @ targets
    amplitude = _amplitude(whitened)
    cost = (
        0.5 * (len(targets) + SETTINGS.amplitude_prior_count) * np.log(amplitude)
        - np.log(np.diag(whitener)).sum()
        + 0.5 * offsets @ offsets
    )
    # The cost changes by half the sum of `sensitivity` times the kernel's change.
    weights = whitener.T @ whitened
    sensitivity = whitener.T @ whitener - np.outer(weights, weights) / amplitude
    points = points[evidence.candidates]
    pull = slope[np.ix_(evidence.candidates, evidence.candidates)]
    pull *= sensitivity * (1 + share * (own > 0))
    by_length = pull.sum(axis=1) @ points**2 - (pull @ points * points).sum(axis=0)
    gradient = np.r_[
        SETTINGS.length_prior[1] * by_length,
        SETTINGS.noise_prior[1] * 0.5 * noise * np.trace(sensitivity),
        SETTINGS.fold_prior[1] * 0.5 * share * np.vdot(sensitivity, own),
    ]
    return float(cost), gradient + offsets


def _hyperparameters(offsets: Floats) -> tuple[Floats, float, float]:
    """Return the lengths, the noise, and the variance of a fold's own function."""

    def value(prior: tuple[float, float], offset: Floats) -> Floats:
        return prior[0] * np.exp(prior[1] * offset)

    return (
        value(SETTINGS.length_prior, offsets[:-2]) * np.sqrt(len(offsets) - 2),
        float(value(SETTINGS.noise_prior, offsets[-2])),
        float(value(SETTINGS.fold_prior, offsets[-1])),
    )


def _covariances(points: Floats, evidence: Evidence) -> tuple[Floats, Floats, Floats]:
    """Return the losses' shared and own kernels, and the candidates' Matérn slope."""
    kernel, slope = _matern(cdist(points, points))
    shared = kernel[evidence.candidates][:, evidence.candidates]
    is_same = evidence.folds[:, None] == evidence.folds
    return shared, is_same * (shared + SETTINGS.fold_level), slope


def _matern(distances: Floats) -> tuple[Floats, Floats]:
    """Return the kernel, and -2 times its derivative by the squared distance."""
    r = np.sqrt(5) * distances
    decay = np.exp(-r)
    return (1 + r + r * r / 3) * decay, 5 / 3 * (1 + r) * decay


def _inverse_factor(kernel: Floats, noise: float) -> Floats:
    factor = np.linalg.cholesky(kernel + noise * np.eye(len(kernel)))
    inverse: Floats = lapack.dtrtri(factor, lower=True)[0]
    return inverse


def _amplitude(whitened: Floats) -> float:
    count = SETTINGS.amplitude_prior_count
    return float(whitened @ whitened + count) / (len(whitened) + count)
