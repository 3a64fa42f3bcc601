"""What EM, DAEM and SOEM share: parameters, starts, and the course of a fit."""

import warnings
from abc import ABCMeta, abstractmethod
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace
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
from ._loop import Loop, Run
from ._refine import Refiner
from ._rows import Rows, validate_rows
from ._safeguards import Safeguards
from ._stages import Stage, separate_merged
from ._start import PLACEMENTS, Placement, draw_start
from ._update import maximize

Seed = int | np.random.RandomState | None

# Online EM moves by (the batch's share of all rows so far) ** this, after Cappé and
# Moulines 2009. Below 1, statistics from the poor early parameters fade away.
_STREAM_DECAY = 0.6


def _best(runs: Iterable[Run]) -> Run:
    return max(runs, key=lambda run: run.objective)


class BaseMixture(BaseDensity, metaclass=ABCMeta):
    """Train a mixture through the stages that a subclass lists."""

    # Between stages, components within this many deviations count as merged.
    _merge_radius: ClassVar[float] = 0.0
    _paper_settings: ClassVar[dict[str, Any]] = {
        "covariance_type": "diag",
        "init_params": "random_from_data",
        "refine": False,
    }

    def __init__(
        self,
        n_components: int | str = 1,
        *,
        refine: bool | None = False,
        covariance_type: str | None = "diag",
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
        self.refine = refine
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
        """Return the number of components that a fit starts with."""
        return 1 if self._chooses_size else int(self.n_components)

    @property
    def _chooses_size(self) -> bool:
        return isinstance(self.n_components, str) and self.n_components == "auto"

    def _refines(self, last: Stage) -> bool:
        return bool(self.refine)

    def _refiner(
        self, loop: Loop, stage: Stage, run: Run, rng: np.random.RandomState
    ) -> Refiner:
        return Refiner(loop, stage, rng)

    @property
    def _tries_without_heat(self) -> bool:
        """Whether a refined fit also tries the last stage alone."""
        return True

    @property
    def _heats_on_demand(self) -> bool:
        """Whether it then skips the others, if that run leaves little to gain."""
        return False

    @property
    def _form(self) -> Form:
        return form_named(self.covariance_type)

    def _fewest_rows(self) -> int:
        return self._size()

    def _placements(self) -> dict[str, Placement]:
        return PLACEMENTS

    def _check_parameters(self) -> None:
        if self._chooses_size:
            for name in ("weights_init", "means_init", "precisions_init"):
                if getattr(self, name) is not None:
                    raise ValueError(
                        f"{name} fixes the number of components. Give that number as "
                        "n_components, in place of 'auto'."
                    )
        elif isinstance(self.n_components, str):
            raise ValueError(
                f"n_components must be a number or 'auto', got {self.n_components!r}."
            )
        else:
            check_scalar(self.n_components, "n_components", Integral, min_val=1)
        if not (self.refine is None or isinstance(self.refine, bool | np.bool_)):
            raise ValueError(f"refine must be True or False, got {self.refine!r}.")
        for name in ("n_init", "verbose_interval"):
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

    def _start(self, loop: Loop, size: int, rng: np.random.RandomState) -> Gaussians:
        form, rows = self._form, loop.rows
        given = self._given_start(form, rows.X.shape[1])
        if given.keys() >= {"weights", "means", "covariances"}:
            return Gaussians(form, **given)
        placement = given.get("means", self._placements()[self.init_params])
        return replace(
            draw_start(rows, form, size, placement, loop.safeguards, rng), **given
        )

    def _anneal(
        self,
        loop: Loop,
        stages: list[Stage],
        start: Gaussians,
        rng: np.random.RandomState,
    ) -> Run:
        run = Run.at(start)
        for stage in stages:
            if run.objectives:
                run.mixture = separate_merged(
                    run.mixture, start, self._merge_radius, rng
                )
            loop.converge(run, stage)
        return run

    def _search(
        self,
        loop: Loop,
        stages: list[Stage],
        starts: list[Gaussians],
        rng: np.random.RandomState,
        cold: Run | None,
    ) -> Run:
        """Refine the `cold` run of the last stage, or a run of all stages, or both."""

        def refined(run: Run) -> Run:
            refiner = self._refiner(loop, stages[-1], run, rng)
            if self._chooses_size:
                refiner.grow(run, lambda size: self._start(loop, size, rng))
            elif run.stage_converged[-1]:
                refiner.refine(run)
            return run

        if cold is not None:
            refined(cold)
            if len(stages) == 1 or (cold.is_complete and self._heats_on_demand):
                return cold
        best = refined(_best(self._anneal(loop, stages, one, rng) for one in starts))
        if cold is not None and (cold.stage_converged[-1] or best.stage_converged[-1]):
            _, _, reached = stages[-1].expect(loop.rows, cold.mixture)
            if reached > best.objective:
                best.jump_to(cold)
        return best

    def _best_run(self, loop: Loop, stages: list[Stage], warm: bool) -> Run:
        rng, last = check_random_state(self.random_state), stages[-1]
        if warm:  # It skips to the last stage: heating again would melt what it has.
            starts, stages, before = [Gaussians.of(self)], [last], self.lower_bound_
        else:  # All are drawn first, so that a seed gives every class the same starts.
            starts, before = [self._start(loop, self._size(), rng)], -np.inf
            if self.n_init > 1:  # The first run goes on as it would alone.
                more, rng = rng, deepcopy(rng)
                starts += (
                    self._start(loop, self._size(), more) for _ in range(1, self.n_init)
                )

        def unheated(loop: Loop) -> Run:
            return _best(loop.converge(Run.at(one), last, before) for one in starts)

        if not ((self._refines(last) or self._chooses_size) and loop.max_iter):
            if len(stages) == 1:
                return unheated(loop)
            return _best(self._anneal(loop, stages, one, rng) for one in starts)
        # With tol=0 the user asks for so many iterations of each stage, and no more.
        tries_cold = len(stages) == 1 or (self._tries_without_heat and loop.tol > 0)
        search = replace(loop, safeguards=loop.safeguards.for_search())
        cold = unheated(search) if tries_cold else None
        best = self._search(search, stages, starts, rng, cold)
        if loop.safeguards.discrete is None:
            return best

        def finished_objective(run: Run) -> float:
            return last.expect(loop.rows, loop.safeguards.finish(run.mixture)[0])[2]

        loop = replace(loop, print_every=0)
        ends = [loop.converge(Run.at(best.mixture), last)]
        if tries_cold and not self._chooses_size:
            ends.append(unheated(loop))
        best.jump_to(max(ends, key=finished_objective))
        return best

    def _fit(self, X: ArrayLike, sample_weight: ArrayLike | None, warm: bool) -> None:
        self._check_parameters()
        stages = self._stages()
        rows = self._training_rows(X, sample_weight, reset=not warm)
        form = self._form
        with single_threaded_blas:
            safeguards = Safeguards.for_rows(
                rows, form, self.reg_covar, self.variance_floor
            )
            every = self.verbose_interval if self.verbose else 0
            loop = Loop(rows, safeguards, self.tol, self.max_iter, every)
            best = self._best_run(loop, stages, warm)
            mixture, ridge = best.mixture, safeguards.added
            if best.objectives:
                mixture, ridge = safeguards.finish(mixture)
            self._publish(mixture, rows.X.dtype)
        self.reg_covar_, self.variance_floor_ = ridge, safeguards.floor
        self.counts_, self.n_floored_ = best.counts, best.n_floored
        self.lower_bounds_, self.lower_bound_ = best.objectives, best.objective
        self.stage_values_ = np.array(best.stage_values)
        self.stage_n_iter_ = np.array(best.stage_n_iter)
        self.stage_converged_ = np.array(best.stage_converged)
        self.n_iter_, self.converged_ = len(best.objectives), best.stage_converged[-1]

    def _training_rows(
        self, X: ArrayLike, sample_weight: ArrayLike | None, *, reset: bool
    ) -> Rows:
        """Check the rows, and that they can start a fit or continue the last one."""
        size = self._size()
        if not (reset or self._chooses_size) and len(self.weights_) != size:
            raise ValueError(
                f"Cannot go on from {len(self.weights_)} fitted components with "
                f"n_components={size}. Fit afresh, without warm_start."
            )
        rows = validate_rows(self, X, sample_weight, reset=reset)
        if reset and type(rows) is Rows and rows.gaps:
            rows.feature_moments(np.sort(rows.X[:1].T))  # Refuses an empty column.
        if reset and len(rows.X) < self._fewest_rows():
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
            Training rows, in which NaN is a missing value. float32 is computed in
            float32, all else in float64.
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
        return self._add_rows(X, sample_weight, _STREAM_DECAY, 1)

    def absorb(self, X: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Add rows to the fit, with the earlier ones at their full weight.

        Incremental EM (Neal and Hinton 1998): the fitted components stand for the
        earlier rows, and the last stage runs on the new ones until it converges.
        Unlike `partial_fit` it forgets nothing, so it suits a few large additions.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The new rows. A mixture that is not fitted yet is fitted to them.
        sample_weight : array-like of shape (n_samples,), default=None
            Non-negative weights.

        Returns
        -------
        self
            The updated mixture.
        """
        return self._add_rows(X, sample_weight, 1.0, max(self.max_iter, 1))

    def _add_rows(
        self, X: ArrayLike, sample_weight: ArrayLike | None, decay: float, n_steps: int
    ) -> Self:
        with self._unchanged_on_failure(), single_threaded_blas:
            if not self.__sklearn_is_fitted__():
                self._fit(X, sample_weight, warm=False)
                return self
            self._check_parameters()
            stage = self._stages()[-1]
            rows = self._training_rows(X, sample_weight, reset=False)
            mixture = old = Gaussians.of(self)
            safeguards = Safeguards(self.reg_covar_, self.variance_floor_)
            spreads = old.covariances - old.form.from_variances(self.reg_covar_[None])
            seen, objectives = self.counts_.sum(), [self.lower_bound_]
            for _ in range(n_steps):
                batch, weights, objective = stage.expect(rows, mixture)
                new = batch.counts.sum() * rows.weight_unit
                step = (new / (seen + new)) ** decay
                kept = self.counts_ / (seen or 1) * (1 - step)
                moments = Moments(old.form, kept, old.means, spreads) + replace(
                    batch, counts=batch.counts / batch.counts.sum() * step
                )
                weights = old.weights + step * (weights - old.weights)
                mixture, self.n_floored_ = maximize(moments, weights, old, safeguards)
                self.converged_ = bool(abs(objective - objectives[-1]) < self.tol)
                objectives.append(objective)
                if self.converged_ and len(objectives) > 2:
                    break
            self._publish(mixture, self.means_.dtype)
        # Rebound and not changed in place, so that a shallow copy is a safe snapshot.
        self.counts_, n_made = moments.counts * (seen + new), len(objectives) - 1
        self.lower_bound_, self.n_iter_ = objective, self.n_iter_ + n_made
        self.lower_bounds_ = self.lower_bounds_ + objectives[1:]
        self.stage_n_iter_ = np.r_[
            self.stage_n_iter_[:-1], self.stage_n_iter_[-1] + n_made
        ]
        self.stage_converged_ = np.r_[self.stage_converged_[:-1], self.converged_]
        return self
