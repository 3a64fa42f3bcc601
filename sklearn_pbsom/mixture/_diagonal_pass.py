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


@kernel("nnan", "nsz")
def _choose_units(factors: Array, scale: Array) -> None:
    """Measure z in deviations of the widest component, which keeps it in range."""
    lowest = np.empty(factors.shape[1])
    for q in range(len(lowest)):
        lowest[q] = 1e36 if scale.itemsize == 4 else 1e300
    for k in range(len(factors)):
        for q in range(len(lowest)):
            lowest[q] = min(lowest[q], factors[k, q])
    for d in range(len(scale)):
        scale[d] = lowest[min(d, len(lowest) - 1)]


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
    units, precisions = np.empty(n_features), np.empty(n_features)
    for d in range(n_features):
        units[d] = 1 / np.float64(scale[d])
    for k in range(len(means)):
        quadratic, distance, sharpness = natural[k, n_features:], 0.0, 0.0
        for q in range(n_squares):
            precisions[q] = (factors[k, q] * units[q]) ** 2
            quadratic[q] = -0.5 * precisions[q]
            sharpness += precisions[q]
        for d in range(n_squares, n_features):
            precisions[d] = sharpness
        for d in range(n_features):
            mean = (means[k, d] - center[d]) * scale[d]
            natural[k, d] = precisions[d] * mean
            distance += precisions[d] * mean * mean
        natural[k, -1] = offsets[k] - 0.5 * distance
        tight[k] = distance > limits.tightness or sharpness > limits.reach
        for i in range(natural.shape[1] if tight[k] else 0):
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


@kernel("contract", "reassoc", "nnan", "nsz")
def _sums_to_moments(
    sums: Array, anchor: Array, units: Array, epsilon: float, mean: Array, var: Array
) -> None:
    """Turn one component's sums of T((row - anchor) / units) into mean and variance.

    A variance lost to cancellation is taken to be as large as the rounding error.
    That makes the component tight, so the next pass gets it exactly.
    """
    n_features, squares = len(mean), sums[len(mean) :]
    per_count, total = 1 / sums[-1] if sums[-1] > 1e-200 else 0.0, 0.0
    for d in range(n_features):
        shift = sums[d] * per_count
        mean[d] = anchor[d] + shift * units[d]
        total += shift * shift
    spherical = len(var) < n_features
    for q in range(len(var)):
        square = total if spherical else (sums[q] * per_count) ** 2
        spread = squares[q] * per_count - square
        var[q] = max(spread, 4 * epsilon * square) * units[q] ** 2
    if spherical:
        var[0] /= n_features


@kernel("contract")
def diagonal_pass(
    X: Array,
    row_weights: Array,
    offsets: Array,
    means: Array,
    factors: Array,
    origin: Array,
    bounds: tuple[float, float, float],
    log_totals: Array,
    posteriors: Array,
    labels: Array,
) -> tuple[Array, Array, Array]:
    """Evaluate logits `offsets - |(x - means) * factors|**2 / 2` on the rows of `X`.

    The components are those of `len(out.log_totals)` mixtures of one size, and
    `origin` is a point amid them. Unless `row_weights` is empty, returns the counts,
    means and variances of the rows under each component's posterior.
    """
    # numba takes microseconds to recognize a named tuple, so they arrive in parts.
    limits, out = Limits(*bounds), Outputs(log_totals, posteriors, labels)
    n_rows, n_features = X.shape
    n_components, n_squares = factors.shape
    n_terms = n_features + n_squares + 1
    size = n_components // len(out.log_totals)
    slab_size = min(n_components, max(1, _STACK_COMPONENTS // size) * size)
    n_summed = n_components if len(row_weights) else 0

    center, scale = np.empty(n_features, X.dtype), np.empty(n_features, X.dtype)
    for d in range(n_features):
        center[d] = origin[d]
    _choose_units(factors, scale)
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
    # Row 0 describes the expanded sums, and row 1 the exact ones of one component.
    anchors, units = np.empty((2, n_features)), np.empty((2, n_features))
    for d in range(n_features):
        anchors[0, d], units[0, d], units[1, d] = center[d], 1 / np.float64(scale[d]), 1
    for k in range(n_summed):
        own, epsilon = sums[k, :n_terms], limits.epsilon
        if tight[k]:
            own, epsilon = exact_sums[k], 2.0**-52
            for d in range(n_features):
                anchors[1, d] = means[k, d]
        counts[k] = own[-1]
        anchor, unit = anchors[tight[k]], units[tight[k]]
        _sums_to_moments(own, anchor, unit, epsilon, new_means[k], variances[k])
    return counts, new_means, variances


@kernel()
def log_products(factors: Array) -> Array:
    """Return the log of each row's product, taking few of the costly logarithms."""
    logs = np.zeros(len(factors))
    for k in range(len(factors)):
        product = 1.0
        for factor in factors[k]:
            product *= factor
            if not 1e-100 < product < 1e100:
                logs[k] += np.log(product)
                product = 1.0
        logs[k] += np.log(product)
    return logs
