"""The compiled pass over rows for full covariances.

Each component works on the rows' differences from its own mean, so nothing cancels,
and both of its products are triangular. `_softmax` explains the fast-math flags.
"""

import numpy as np

from .._runtime import kernel
from ._products import BLOCK_WIDTH, Array, add_dots, empty_block, multiply, whole_tiles
from ._softmax import (
    LOWEST_LOGIT,
    Outputs,
    block_width,
    softmax_block,
    transpose_block,
    weigh_rows,
)


@kernel("contract", "nnan", "nsz")
def _deviate(block: Array, frame: Array, factors: Array, out: Array) -> None:
    """Fill the first rows of `out` with `(block - mean) * scale * factors`, clipped.

    The rows of `frame` are the mean, what rounding has left of it, the scale and the
    bound. In two parts, the mean is subtracted exactly even in float32.
    """
    for d in range(len(block)):
        high, low, scale, reach = frame[0, d], frame[1, d], frame[2, d], frame[3, d]
        for j in range(block.shape[1]):
            z = ((block[d, j] - high) - low) * scale
            out[d, j] = min(max(z, -reach), reach) * factors[j]


@kernel("contract", "nnan", "nsz")
def _whitened_to_logits(whitened: Array, offset: float, out: Array) -> None:
    for j in range(len(out)):
        out[j] = 0
    n_grouped = len(whitened) // 4 * 4  # Four features a sweep: fewer trips to `out`.
    for d in range(0, n_grouped, 4):
        a, b, c, e = whitened[d], whitened[d + 1], whitened[d + 2], whitened[d + 3]
        for j in range(len(out)):
            out[j] += a[j] * a[j] + b[j] * b[j] + c[j] * c[j] + e[j] * e[j]
    for d in range(n_grouped, len(whitened)):
        for j in range(len(out)):
            out[j] += whitened[d, j] * whitened[d, j]
    for j in range(len(out)):
        out[j] = max(offset - 0.5 * out[j], LOWEST_LOGIT)


@kernel("contract")
def full_pass(
    X: Array,
    row_weights: Array,
    offsets: Array,
    means: Array,
    scales: Array,
    whiteners: Array,
    reach: float,
    log_totals: Array,
    posteriors: Array,
    labels: Array,
) -> Array:
    """Evaluate logits `offsets - |whiteners @ z|**2 / 2` on the rows of `X`.

    Here z is `(x - means) * scales`, and `whiteners` are lower triangular, in the
    dtype of `X`. Unless `row_weights` is empty, returns for each component the lower
    triangle of the posterior-weighted sum of `outer([z, 1], [z, 1])`, with padding.
    """
    out = Outputs(log_totals, posteriors, labels)
    n_rows, n_features = X.shape
    n_components = len(means)
    n_summed = n_components if len(row_weights) else 0
    side = whole_tiles(n_features + 1)
    sums = np.zeros((n_summed, side, side))
    frames = np.empty((n_components, 4, n_features), X.dtype)
    for k in range(n_components):
        for d in range(n_features):
            frames[k, 0, d] = means[k, d]
            frames[k, 1, d] = means[k, d] - frames[k, 0, d]
            frames[k, 2, d], frames[k, 3, d] = scales[k, d], reach

    width = 0
    for start in range(0, n_rows, BLOCK_WIDTH):
        if width != block_width(n_rows - start):
            width = block_width(n_rows - start)
            block = empty_block(n_features, width, X)
            deviations = empty_block(n_features + 1, width, X)
            product = empty_block(n_features + 1, width, X)
            logits = empty_block(n_components, width, X)
            peak, share = np.empty(width, X.dtype), np.empty(width, X.dtype)
            roots = deviations[n_features]
        transpose_block(X[start:], block)

        for j in range(width):
            roots[j] = 1
        for k in range(n_components):
            _deviate(block, frames[k], roots, deviations)
            multiply(whiteners[k], deviations[:n_features], product, True)
            _whitened_to_logits(product[:n_features], offsets[k], logits[k])
        softmax_block(logits, start, 0, out, peak, share)

        if n_summed:
            weigh_rows(share, row_weights, start)
        for k in range(n_summed):
            for j in range(width):
                roots[j] = np.sqrt(logits[k, j] * share[j])
            _deviate(block, frames[k], roots, deviations)
            add_dots(deviations, deviations, sums[k], True)
    return sums


@kernel("contract")
def sums_to_moments(
    sums: Array, anchors: Array, scales: Array, epsilon: float
) -> tuple[Array, Array, Array]:
    """Turn the sums of `full_pass` about `anchors` into counts, means, covariances."""
    n_components, n_features = anchors.shape
    counts = np.empty(n_components)
    means = np.empty((n_components, n_features))
    covariances = np.empty((n_components, n_features, n_features))
    shifts, units = np.empty(n_features), np.empty(n_features)
    for k in range(n_components):
        counts[k] = sums[k, n_features, n_features]
        per_count = 1 / counts[k] if counts[k] > 1e-200 else 0.0
        for i in range(n_features):
            shifts[i], units[i] = sums[k, n_features, i] * per_count, 1 / scales[k, i]
            means[k, i] = anchors[k, i] + shifts[i] * units[i]
            for j in range(i + 1):
                spread = sums[k, i, j] * per_count - shifts[i] * shifts[j]
                if i == j:  # Leave no variance below its own rounding error.
                    spread += 4 * epsilon * shifts[i] * shifts[i]
                covariances[k, i, j] = spread * units[i] * units[j]
                covariances[k, j, i] = covariances[k, i, j]
    return counts, means, covariances
