"""The geometry of a map."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from numbers import Integral
from typing import Any

import numpy as np

from ._products import Array

_ROW_HEIGHTS = {"rectangular": 1.0, "hexagonal": math.sqrt(3) / 2}
_JOINED_AXES = {"sheet": 0, "cylinder": 1, "torus": 2}  # x first, then y


@dataclass(frozen=True)
class Lattice:
    """Nodes in rows and columns, numbered row by row, one unit apart."""

    shape: tuple[int, int]
    cells: str
    surface: str

    @staticmethod
    def of(n_components: int, grid_shape: Any, cells: str, surface: str) -> "Lattice":
        """Check a map's parameters, and build its lattice."""
        for name, value, options in (
            ("cells", cells, list(_ROW_HEIGHTS)),
            ("surface", surface, list(_JOINED_AXES)),
        ):
            if value not in options:
                raise ValueError(f"{name} must be one of {options}, got {value!r}.")
        if grid_shape is None:
            sides = range(math.isqrt(n_components), 0, -1)
            n_rows = next(side for side in sides if n_components % side == 0)
            grid_shape = n_rows, n_components // n_rows
        if np.shape(grid_shape) != (2,) or not all(
            isinstance(side, Integral) and int(side) > 0 for side in grid_shape
        ):
            raise ValueError(
                f"grid_shape must be two positive integers, got {grid_shape!r}."
            )
        n_rows, n_columns = map(int, grid_shape)
        if n_components not in (1, n_rows * n_columns):
            raise ValueError(
                f"grid_shape={grid_shape} has {n_rows * n_columns} nodes, but "
                f"n_components={n_components}. Give just one of the two."
            )
        if (cells, surface) == ("hexagonal", "torus") and n_rows % 2:
            raise ValueError(
                f"A hexagonal torus cannot join {n_rows} rows. Give a grid_shape "
                "with an even number of rows."
            )
        return _lattice((n_rows, n_columns), cells, surface)

    @property
    def size(self) -> int:
        """The number of nodes."""
        return self.shape[0] * self.shape[1]

    @property
    def _periods(self) -> tuple[float, float]:
        return self.shape[1], self.shape[0] * _ROW_HEIGHTS[self.cells]

    @cached_property
    def positions(self) -> Array:
        """The nodes' x and y, (size, 2)."""
        rows, columns = np.divmod(np.arange(self.size), self.shape[1])
        shift = 0.5 * (rows % 2) * (self.cells == "hexagonal")
        return np.column_stack([columns + shift, rows * _ROW_HEIGHTS[self.cells]])

    @cached_property
    def _squared_distances(self) -> Array:
        total = np.zeros((self.size, self.size))
        for axis, values in enumerate(self.positions.T):
            gaps = np.abs(values[:, None] - values)
            if axis < _JOINED_AXES[self.surface]:
                gaps = np.minimum(gaps, self._periods[axis] - gaps)
            total += gaps * gaps
        return total

    @property
    def adjacency(self) -> Array:
        """Whether two nodes' cells touch, at an edge or a corner, (size, size)."""
        return np.asarray(
            (self._squared_distances > 0) & (self._squared_distances < 2.5)
        )

    @cached_property
    def neighbors(self) -> Array:
        """Each node's neighbors in a row, padded with the node itself."""
        nodes, others = np.nonzero(self.adjacency)
        places = np.arange(len(nodes)) - np.searchsorted(nodes, nodes)
        table = np.arange(self.size)[:, None].repeat(places.max(initial=0) + 1, axis=1)
        table[nodes, places] = others
        return table

    @cached_property
    def layout(self) -> Array:
        """The surface in Euclidean space: columns of unit variance, widest first."""
        columns, widths = [], []
        for axis, values in enumerate(self.positions.T):
            parts = [values]
            if axis < _JOINED_AXES[self.surface]:  # A joined axis is a circle.
                radius = self._periods[axis] / (2 * np.pi)
                parts = [
                    radius * np.cos(values / radius),
                    radius * np.sin(values / radius),
                ]
            for part in parts:
                widths.append(round(part.std(), 9))
                columns.append((part - part.mean()) / (widths[-1] or np.inf))
        return np.column_stack(columns)[
            :, np.argsort(np.negative(widths), kind="stable")
        ]

    def neighborhood(self, sigma: float, normalize: bool) -> Array | None:
        """Return the Gaussian kernel between nodes, or None where it is identity."""
        exponents = self._squared_distances / (-2 * max(sigma, 1e-3) ** 2)
        # Weights under the rounding error of 1 are dropped, and subnormals with them.
        kernel = np.exp(exponents, out=np.zeros_like(exponents), where=exponents > -37)
        if np.count_nonzero(kernel) == self.size:
            return None
        return np.asarray(
            kernel / kernel.sum(axis=1, keepdims=True) if normalize else kernel
        )


# A fit asks for its lattice many times, and so does every speaker's.
_lattice = lru_cache(maxsize=1)(Lattice)


def two_nearest(X: Array, means: Array, gaps: bool) -> tuple[Array, Array]:
    """Return each row's distances to its two nearest means, and their indices.

    With `gaps`, a distance over the observed features is scaled up to all of them.
    """
    from sklearn.neighbors import NearestNeighbors  # Slow to import, and seldom needed.

    center = means.mean(axis=0, dtype=np.float64)
    metric = "nan_euclidean" if gaps else "euclidean"
    search = NearestNeighbors(n_neighbors=min(2, len(means)), metric=metric)
    search.fit(means - center)
    X = X[~np.isnan(X).all(axis=1)] if gaps else X  # An empty row is near no node.
    distances, nodes = search.kneighbors(X - center)
    return distances, nodes
