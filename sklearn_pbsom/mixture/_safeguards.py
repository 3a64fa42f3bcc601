"""What keeps covariances from collapsing, scaled to the training rows."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._runtime import kernel
from ._diagonal import Spherical
from ._form import Form
from ._full import Full, Tied
from ._gaussians import Gaussians
from ._products import Array
from ._rows import Rows


@dataclass(frozen=True)
class _Settings:
    # The ridge is the upper bound, a fraction of each feature's variance. In a table
    # with discrete features it sets the likelihood, so there it is scikit-learn's, as
    # far as the bounds allow: the lower outlasts rounding, the upper blurs nothing.
    usual_ridge: float = 1e-6
    ridge_bounds: tuple[float, float] = (1e-10, 1e-6)
    # A feature is discrete if one value has this share of the rows, and this many.
    repeated_share: float = 0.03
    repeated_rows: int = 4
    # A discrete feature's ridge may reach this fraction of its squared step.
    step_ridge: float = 1e-3
    # A finished mixture's ridge on discrete features is cut by this, which pays for
    # the likelihood that its broad component gives up.
    sharpening: float = 1e-4
    # A search adds this fraction of a discrete feature's squared step. It is the least
    # at which a Gaussian's densities at the steps sum to about 1, as chances would.
    search_ridge: float = 0.25
    probe_rows: int = 1024  # The features' kinds are judged from this many rows.


SETTINGS = _Settings()
_BUNCH = 8  # More values than this close together are no accident.


def probe_indices(n_rows: int) -> Array:
    """Choose a few rows, evenly spaced, from which to judge the features' scales."""
    n_chosen = min(n_rows, SETTINGS.probe_rows)
    return np.linspace(0, n_rows - 1, n_chosen).astype(np.intp)


@kernel()
def _survey(columns: Array, reaches: Array) -> Array:
    """Describe sorted columns, whose NaNs come last, in three rows.

    They hold the width of the tightest bunch, if under the column's reach, else 0;
    the count of the commonest value; and the least step between values.
    A bunch is a run of distinct values, or a pair where most values are that close.
    """
    found, values = np.zeros((3, len(columns))), np.empty(columns.shape[1])
    for d in range(len(columns)):
        n_values, run, step, reach = 0, 0, np.inf, reaches[d]
        for value in columns[d]:
            if np.isnan(value):
                break
            if n_values == 0 or value > values[n_values - 1]:
                step = min(step, value - values[n_values - 1]) if n_values else step
                values[n_values] = value
                n_values, run = n_values + 1, 0
            run += 1
            found[1, d] = max(found[1, d], run)
        width, n_close, total = reach, 0, 0.0
        for i in range(_BUNCH, n_values):
            width = min(width, values[i] - values[i - _BUNCH])
            if values[i] - values[i - 1] < reach:
                n_close, total = n_close + 1, total + values[i] - values[i - 1]
        if 2 * n_close > n_values:
            width = min(width, total / n_close)
        found[0, d] = width if width < reach else 0.0
        found[2, d] = step
    return found


class Discreteness(NamedTuple):
    """Variances for each feature that repeats its values; 0 for the others."""

    steps: Array  # The square of the least step between its values.
    one_miss: Array  # What one row off the commonest value adds to all the rows.
    excess: Array  # The part of the ridge that a finished mixture does without.


