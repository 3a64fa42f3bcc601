"""A stage of annealing: the little that EM, DAEM and SOEM do differently."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from .._runtime import kernel
from ._form import Moments, Quadratics
from ._gaussians import Gaussians
from ._products import Array
from ._rows import Rows

Schedule = str | Callable[[float], float] | ArrayLike


@dataclass(frozen=True)
class Stage:
    """Settings that stay fixed while the fit loop converges. The defaults are EM."""

    value: float = 1.0  # The beta or sigma that users see.
    beta: float = 1.0
    neighborhood: Array | None = None  # (n_components, n_components); None is identity.
    learn_weights: bool = True
    most_steps: float = np.inf  # A stage that makes this many counts as converged.

    def _logits(self, mixture: Gaussians) -> Quadratics:
        if self.neighborhood is None:
            logits = mixture.logits()
        else:
            # Bouziane et al. 2018, equation 7: nodes share log-densities, not weights.
            logits = mixture.form.couple(mixture.logits(False), self.neighborhood)
            logits = logits._replace(offsets=logits.offsets + mixture.log_weights)
        # Their equation 5 tempers the joint density, weight included.
        return logits.times(self.beta)

    def expect(self, rows: Rows, mixture: Gaussians) -> tuple[Moments, Array, float]:
        """Run the E-step; return moments, next weights and the mean objective."""
        logits = self._logits(mixture)
        moments = rows.moments(mixture.form, logits)
        total = np.add.reduce(moments.counts)
        weights = moments.counts / total if self.learn_weights else mixture.weights
        if self.neighborhood is not None:
            moments = moments.pooled(self.neighborhood, logits.center)
        return moments, weights, float(moments.log_total / total / self.beta)


def schedule_values(
    name: str,
    schedule: Schedule,
    named: Mapping[str, Callable[[float], float]],
    n_stages: int,
    progress: Callable[[int], Array],
) -> Array:
    """List a schedule's values. A function is called at `progress(n_stages)`."""
    check_scalar(n_stages, "n_stages", Integral, min_val=1)
    function = named.get(schedule) if isinstance(schedule, str) else schedule
    listed = [*map(function, progress(n_stages))] if callable(function) else function
    values = np.asarray(listed, dtype=np.float64)
    if values.ndim != 1 or not len(values) or not np.isfinite(values).all():
        raise ValueError(
            f"{name} must be one of {list(named)}, a function of the progress or a "
            f"sequence, and give finite numbers; got {schedule!r}."
        )
    return values


@kernel()
def _find_leaders(means: Array, variances: Array, radius: float) -> Array:
    """Map each component to the first that it coincides with, maybe itself."""
    leaders = np.empty(len(means), np.intp)
    for k in range(len(means)):
        leaders[k] = k
        for other in range(k):
            gap, d = 0.0, 0
            while leaders[other] == other and gap < radius**2 and d < means.shape[1]:
                ours, theirs = variances[k, d], variances[other, d]
                gap += 2 * (means[k, d] - means[other, d]) ** 2 / (ours + theirs)
                gap += 2 * ((ours - theirs) / (ours + theirs)) ** 2
                d += 1
            if leaders[other] == other and gap < radius**2:
                leaders[k] = other
                break
    return leaders


def separate_merged(
    mixture: Gaussians, start: Gaussians, radius: float, rng: np.random.RandomState
) -> Gaussians:
    """Pull apart components that lie within `radius` deviations of each other.

    Merged Gaussians with free variances are stable against small noise, so they
    move by about a deviation. They take up the arrangement that they started in,
    which keeps a map in order.
    """
    variances = np.empty(mixture.means.shape)
    variances[:] = mixture.form.variances(mixture.covariances)
    means = mixture.means.copy()
    leaders = _find_leaders(means, variances, radius)
    for leader in np.flatnonzero(np.bincount(leaders) > 1):
        group, deviation = leaders == leader, np.sqrt(variances[leader])
        offsets = (start.means[group] - start.means[leader]) / deviation
        offsets += rng.normal(0, 1e-3 * (np.abs(offsets).max() or 1), offsets.shape)
        offsets -= offsets.mean(axis=0)
        offsets *= np.sqrt(len(offsets)) / np.linalg.norm(offsets, ord=2)
        means[group] = means[group].mean(axis=0) + offsets * deviation
    return replace(mixture, means=means)
