"""The M-step, and the safeguards that it applies."""

from dataclasses import dataclass

import numpy as np

from .._runtime import kernel
from ._diagonal import Diagonal
from ._form import Form, Moments, Quadratics
from ._gaussians import Gaussians
from ._products import Array
from ._rows import Rows

_RELATIVE_RIDGE = 1e-6
_PROBE_ROWS = 1024
_BUNCH = 8  # More values than this close together are no accident.
# A component with a smaller share of the rows than this keeps its last parameters.
_STARVED_SHARE = 1e-14


def probe_indices(n_rows: int) -> Array:
    """Choose a few rows, evenly spaced, from which to judge the features' scales."""
    return np.linspace(0, n_rows - 1, min(n_rows, _PROBE_ROWS)).astype(np.intp)


@kernel()
def _tight_bunch(column: Array, reach: float) -> float:
    """Return the width of a sorted column's tightest bunch if under `reach`, else 0.

    A bunch is a run of distinct values, or a pair where most values are that close.
    """
    values, n_values = np.empty(len(column)), 0
    for value in column:
        if n_values == 0 or value > values[n_values - 1]:
            values[n_values] = value
            n_values += 1
    width, n_close, total = reach, 0, 0.0
    for i in range(_BUNCH, n_values):
        width = min(width, values[i] - values[i - _BUNCH])
        if values[i] - values[i - 1] < reach:
            n_close, total = n_close + 1, total + values[i] - values[i - 1]
    if 2 * n_close > n_values:
        width = min(width, total / n_close)
    return width if width < reach else 0.0


def _variances_and_ridges(rows: Rows) -> tuple[Array, Array]:
    """Return each feature's variance, and a variance too small to blur any cluster."""
    probe = rows.take(probe_indices(len(rows.X)))[0]
    columns = np.sort(np.ascontiguousarray(probe.T)).astype(np.float64)
    middle, span = columns[:, len(probe) // 2], columns[:, -1] - columns[:, 0]
    factors = 1 / np.where(span > 0, span, 1)
    whole = Quadratics(np.zeros(1), middle[None], factors[None], middle)
    variances = rows.moments(Diagonal(), whole).covariances[0]

    ridges = _RELATIVE_RIDGE * variances
    # A smooth feature has no bunch that this ridge would blur. Tight clusters do.
    widths = np.array(list(map(_tight_bunch, columns, np.sqrt(ridges))))
    ridges = np.where(widths > 0, (widths / 10) ** 2, ridges)
    if (constant := ridges == 0).any():
        # Borrow a scale from the other features, above the rounding of the value.
        borrowed = _RELATIVE_RIDGE if constant.all() else ridges[~constant].mean()
        ridges[constant] = np.maximum(borrowed, (1e-13 * middle[constant]) ** 2)
    return variances, ridges


@dataclass(frozen=True)
class Safeguards:
    """Per-feature variances that every update adds, and stays above."""

    added: Array
    floor: Array | None

    @classmethod
    def for_rows(
        cls, rows: Rows, reg_covar: float | None, variance_floor: float
    ) -> "Safeguards":
        """Scale the estimator's two settings to the training rows."""
        if reg_covar is not None and not variance_floor:
            return cls(np.full(rows.X.shape[1], float(reg_covar)), None)
        variances, tiny = _variances_and_ridges(rows)
        return cls(
            tiny if reg_covar is None else np.full_like(tiny, reg_covar),
            np.maximum(variance_floor * variances, tiny) if variance_floor else None,
        )

    def apply(self, form: Form, covariances: Array) -> tuple[Array, int]:
        """Return safe covariances, and the number of values raised to the floor."""
        covariances = covariances + form.from_variances(self.added[None])
        if self.floor is None:
            return covariances, 0
        return form.floor(covariances, self.floor)


def factorized(
    form: Form, weights: Array, means: Array, covariances: Array
) -> Gaussians:
    """Complete a mixture with its factors, or say why there are none."""
    try:
        return Gaussians(form, weights, means, covariances, form.factorize(covariances))
    except np.linalg.LinAlgError as error:
        raise ValueError(
            "A component has collapsed onto identical rows, or the data are too "
            "extreme to square in float64. Leave reg_covar at its default or raise "
            "it, lower n_components, or rescale the data."
        ) from error


def maximize(
    moments: Moments, weights: Array, previous: Gaussians, safeguards: Safeguards
) -> tuple[Gaussians, int]:
    """Return the likeliest safe mixture, and the number of floored values."""
    form, counts, means = moments.form, moments.counts, moments.means
    covariances = form.constrain(moments.covariances, counts)
    starved = counts < _STARVED_SHARE * counts.max()
    covariances, n_floored = safeguards.apply(form, covariances)
    if starved.any():  # Frozen, not removed: a map needs all of its nodes.
        means = np.where(starved[:, None], previous.means, means)
        if len(covariances) > 1:
            covariances[starved] = previous.covariances[starved]
    return factorized(form, weights, means, covariances), n_floored
