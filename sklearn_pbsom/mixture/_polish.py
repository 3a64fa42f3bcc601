"""The last touch to a map: nodes near their rows, and runners-up next to winners.

Each step is one of Kohonen's batch algorithm, with a narrow kernel. In addition, a row
whose second-nearest node is not beside its nearest draws the best neighbor in and
pushes that node away, as learning vector quantization does with classes. A wide kernel
would get the same order only by drawing all neighbors in, away from their own rows.
"""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
from scipy.sparse import csc_array
from scipy.special import expit

from ._gaussians import Gaussians
from ._lattice import Lattice
from ._loop import Loop
from ._products import Array
from ._update import factorized


@dataclass(frozen=True)
class _Settings:
    n_steps: int = 8
    last_step: float = 0.4  # Steps shrink from 1 to this, so that the map settles.
    # The pull on a row's best neighbor, where the pull on its nearest node is 1.
    strength: float = 3.0
    # A relative lead in squared distance at which that pull has fallen to about half.
    # Narrower margins fit the training rows better, and new rows worse.
    margin: float = 0.15
    inertia: float = 0.01  # Rows. It holds the nodes that no row is near.
    # Rows within this many cell radii of the center keep their distances in float32.
    float32_reach: float = 30.0
    rows_per_node: int = 128
    sample_rows: int = 32_768
    block_values: int = 2**17  # Distances that are held at a time: in the cache.


SETTINGS = _Settings()


def _pulls(rows: Array, weights: Array, means: Array, cells: Array) -> Array:
    """Sum rows [x, 1, 1] by nearest node, then the pulls and pushes on the others.

    `cells` lists each node's neighbors. Returns (2, n_nodes, n_features + 2); the last
    column adds up the sizes of the forces, whatever their signs.
    """
    size, each = len(means), np.arange(len(rows))
    X = rows[:, :-2]
    terms = np.column_stack([-2 * means, np.vecdot(means, means)]).astype(X.dtype)
    distances = rows[:, :-1] @ terms.T  # Less each row's own square.
    nearest = distances.argmin(axis=1)
    distances[each, nearest] = np.inf
    around = cells[nearest] + size * each[:, None]
    beside = distances.take(around)
    choice = beside.argmin(axis=1)
    distances.put(around, np.inf)
    rival, own = distances.argmin(axis=1), np.vecdot(X, X)
    ours, theirs = abs(beside[each, choice] + own), abs(distances[each, rival] + own)
    lag = 2 * ours / (ours + theirs + 1e-30) - 1
    force = SETTINGS.strength * weights * expit(lag / SETTINGS.margin) * (lag > -1)
    nodes = np.column_stack([nearest, size + cells[nearest, choice], size + rival])
    forces = np.column_stack([weights, force, -force])
    spread = forces.ravel(), nodes.ravel(), np.arange(0, forces.size + 1, 3)
    sums = csc_array(spread, shape=(2 * size, len(rows))) @ rows
    sums[:, -1] = np.bincount(nodes.ravel(), abs(forces).ravel(), 2 * size)
    return np.asarray(sums.reshape(2, size, -1))


def polished_map(
    mixture: Gaussians,
    loop: Loop,
    lattice: Lattice,
    kernel: Array,
    rng: np.random.RandomState,
) -> tuple[Gaussians, Array]:
    """Return a better spherical map, and the share of the rows nearest each node.

    Its nodes have one variance, so that the most probable is the nearest.
    """
    size, width = mixture.means.shape
    X, weights = loop.rows.sample(
        max(SETTINGS.sample_rows, SETTINGS.rows_per_node * size), rng
    )
    X = mixture.imputed(X) if loop.rows.gaps else X
    center, weights = mixture.means.mean(axis=0), weights / weights.mean()
    unit = np.sqrt(width * np.median(mixture.covariances))  # About a cell's radius.
    X, means = (X - center) / unit, (mixture.means - center) / unit
    narrow = np.vecdot(X, X).max() < SETTINGS.float32_reach**2
    rows = np.ones((len(X), width + 2), np.float32 if narrow else np.float64)
    rows[:, :width], weights = X, weights.astype(rows.dtype)
    kernel = kernel / kernel.diagonal()[:, None]
    step = max(64, SETTINGS.block_values // size)
    blocks = [slice(start, start + step) for start in range(0, len(X), step)]
    for rate in np.linspace(1, SETTINGS.last_step, SETTINGS.n_steps):
        parts = (_pulls(rows[b], weights[b], means, lattice.neighbors) for b in blocks)
        won, nudged = reduce(add, parts)
        sums = kernel.T @ won + nudged
        drift = sums[:, :width] - sums[:, -2:-1] * means
        means = means + rate * drift / (sums[:, -1:] + SETTINGS.inertia)

    shares = won[:, -1] / won[:, -1].sum()
    spreads = np.full((size, 1), shares @ mixture.covariances[:, 0])
    polished = factorized(mixture.form, mixture.weights, means * unit + center, spreads)
    return polished, shares
