"""The hand-written IR against NumPy, on this processor and as compiled for others."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from llvmlite import binding, ir
from numba import types
from numpy.testing import assert_array_equal

from sklearn_pbsom.mixture import _tiles
from sklearn_pbsom.mixture._products import add_dots, multiply, whole_tiles

GUARD = 2048  # Items on each side of a buffer: more than a tile's rows could overrun.


class Guarded:
    """A matrix amid guards, at any alignment. Reading a NaN guard spoils a result."""

    def __init__(self, values, dtype, rng, guard=np.nan):
        self.guard, self.start = guard, GUARD + rng.integers(16)
        self.memory = np.full(values.size + 2 * GUARD + 16, guard, dtype)
        self.array = self.memory[self.start :][: values.size].reshape(values.shape)
        self.array[:] = values

    def assert_holds(self, values):
        expected = np.full_like(self.memory, self.guard)
        expected[self.start :][: values.size] = values.ravel()
        assert_array_equal(self.memory, expected)


def check_products(dtype, seed):
    """Small integers keep every sum exact, in any order."""
    rng = np.random.default_rng(seed)
    (m, depth), width, lower = rng.integers(1, 24, 2), 64 * rng.integers(1, 4), seed % 2
    depth = m if lower else depth
    a, b = rng.integers(-9, 9, (m, depth)), rng.integers(-9, 9, (depth, width))
    a = np.tril(a) if lower else a
    left, right = Guarded(a, dtype, rng), Guarded(b, dtype, rng)
    out = Guarded(np.full((m + 1, width), 0.5), dtype, rng, guard=0.25)
    multiply(left.array, right.array, out.array, bool(lower))
    out.assert_holds(np.vstack([a @ b, np.full(width, 0.5)]))

    c = rng.integers(-9, 9, (m, width))
    rows, shape = Guarded(c, dtype, rng), (whole_tiles(m), whole_tiles(depth))
    sums = Guarded(np.ones(shape), np.float64, rng, guard=0.25)
    add_dots(rows.array, right.array, sums.array, bool(lower))
    wanted = np.tril if lower else np.asarray
    assert_array_equal(wanted(sums.array[:m, :depth]), wanted(1 + c @ b.T))
    assert np.isfinite(sums.array).all()
    sums.assert_holds(sums.array)
    for buffer, values in (left, a), (right, b), (rows, c):
        buffer.assert_holds(values)


def test_products_of_ragged_shapes_touch_only_their_buffers(dtype):
    for seed in range(60):
        check_products(dtype, seed)


def host_has_avx2():
    on_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return on_x86 and binding.get_host_cpu_features().get("avx2", False)


@pytest.mark.parametrize(
    "target",
    [
        {"NUMBA_CPU_NAME": "generic"},
        {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"},
    ],
    ids=["generic", "avx2"],
)
def test_other_targets_give_the_same(target, tmp_path):
    if target["NUMBA_CPU_NAME"] == "haswell" and not host_has_avx2():
        pytest.skip("This processor cannot run AVX2.")
    environment = {**os.environ, **target, "NUMBA_CACHE_DIR": str(tmp_path)}
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    subprocess.run([sys.executable, __file__], env=environment, check=True)


def tile_module(name, scalar):
    """Wrap one tile in a function of its own, `name`, with no numba in it."""
    like, word = types.Array(scalar, 2, "C"), ir.IntType(64)
    _, emit = getattr(_tiles, name).__wrapped__(None, like, *[None] * 6)
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [word] * 12), name)
    builder, matrices = ir.IRBuilder(function.append_basic_block()), []
    for first in 0, 3, 6:
        matrices.append(ir.ArrayType(word, 3)(None))
        for i in range(3):
            matrices[-1] = builder.insert_value(
                matrices[-1], function.args[first + i], i
            )
    emit(None, builder, None, [None, *matrices, *function.args[9:]])
    builder.ret_void()
    return binding.parse_assembly(str(module))


@pytest.mark.parametrize("name", ["product_tile", "dots_tile"])
@pytest.mark.parametrize("scalar", [types.float32, types.float64], ids=str)
def test_tiles_compile_to_vector_code_for_aarch64(name, scalar, monkeypatch):
    monkeypatch.setattr(_tiles, "VECTOR_BYTES", 32)
    monkeypatch.setattr(_tiles, "TILE_COLUMNS", 2)
    module = tile_module(name, scalar)
    module.verify()
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    try:
        target = binding.Target.from_triple("aarch64-unknown-linux-gnu")
    except RuntimeError:
        pytest.skip("This llvmlite has no AArch64 back end.")
    assembly = target.create_target_machine().emit_assembly(module)
    assert assembly.count("fmla\tv") == 16  # The whole tile, fused, in NEON.


if __name__ == "__main__":
    assert _tiles.VECTOR_BYTES == 32
    for seed in range(120):
        check_products([np.float32, np.float64][seed // 60], seed)
