"""A Gaussian mixture trained by deterministic annealing."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ._base import BaseMixture, Seed
from ._stages import Schedule, Stage, schedule_values

_SCHEDULES = {"sqrt": math.sqrt, "linear": float}


class DAEMMixture(BaseMixture):
    """Gaussian mixture trained by deterministic annealing EM (Ueda and Nakano 1998).

    Posteriors are softened by an inverse temperature beta, which rises to 1 in
    stages. Parameters and attributes not listed here are those of `EMMixture`;
    `tol` and `max_iter` apply to each stage.

    Parameters
    ----------
    n_components : int, default=1
        Number of Gaussians.
    beta_schedule : {"sqrt", "linear"}, callable or sequence, default="sqrt"
        Stage i has beta = `beta_schedule(i / n_stages)`, for i from 1 to `n_stages`.
        A sequence lists the positive betas. If the last is not 1, a stage at 1
        follows.
    n_stages : int, default=10
        Number of stages, unless the schedule is a sequence. 1 is plain EM.

    Examples
    --------
    >>> from sklearn_pbsom import DAEMMixture
    >>> X = [[0.0], [0.2], [0.4], [9.0], [9.2], [9.4]]
    >>> DAEMMixture(2, n_stages=4, random_state=0).fit(X).stage_values_.round(2)
    array([0.5 , 0.71, 0.87, 1.  ])
    """

    _merge_radius = 0.7

    def __init__(
        self,
        n_components: int = 1,
        *,
        beta_schedule: Schedule = "sqrt",
        n_stages: int = 10,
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
        super().__init__(
            n_components,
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
        self.beta_schedule = beta_schedule
        self.n_stages = n_stages

    def _stages(self) -> list[Stage]:
        betas = schedule_values(
            "beta_schedule",
            self.beta_schedule,
            _SCHEDULES,
            self.n_stages,
            progress=lambda n: np.arange(1, n + 1) / n,
        )
        if betas.min() <= 0:
            raise ValueError(f"Every beta must be positive, got {betas.tolist()}.")
        if betas[-1] != 1:
            betas = np.append(betas, 1)
        return [Stage(value=beta, beta=beta) for beta in betas]
