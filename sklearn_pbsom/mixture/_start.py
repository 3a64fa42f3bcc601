"""Where a fit starts: centers placed on a sample of the rows, and their spread."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from ._form import Form
from ._gaussians import Gaussians
from ._kmeans import kmeans, kmeans_plusplus, nearest_centers
from ._products import Array
from ._rows import Rows
from ._safeguards import Safeguards, probe_indices
from ._update import factorized

# (points of shape (n_features, n_points), their weights, n_centers, rng) -> centers
Placement = Callable[[Array, Array, int, np.random.RandomState], Array]

_SAMPLE_ROWS = 16_384
_SAMPLE_ROWS_PER_COMPONENT = 64
# Past this ratio of deviations, features are probably in unrelated units.
_UNLIKE_SCALES = 30


def _random_rows(
    points: Array, weights: Array, n_centers: int, rng: np.random.RandomState
) -> Array:
    chances = weights / weights.sum()
    return points.T[rng.choice(len(weights), n_centers, replace=False, p=chances)]


def _random_posteriors(
    points: Array, weights: Array, n_centers: int, rng: np.random.RandomState
) -> Array:
    shares = (rng.uniform(size=len(weights)) * weights for _ in range(n_centers))
    return np.array([points @ share / share.sum() for share in shares])


PLACEMENTS: dict[str, Placement] = {
    "kmeans": kmeans,
    "k-means++": kmeans_plusplus,
    "random": _random_posteriors,
    "random_from_data": _random_rows,
}


def principal_plane(layout: Array) -> Placement:
    """Lay nodes along the principal axes, one for each column of a unit `layout`."""

    def place(
        points: Array, weights: Array, n_centers: int, rng: np.random.RandomState
    ) -> Array:
        covariance = np.atleast_2d(np.cov(points, aweights=weights, bias=True))
        values, vectors = np.linalg.eigh(covariance)
        axes = (vectors * np.sqrt(values.clip(0))).T[::-1][: layout.shape[1]]
        # An eigenvector's sign is arbitrary; fixing it makes the map reproducible.
        axes *= np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(1)])[:, None]
        mean = np.average(points, axis=1, weights=weights)
        return np.asarray(mean + layout[:, : len(axes)] @ axes)

    return place


def draw_start(
    rows: Rows,
    form: Form,
    n_components: int,
    placement: Placement | Array,
    safeguards: Safeguards,
    rng: np.random.RandomState,
) -> Gaussians:
    """Start a mixture from the cells round some centers, given or placed.

    Distances are taken in the units of the data, as k-means does. Where those are
    very unlike, standardized units get a try too, and the likelier start wins.
    """
    size = max(_SAMPLE_ROWS, _SAMPLE_ROWS_PER_COMPONENT * n_components)
    X, weights = rows.sample(size, rng)
    if rows.gaps and (missing := np.isnan(X)).any():
        complete = ~missing.any(axis=1)
        if complete.sum() >= max(len(X) / 2, n_components):
            X, weights = X[complete], weights[complete]
        else:
            means, _ = rows.feature_moments(np.sort(X.T))
            X = np.where(missing, means.astype(X.dtype), X)
    shares = weights / weights.sum()
    origin = X[0] + shares @ (X - X[0])  # Exact for a constant column.
    centered = X - origin
    deviations = np.sqrt(shares @ (centered * centered))
    widest = deviations.max() or 1.0
    deviations[deviations == 0] = widest

    def start_in(unit: Array | float) -> Gaussians:
        points = np.ascontiguousarray((centered / unit).T, dtype=X.dtype)
        if callable(placement):
            centers = placement(points, weights, n_components, rng)
        else:
            centers = (placement - origin) / unit
        labels = nearest_centers(points, np.ascontiguousarray(centers, dtype=X.dtype))
        centers = centers * np.asarray(unit)
        counts = np.bincount(labels, weights, n_components) + weights.mean() / 100
        pooled = form.scatter(centered - centers[labels], shares)
        covariances = form.constrain(pooled.repeat(n_components, axis=0), counts)
        covariances, _ = safeguards.apply(form, covariances)
        return factorized(form, counts / counts.sum(), origin + centers, covariances)

    if widest < _UNLIKE_SCALES * deviations.min():
        return start_in(widest)
    # A feature that is mostly one value has a small deviation in any units.
    probe = centered[probe_indices(len(X))]
    gaps = np.median(np.diff(np.sort(probe, axis=0), axis=0), axis=0)
    varied = np.median(np.abs(probe - np.median(probe, axis=0)), axis=0) > 0
    deviations[~varied] = widest
    if widest < _UNLIKE_SCALES * deviations.min():
        return start_in(widest)
    # Gaps between neighboring values measure the spread within clusters, so in those
    # units a feature with clusters stands out from any number of noisy ones.
    units = [deviations, np.where(gaps > 0, gaps * len(probe) / 2, deviations)]
    starts = map(start_in, [widest, *units * (3 if n_components <= 16 else 1)])
    return max(starts, key=lambda start: float(start.log_likelihood(X) @ shares))


def in_order_of(means: Array, mixture: Gaussians) -> Gaussians:
    """Renumber a mixture's components so that each lies near its row of `means`."""
    _, order = linear_sum_assignment(cdist(means, mixture.means, "sqeuclidean"))
    return mixture.reordered(order)
