"""Adapt a fitted mixture to new rows."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from .._runtime import single_threaded_blas
from ._base import Seed
from ._density import BaseDensity
from ._em import EMMixture
from ._form import Moments
from ._gaussians import Gaussians
from ._products import Array
from ._rows import Rows, validate_rows
from ._update import factorized

_ADAPTABLE = ("means", "weights", "covariances")


class MAPMixture(BaseDensity):
    """A background mixture, moved toward new rows as far as they give evidence.

    Maximum a posteriori adaptation (Reynolds, Quatieri and Dunn 2000): a component
    that receives n rows moves `n / (n + relevance)` of the way to them. It needs far
    fewer rows than a fresh fit, and components keep their meaning across models.

    Parameters
    ----------
    background : mixture, default=None
        One of our mixtures or a `GaussianMixture`. If fitted, it is never refitted,
        and `clone` keeps it so. If not, a clone is first fitted to the rows; inside
        `SpeakerIdentifier`, to the frames of all speakers. None is `EMMixture()`.
    relevance : float, default=16.0
        The number of rows that each background component is worth.
    adapt : sequence of {"means", "weights", "covariances"}, default=("means",)
        What moves.
    random_state : int or RandomState, default=None
        Seeds `sample`, and the fit of a background that has no seed of its own.
    n_jobs : int, default=None
        Threads that share the rows.

    Attributes
    ----------
    background_ : mixture
        The fitted background.
    weights_, means_, covariances_, precisions_, precisions_cholesky_ : ndarray
        As in `EMMixture`.
    counts_ : ndarray of shape (n_components,)
        Weight of the rows that each component has received.
    row_means_, row_covariances_ : ndarray
        Their means and covariances, to which `partial_fit` adds.

    Examples
    --------
    >>> from sklearn_pbsom import EMMixture, MAPMixture
    >>> background = EMMixture(1).fit([[-1.0], [1.0]])
    >>> MAPMixture(background, relevance=2).fit([[4.0], [4.0]]).means_
    array([[2.]])
    """

    counts_: Array
    row_means_: Array
    row_covariances_: Array

    def __init__(
        self,
        background: Any = None,
        *,
        relevance: float = 16.0,
        adapt: Sequence[str] = ("means",),
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.background = background
        self.relevance = relevance
        self.adapt = adapt
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_clone__(self) -> Self:
        twin: Self = super().__sklearn_clone__()
        if self.has_fitted_background:
            twin.background = self.background
        return twin

    @property
    def has_fitted_background(self) -> bool:
        """Whether `background` is ready, or has yet to be fitted."""
        return hasattr(self.background, "means_")

    @property
    def covariance_type(self) -> str:
        """The covariance type of the fitted background."""
        return Gaussians.of(self.background_).form.name

    def fitted_background(self, X: ArrayLike, sample_weight: Any = None) -> Any:
        """Return `background` if it is fitted, or else a clone fitted to the rows."""
        if not (
            self.background is None
            or hasattr(self.background, "covariance_type")
            or self.has_fitted_background
        ):
            raise TypeError(
                f"background has to be a Gaussian mixture, got {self.background!r}."
            )
        if isinstance(self.background, FrozenEstimator):
            return self.background.estimator
        if self.has_fitted_background:
            return self.background
        background = EMMixture() if self.background is None else clone(self.background)
        if background.random_state is None:
            background.set_params(random_state=self.random_state)
        weighted = {} if sample_weight is None else {"sample_weight": sample_weight}
        return background.fit(X, **weighted)

    def _check_parameters(self) -> set[str]:
        """Check the parameters, and return the names of what moves."""
        if not (isinstance(self.relevance, Real) and 0 < self.relevance < np.inf):
            raise ValueError(f"relevance must be positive, got {self.relevance!r}.")
        moving = {self.adapt} if isinstance(self.adapt, str) else set(self.adapt)
        if not moving or not moving <= set(_ADAPTABLE):
            raise ValueError(f"adapt must be some of {_ADAPTABLE}, got {self.adapt!r}.")
        return moving

    def _adapt(self, rows: Rows, moving: set[str], earlier: bool) -> Self:
        prior = Gaussians.of(self.background_)
        form, (size, n_features) = prior.form, prior.means.shape
        if rows.X.shape[1] != n_features:
            raise ValueError(
                f"X has {rows.X.shape[1]} features, but the background has "
                f"{n_features}. Extract the same features for both."
            )
        both_fits = self, self.background_
        names: list[Any] = [getattr(m, "feature_names_in_", None) for m in both_fits]
        if all(each is not None for each in names) and not np.array_equal(*names):
            raise ValueError(
                f"X has the columns {names[0]}, but the background has {names[1]}. "
                "Give the same columns in the same order."
            )
        seen = rows.moments(form, prior.logits())
        seen = replace(seen, counts=seen.counts * rows.weight_unit)
        if earlier:
            seen += Moments(form, self.counts_, self.row_means_, self.row_covariances_)
        self.counts_, self.row_means_ = seen.counts, seen.means
        self.row_covariances_ = seen.covariances

        # The background counts as `relevance` rows a component: equations 11 to 14.
        relevance = np.full(size, float(self.relevance))
        both = Moments(form, relevance, prior.means, prior.covariances) + seen
        adapted = replace(prior, means=both.means) if "means" in moving else prior
        if "weights" in moving:
            pull = seen.counts / both.counts
            weights = (
                pull * seen.counts / seen.counts.sum() + (1 - pull) * prior.weights
            )
            adapted = replace(adapted, weights=weights / weights.sum())
        if "covariances" in moving:
            spreads = both.covariances + form.outer(both.means - adapted.means)
            spreads = form.constrain(spreads, both.counts)
            adapted = factorized(form, adapted.weights, adapted.means, spreads)
        self._publish(adapted, rows.X.dtype)
        return self

    def fit(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Adapt the background to the rows.

        Parameters
        ----------
        X : array-like or Dask array of shape (n_samples, n_features)
            The new rows; one is enough.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights; a weight of n counts as n copies of the row.

        Returns
        -------
        self
            The adapted mixture.
        """
        moving = self._check_parameters()
        with self._unchanged_on_failure(), single_threaded_blas:
            rows = validate_rows(self, X, sample_weight, reset=True)
            # A copy, so that refitting the user's object leaves this model alone.
            self.background_ = copy(self.fitted_background(X, sample_weight))
            return self._adapt(rows, moving, earlier=False)

    def partial_fit(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add rows; the result is that of adapting to all of them at once."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, sample_weight)
        moving = self._check_parameters()
        rows = validate_rows(self, X, sample_weight, reset=False)
        with single_threaded_blas:
            return self._adapt(rows, moving, earlier=True)
