"""The parameters of a mixture, apart from any estimator."""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._runtime import thread_map
from ._diagonal import Diagonal, Spherical
from ._form import LOG_2_PI, TINY, Form, Moments, Quadratics
from ._full import Full, Tied
from ._gaps import evaluate_with_gaps, fill_gaps, moments_of_gaps
from ._products import BLOCK_WIDTH, Array
from ._softmax import Outputs

FORMS = {form.name: form for form in (Full(), Tied(), Diagonal(), Spherical())}
_CHUNK_WORK = 2**17  # Products of a component and a feature, for each row of a block.
_ONES = np.ones(BLOCK_WIDTH * (_CHUNK_WORK // (17 * 9)))  # The longest chunk's weights.


def form_named(covariance_type: str | None) -> Form:
    """Return the form of a `covariance_type`, or say which there are."""
    if not isinstance(covariance_type, str) or covariance_type not in FORMS:
        raise ValueError(
            f"covariance_type must be one of {list(FORMS)}, got {covariance_type!r}."
        )
    return FORMS[covariance_type]


def checked(values: ArrayLike, shape: tuple[int, ...], name: str) -> Array:
    """Return `values` as float64, after making sure of their shape."""
    array = np.asarray(values, dtype=np.float64)
    if array.shape != shape:
        raise ValueError(f"{name} should have the shape {shape}, got {array.shape}.")
    return array


def _chunks(X: Array, logits: Quadratics) -> list[slice]:
    """Cut the rows into tasks of some milliseconds, the same for any `n_jobs`."""
    n_components, n_features = logits.means.shape
    if X.ndim != 2 or X.shape[1] != n_features or X.dtype.char not in "fd":
        raise ValueError(
            f"Expected float32 or float64 rows of {n_features} features, got "
            f"{X.dtype} of shape {X.shape}."
        )
    work = (n_components + 16) * (n_features + 8)
    step = BLOCK_WIDTH * max(16, _CHUNK_WORK // work)
    return [slice(start, start + step) for start in range(0, max(len(X), 1), step)]


def gather_moments(
    form: Form,
    logits: Quadratics,
    X: Array,
    row_weights: Array | None = None,
    n_jobs: int | None = None,
    gaps: bool = False,
) -> Moments:
    """Run one E-step over the rows `X`, which hold NaNs only if `gaps`."""
    if not len(X):
        nothing = np.zeros_like(logits.offsets)
        return Moments(form, nothing, logits.means, np.zeros_like(logits.factors))

    def of_complete(rows: Array, weights: Array) -> Moments:
        out = Outputs.allocate(rows)
        statistics = form.accumulate(rows, weights, logits, out)
        return Moments(form, *statistics, float(weights.dot(out.log_totals[0])))

    def of_chunk(chunk: slice) -> Moments:
        rows = X[chunk]
        weights = _ONES[: len(rows)] if row_weights is None else row_weights[chunk]
        if not gaps or not (gappy := np.isnan(rows).any(axis=1)).any():
            return of_complete(rows, weights)
        some = moments_of_gaps(form, rows[gappy], weights[gappy], logits)
        return (
            some if gappy.all() else some + of_complete(rows[~gappy], weights[~gappy])
        )

    chunks = _chunks(X, logits)
    if len(chunks) == 1 and isinstance(form, Diagonal) and not gaps:
        return of_chunk(chunks[0])  # No threads and no BLAS to set up.
    return reduce(add, thread_map(of_chunk, chunks, n_jobs=n_jobs))


@dataclass(frozen=True)
class Gaussians:
    """A Gaussian mixture as plain float64 arrays, for code that builds on mixtures.

    Its methods take finite float32 or float64 rows, (n_rows, n_features), compute in
    that dtype, and skip scikit-learn's input checks. With `gaps`, NaN in a row is a
    missing value.
    """

    form: Form
    weights: Array  # (n_components,)
    means: Array  # (n_components, n_features)
    covariances: Array
    factors: Array
    gaps: bool = False

    def __post_init__(self) -> None:
        # Kernels check no bounds, so no mixture exists whose arrays do not fit.
        layout = self.form.layout(*self.means.shape)
        fits = self.factors.shape == self.covariances.shape == layout
        if not (
            fits and self.means.size and self.weights.shape == self.means.shape[:1]
        ):
            raise ValueError(f"The arrays of this {self.form.name} mixture do not fit.")

    @classmethod
    def from_arrays(
        cls,
        weights: ArrayLike,
        means: ArrayLike,
        covariances: ArrayLike,
        covariance_type: str = "diag",
        precisions_cholesky: ArrayLike | None = None,
    ) -> "Gaussians":
        """Build a mixture from arrays in the shapes of `GaussianMixture`."""
        form = form_named(covariance_type)
        means = np.asarray(means, dtype=np.float64)
        shape, layout = form.shape(*means.shape), form.layout(*means.shape)
        spreads = checked(covariances, shape, "covariances").reshape(layout)
        if precisions_cholesky is None:
            factors = form.factorize(spreads)
        else:
            factors = checked(precisions_cholesky, shape, "factors").reshape(layout)
        weights = checked(weights, means.shape[:1], "weights")
        return cls(form, weights, means, spreads, factors)

    @classmethod
    def of(cls, mixture: Any) -> "Gaussians":
        """Read a fitted mixture: one of ours, or a `GaussianMixture`."""
        return cls.from_arrays(
            mixture.weights_,
            mixture.means_,
            mixture.covariances_,
            mixture.covariance_type or mixture.covariance_type_,
            mixture.precisions_cholesky_,
        )

    def reordered(self, order: Array) -> "Gaussians":
        """Return the mixture that has component `order[k]` as number k."""
        own = order if len(self.factors) > 1 else slice(None)
        arrays = self.means[order], self.covariances[own], self.factors[own]
        weights = np.maximum(self.weights[order], TINY)
        return Gaussians(self.form, weights / weights.sum(), *arrays)

    @property
    def log_weights(self) -> Array:
        """Logarithms of the weights, finite even where a weight is 0."""
        return np.log(np.maximum(self.weights, TINY))

    def logits(self, weighted: bool = True) -> Quadratics:
        """Return the components' log-densities, plus the log-weights if `weighted`."""
        n_components, n_features = self.means.shape
        offsets = self.log_weights if weighted else np.zeros(n_components)
        offsets += self.form.log_determinants(self.factors, n_features)
        offsets -= 0.5 * n_features * LOG_2_PI
        return Quadratics(offsets, self.means, self.factors, self.weights @ self.means)

    def _evaluate(
        self, X: Array, out: Outputs, n_jobs: int | None, beta: float = 1.0
    ) -> Outputs:
        logits = self.logits().times(beta)

        def fill(chunk: slice) -> None:
            if self.gaps:
                evaluate_with_gaps(self.form, X[chunk], logits, out.part(chunk))
            else:
                self.form.evaluate(X[chunk], logits, out.part(chunk))

        chunks = _chunks(X, logits)
        if len(chunks) == 1 and isinstance(self.form, Diagonal) and not self.gaps:
            self.form.evaluate(X, logits, out)  # No threads and no BLAS to set up.
        else:
            list(thread_map(fill, chunks, n_jobs=n_jobs))
        return out

    def log_likelihood(self, X: Array, n_jobs: int | None = None) -> Array:
        """Return the log-density of each row, (n_rows,), as float64."""
        return np.asarray(self._evaluate(X, Outputs.allocate(X), n_jobs).log_totals[0])

    def posteriors(
        self, X: Array, n_jobs: int | None = None, *, beta: float = 1.0
    ) -> Array:
        """Return (n_rows, n_components) probabilities, softened by a `beta` under 1."""
        out = Outputs.allocate(X, n_posteriors=len(self.weights))
        return self._evaluate(X, out, n_jobs, beta).posteriors

    def labels(self, X: Array, n_jobs: int | None = None) -> Array:
        """Return the most probable component of each row, (n_rows,)."""
        return self._evaluate(X, Outputs.allocate(X, labels=True), n_jobs).labels

    def moments(
        self, X: Array, row_weights: Array | None = None, n_jobs: int | None = None
    ) -> Moments:
        """Return the sufficient statistics of the rows under this mixture."""
        if row_weights is not None:
            row_weights = checked(row_weights, X.shape[:1], "row_weights")
        return gather_moments(
            self.form, self.logits(), X, row_weights, n_jobs, self.gaps
        )

    def imputed(self, X: Array, n_jobs: int | None = None) -> Array:
        """Return a copy of the rows, with each NaN replaced by its conditional mean."""
        filled, logits = X.copy(), self.logits()

        def fill(chunk: slice) -> None:
            fill_gaps(self.form, filled[chunk], logits)

        list(thread_map(fill, _chunks(X, logits), n_jobs=n_jobs))
        return filled

    def completed(self, X: Array, labels: Array, rng: np.random.RandomState) -> Array:
        """Return a copy of the rows, with gaps drawn from each row's component."""
        filled, gappy = X.astype(np.float64), np.isnan(X).any(axis=1)
        for k in np.unique(labels[gappy]):
            rows, one = np.flatnonzero(gappy & (labels == k)), self.reordered(k[None])
            noise = rng.standard_normal((len(rows), X.shape[1]))
            # A draw, plus the regression on how the row differs from it.
            noise = self.form.color(noise, one.factors[0])
            drawn = one.imputed(X[rows] - noise) + noise
            filled[rows] = np.where(np.isnan(X[rows]), drawn, X[rows])
        return filled
