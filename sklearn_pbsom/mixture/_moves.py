"""Splits and merges of components, and what each is expected to gain or cost.

Gains and costs are in nats a row. Both leave out the part of a likelihood that comes
from fitting parameters to few rows, or every small component would look good.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import entr

from ._diagonal import Diagonal, Spherical
from ._form import TINY, Form, Moments
from ._full import Tied
from ._gaussians import Gaussians
from ._halves import halve_groups
from ._products import Array
from ._safeguards import Safeguards

_N_NEIGHBORS = 3  # A component may merge with this many of the nearest others.


def n_own_parameters(form: Form, n_features: int) -> int:
    """Count the parameters that one more component brings."""
    spreads = form.n_parameters(2, n_features) - form.n_parameters(1, n_features)
    return spreads + n_features + 1


def fewest_rows(form: Form, n_features: int) -> int:
    """Return the fewest rows that pin down a component: two values a parameter."""
    return 2 * n_own_parameters(form, n_features) // (n_features + 1)


def optimism(form: Form, n_features: int, counts: Array) -> Array:
    """Estimate the nats that components of so many rows owe to fitting noise.

    That is half a nat a parameter, and more as the covariance nears singular.
    """
    fewest = fewest_rows(form, n_features)
    crowding = np.minimum(counts, fewest) / np.maximum(counts, fewest)
    return np.asarray(0.5 * n_own_parameters(form, n_features) * (1 + crowding / 2))


def _parts(mixture: Gaussians, chosen: Array) -> Moments:
    """Return some components as moments, with their weights for counts."""
    spreads = mixture.covariances[chosen % len(mixture.covariances)]
    weights = np.maximum(mixture.weights[chosen], TINY)
    return Moments(mixture.form, weights, mixture.means[chosen], spreads)


def _separation(mixture: Gaussians, one: Moments, other: Moments) -> Array:
    """Return how much tighter two parts are than their union, in nats a row of theirs.

    This is Runnalls' (2007) bound, over their weight. For a tied covariance it is the
    variance between the two, in deviations, which the callers turn into nats.
    """
    form, share = mixture.form, one.counts / (one.counts + other.counts)
    if isinstance(form, Tied):
        steps = (one.means - other.means) @ mixture.factors[0]
        return np.asarray(share * (1 - share) * np.vecdot(steps, steps))
    width = one.means.shape[1]
    whole, ours, theirs = (
        form.log_volumes(part.covariances, width) for part in (one + other, one, other)
    )
    return np.asarray(0.5 * (whole - share * ours - (1 - share) * theirs))


def _label_entropy(one: Moments, other: Moments) -> Array:
    share = one.counts / (one.counts + other.counts)
    return np.asarray(entr(share) + entr(1 - share))


def _added_optimism(one: Moments, other: Moments, n_rows: float) -> Array:
    counts = np.array([one.counts, other.counts, one.counts + other.counts]) * n_rows
    ours, theirs, whole = optimism(one.form, one.means.shape[1], counts)
    return np.asarray((ours + theirs - whole) / n_rows)


class Merges(NamedTuple):
    """Pairs of components, cheapest first."""

    pairs: Array  # (n_pairs, 2)
    costs: Array
    overlaps: Array  # From 0, where a row tells its component, to 1.

    def disjoint(self, least_overlap: float = -np.inf) -> Array:
        """List the cheapest merges that share no component."""
        busy: set[int] = set()
        chosen = []
        for index, pair in enumerate(self.pairs.tolist()):
            if busy.isdisjoint(pair) and self.overlaps[index] > least_overlap:
                busy.update(pair)
                chosen.append(index)
        return np.array(chosen, np.intp)


def find_merges(mixture: Gaussians, n_rows: float, learned_weights: bool) -> Merges:
    """Price the merging of each component with its nearest neighbors."""
    form, size = mixture.form, len(mixture.weights)
    if size == 1:
        return Merges(np.empty((0, 2), np.intp), np.empty(0), np.empty(0))
    spreads = np.broadcast_to(form.variances(mixture.covariances), mixture.means.shape)
    scaled = mixture.means / np.sqrt(mixture.weights @ spreads)
    distances = cdist(scaled, scaled, "sqeuclidean")
    np.fill_diagonal(distances, np.inf)
    n_near = min(_N_NEIGHBORS, size - 1)
    near, own = distances.argpartition(n_near - 1)[:, :n_near], np.arange(size)[:, None]
    codes = np.unique(np.minimum(own, near) * size + np.maximum(own, near))
    pairs = np.column_stack(np.divmod(codes, size))

    one, other = _parts(mixture, pairs[:, 0]), _parts(mixture, pairs[:, 1])
    weights, apart = one.counts + other.counts, _separation(mixture, one, other)
    costs = weights * apart
    if isinstance(form, Tied):
        costs, apart = 0.5 * np.log1p(costs), 0.5 * np.log1p(apart)
    # A merge gives back what a row tells of its component. That lies under both the
    # separation and the labels' entropy; this soft minimum is within 0.02 nats of it
    # for two like Gaussians at any distance.
    entropy, apart = _label_entropy(one, other), np.maximum(apart, 0)
    told = apart * entropy / (apart**4 + entropy**4 + TINY) ** 0.25
    costs -= weights * told + _added_optimism(one, other, n_rows)
    if not learned_weights:  # The union gets one fixed weight in place of two.
        costs += weights * entropy
    order = np.argsort(costs, kind="stable")
    return Merges(pairs[order], costs[order], 1 - (told / (entropy + TINY))[order])


def merged(mixture: Gaussians, pairs: Array) -> Gaussians:
    """Put the union of each pair in the place of its first, and drop the second."""
    union = _parts(mixture, pairs[:, 0]) + _parts(mixture, pairs[:, 1])
    size = len(mixture.weights)
    order = np.arange(size)
    order[pairs[:, 0]] = size + np.arange(len(pairs))
    order = np.delete(order, pairs[:, 1])
    return _selected(mixture, [union], order)


def _selected(mixture: Gaussians, parts: list[Moments], order: Array) -> Gaussians:
    """Build a mixture from those of its components, and of `parts`, in `order`."""
    weights = np.concatenate([mixture.weights, *(p.counts for p in parts)])[order]
    means = np.concatenate([mixture.means, *(p.means for p in parts)])[order]
    form, spreads, factors = mixture.form, mixture.covariances, mixture.factors
    if not isinstance(form, Tied):
        new = np.concatenate([p.covariances for p in parts])
        spreads = np.concatenate([spreads, new])[order]
        factors = np.concatenate([factors, form.factorize(new)])[order]
    return Gaussians(form, weights / weights.sum(), means, spreads, factors)


@dataclass(frozen=True)
class Splits:
    """The two halves of every component, and the gain of each split or -inf."""

    halves: tuple[Moments, Moments]
    gains: Array

    def best_first(self, least_gain: float) -> Array:
        """List the components whose split gains more than this."""
        order = np.argsort(-self.gains, kind="stable")
        return order[self.gains[order] > least_gain]

    def applied(self, mixture: Gaussians, chosen: Array) -> Gaussians:
        """Put first halves in the places of the `chosen`, and append the second."""
        one, other = (half[chosen] for half in self.halves)
        scale = mixture.weights[chosen] / (one.counts + other.counts)
        parts = [
            Moments(half.form, half.counts * scale, half.means, half.covariances)
            for half in (one, other)
        ]
        size, count = len(mixture.weights), len(chosen)
        order = np.r_[:size, size + count : size + 2 * count]
        order[chosen] = size + np.arange(count)
        return _selected(mixture, parts, order)


def find_splits(
    mixture: Gaussians,
    X: Array,
    weights: Array,
    labels: Array,
    safeguards: Safeguards,
    n_rows: float,
    learned_weights: bool,
) -> Splits:
    """Halve each component on its own rows of the float64 `X`.

    `weights` sum to 1, and stand for `n_rows` independent rows.
    """
    form, (size, width) = mixture.form, mixture.means.shape
    order = np.argsort(labels.astype(np.min_scalar_type(size)), kind="stable")
    bounds = np.concatenate([[0], np.bincount(labels, minlength=size).cumsum()])
    lowest = safeguards.added + (0 if safeguards.floor is None else safeguards.floor)
    floors, points = np.tile(lowest, (size, 1)), X
    if not isinstance(form, Diagonal):
        # The search takes features as independent, so it gets axes where they are.
        groups = np.split(order, bounds[1:-1])
        if isinstance(form, Tied):
            axes = mixture.factors
            points = (X - mixture.weights @ mixture.means) @ axes[0]
        else:
            units = np.sqrt(mixture.weights @ form.variances(mixture.covariances))
            _, axes = np.linalg.eigh(mixture.covariances / np.outer(units, units))
            axes, points = axes / units[:, None], np.empty_like(X)
            for k, group in enumerate(groups):
                points[group] = (X[group] - mixture.means[k]) @ axes[k]
        floors[:] = lowest @ (axes * axes)
    n_variances = 1 if isinstance(form, Spherical) else width
    # A half with a covariance of its own could collapse on a few stray rows.
    least = (0.5 if isinstance(form, Tied) else fewest_rows(form, width) + 1) / n_rows
    found, shares, entropies = halve_groups(
        points, weights, order, bounds, floors + TINY, n_variances, least
    )

    valid, halves = np.flatnonzero(entropies > -np.inf), []
    for side, half in enumerate(found.transpose(1, 0, 2)):
        counts, means, spreads = (
            half[:, 0],
            half[:, 1 : 1 + width],
            half[:, 1 + width :],
        )
        if not isinstance(form, Diagonal):
            spreads = np.broadcast_to(mixture.covariances, (size, width, width)).copy()
            for k in valid.tolist():
                rows = X[groups[k]]
                pulls = weights[groups[k]] * abs(side - shares[groups[k]]) / counts[k]
                means[k] = rows[0] + pulls @ (rows - rows[0])
                if not isinstance(form, Tied):
                    spreads[k] = form.scatter(rows - means[k], pulls)[0]
        if not isinstance(form, Tied):
            spreads, _ = safeguards.apply(form, spreads)
        halves.append(Moments(form, counts, means, spreads))

    one, other = (half[valid] for half in halves)
    total = one.counts + other.counts
    tighter = total * _separation(mixture, one, other)
    if isinstance(form, Tied):
        tighter = -0.5 * np.log1p(-np.minimum(tighter, 1 - 1e-12))
    gains = entropies  # With it, the sum below is EM's lower bound on the gain.
    gains[valid] += tighter - learned_weights * total * _label_entropy(one, other)
    gains[valid] -= _added_optimism(one, other, n_rows)
    gains[~np.isfinite(gains)] = -np.inf
    return Splits((halves[0], halves[1]), gains)
