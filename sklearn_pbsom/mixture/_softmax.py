"""Compiled steps that every covariance form takes on a block of rows.

A block holds its rows on the last axis, so that each loop over them vectorizes.
"contract" allows fused multiply-adds, "reassoc" vector sums, and "nnan" with "nsz"
vector maxima. Logits are always finite, so none of these changes a result beyond
rounding.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .._runtime import kernel
from ._products import BLOCK_WIDTH, WIDTH_STEP, Array

LOWEST_LOGIT = -1e37
NO_ROW_WEIGHTS = np.empty(0)  # Tells a pass to gather no statistics.
_LOG2_E = 1 / math.log(2)
_LN_2 = math.log(2)
# Taylor coefficients of exp, highest first: exact to rounding within +-ln(2) / 2.
_SERIES_32 = tuple(np.float32(1 / math.factorial(n)) for n in range(6, -1, -1))
_SERIES_64 = tuple(1 / math.factorial(n) for n in range(12, -1, -1))


class Limits(NamedTuple):
    """What expanded squares can bear in one dtype."""

    epsilon: float
    # They lose epsilon times a mean's squared distance from the center, in deviations
    # of that component. Past this distance a pass takes a more exact route.
    tightness: float
    reach: float  # Scaled rows are clipped here, so that their squares stay finite.


LIMITS = {
    np.dtype(np.float32): Limits(2.0**-23, 1e4, 1e12),
    np.dtype(np.float64): Limits(2.0**-52, 1e6, 1e100),
}


class Outputs(NamedTuple):
    """Where a pass writes its results for each row. An empty array is skipped."""

    log_totals: Array  # (n_mixtures, n_rows), float64
    posteriors: Array  # (n_rows, n_components), in the dtype of the rows
    labels: Array  # (n_rows,), intp

    @classmethod
    def allocate(
        cls, X: Array, n_mixtures: int = 1, n_posteriors: int = 0, labels: bool = False
    ) -> "Outputs":
        """Make room for the log totals of the rows `X`, and for what else is asked."""
        return cls(
            np.empty((n_mixtures, len(X))),
            np.empty((len(X), n_posteriors), X.dtype),
            np.empty(len(X) * labels, np.intp),
        )

    def part(self, rows: slice) -> "Outputs":
        """Return a view of one mixture's outputs for some of the rows."""
        return Outputs(
            self.log_totals[:, rows], self.posteriors[rows], self.labels[rows]
        )


def read_only(array: Array) -> Array:
    """Return a contiguous read-only view, so that one compilation serves all input."""
    view = np.ascontiguousarray(array).view()
    view.setflags(write=False)
    return view


def owned(array: Array) -> Array:
    """Do the like for parameters, which are seldom anything but plain and writable."""
    return array if array.flags.carray else np.array(array, order="C")


# numba calls the scalar exp of libm, so these two build it from vector operations.
# Their cut-offs keep subnormal numbers, which are slow, out of the products.
@kernel("contract")
def _exp32(x: Any) -> Any:
    power = np.rint(x * np.float32(_LOG2_E))
    rest = x - power * np.float32(_LN_2)
    series = np.float32(0)
    for coefficient in _SERIES_32:
        series = series * rest + coefficient
    value = series * np.int32((np.int32(power) + 127) << 23).view(np.float32)
    return value if x > np.float32(-40) else np.float32(0)


@kernel("contract")
def exp64(x: Any) -> Any:
    power = np.rint(x * _LOG2_E)
    rest = x - power * _LN_2
    series = 0.0
    for coefficient in _SERIES_64:
        series = series * rest + coefficient
    value = series * np.int64((np.int64(power) + 1023) << 52).view(np.float64)
    return value if x > -200 else 0.0


@kernel()
def block_width(n_rows_left: int) -> int:
    """Return the width of the next block, padding included."""
    return min(BLOCK_WIDTH, (n_rows_left + WIDTH_STEP - 1) // WIDTH_STEP * WIDTH_STEP)


@kernel()
def transpose_block(rows: Array, block: Array) -> None:
    """Copy the first `rows` into the columns of `block`, padding with the first."""
    n_features, width = block.shape
    n_rows = min(width, len(rows))
    n_strips = n_rows // 8
    for strip in range(n_strips):
        for d in range(n_features):
            for j in range(8):
                block[d, 8 * strip + j] = rows[8 * strip + j, d]
    for j in range(8 * n_strips, width):
        for d in range(n_features):
            block[d, j] = rows[j if j < n_rows else 0, d]


@kernel("contract", "nnan", "nsz")
def softmax_block(
    logits: Array, start: int, mixture: int, out: Outputs, peak: Array, share: Array
) -> None:
    """Take the softmax over the components of one mixture, and fill in `out`.

    `logits`, (n_components, width), is overwritten. Afterwards the posterior of
    component k for row `start + j` is `logits[k, j] * share[j]`. `peak` is scratch.
    """
    n_components, width = logits.shape
    n_rows = min(width, out.log_totals.shape[1] - start)
    for j in range(width):
        peak[j] = logits[0, j]
        share[j] = 0
    for k in range(1, n_components):
        for j in range(width):
            peak[j] = max(peak[j], logits[k, j])

    if out.labels.size:
        for k in range(n_components):  # The first best is the furthest from the end.
            row, from_end = logits[k], np.float32(n_components - 1 - k)
            for j in range(width):
                share[j] = max(share[j], from_end * np.float32(row[j] == peak[j]))
        for j in range(n_rows):
            out.labels[start + j] = n_components - 1 - share[j]
        return

    for k in range(n_components):
        if logits.itemsize == 4:
            for j in range(width):
                logits[k, j] = _exp32(np.float32(logits[k, j] - peak[j]))
                share[j] += logits[k, j]
        else:
            for j in range(width):
                logits[k, j] = exp64(np.float64(logits[k, j] - peak[j]))
                share[j] += logits[k, j]
    for j in range(n_rows):
        out.log_totals[mixture, start + j] = np.float64(peak[j]) + np.log(share[j])
    for j in range(width):
        share[j] = np.float32(1) / share[j]

    # A few components at a time, or the reads across rows would overrun the cache.
    for first in range(0, out.posteriors.shape[1], 64):
        some = logits[first : first + 64]
        for j in range(n_rows):
            row, factor = out.posteriors[start + j, first:], share[j]
            for k in range(len(some)):
                row[k] = some[k, j] * factor


@kernel()
def weigh_rows(share: Array, row_weights: Array, start: int) -> None:
    """Scale each row's share by its weight, and give the padding none."""
    for j in range(len(share)):
        share[j] *= row_weights[start + j] if start + j < len(row_weights) else 0
