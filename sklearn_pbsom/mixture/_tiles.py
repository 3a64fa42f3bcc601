"""The only hand-written LLVM IR: two products of a tile that stays in registers.

numba cannot be told to keep 16 vectors of sums in registers, and that is most of our
speed. LLVM maps the vectors to whatever the processor has, so only the speed depends
on the tile's size. A matrix is passed as (address, bytes from one row to the next,
rows), and nothing is checked: `_products` holds the loops and the rules.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.extending import intrinsic


def _has_avx512() -> bool:
    features = getattr(config, "CPU_FEATURES", None)  # NUMBA_CPU_FEATURES, if set.
    if features is None:
        try:
            features = binding.get_host_cpu_features().flatten()
        except RuntimeError:  # LLVM cannot ask every processor.
            return False
    return "+avx512f" in features


VECTOR_BYTES, TILE_COLUMNS = (64, 4) if _has_avx512() else (32, 2)
TILE_ROWS = 4

# Callers leave out an intrinsic's first argument, which numba's own types miss.
_intrinsic: Callable[[Any], Callable[..., None]] = intrinsic
_MATRIX = types.UniTuple(types.intp, 3)


class _Emitter:
    """Writes vector instructions for the dtype of the array `like`."""

    def __init__(self, builder: Any, like: Any) -> None:
        self.builder, self.itemsize = builder, like.dtype.bitwidth // 8
        self.scalar = ir.FloatType() if self.itemsize == 4 else ir.DoubleType()
        self.lanes = VECTOR_BYTES // self.itemsize
        self.vector = ir.VectorType(self.scalar, self.lanes)

    def rows(self, matrix: Any, first: Any, count: int) -> list[Any]:
        """Point to `count` rows from `first`; past its end, to the last row again."""
        b = self.builder
        address, stride, n_rows = (b.extract_value(matrix, i) for i in range(3))
        last = b.sub(n_rows, first.type(1))
        rows = (b.add(first, first.type(i)) for i in range(count))
        rows = (b.select(b.icmp_signed("<", row, last), row, last) for row in rows)
        starts = (b.add(address, b.mul(row, stride)) for row in rows)
        return [b.inttoptr(start, self.scalar.as_pointer()) for start in starts]

    def at(self, row: Any, column: Any, n_vectors: int = 0) -> Any:
        """Point to the vector that starts so many vectors after `row[column]`."""
        b = self.builder
        item = b.gep(row, [b.add(column, column.type(n_vectors * self.lanes))])
        return b.bitcast(item, self.vector.as_pointer())

    def load(self, row: Any, column: Any, n_vectors: int = 0) -> Any:
        return self.builder.load(self.at(row, column, n_vectors), align=self.itemsize)

    def pick(self, vectors: list[Any], lanes: Any) -> Any:
        """Gather these lanes of one vector, or of two in a row."""
        mask = ir.VectorType(ir.IntType(32), len(lanes))(list(lanes))
        return self.builder.shuffle_vector(vectors[0], vectors[-1], mask)

    def repeat(self, row: Any, column: Any) -> Any:
        """Fill a vector with `row[column]`."""
        value = self.builder.load(self.builder.gep(row, [column]))
        vector = self.builder.insert_element(self.vector(None), value, column.type(0))
        return self.pick([vector], [0] * self.lanes)

    def sum_products(self, stop: Any, step: int, factors: Any) -> list[Any]:
        """Loop over `range(0, stop, step)`, where `stop` is positive.

        `factors(index)` gives two lists of vectors. Returns, row by row, the sums of
        the products of each in the first with each in the second.
        """
        b, before = self.builder, self.builder.block
        body, after = b.append_basic_block(), b.append_basic_block()
        b.branch(body)
        b.position_at_end(body)
        index = b.phi(stop.type)
        sums = [b.phi(self.vector) for _ in range(TILE_ROWS * TILE_COLUMNS)]
        lefts, rights = factors(index)
        terms = (b.fmul(x, y, flags=["contract"]) for x in lefts for y in rights)
        news = [
            b.fadd(*two, flags=["contract"]) for two in zip(sums, terms, strict=True)
        ]
        following = b.add(index, stop.type(step))
        for phi, new in zip([index, *sums], [following, *news], strict=True):
            phi.add_incoming(phi.type(None), before)
            phi.add_incoming(new, body)
        b.cbranch(b.icmp_signed("<", following, stop), body, after)
        b.position_at_end(after)
        return news

    def add_lanes(self, vectors: list[Any]) -> list[Any]:
        """Sum the lanes of each vector; return the sums as a tile's float64 rows.

        Adding even to odd lanes, two vectors at a time, keeps the sums in order.
        """
        for _ in range(self.lanes.bit_length() - 1):
            n_lanes = vectors[0].type.count * min(len(vectors), 2)
            vectors = [
                self.builder.fadd(
                    self.pick(vectors[i : i + 2], range(0, n_lanes, 2)),
                    self.pick(vectors[i : i + 2], range(1, n_lanes, 2)),
                )
                for i in range(0, len(vectors), 2)
            ]
        row = ir.VectorType(ir.DoubleType(), TILE_COLUMNS)
        return [
            self.builder.fpext(self.pick([vector], range(at, at + TILE_COLUMNS)), row)
            for vector in vectors
            for at in range(0, vector.type.count, TILE_COLUMNS)
        ]


@_intrinsic
def product_tile(
    _: Any,
    like: Any,
    left: Any,
    right: Any,
    out: Any,
    row: Any,
    column: Any,
    depth: Any,
) -> Any:
    """Do `out[rows, columns] = left[rows, :depth] @ right[:depth, columns]`.

    These are TILE_ROWS rows from `row`, and TILE_COLUMNS vectors from `column`.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _, left, right, out, row, column, depth = args
        e = _Emitter(builder, like)
        lefts = e.rows(left, row, TILE_ROWS)
        address, stride = (builder.extract_value(right, i) for i in range(2))

        def factors(index: Any) -> Any:
            start = builder.add(address, builder.mul(index, stride))
            line = builder.inttoptr(start, e.scalar.as_pointer())
            rights = [e.load(line, column, j) for j in range(TILE_COLUMNS)]
            return [e.repeat(one, index) for one in lefts], rights

        sums = iter(e.sum_products(depth, 1, factors))
        for target in e.rows(out, row, TILE_ROWS):
            for j in range(TILE_COLUMNS):
                builder.store(next(sums), e.at(target, column, j), align=e.itemsize)

    return types.void(like, *[_MATRIX] * 3, *[types.intp] * 3), emit


@_intrinsic
def dots_tile(
    _: Any,
    like: Any,
    left: Any,
    right: Any,
    out: Any,
    row: Any,
    column: Any,
    width: Any,
) -> Any:
    """Do `out[rows, columns] += left[rows, :width] @ right[columns, :width].T`.

    These are TILE_ROWS rows from `row`, and TILE_COLUMNS columns from `column`. `out`
    is float64, and has to hold the whole tile.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _, left, right, out, row, column, width = args
        e = _Emitter(builder, like)
        sides = e.rows(left, row, TILE_ROWS), e.rows(right, column, TILE_COLUMNS)

        def factors(index: Any) -> Any:
            return ([e.load(one, index) for one in side] for side in sides)

        totals = e.add_lanes(e.sum_products(width, e.lanes, factors))
        for target, total in zip(e.rows(out, row, TILE_ROWS), totals, strict=True):
            first = builder.bitcast(target, ir.DoubleType().as_pointer())
            cells = builder.bitcast(
                builder.gep(first, [column]), total.type.as_pointer()
            )
            builder.store(builder.fadd(builder.load(cells, align=8), total), cells, 8)

    return types.void(like, *[_MATRIX] * 3, *[types.intp] * 3), emit
