"""A Gaussian mixture trained as a probabilistic self-organizing map."""

import math
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted

from ._base import BaseMixture, Seed
from ._form import Form
from ._gaussians import Gaussians, form_named
from ._lattice import Lattice, two_nearest
from ._loop import Loop, Run
from ._polish import polished_map
from ._products import Array
from ._refine import Refiner
from ._stages import Schedule, Stage, schedule_values
from ._start import PLACEMENTS, Placement, in_order_of, principal_plane

_N_STAGES = 10


@dataclass(frozen=True)
class _MapSettings:
    """What follows from a `grid_shape`."""

    first_sigma: float = 0.3  # Of the longer side: wide enough to order the whole map.
    last_sigma: float = 0.5  # Cells. A node's neighbors then weigh 0.6 of its own rows.
    shrinkage: float = 1.6  # The most by which sigma falls from one stage to the next.
    n_steps: int = 2  # Iterations of a stage, before a polish.


_MAP = _MapSettings()


class SOEMMixture(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseMixture):
    """Gaussian mixture whose components are the nodes of a self-organizing map.

    Trained by SOEM (Cheng, Fu and Wang 2009): neighbors on a lattice share their
    rows, over a width sigma that shrinks in stages. It scores as an ordinary
    mixture. Parameters and attributes not listed here are those of `EMMixture`;
    `tol` and `max_iter` apply to each stage.

    Parameters
    ----------
    n_components : int, default=1
        Number of nodes, laid out as nearly square as it divides.
    grid_shape : (int, int), default=None
        Rows and columns of the lattice; `n_components` may then be left alone. With
        it the defaults below give a map, and without it a plain density.
    cells : {"rectangular", "hexagonal"}, default="rectangular"
        Shape of the cells. Odd hexagonal rows are shifted right by half a cell.
    surface : {"sheet", "cylinder", "torus"}, default="sheet"
        A cylinder joins the left and right edges, a torus the top and bottom too.
    sigma_start : float, default=None
        First width of the neighborhood, in cells; at least `sigma_end` is used. None
        is 1, or 0.3 of the longer side of `grid_shape` if that is more.
    sigma_end : float, default=None
        Last width. 0 gives a plain density. None is 0, or 0.5 with `grid_shape`.
    sigma_schedule : {"linear", "quadratic"}, callable or sequence, default=None
        The way from `sigma_start` to `sigma_end`; "quadratic" lingers near the end.
        A callable maps the progress, from 0 to 1, to sigma, and a sequence lists
        the sigmas; both replace `sigma_start` and `sigma_end`. None is "linear", or
        geometric with `grid_shape` and no `sigma_end`.
    n_stages : int, default=None
        Number of stages, unless the schedule is a sequence. None is 10, or for the
        geometric schedule as many as shrink sigma by at most 1.6 each.
    neighborhood : {"normalized", "printed"}, default="normalized"
        Whether each node's Gaussian kernel is scaled to sum to 1. As printed by
        Bouziane et al. 2018 it is not, and training depends on the data's units.
    learn_weights : bool, default=False
        Whether to estimate the mixing weights, or keep them equal.
    refine : bool, default=None
        Whether to improve on the last stage. A spherical map is polished, for lower
        quantization and topographic errors. Anything else has its nodes split, merged
        and put back in order. None refines a plain density, and a spherical map that
        leaves `sigma_end` or `covariance_type` to its `grid_shape`.
    covariance_type : {"diag", "spherical", "full", "tied"}, default=None
        None is "diag", or "spherical" with `grid_shape`.
    beta : float, default=None
        Power on the posteriors in training. At the paper's 1, nodes overlap widely
        and a map of few features shrinks; at 2 it spreads like Kohonen's. None is 2,
        but 1 in a last stage that has sigma 0, learns weights or is the only stage.
    init_params : str, default="pca"
        "pca" spreads the lattice over the principal plane of the data. The starts
        of `EMMixture` are accepted too.

    Attributes
    ----------
    grid_shape_ : (int, int)
        Rows and columns. Node k is in row `k // columns` and column `k % columns`.
    covariance_type_ : str
        The covariance type in use.
    positions_ : ndarray of shape (n_components, 2)
        Each node's x and y on the map, in cells.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_pbsom import SOEMMixture
    >>> X = np.random.default_rng(0).uniform(size=(2000, 2))
    >>> som = SOEMMixture(grid_shape=(4, 6)).fit(X)
    >>> som.transform(X).shape, som.u_matrix().shape
    ((2000, 2), (4, 6))
    >>> som.topographic_error(X) < 0.02
    True
    """

    # Neighbors on a healthy map overlap much more than DAEM's components do.
    _merge_radius = 0.1
    _n_features_out = 2
    _paper_settings: ClassVar[dict[str, Any]] = {
        **BaseMixture._paper_settings,
        "neighborhood": "printed",
        "beta": 1.0,
        "sigma_start": 1.0,
        "sigma_end": 0.0,
    }

    def __init__(
        self,
        n_components: int = 1,
        *,
        grid_shape: tuple[int, int] | None = None,
        cells: str = "rectangular",
        surface: str = "sheet",
        sigma_start: float | None = None,
        sigma_end: float | None = None,
        sigma_schedule: Schedule | None = None,
        n_stages: int | None = None,
        neighborhood: str = "normalized",
        learn_weights: bool = False,
        refine: bool | None = None,
        beta: float | None = None,
        covariance_type: str | None = None,
        tol: float = 1e-3,
        reg_covar: float | None = None,
        variance_floor: float = 0.0,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "pca",
        weights_init: ArrayLike | None = None,
        means_init: ArrayLike | None = None,
        precisions_init: ArrayLike | None = None,
        random_state: Seed = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            n_components,
            refine=refine,
            covariance_type=covariance_type,
            tol=tol,
            reg_covar=reg_covar,
            variance_floor=variance_floor,
            max_iter=max_iter,
            n_init=n_init,
            init_params=init_params,
            weights_init=weights_init,
            means_init=means_init,
            precisions_init=precisions_init,
            random_state=random_state,
            warm_start=warm_start,
            verbose=verbose,
            verbose_interval=verbose_interval,
            n_jobs=n_jobs,
        )
        self.grid_shape = grid_shape
        self.cells = cells
        self.surface = surface
        self.sigma_start = sigma_start
        self.sigma_end = sigma_end
        self.sigma_schedule = sigma_schedule
        self.n_stages = n_stages
        self.neighborhood = neighborhood
        self.learn_weights = learn_weights
        self.beta = beta

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _lattice(self) -> Lattice:
        if self._chooses_size:
            raise ValueError(
                "A lattice cannot choose its size. Give n_components or grid_shape, or "
                "use DAEMMixture('auto')."
            )
        return Lattice.of(
            int(self.n_components), self.grid_shape, self.cells, self.surface
        )

    def _size(self) -> int:
        return self._lattice().size

    def _placements(self) -> dict[str, Placement]:
        return {"pca": principal_plane(self._lattice().layout), **PLACEMENTS}

    @property
    def covariance_type_(self) -> str:
        """The covariance type, as given or as it follows from `grid_shape`."""
        check_is_fitted(self)
        return self._form.name

    @property
    def _form(self) -> Form:
        usual = "diag" if self.grid_shape is None else "spherical"
        return form_named(
            usual if self.covariance_type is None else self.covariance_type
        )

    @property
    def _has_named_schedule(self) -> bool:
        return self.sigma_schedule is None or isinstance(self.sigma_schedule, str)

    @property
    def _is_default_map(self) -> bool:
        """Whether the last sigma follows from the grid."""
        derived = self.sigma_end is None and self._has_named_schedule
        return derived and self.grid_shape is not None

    def _polishes(self, last: Stage) -> bool:
        derived = self._is_default_map or self.covariance_type is None
        wanted = derived if self.refine is None else self.refine
        is_map = last.neighborhood is not None and self._form.name == "spherical"
        return bool(wanted) and is_map

    def _refines(self, last: Stage) -> bool:
        if self.refine is None:
            return last.neighborhood is None
        return self.refine and not self._polishes(last)

    def _fewest_rows(self) -> int:
        # Nodes without rows of their own follow their neighbors.
        laid_out = self.init_params == "pca" or self.means_init is not None
        return 1 if laid_out and self._sigmas()[-1] > 0 else self._size()

    @property
    def _tries_without_heat(self) -> bool:
        return self.means_init is not None  # Any other start would lose the order.

    def _refiner(
        self, loop: Loop, stage: Stage, run: Run, rng: np.random.RandomState
    ) -> Refiner:
        return Refiner(loop, stage, rng, partial(in_order_of, run.mixture.means))

    def _sigmas(self) -> Array:
        """List the widths of the neighborhood, deriving what has not been given."""
        first, last, n_stages = self.sigma_start, self.sigma_end, self.n_stages
        if first is None:
            first = 1.0
            if self.grid_shape is not None:
                first = max(first, _MAP.first_sigma * max(self._lattice().shape))
        if last is None:
            last = min(_MAP.last_sigma, first) if self._is_default_map else 0.0
        check_scalar(first, "sigma_start", Real, min_val=0)
        check_scalar(last, "sigma_end", Real, min_val=0)
        first, schedule = max(first, last), self.sigma_schedule
        if schedule is None and self._is_default_map and last > 0:
            schedule = lambda done: last * (first / last) ** (1 - done)  # noqa: E731
            if n_stages is None:
                n_stages = 1 + math.ceil(math.log(first / last, _MAP.shrinkage))
        sigmas = schedule_values(
            "sigma_schedule",
            "linear" if schedule is None else schedule,
            {
                "linear": lambda done: last + (first - last) * (1 - done),
                "quadratic": lambda done: last + (first - last) * (1 - done) ** 2,
            },
            _N_STAGES if n_stages is None else n_stages,
            progress=lambda n: np.linspace(1, 0, n)[::-1],
        )
        if sigmas.min() < 0:
            raise ValueError(f"No sigma may be negative, got {sigmas.tolist()}.")
        return np.asarray(sigmas[np.diff(sigmas, prepend=-1) != 0])

    def _stages(self) -> list[Stage]:
        if self.neighborhood not in ("normalized", "printed"):
            raise ValueError(
                "neighborhood must be 'normalized' or 'printed', got "
                f"{self.neighborhood!r}."
            )
        if self.beta is not None and not (
            isinstance(self.beta, Real) and self.beta > 0
        ):
            raise ValueError(f"beta must be positive or None, got {self.beta!r}.")
        sigmas = self._sigmas()
        lattice, normalize = self._lattice(), self.neighborhood == "normalized"
        stages = [
            Stage(
                value=sigma,
                beta=self.beta or 1.0,
                neighborhood=lattice.neighborhood(sigma, normalize),
                learn_weights=self.learn_weights,
            )
            for sigma in sigmas
        ]
        if self.beta is None and len(stages) > 1:
            # Sharpened posteriors would starve learned weights, so those wait.
            as_map = sigmas[-1] > 0 and not self.learn_weights
            sharp = slice(None if as_map else -1)
            stages[sharp] = (
                replace(s, beta=2, learn_weights=False) for s in stages[sharp]
            )
        if self._is_default_map and self._polishes(stages[-1]):
            # The stages only have to put the nodes in order.
            stages = [replace(stage, most_steps=_MAP.n_steps) for stage in stages]
        # A wide kernel would melt the user's start.
        derived = self.sigma_start is None and self._has_named_schedule
        return stages[-1:] if derived and self.means_init is not None else stages

    def _best_run(self, loop: Loop, stages: list[Stage], warm: bool) -> Run:
        run, kernel = super()._best_run(loop, stages, warm), stages[-1].neighborhood
        if kernel is not None and self._polishes(stages[-1]) and loop.max_iter:
            rng, lattice = check_random_state(self.random_state), self._lattice()
            run.mixture, shares = polished_map(run.mixture, loop, lattice, kernel, rng)
            run.counts = run.counts.sum() * shares @ kernel
        return run

    def _start(self, loop: Loop, size: int, rng: np.random.RandomState) -> Gaussians:
        start = super()._start(loop, size, rng)
        if self.weights_init is not None:
            return start
        return replace(start, weights=np.full(size, 1 / size))

    def _fit(self, X: ArrayLike, sample_weight: ArrayLike | None, warm: bool) -> None:
        super()._fit(X, sample_weight, warm)
        lattice = self._lattice()
        self.grid_shape_, self.positions_ = lattice.shape, lattice.positions.copy()

    def _n_parameters(self) -> int:
        n_fixed = 0 if self.learn_weights else len(self.weights_) - 1
        return super()._n_parameters() - n_fixed

    def transform(self, X: ArrayLike) -> Array:
        """Place each row on the map, at its most probable node.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows to place.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            x and y, in cells: `positions_[predict(X)]`.
        """
        mixture, X = self._with_rows(X)
        labels = mixture.labels(X, self.n_jobs)
        return np.asarray(self.positions_.astype(X.dtype)[labels])

    def u_matrix(self) -> Array:
        """Return each node's mean distance to its neighbors, of shape `grid_shape_`.

        Distances are Euclidean, between means. Ridges separate clusters.
        """
        check_is_fitted(self)
        nodes, neighbors = np.nonzero(self._lattice().adjacency)
        lengths = np.linalg.norm(self.means_[nodes] - self.means_[neighbors], axis=1)
        totals = np.bincount(nodes, lengths, len(self.means_))
        degrees = np.bincount(nodes, minlength=len(self.means_))
        return (totals / np.maximum(degrees, 1)).reshape(self.grid_shape_)

    def _two_nearest(self, X: ArrayLike) -> tuple[Array, Array]:
        mixture, X = self._with_rows(X)
        return two_nearest(X, mixture.means, mixture.gaps)

    def quantization_error(self, X: ArrayLike) -> float:
        """Return the mean Euclidean distance from a row to the nearest node's mean."""
        distances, _ = self._two_nearest(X)
        return float(distances[:, 0].mean())

    def topographic_error(self, X: ArrayLike) -> float:
        """Return the share of rows whose two nearest nodes are not neighbors.

        Nearness is Euclidean. Neighbors are the 8 surrounding rectangular cells or
        the 6 hexagonal ones, across joined edges too.
        """
        _, nodes = self._two_nearest(X)
        best, second = nodes[:, 0], nodes[:, -1]
        apart = ~self._lattice().adjacency[best, second] & (best != second)
        return float(apart.mean())
