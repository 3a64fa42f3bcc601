"""The one fit loop."""

import warnings
from abc import ABCMeta, abstractmethod
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state, check_scalar

from .._runtime import single_threaded_blas
from ._density import BaseDensity
from ._form import Form, Moments
from ._gaussians import Gaussians, checked, form_named
from ._products import Array
from ._rows import Rows, validate_rows
from ._stages import Stage, separate_merged
from ._start import PLACEMENTS, Placement, draw_start, in_order_of
from ._update import Safeguards, maximize

Seed = int | np.random.RandomState | None

# Online EM moves by (the batch's share of all rows so far) ** this, after Cappé and
# Moulines 2009. Below 1, statistics from the poor early parameters fade away.
_STREAM_DECAY = 0.6


@dataclass
class _Run:
    """The state of a fit from one start."""

    mixture: Gaussians
    counts: Array
    objectives: list[float] = field(default_factory=list)
    stage_n_iter: list[int] = field(default_factory=list)
    stage_converged: list[bool] = field(default_factory=list)
    n_floored: int = 0

    @property
    def objective(self) -> float:
        return self.objectives[-1] if self.objectives else -np.inf


class BaseMixture(BaseDensity, metaclass=ABCMeta):
    """Train a mixture through the stages that a subclass lists."""

    # Between stages, components within this many deviations count as merged.
    _merge_radius: ClassVar[float] = 0.0
    _paper_settings: ClassVar[dict[str, Any]] = {
        "covariance_type": "diag",
        "init_params": "random_from_data",
    }

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "diag",
        tol: float = 1e-3,
        reg_covar: float | None = None,
        variance_floor: float = 0.0,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: ArrayLike | None = None,
        means_init: ArrayLike | None = None,
        precisions_init: ArrayLike | None = None,
        random_state: Seed = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.variance_floor = variance_floor
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.n_jobs = n_jobs

    @classmethod
    def from_paper(cls, n_components: int, **params: Any) -> Self:
        """Return a mixture with the settings of Bouziane et al. 2018.

        Parameters
        ----------
        n_components : int
            Number of Gaussians; the paper quotes its gains at 128.
        **params : dict
            Further parameters of the class, which take precedence.
        """
        return cls(n_components, **{**cls._paper_settings, **params})

    @abstractmethod
    def _stages(self) -> list[Stage]:
        """Check the subclass's own parameters, and list its stages."""

    def _size(self) -> int:
        return int(self.n_components)

    def _placements(self) -> dict[str, Placement]:
        return PLACEMENTS

    def _check_parameters(self) -> None:
        for name in ("n_components", "n_init", "verbose_interval"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        check_scalar(self.max_iter, "max_iter", Integral, min_val=0)
        reg_covar = 0.0 if self.reg_covar is None else self.reg_covar
        limits = {"tol": self.tol, "variance_floor": self.variance_floor}
        for name, value in {**limits, "reg_covar": reg_covar}.items():
            if not (isinstance(value, Real) and 0 <= float(value) < np.inf):
                raise ValueError(f"{name} must be a number >= 0, got {value!r}.")
        if self.init_params not in (names := list(self._placements())):
            raise ValueError(
                f"init_params must be one of {names}, got {self.init_params!r}."
            )

    def _given_start(self, form: Form, n_features: int) -> dict[str, Any]:
        """Check the user's initial parameters; key them as `Gaussians` does."""
        given, size = {}, self._size()
        if self.weights_init is not None:
            weights = checked(self.weights_init, (size,), "weights_init")
            if not (weights.min() >= 0 and abs(weights.sum() - 1) < 1e-4):
                raise ValueError("weights_init must be non-negative and sum to 1.")
            given["weights"] = weights
        if self.means_init is not None:
            given["means"] = checked(self.means_init, (size, n_features), "means_init")
            if not np.isfinite(given["means"]).all():
                raise ValueError("means_init must be finite.")
        if self.precisions_init is not None:
            shape = form.shape(size, n_features)
            precisions = checked(self.precisions_init, shape, "precisions_init")
            precisions = precisions.reshape(form.layout(size, n_features))
            if precisions.ndim == 3 and not np.allclose(
                precisions, precisions.mT, atol=1e-6 * precisions.max()
            ):
                raise ValueError("precisions_init must be symmetric.")
            try:
                roots = form.factorize(precisions)
            except np.linalg.LinAlgError:
                raise ValueError("precisions_init must be positive definite.") from None
            given["covariances"] = form.precisions(roots)  # Inverts them.
            given["factors"] = form.factorize(given["covariances"])
        return given

    def _start(
        self, rows: Rows, safeguards: Safeguards, rng: np.random.RandomState
    ) -> Gaussians:
        form, size = form_named(self.covariance_type), self._size()
        given = self._given_start(form, rows.X.shape[1])
        if given.keys() >= {"weights", "means", "covariances"}:
            return Gaussians(form, **given)
        placement = given.get("means", self._placements()[self.init_params])
        return replace(
            draw_start(rows, form, size, placement, safeguards, rng), **given
        )

    def _converge(
        self, run: _Run, rows: Rows, stage: Stage, safeguards: Safeguards, last: float
    ) -> None:
        """Alternate E-steps and M-steps at one stage, from the objective `last`."""
        n_iter, converged = 0, False
        while n_iter < self.max_iter and not converged:
            moments, weights, objective = stage.expect(rows, run.mixture)
            run.mixture, run.n_floored = maximize(
                moments, weights, run.mixture, safeguards
            )
            run.counts = moments.counts * rows.weight_unit
            run.objectives.append(objective)
            n_iter, change, last = n_iter + 1, objective - last, objective
            converged = abs(change) < self.tol
            if self.verbose and n_iter % self.verbose_interval == 0:
                print(f"  iteration {n_iter}: {objective:.5f}, change {change:.5f}")
        run.stage_n_iter.append(n_iter)
        run.stage_converged.append(bool(converged))
        if self.verbose:
            outcome = "converged" if converged else "did not converge"
            print(
                f"Stage {stage.value:.3g} {outcome} in {n_iter} iterations: {last:.5f}"
            )

    def _anneal(
        self,
        rows: Rows,
        stages: list[Stage],
        safeguards: Safeguards,
        rng: np.random.RandomState,
        warm: bool,
    ) -> _Run:
        start = Gaussians.of(self) if warm else self._start(rows, safeguards, rng)
        run = _Run(start, np.zeros(len(start.weights)))
        for stage in stages:
            if run.objectives:
                run.mixture = separate_merged(
                    run.mixture, start, self._merge_radius, rng
                )
            last = self.lower_bound_ if warm else -np.inf
            self._converge(run, rows, stage, safeguards, last)
        ends_plain = stages[-1].neighborhood is None and len(stages) > 1
        if ends_plain and run.objectives and self.means_init is None:
            self._rescue(run, rows, stages[-1], safeguards, rng)
        return run

    def _rescue(
        self,
        run: _Run,
        rows: Rows,
        stage: Stage,
        safeguards: Safeguards,
        rng: np.random.RandomState,
    ) -> None:
        """Redo the last stage from k-means, if annealing ended below even that start.

        Few components on well-parted clusters can cool into a split across them all.
        """
        form, size = run.mixture.form, len(run.counts)
        rival = draw_start(rows, form, size, PLACEMENTS["kmeans"], safeguards, rng)
        rival = in_order_of(run.mixture, rival)
        if not stage.learn_weights:
            rival = replace(rival, weights=run.mixture.weights)
        _, _, objective = stage.expect(rows, rival)
        if objective > run.objective + self.tol:
            del run.objectives[-run.stage_n_iter.pop() :], run.stage_converged[-1]
            run.mixture = rival
            self._converge(run, rows, stage, safeguards, -np.inf)

    def _fit(self, X: ArrayLike, sample_weight: ArrayLike | None, warm: bool) -> None:
        self._check_parameters()
        # A warm start skips to the last stage: heating again would melt what it has.
        stages = self._stages()[-1 if warm else 0 :]
        rows = self._training_rows(X, sample_weight, reset=not warm)
        rng = check_random_state(self.random_state)
        with single_threaded_blas:
            safeguards = Safeguards.for_rows(rows, self.reg_covar, self.variance_floor)
            runs = (
                self._anneal(rows, stages, safeguards, rng, warm)
                for _ in range(1 if warm else self.n_init)
            )
            best = max(runs, key=lambda run: run.objective)
            self._publish(best.mixture, rows.X.dtype)
        self.reg_covar_, self.variance_floor_ = safeguards.added, safeguards.floor
        self.counts_, self.n_floored_ = best.counts, best.n_floored
        self.lower_bounds_, self.lower_bound_ = best.objectives, best.objective
        self.stage_values_ = np.array([stage.value for stage in stages])
        self.stage_n_iter_ = np.array(best.stage_n_iter)
        self.stage_converged_ = np.array(best.stage_converged)
        self.n_iter_, self.converged_ = len(best.objectives), best.stage_converged[-1]

    def _training_rows(
        self, X: ArrayLike, sample_weight: ArrayLike | None, *, reset: bool
    ) -> Rows:
        """Check the rows, and that they can start a fit or continue the last one."""
        size = self._size()
        if not reset and len(self.weights_) != size:
            raise ValueError(
                f"Cannot go on from {len(self.weights_)} fitted components with "
                f"n_components={size}. Fit afresh, without warm_start."
            )
        rows = validate_rows(self, X, sample_weight, reset=reset)
        if reset and len(rows.X) < size:
            raise ValueError(
                f"Expected n_samples >= n_components, got n_samples = {len(rows.X)} "
                f"for {size} components. Give more rows or lower n_components."
            )
        return rows

    def fit(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Estimate the mixture from the rows.

        Parameters
        ----------
        X : array-like or Dask array of shape (n_samples, n_features)
            Training rows. float32 is computed in float32, all else in float64.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights; a weight of n counts as n copies of the row.

        Returns
        -------
        self
            The fitted mixture.
        """
        warm = self.warm_start and self.__sklearn_is_fitted__()
        with self._unchanged_on_failure():
            self._fit(X, sample_weight, warm)
        if self.max_iter and not self.converged_:
            warnings.warn(
                f"{type(self).__name__} did not converge in max_iter={self.max_iter} "
                "iterations. Raise max_iter or tol.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def partial_fit(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Update the mixture with one batch of a stream.

        The first batch is fitted in full, and fixes the regularization, so it should
        be a fair sample. Each later one makes a step of online EM at the last stage.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The batch.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights.

        Returns
        -------
        self
            The updated mixture.
        """
        if not self.__sklearn_is_fitted__():
            self._fit(X, sample_weight, warm=False)
            return self
        self._check_parameters()
        stage = self._stages()[-1]
        rows = self._training_rows(X, sample_weight, reset=False)
        old = Gaussians.of(self)
        safeguards = Safeguards(self.reg_covar_, self.variance_floor_)
        with single_threaded_blas:
            batch, weights, objective = stage.expect(rows, old)
            seen, new = self.counts_.sum(), batch.counts.sum() * rows.weight_unit
            step = (new / (seen + new)) ** _STREAM_DECAY
            spreads = old.covariances - old.form.from_variances(self.reg_covar_[None])
            kept = self.counts_ / (seen or 1) * (1 - step)
            moments = Moments(old.form, kept, old.means, spreads) + replace(
                batch, counts=batch.counts / batch.counts.sum() * step
            )
            weights = old.weights + step * (weights - old.weights)
            mixture, self.n_floored_ = maximize(moments, weights, old, safeguards)
            self._publish(mixture, self.means_.dtype)
        self.counts_ = moments.counts * (seen + new)
        self.converged_ = bool(abs(objective - self.lower_bound_) < self.tol)
        self.lower_bound_, self.n_iter_ = objective, self.n_iter_ + 1
        self.lower_bounds_.append(objective)
        self.stage_n_iter_[-1] += 1
        self.stage_converged_[-1] = self.converged_
        return self
