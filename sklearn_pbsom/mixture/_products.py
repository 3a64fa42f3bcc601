"""The two matrix products of a pass, on blocks that already sit in the cache.

At these sizes BLAS spends much of its time repacking its operands. Keeping one tile
of the result in vector registers, with no packing, is up to several times faster.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._runtime import kernel
from ._tiles import TILE_COLUMNS, TILE_ROWS, VECTOR_BYTES, dots_tile, product_tile

Array = NDArray[Any]

# The last axis of a block has to be a multiple of this.
WIDTH_STEP = 64
# An odd multiple, so that the rows of a block do not compete for the same cache sets.
BLOCK_WIDTH = 5 * WIDTH_STEP


@kernel()
def _located(matrix: Array) -> tuple[int, int, int]:
    """Describe a C-contiguous matrix to a tile."""
    return np.intp(matrix.ctypes.data), matrix.strides[0], len(matrix)  # type: ignore[return-value]


@kernel()
def empty_block(n_rows: int, width: int, like: Array) -> Array:
    """Allocate a block in the dtype of `like`, aligned to the cache lines."""
    memory = np.empty(n_rows * width + 16, like.dtype)
    skip = (64 - np.intp(memory.ctypes.data) % 64) // like.itemsize
    return memory[skip : skip + n_rows * width].reshape(n_rows, width)


@kernel()
def whole_tiles(n: int) -> int:
    """Round a side of the `out` of `add_dots` up to the size that it needs."""
    return (n + TILE_ROWS - 1) // TILE_ROWS * TILE_ROWS


@kernel()
def multiply(left: Array, right: Array, out: Array, lower: bool) -> None:
    """Set the block `out` to `left @ right`; `lower` says that `left` is triangular."""
    a, b, c = _located(left), _located(right), _located(out[: len(left)])
    for column in range(
        0, right.shape[1], TILE_COLUMNS * VECTOR_BYTES // left.itemsize
    ):
        for row in range(0, len(left), TILE_ROWS):
            depth = min(row + TILE_ROWS, len(right)) if lower else len(right)
            product_tile(left, a, b, c, row, column, depth)


@kernel()
def add_dots(left: Array, right: Array, out: Array, lower: bool) -> None:
    """Add `left @ right.T` of two blocks to `out`, or just its `lower` triangle.

    `out` is float64, and padded to `whole_tiles`; the padding collects waste.
    """
    a, b, c = _located(left), _located(right), _located(out)
    for row in range(0, len(left), TILE_ROWS):
        stop = min(row + TILE_ROWS, len(right)) if lower else len(right)
        for column in range(0, stop, TILE_COLUMNS):
            dots_tile(left, a, b, c, row, column, left.shape[1])