@dataclass(frozen=True)
class Safeguards:
    """Per-feature variances that every update adds, and stays above."""

    added: Array
    floor: Array | None
    discrete: Discreteness | None = None
    # Rows for each unit of a count. If set, a matrix of too few rows is made diagonal.
    rows_per_count: float | None = None

    @classmethod
    def for_rows(
        cls,
        rows: Rows,
        form: Form,
        reg_covar: float | None,
        variance_floor: float,
    ) -> "Safeguards":
        """Scale the estimator's two settings to the training rows."""
        if reg_covar is not None and not variance_floor:
            return cls(np.full(rows.X.shape[1], float(reg_covar)), None)
        probe = rows.take(probe_indices(len(rows.X)))[0]
        columns = np.sort(np.ascontiguousarray(probe.T)).astype(np.float64)
        means, variances = rows.feature_moments(columns)
        n_seen = np.maximum(np.count_nonzero(columns == columns, axis=1), 1)
        lowest, highest = (bound * variances for bound in SETTINGS.ridge_bounds)
        widths, n_repeats, steps = _survey(columns, np.sqrt(highest))

        usual = SETTINGS.usual_ridge
        discrete = n_repeats >= np.maximum(
            SETTINGS.repeated_rows, SETTINGS.repeated_share * n_seen
        )
        # A rare value makes a small variance, and no small scale. It may not be probed.
        steps = np.where(steps < np.inf, steps**2, variances * len(rows.X))
        highest = np.maximum(highest, discrete * steps * SETTINGS.step_ridge)
        ridges = np.clip(usual, lowest, highest) if discrete.any() else highest
        # A smooth feature has no bunch that the ridge would blur. Tight clusters do.
        ridges = np.where(widths > 0, np.minimum(ridges, (widths / 10) ** 2), ridges)
        if (constant := variances == 0).any():
            if isinstance(form, Spherical) and not constant.all():
                usual = min(usual, ridges[~constant].mean())  # It blurs the others too.
            # It has to stay above the rounding of the value.
            ridges[constant] = np.maximum(usual, (1e-13 * means[constant]) ** 2)

        n_rows, kinds = rows.effective_count(), None
        steps = discrete * steps
        if isinstance(form, Spherical) and not constant.all():
            steps[:] = steps[~constant].min()  # One variance collapses on all or none.
        if steps[~constant].any():
            misses = np.maximum(1 - n_repeats / n_seen, 1 / len(rows.X))
            sharp = np.maximum(SETTINGS.sharpening * ridges, lowest / 100)
            sharp = np.maximum(sharp, (1e-13 * means) ** 2)
            kinds = Discreteness(
                steps,
                discrete * variances / misses / n_rows,
                discrete * np.maximum(ridges - sharp, 0),
            )
        if variance_floor:
            added = ridges if reg_covar is None else np.full_like(ridges, reg_covar)
            return cls(added, np.maximum(variance_floor * variances, ridges), kinds)
        return cls(ridges, None, kinds, n_rows / rows.total_weight())

    def for_search(self) -> "Safeguards":
        """Return safeguards under which a collapse on one value gains nothing."""
        if self.discrete is None:
            return self
        blur = SETTINGS.search_ridge * self.discrete.steps
        return replace(self, added=self.added + blur)

    def apply(self, form: Form, covariances: Array) -> tuple[Array, int]:
        """Return safe covariances, and the number of values raised to the floor."""
        covariances = covariances + form.from_variances(self.added[None])
        if self.floor is None:
            return covariances, 0
        return form.floor(covariances, self.floor)

    def apply_to_mixture(
        self, form: Form, covariances: Array, counts: Array
    ) -> tuple[Array, int]:
        """Do as `apply` for all the components of a mixture, which have `counts`."""
        covariances, n_floored = self.apply(form, covariances)
        if self.rows_per_count is not None and type(form) is Full:
            # With no more rows than features, a matrix is flat in some direction.
            lacks = covariances.shape[1] + 1 - counts * self.rows_per_count
            for k in np.flatnonzero(lacks > 0):
                crossed = covariances[k] - np.diag(covariances[k].diagonal())
                covariances[k] -= min(lacks[k], 1) * crossed
        return covariances, n_floored

    def finish(self, mixture: Gaussians) -> tuple[Gaussians, Array]:
        """Prepare a trained mixture for new rows; return it, and its ridge.

        Components collapse on the repeated values of discrete features, and a new row
        that matches none of them would score millions below the rest. So the broadest
        component is widened wherever it has collapsed, and takes such rows.
        """
        form, size = mixture.form, len(mixture.weights)
        held_up = self.floor is not None or isinstance(form, Spherical | Tied)
        if self.discrete is None or size == 1 or held_up:
            return mixture, self.added
        steps, one_miss, excess = self.discrete
        grain = steps / 12  # The variance of rounding.
        variances, one_miss = form.variances(mixture.covariances), one_miss * size
        collapsed = variances < 2 * self.added
        floors = np.where(collapsed, one_miss, np.minimum(one_miss, grain))
        floors = np.maximum(floors, self.added)
        volumes = np.log(np.maximum(variances, floors)).sum(axis=1)
        k = np.where(mixture.weights > 0.25 / size, volumes, -np.inf).argmax()
        covariances = mixture.covariances - form.from_variances(excess[None])
        covariances[[k]], _ = form.floor(covariances[[k]], floors[k])
        factors = form.factorize(covariances)
        finished = replace(mixture, covariances=covariances, factors=factors)
        return finished, self.added - excess
