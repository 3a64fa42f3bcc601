"""The compiled search for the best way to cut each component's rows in two.

Each group of rows gets a mixture of two Gaussians with independent features. Points
are (n_features, n_points) arrays; `_softmax` explains the fast-math flags.
"""

import numpy as np

from .._runtime import kernel
from ._products import Array
from ._softmax import exp64

_N_STARTS = 4
# Every start gets the first number of EM steps, and the best of them the second too.
_RACE_STEPS, _FINAL_STEPS = 1, 6
_POWER_STEPS = 4  # A direction worth cutting stands out, and is found that soon.


@kernel("contract", "reassoc", "nsz")
def _estimate(
    points: Array, weights: Array, shares: Array, floor: Array, halves: Array
) -> float:
    """Make the M-step, and return the expected log-likelihood less a constant.

    Each of the two `halves` is its count, its means, and its one or many variances.
    """
    n_features, n_points = points.shape
    value = 0.0
    for side in range(2):
        half, count, sign = halves[side], 1e-200, 1.0 - 2 * side
        for j in range(n_points):
            count += weights[j] * (side + sign * shares[j])
        variances = half[1 + n_features :]
        for q in range(len(variances)):
            variances[q] = 0
        repeats = n_features // len(variances)
        for d in range(n_features):
            first = second = 0.0
            for j in range(n_points):
                term = weights[j] * (side + sign * shares[j]) * points[d, j]
                first += term
                second += term * points[d, j]
            half[1 + d] = mean = first / count
            spread = max(second / count - mean * mean, 1e-14 * mean * mean, floor[d])
            variances[d // repeats] += spread / repeats
        half[0] = count
        value += count * np.log(count)
        for variance in variances:
            value -= 0.5 * count * repeats * np.log(variance)
    return value


@kernel("contract", "reassoc", "nsz")
def _assign(points: Array, weights: Array, halves: Array, shares: Array) -> float:
    """Make the E-step, and return the entropy of the first half's `shares`."""
    n_features, n_points = points.shape
    offset = np.log(halves[0, 0] / halves[1, 0])
    for j in range(n_points):
        shares[j] = 0
    for d in range(n_features):
        q = min(1 + n_features + d, halves.shape[1] - 1)
        ours, theirs = 0.5 / halves[0, q], 0.5 / halves[1, q]
        here, there = halves[0, 1 + d], halves[1, 1 + d]
        offset += 0.5 * np.log(ours / theirs)
        for j in range(n_points):
            x = points[d, j]
            shares[j] += theirs * (x - there) ** 2 - ours * (x - here) ** 2
    entropy = 0.0
    for j in range(n_points):
        logit = shares[j] + offset
        odds = exp64(-abs(logit))
        lesser, s = odds / (1 + odds), odds / (2 + odds)
        log1p = s * (2 + s * s * (2 / 3 + s * s * 0.44))  # Within 1e-4, and vectorizes.
        entropy += weights[j] * (log1p + abs(logit) * lesser)
        shares[j] = 1 - lesser if logit > 0 else lesser
    return entropy


@kernel("contract", "reassoc", "nsz")
def _first_cut(
    points: Array, weights: Array, floor: Array, start: int, shares: Array
) -> None:
    """Set `shares` to 0 or 1 for centered points, whose weights sum to 1.

    The starts cut across the principal axis, across that of the standardized points,
    across the feature that looks most like two values, and round the core.
    """
    n_features, n_points = points.shape
    units, axis = np.empty(n_features), np.empty(n_features)
    chosen, lowest = 0, np.inf
    for d in range(n_features):
        second, third, fourth = floor[d], 0.0, 0.0
        for j in range(n_points):
            second += weights[j] * points[d, j] ** 2
        units[d] = unit = 1 / np.sqrt(second)
        for j in range(n_points if start == 2 else 0):
            z = points[d, j] * unit
            third += weights[j] * z * z * z
            fourth += weights[j] * z * z * z * z
        # Kurtosis less squared skewness is 3 for a Gaussian, and 1 for two values.
        rank = fourth - third * third if start == 2 else unit
        if rank < lowest and second > 2 * floor[d]:
            chosen, lowest = d, rank
    for j in range(n_points):
        shares[j] = n_features if start == 3 else points[chosen, j] * units[chosen]
    for d in range(n_features if start == 3 else 0):
        for j in range(n_points):
            shares[j] -= (points[d, j] * units[d]) ** 2
    for _ in range(_POWER_STEPS if start < 2 else 0):
        length = 1e-200
        for d in range(n_features):
            unit, total = units[d if start else chosen], 0.0
            for j in range(n_points):
                total += weights[j] * shares[j] * points[d, j]
            axis[d] = total * unit * unit
            length += (total * unit) ** 2
        for j in range(n_points):
            shares[j] = 0
        for d in range(n_features):
            factor = axis[d] / np.sqrt(length)
            for j in range(n_points):
                shares[j] += factor * points[d, j]
    for j in range(n_points):
        shares[j] = shares[j] > 0


@kernel("contract", "reassoc", "nsz")
def halve_groups(
    X: Array,
    row_weights: Array,
    order: Array,
    bounds: Array,
    floors: Array,
    n_variances: int,
    least: float,
) -> tuple[Array, Array, Array]:
    """Halve each group k, which has the rows `X[order[bounds[k] : bounds[k + 1]]]`.

    No variance falls below `floors[k]`, and no half may weigh under `least`. Returns
    the halves as in `_estimate`, (n_groups, 2, 1 + n_features + n_variances); each
    row's share in its first half; and each group's entropy, or -inf for no cut.
    """
    n_groups, n_features = floors.shape
    halves = np.zeros((n_groups, 2, 1 + n_features + n_variances))
    row_shares, entropies = np.zeros(len(X)), np.empty(n_groups)
    center = np.empty(n_features)
    for k in range(n_groups):
        members, total = order[bounds[k] : bounds[k + 1]], 0.0
        n_points, entropies[k] = len(members), -np.inf
        points, weights = np.empty((n_features, n_points)), np.empty(n_points)
        for j in range(n_points):
            weights[j] = row_weights[members[j]]
            total += weights[j]
            for d in range(n_features):
                points[d, j] = X[members[j], d]
        if total < 2 * least:
            continue
        for j in range(n_points):
            weights[j] /= total
        for d in range(n_features):
            origin, shift = points[d, 0], 0.0
            for j in range(n_points):
                shift += weights[j] * (points[d, j] - origin)
            center[d] = origin = origin + shift
            for j in range(n_points):
                points[d, j] -= origin

        two, tries = halves[k], np.empty((_N_STARTS, n_points))
        winner, best, entropy = 0, -np.inf, 0.0
        for start in range(_N_STARTS + 1):
            racing = start < _N_STARTS
            shares = tries[start if racing else winner]
            if racing:
                _first_cut(points, weights, floors[k], start, shares)
            value = _estimate(points, weights, shares, floors[k], two)
            for _ in range(_RACE_STEPS if racing else _FINAL_STEPS):
                entropy = _assign(points, weights, two, shares)
                value = entropy + _estimate(points, weights, shares, floors[k], two)
            if min(two[0, 0], two[1, 0]) * total >= least:
                if not racing:
                    entropies[k] = entropy * total
                elif value > best:
                    winner, best = start, value
        for side in range(2):
            two[side, 0] *= total
            for d in range(n_features):
                two[side, 1 + d] += center[d]
        for j in range(n_points):
            row_shares[members[j]] = tries[winner, j]
    return halves, row_shares, entropies
