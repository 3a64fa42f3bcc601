"""A Gaussian mixture trained by deterministic annealing."""

import math
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ._base import BaseMixture, Seed
from ._stages import Schedule, Stage, schedule_values

_SCHEDULES = {"sqrt": math.sqrt, "linear": float}
_N_STAGES = 10


class DAEMMixture(BaseMixture):
    """Gaussian mixture trained by deterministic annealing EM (Ueda and Nakano 1998).

    Posteriors are softened by an inverse temperature beta, which rises to 1 in
    stages, and then components are split and merged. The result is at least as likely
    as that of `EMMixture` with the same seed. Parameters and attributes not listed
    here are those of `EMMixture`; `tol` and `max_iter` apply to each stage.

    Parameters
    ----------
    n_components : int or "auto", default=1
        Number of Gaussians. "auto" searches for the number with the best BIC.
    refine : bool, default=True
        Whether to split and merge, both after annealing and after plain EM from the
        same start, and keep the likelier result. False is annealing alone.
    beta_schedule : {"sqrt", "linear"}, callable or sequence, default="sqrt"
        Stage i has beta = `beta_schedule(i / n_stages)`, for i from 1 to `n_stages`.
        A sequence lists the positive betas. If the last is not 1, a stage at 1
        follows.
    n_stages : int, default=None
        Number of stages, unless the schedule is a sequence. 1 is plain EM. None is
        10, but the "sqrt" schedule then skips to its last stage where heat cannot
        help: with `means_init` or "auto", or if refined EM leaves nothing to split.

    Examples
    --------
    >>> from sklearn_pbsom import DAEMMixture
    >>> X = [[0.0], [0.2], [0.4], [9.0], [9.2], [9.4]]
    >>> DAEMMixture(2, n_stages=4, random_state=0).fit(X).stage_values_.round(2)
    array([0.5 , 0.71, 0.87, 1.  ])
    """

    _merge_radius = 0.7
    _paper_settings: ClassVar[dict[str, Any]] = {
        **BaseMixture._paper_settings,
        "n_stages": _N_STAGES,
    }

    def __init__(
        self,
        n_components: int | str = 1,
        *,
        refine: bool = True,
        beta_schedule: Schedule = "sqrt",
        n_stages: int | None = None,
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
        self.beta_schedule = beta_schedule
        self.n_stages = n_stages

    def _stages(self) -> list[Stage]:
        betas = schedule_values(
            "beta_schedule",
            self.beta_schedule,
            _SCHEDULES,
            _N_STAGES if self.n_stages is None else self.n_stages,
            progress=lambda n: np.arange(1, n + 1) / n,
        )
        if betas.min() <= 0:
            raise ValueError(f"Every beta must be positive, got {betas.tolist()}.")
        if betas[-1] != 1:
            betas = np.append(betas, 1)
        stages = [Stage(value=beta, beta=beta) for beta in betas]
        # Heat would melt the user's start, and has nothing to do for one component.
        cold = self.means_init is not None or self._chooses_size
        return stages[-1:] if cold and self._heats_on_demand else stages

    @property
    def _heats_on_demand(self) -> bool:
        is_sqrt = isinstance(self.beta_schedule, str) and self.beta_schedule == "sqrt"
        return is_sqrt and self.n_stages is None
