"""Greedy k-means++ seeding and Lloyd's iterations, on a sample of the rows.

Points are (n_features, n_points) arrays. Distances come from plain differences, which
hold for tight clusters too; `_softmax` explains the fast-math flags.
"""

import numpy as np

from .._runtime import kernel
from ._products import Array

_STRIP = 256  # This many points stay in the cache while the centers pass over them.


@kernel("contract")
def _squared_distances(points: Array, start: int, center: Array, out: Array) -> None:
    for j in range(len(out)):
        out[j] = 0
    n_grouped = len(center) // 4 * 4  # Four features a sweep: fewer trips to `out`.
    for d in range(0, n_grouped, 4):
        p0, p1 = points[d, start:], points[d + 1, start:]
        p2, p3 = points[d + 2, start:], points[d + 3, start:]
        c0, c1, c2, c3 = center[d], center[d + 1], center[d + 2], center[d + 3]
        for j in range(len(out)):
            e0, e1, e2, e3 = p0[j] - c0, p1[j] - c1, p2[j] - c2, p3[j] - c3
            out[j] += e0 * e0 + e1 * e1 + e2 * e2 + e3 * e3
    for d in range(n_grouped, len(center)):
        values, origin = points[d, start:], center[d]
        for j in range(len(out)):
            out[j] += (values[j] - origin) * (values[j] - origin)


@kernel("contract", "reassoc", "nnan", "nsz")
def _choose_seeds(points: Array, weights: Array, draws: Array) -> Array:
    """Pick, for each row of uniform `draws`, the candidate that helps the most."""
    n_features, n_points = points.shape
    n_seeds, n_trials = draws.shape
    seeds, candidates = np.empty(n_seeds, np.intp), np.empty(n_trials, np.intp)
    centers = np.empty((n_trials, n_features), points.dtype)
    distances = np.empty((n_trials, n_points), points.dtype)
    nearest = np.empty(n_points, points.dtype)
    # costs[t, s] is what strip s would cost with candidate t; `cost` is what it does.
    n_strips = (n_points + _STRIP - 1) // _STRIP
    costs, cost = np.empty((n_trials, n_strips)), np.zeros(n_strips)
    for j in range(n_points):
        nearest[j] = 1
        cost[j // _STRIP] += weights[j]
    total = cost.sum()

    for seed in range(n_seeds):
        for t in range(n_trials):
            left, strip = draws[seed, t] * total, 0
            while strip < n_strips - 1 and left > cost[strip]:
                left -= cost[strip]
                strip += 1
            j = strip * _STRIP
            while j < n_points - 1 and left > weights[j] * nearest[j]:
                left -= weights[j] * nearest[j]
                j += 1
            candidates[t] = j
            for d in range(n_features):
                centers[t, d] = points[d, j]
        for strip in range(n_strips):
            start = strip * _STRIP
            before, weight = nearest[start:], weights[start:]
            for t in range(n_trials):
                after = distances[t, start : start + _STRIP]
                _squared_distances(points, start, centers[t], after)
                subtotal = 0.0
                for j in range(len(after)):
                    after[j] = min(after[j], before[j]) if seed else after[j]
                    subtotal += weight[j] * after[j]
                costs[t, strip] = subtotal
        best, total = 0, costs[0].sum()
        for t in range(1, n_trials if seed else 1):
            if costs[t].sum() < total:
                best, total = t, costs[t].sum()
        seeds[seed] = candidates[best]
        for j in range(n_points):
            nearest[j] = distances[best, j]
        for strip in range(n_strips):
            cost[strip] = costs[best, strip]
    return seeds


@kernel("contract", "nnan", "nsz")
def nearest_centers(points: Array, centers: Array) -> Array:
    """Return the index of the center, (n_centers, n_features), nearest each point."""
    n_points = points.shape[1]
    labels = np.zeros(n_points, np.int32)
    distances, best = np.empty(_STRIP, points.dtype), np.empty(_STRIP, points.dtype)
    for start in range(0, n_points, _STRIP):
        label = labels[start : start + _STRIP]
        _squared_distances(points, start, centers[0], best[: len(label)])
        for k in range(1, len(centers)):
            _squared_distances(points, start, centers[k], distances[: len(label)])
            for j in range(len(label)):
                label[j] = k if distances[j] < best[j] else label[j]
                best[j] = min(best[j], distances[j])
    return labels


@kernel()
def _move_centers(points: Array, weights: Array, labels: Array, centers: Array) -> None:
    """Move each center that has points to their weighted mean."""
    sums, counts = np.zeros(centers.shape), np.zeros(len(centers))
    for j in range(len(labels)):
        counts[labels[j]] += weights[j]
        for d in range(len(points)):
            sums[labels[j], d] += weights[j] * points[d, j]
    for k in range(len(centers)):
        for d in range(len(points) if counts[k] else 0):
            centers[k, d] = sums[k, d] / counts[k]


def kmeans_plusplus(
    points: Array, weights: Array, n_centers: int, rng: np.random.RandomState
) -> Array:
    """Return seeds, (n_centers, n_features), after Arthur and Vassilvitskii 2007."""
    draws = rng.uniform(size=(n_centers, 2 + int(np.log(n_centers))))
    return np.ascontiguousarray(points.T[_choose_seeds(points, weights, draws)])


def kmeans(
    points: Array, weights: Array, n_centers: int, rng: np.random.RandomState
) -> Array:
    """Return centers, (n_centers, n_features), refined enough for EM to go on."""
    centers = kmeans_plusplus(points, weights, n_centers, rng)
    previous = None
    for _ in range(30):
        labels = nearest_centers(points, centers)
        _move_centers(points, weights, labels, centers)
        if previous is not None and np.count_nonzero(labels != previous) < 0.02 * len(
            labels
        ):
            break
        previous = labels
    return centers
