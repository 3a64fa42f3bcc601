"""The compiled pass over rows for diagonal and spherical covariances.

A log-density is linear in T(z) = [z, z**2, 1], so a block of rows costs two matrix
products round a softmax. Here z is the row centered and scaled; a spherical T holds
the one sum of the squares. `_softmax` explains the fast-math flags.
"""

import numpy as np

from .._runtime import kernel
from ._products import BLOCK_WIDTH, Array, add_dots, empty_block, multiply, whole_tiles
from ._softmax import (
    LOWEST_LOGIT,
    Limits,
    Outputs,
    block_width,
    softmax_block,
    transpose_block,
    weigh_rows,
)

_STACK_COMPONENTS = 128  # Stacked mixtures share a product up to this many components.


@kernel("contract", "reassoc")
def _expand_parameters(
    offsets: Array,
    means: Array,
    factors: Array,
    center: Array,
    scale: Array,
    limits: Limits,
    natural: Array,
    tight: Array,
) -> None:
    """Fill `natural` so that `natural @ T(z)` gives the logits, except `tight` ones."""
    n_features, n_squares = means.shape[1], factors.shape[1]
    for k in range(len(means)):
        distance = sharpness = 0.0
        for d in range(n_features):
            q = min(d, n_squares - 1)
            precision = (factors[k, q] / scale[d]) ** 2
            mean = (means[k, d] - center[d]) * scale[d]
            natural[k, d] = precision * mean
            natural[k, n_features + q] = -0.5 * precision
            distance += precision * mean * mean
            sharpness += precision
        natural[k, -1] = offsets[k] - 0.5 * distance
        tight[k] = distance > limits.tightness or sharpness > limits.reach
        if tight[k]:
            for i in range(natural.shape[1]):
                natural[k, i] = 0


@kernel("contract", "nnan", "nsz")
def _expand_rows(
    block: Array, center: Array, scale: Array, reach: Array, expanded: Array
) -> None:
    """Fill `expanded` with T(z) of each column of `block`."""
    n_features, width = block.shape
    low, high = -reach[0], reach[0]
    for i in range(n_features, len(expanded)):
        for j in range(width):
            expanded[i, j] = i == len(expanded) - 1
    for d in range(n_features):
        origin, factor = center[d], scale[d]
        values, squares = expanded[d], expanded[min(n_features + d, len(expanded) - 2)]
        for j in range(width):
            z = min(max((block[d, j] - origin) * factor, low), high)
            values[j] = z
            squares[j] += z * z


@kernel("contract")
def _exact_logits(
    block: Array, offset: float, mean: Array, factors: Array, total: Array, out: Array
) -> None:
    """Compute one component's logits from float64 differences. `total` is scratch."""
    width = len(out)
    for j in range(width):
        total[j] = 0
    for d in range(len(mean)):
        origin, factor = mean[d], factors[min(d, len(factors) - 1)]
        for j in range(width):
            deviation = (block[d, j] - origin) * factor
            total[j] += deviation * deviation
    for j in range(width):
        out[j] = max(offset - 0.5 * total[j], LOWEST_LOGIT)


@kernel("contract")
def _add_exact_sums(
    rows: Array, odds: Array, share: Array, mean: Array, sums: Array
) -> None:
    """Add one component's weighted sums of T(row - mean), skipping weightless rows."""
    n_features, last = len(mean), len(sums) - 1
    for j in range(len(rows)):
        if odds[j] > 0:
            weight = np.float64(odds[j]) * share[j]
            sums[last] += weight
            for d in range(n_features):
                deviation = rows[j, d] - mean[d]
                sums[d] += weight * deviation
                sums[min(n_features + d, last - 1)] += weight * deviation * deviation


@kernel("contract")
def _sums_to_moments(
    sums: Array, anchor: Array, scale: Array, epsilon: float, mean: Array, var: Array
) -> None:
    """Turn one component's sums of T((row - anchor) * scale) into mean and variance."""
    n_features, n_squares = len(mean), len(var)
    per_count = 1 / sums[-1] if sums[-1] > 1e-200 else 0.0
    for q in range(n_squares):
        var[q] = 0
    for d in range(n_features):
        shift = sums[d] * per_count
        mean[d] = anchor[d] + shift / scale[d]
        var[min(d, n_squares - 1)] += shift * shift
    for q in range(n_squares):
        # A variance lost to cancellation is taken to be as large as the rounding
        # error. That makes the component tight, so the next pass gets it exactly.
        spread = max(sums[n_features + q] * per_count - var[q], 4 * epsilon * var[q])
        var[q] = spread * n_squares / n_features / (np.float64(scale[q]) * scale[q])


