"""The two matrix products of a pass, on blocks that already sit in the cache.

At these sizes BLAS spends much of its time repacking its operands. Keeping one tile
of the result in vector registers, with no packing, is up to several times faster.
numba cannot be told to do so, hence the two intrinsics. LLVM maps their vectors to
whatever the processor has; only the speed depends on the tile's size.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic
from numpy.typing import NDArray

from .._runtime import kernel

Array = NDArray[Any]

# The last axis of a block has to be a multiple of this.
WIDTH_STEP = 64
# An odd multiple, so that the rows of a block do not compete for the same cache sets.
BLOCK_WIDTH = 5 * WIDTH_STEP

_FEATURES = getattr(config, "CPU_FEATURES", None) or get_host_cpu_features()
_VECTOR_BYTES, _TILE_COLUMNS = (64, 4) if "+avx512f" in _FEATURES else (32, 2)
_TILE_ROWS = 4

# Callers leave out an intrinsic's first argument, which numba's own types miss.
_intrinsic: Callable[[Any], Callable[..., None]] = intrinsic


class _Tile:
    """Emit the instructions that keep a tile of sums in vector registers."""

    def __init__(self, context: Any, builder: Any, signature: Any, args: Any) -> None:
        self.context, self.builder = context, builder
        self.left, self.right, self.out = (
            (kind, context.make_array(kind)(context, builder, value))
            for kind, value in zip(signature.args[:3], args, strict=False)
        )
        dtype = signature.args[0].dtype
        self.itemsize = dtype.bitwidth // 8
        self.lanes = _VECTOR_BYTES // self.itemsize
        self.vector = ir.VectorType(context.get_value_type(dtype), self.lanes)
        self.sums = [
            [
                cgutils.alloca_once_value(builder, self.vector(None))
                for _ in range(_TILE_COLUMNS)
            ]
            for _ in range(_TILE_ROWS)
        ]

    def size(self, array: Any, axis: int) -> Any:
        return self.builder.extract_value(array[1].shape, axis)

    def rows(self, array: Any, first: Any, count: int) -> list[Any]:
        """List `count` rows from `first`, repeating the last row of the array."""
        last = self.builder.sub(self.size(array, 0), first.type(1))
        rows = [self.builder.add(first, first.type(i)) for i in range(count)]
        inside = [self.builder.icmp_signed("<", row, last) for row in rows]
        return [
            self.builder.select(*pair, last) for pair in zip(inside, rows, strict=True)
        ]

    def item(self, array: Any, row: Any, column: Any) -> Any:
        kind, value = array
        cell = [row, column]
        return cgutils.get_item_pointer(self.context, self.builder, kind, value, cell)

    def items(self, array: Any, row: Any, column: Any) -> Any:
        pointer = self.item(array, row, column)
        return self.builder.bitcast(pointer, self.vector.as_pointer())

    def load(self, array: Any, row: Any, column: Any) -> Any:
        return self.builder.load(self.items(array, row, column), align=self.itemsize)

    def shuffle(self, vectors: list[Any], lanes: Any) -> Any:
        mask = ir.VectorType(ir.IntType(32), len(lanes))(list(lanes))
        return self.builder.shuffle_vector(vectors[0], vectors[-1], mask)

    def broadcast(self, array: Any, row: Any, column: Any) -> Any:
        value = self.builder.load(self.item(array, row, column))
        vector = self.builder.insert_element(self.vector(None), value, row.type(0))
        return self.shuffle([vector], [0] * self.lanes)

    def add_products(self, lefts: list[Any], rights: list[Any]) -> None:
        builder, fuse = self.builder, ["contract"]
        for left, sums in zip(lefts, self.sums, strict=True):
            for right, total in zip(rights, sums, strict=True):
                product = builder.fmul(left, right, flags=fuse)
                builder.store(
                    builder.fadd(builder.load(total), product, flags=fuse), total
                )

    def totals(self) -> list[Any]:
        """Sum the lanes of each register; return a float64 vector for each row.

        Adding even to odd lanes, two registers at a time, keeps the sums in order.
        """
        builder = self.builder
        vectors = [builder.load(total) for sums in self.sums for total in sums]
        for _ in range(self.lanes.bit_length() - 1):
            n_lanes = vectors[0].type.count * min(len(vectors), 2)
            vectors = [
                builder.fadd(
                    self.shuffle(vectors[i : i + 2], range(0, n_lanes, 2)),
                    self.shuffle(vectors[i : i + 2], range(1, n_lanes, 2)),
                )
                for i in range(0, len(vectors), 2)
            ]
        row = ir.VectorType(ir.DoubleType(), _TILE_COLUMNS)
        return [
            builder.fpext(self.shuffle([vector], range(at, at + _TILE_COLUMNS)), row)
            for vector in vectors
            for at in range(0, vector.type.count, _TILE_COLUMNS)
        ]


@_intrinsic
def _product_tile(
    _: Any, left: Any, right: Any, out: Any, row: Any, column: Any, depth: Any
) -> Any:
    """Set a tile of `out` to that of `left[:, :depth] @ right[:depth]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        tile = _Tile(context, builder, signature, args)
        row, column, depth = args[3:]
        rows = tile.rows(tile.left, row, _TILE_ROWS)
        columns = [
            builder.add(column, column.type(i * tile.lanes))
            for i in range(_TILE_COLUMNS)
        ]
        with cgutils.for_range(builder, depth) as loop:
            tile.add_products(
                [tile.broadcast(tile.left, i, loop.index) for i in rows],
                [tile.load(tile.right, loop.index, j) for j in columns],
            )
        for i, sums in zip(rows, tile.sums, strict=True):
            for j, total in zip(columns, sums, strict=True):
                target = tile.items(tile.out, i, j)
                builder.store(builder.load(total), target, align=tile.itemsize)

    return types.void(left, right, out, types.intp, types.intp, types.intp), emit


@_intrinsic
def _dots_tile(_: Any, left: Any, right: Any, out: Any, row: Any, column: Any) -> Any:
    """Add a whole tile of `left @ right.T` to the float64 `out`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        tile = _Tile(context, builder, signature, args)
        row, column = args[3:]
        lefts = tile.rows(tile.left, row, _TILE_ROWS)
        rights = tile.rows(tile.right, column, _TILE_COLUMNS)
        span = row.type(0), tile.size(tile.left, 1), row.type(tile.lanes)
        with cgutils.for_range_slice(builder, *span) as (position, _):
            tile.add_products(
                [tile.load(tile.left, i, position) for i in lefts],
                [tile.load(tile.right, j, position) for j in rights],
            )
        for i, totals in enumerate(tile.totals()):
            first = tile.item(tile.out, builder.add(row, row.type(i)), column)
            cells = builder.bitcast(first, totals.type.as_pointer())
            builder.store(builder.fadd(builder.load(cells, align=8), totals), cells, 8)

    return types.void(left, right, out, types.intp, types.intp), emit


@kernel()
def empty_block(n_rows: int, width: int, like: Array) -> Array:
    """Allocate a block in the dtype of `like`, aligned to the cache lines."""
    memory = np.empty(n_rows * width + 16, like.dtype)
    skip = (64 - np.intp(memory.ctypes.data) % 64) // like.itemsize
    return memory[skip : skip + n_rows * width].reshape(n_rows, width)


@kernel()
def whole_tiles(n: int) -> int:
    """Round a side of the `out` of `add_dots` up to the size that it needs."""
    return (n + _TILE_ROWS - 1) // _TILE_ROWS * _TILE_ROWS


@kernel()
def multiply(left: Array, right: Array, out: Array, lower: bool) -> None:
    """Set the block `out` to `left @ right`; `lower` says that `left` is triangular."""
    for column in range(
        0, right.shape[1], _TILE_COLUMNS * _VECTOR_BYTES // left.itemsize
    ):
        for row in range(0, len(left), _TILE_ROWS):
            depth = min(row + _TILE_ROWS, len(right)) if lower else len(right)
            _product_tile(left, right, out, row, column, depth)


@kernel()
def add_dots(left: Array, right: Array, out: Array, lower: bool) -> None:
    """Add `left @ right.T` of two blocks to `out`, or just its `lower` triangle.

    `out` is float64, and padded to `whole_tiles`; the padding collects waste.
    """
    for row in range(0, len(left), _TILE_ROWS):
        stop = min(row + _TILE_ROWS, len(right)) if lower else len(right)
        for column in range(0, stop, _TILE_COLUMNS):
            _dots_tile(left, right, out, row, column)
