"""What every fitted mixture can do, however it was trained."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils import Tags, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted

from ._gaussians import Gaussians
from ._products import Array
from ._rows import check_rows


class BaseDensity(DensityMixin, BaseEstimator):
    """A Gaussian mixture density with the attributes of `GaussianMixture`."""

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "means_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def n_components_(self) -> int:
        """The number of fitted components."""
        return len(self.weights_)

    @contextmanager
    def _unchanged_on_failure(self) -> Iterator[None]:
        before = dict(self.__dict__)
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _publish(self, mixture: Gaussians, dtype: DTypeLike) -> None:
        """Set the fitted attributes, in the rows' dtype if their range allows."""
        precisions = mixture.form.precisions(mixture.factors)
        if max(mixture.covariances.max(), precisions.max()) > 1e37:
            dtype = np.float64
        shape = mixture.form.shape(*mixture.means.shape)
        self.weights_ = mixture.weights.astype(dtype)
        self.means_ = mixture.means.astype(dtype)
        self.covariances_ = mixture.covariances.astype(dtype).reshape(shape)
        self.precisions_ = precisions.astype(dtype).reshape(shape)
        self.precisions_cholesky_ = mixture.factors.astype(dtype).reshape(shape)

    def _with_rows(self, X: ArrayLike) -> tuple[Gaussians, Array]:
        """Check the rows; return a mixture that can take them, and them as an array."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)  # Raises; slow enough to matter for a few rows.
        X, gaps = check_rows(self, X, reset=False)
        mixture = Gaussians.of(self)
        return replace(mixture, gaps=True) if gaps else mixture, X

    def _log_likelihood(self, X: ArrayLike) -> Array:
        mixture, X = self._with_rows(X)
        return mixture.log_likelihood(X, self.n_jobs)

    def fit_predict(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Array:
        """Fit the mixture, and return the most probable component of each row."""
        return np.asarray(self.fit(X, y, sample_weight).predict(X))

    def score_samples(self, X: ArrayLike) -> Array:
        """Return the log-density of each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows to score. A row with NaN gets the density of its other values.

        Returns
        -------
        ndarray of shape (n_samples,)
            Natural logarithms, in the floating-point type of `X`.
        """
        mixture, X = self._with_rows(X)
        return mixture.log_likelihood(X, self.n_jobs).astype(X.dtype, copy=False)

    def score(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the mean log-density of the rows, weighted if weights are given."""
        scores = self._log_likelihood(X)
        weights = None if sample_weight is None else np.asarray(sample_weight)
        return float(np.average(scores, weights=weights))

    def predict(self, X: ArrayLike) -> Array:
        """Return the most probable component of each row, (n_samples,)."""
        mixture, X = self._with_rows(X)
        return mixture.labels(X, self.n_jobs)

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return the components' posteriors, (n_samples, n_components)."""
        mixture, X = self._with_rows(X)
        return mixture.posteriors(X, self.n_jobs)

    def impute(self, X: ArrayLike) -> Array:
        """Replace each NaN by its expected value, given the rest of its row.

        With a target as one more column, set to NaN, this is regression.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows with gaps. They are not changed.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            The filled rows, in the floating-point type of `X`.
        """
        mixture, X = self._with_rows(X)
        return mixture.imputed(X, self.n_jobs)

    def sample(self, n_samples: int = 1) -> tuple[Array, Array]:
        """Draw rows from the mixture, using `random_state`.

        Parameters
        ----------
        n_samples : int, default=1
            Number of rows.

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
            The rows, in order of their components.
        y : ndarray of shape (n_samples,)
            The component of each.
        """
        check_is_fitted(self)
        check_scalar(n_samples, "n_samples", Integral, min_val=1)
        mixture, rng = Gaussians.of(self), check_random_state(self.random_state)
        counts = rng.multinomial(n_samples, mixture.weights / mixture.weights.sum())
        faster = np.random.Generator(np.random.SFC64(rng.randint(2**31 - 1)))
        X = faster.standard_normal((n_samples, mixture.means.shape[1]))
        ends = np.cumsum(counts)
        for k in np.flatnonzero(counts):
            rows = X[ends[k] - counts[k] : ends[k]]
            factor = mixture.factors[k % len(mixture.factors)]  # Tied: just the one.
            np.add(mixture.form.color(rows, factor), mixture.means[k], out=rows)
        return X, np.repeat(np.arange(len(counts)), counts)

    def _n_parameters(self) -> int:
        mixture = Gaussians.of(self)
        n_spreads = mixture.form.n_parameters(*mixture.means.shape)
        return n_spreads + mixture.means.size + len(mixture.weights) - 1

    def bic(self, X: ArrayLike) -> float:
        """Return the Bayesian information criterion on the rows; lower is better."""
        scores = self._log_likelihood(X)
        return float(self._n_parameters() * np.log(len(scores)) - 2 * scores.sum())

    def aic(self, X: ArrayLike) -> float:
        """Return Akaike's information criterion on the rows; lower is better."""
        scores = self._log_likelihood(X)
        return float(2 * self._n_parameters() - 2 * scores.sum())