@kernel("contract")
def diagonal_pass(
    X: Array,
    row_weights: Array,
    offsets: Array,
    means: Array,
    factors: Array,
    origin: Array,
    limits: Limits,
    out: Outputs,
) -> tuple[Array, Array, Array]:
    """Evaluate logits `offsets - |(x - means) * factors|**2 / 2` on the rows of `X`.

    The components are those of `len(out.log_totals)` mixtures of one size, and
    `origin` is a point amid them. Unless `row_weights` is empty, returns the counts,
    means and variances of the rows under each component's posterior.
    """
    n_rows, n_features = X.shape
    n_components, n_squares = factors.shape
    n_terms = n_features + n_squares + 1
    size = n_components // len(out.log_totals)
    slab_size = min(n_components, max(1, _STACK_COMPONENTS // size) * size)
    n_summed = n_components if len(row_weights) else 0

    # z is measured in deviations of the widest component, which keeps it in range.
    center, scale = np.empty(n_features, X.dtype), np.empty(n_features, X.dtype)
    for d in range(n_features):
        center[d], scale[d] = origin[d], limits.reach**3
    for k in range(n_components):
        for d in range(n_features):
            scale[d] = min(scale[d], factors[k, min(d, n_squares - 1)])
    natural = np.empty((n_components, n_terms), X.dtype)
    tight = np.empty(n_components, np.intp)
    _expand_parameters(offsets, means, factors, center, scale, limits, natural, tight)
    reach = np.empty(1, X.dtype)
    reach[0] = limits.reach
    sums = np.zeros((whole_tiles(n_summed), whole_tiles(n_terms)))
    exact_sums = np.zeros((n_summed, n_terms))
    total = np.empty(BLOCK_WIDTH)

    width = 0
    for start in range(0, n_rows, BLOCK_WIDTH):
        if width != block_width(n_rows - start):
            width = block_width(n_rows - start)
            block = empty_block(n_features, width, X)
            expanded = empty_block(n_terms, width, X)
            slab = empty_block(slab_size, width, X)
            peak, share = np.empty(width, X.dtype), np.empty(width, X.dtype)
        transpose_block(X[start:], block)
        _expand_rows(block, center, scale, reach, expanded)

        for first in range(0, n_components, slab_size):
            logits = slab[: n_components - first]
            multiply(natural[first : first + slab_size], expanded, logits, False)
            for k in range(first, first + len(logits)):
                if tight[k]:
                    _exact_logits(
                        block, offsets[k], means[k], factors[k], total, slab[k - first]
                    )
            for k in range(0, len(logits), size):
                mixture = (first + k) // size
                softmax_block(logits[k : k + size], start, mixture, out, peak, share)

        if n_summed:
            weigh_rows(share, row_weights, start)
            for i in range(n_terms):
                for j in range(width):
                    expanded[i, j] *= share[j]
            add_dots(slab, expanded, sums, False)
            for k in range(n_summed):
                if tight[k]:
                    rows = X[start : start + width]
                    _add_exact_sums(rows, slab[k], share, means[k], exact_sums[k])

    counts = np.empty(n_summed)
    new_means = np.empty((n_summed, n_features))
    variances = np.empty((n_summed, n_squares))
    anchor, unit = np.empty(n_features), np.empty(n_features)
    for k in range(n_summed):
        own = exact_sums[k] if tight[k] else sums[k, :n_terms]
        counts[k] = own[-1]
        for d in range(n_features):
            anchor[d] = means[k, d] if tight[k] else center[d]
            unit[d] = 1.0 if tight[k] else scale[d]
        epsilon = 2.0**-52 if tight[k] else limits.epsilon
        _sums_to_moments(own, anchor, unit, epsilon, new_means[k], variances[k])
    return counts, new_means, variances
