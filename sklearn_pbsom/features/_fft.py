"""The short-time power spectrum, with a frame in each SIMD lane.

Every step is a plain loop over frames, which the compiler vectorizes fully.
On thousands of short frames that beats a general FFT library.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from .._runtime import kernel
from .._typing import Float32Array

# Frames transformed together, and the multiple to which their number is rounded up.
_LANES, _VECTOR = 128, 16
# A row of the work array holds one complex point of every frame: the real parts,
# then from here the imaginary parts. The gap keeps rows off the same cache sets.
_IMAG = _LANES + _VECTOR


@cache
def _tables(n_fft: int) -> tuple[NDArray[np.complex64], NDArray[np.intp]]:
    """Return the roots of unity, and the bit-reversed order of n_fft / 2 rows."""
    roots = np.exp(-2j * np.pi * np.arange(n_fft) / n_fft).astype(np.complex64)
    return roots, np.arange(n_fft // 2).reshape(
        [2] * (n_fft.bit_length() - 2)
    ).T.ravel()


@kernel()
def _load(
    signal: Float32Array,
    window: Float32Array,
    hops: Float32Array,
    z: Float32Array,
    n_lanes: int,
) -> None:
    """Put the windowed frames into the lanes of `z`; `hops` is scratch."""
    step, half = len(hops), len(z)
    # With a hop in each column, sample n of consecutive frames is a run in a row.
    for t in range(n_lanes + len(window) // step + 1):
        hop = signal[t * step :]
        for j in range(step):
            hops[j, t] = hop[j] if j < len(hop) else 0
    # Even samples are real parts and odd ones imaginary, which halves the size.
    for n in range(2 * half):
        inside = n if n < len(window) else 0
        weight = window[n] if n < len(window) else np.float32(0)
        source, target = (
            hops[inside % step, inside // step :],
            z[n // 2, n % 2 * _IMAG :],
        )
        for t in range(n_lanes):
            target[t] = weight * source[t]


@kernel("contract")
def _butterflies(z: Float32Array, roots: NDArray[np.complex64], n_lanes: int) -> None:
    """Transform by radix-4 decimation in frequency, in place, to bit-reversed order."""
    half = len(z)
    size = half
    while size >= 4:
        quarter, stride = size // 4, 2 * half // size
        for start in range(0, half, size):
            for j in range(quarter):
                p, q = z[start + j], z[start + j + quarter]
                r, s = z[start + j + 2 * quarter], z[start + j + 3 * quarter]
                k = j * stride
                w1, w2, w3 = roots[k], roots[2 * k], roots[3 * k]
                for re in range(n_lanes):
                    im = re + _IMAG
                    a, b = complex(p[re], p[im]), complex(q[re], q[im])
                    c, d = complex(r[re], r[im]), complex(s[re], s[im])
                    turned = complex(b.imag - d.imag, d.real - b.real)
                    even, odd = a + c, b + d
                    c, d = (a - c + turned) * w1, (a - c - turned) * w3
                    a, b = even + odd, (even - odd) * w2
                    p[re], p[im], q[re], q[im] = a.real, a.imag, b.real, b.imag
                    r[re], r[im], s[re], s[im] = c.real, c.imag, d.real, d.imag
        size = quarter
    if size == 2:
        for k in range(0, half, 2):
            for t in range(z.shape[1]):
                z[k, t], z[k + 1, t] = z[k, t] + z[k + 1, t], z[k, t] - z[k + 1, t]


@kernel("contract")
def _store(
    z: Float32Array,
    roots: NDArray[np.complex64],
    rows: NDArray[np.intp],
    n_lanes: int,
    power: Float32Array,
) -> None:
    """Fill `power` with four times the squared magnitudes of the real transform."""
    half = len(z)
    low, high = z[0, :_IMAG], z[0, _IMAG:]
    # Points k and half - k give the same two bins. Row 0 is free once it is read.
    for k in range(half // 2 + 1):
        p, q, w1 = z[rows[k]], z[rows[-k]], roots[k]
        for re in range(n_lanes):
            im = re + _IMAG
            even = complex(p[re] + q[re], p[im] - q[im])
            odd = complex(p[im] + q[im], q[re] - p[re]) * w1
            a, b = even + odd, even - odd
            low[re] = a.real * a.real + a.imag * a.imag
            high[re] = b.real * b.real + b.imag * b.imag
        for t in range(len(power)):
            power[t, k], power[t, half - k] = low[t], high[t]


@kernel()
def _transform(
    signal: Float32Array,
    window: Float32Array,
    roots: NDArray[np.complex64],
    rows: NDArray[np.intp],
    hops: Float32Array,
    z: Float32Array,
    power: Float32Array,
) -> None:
    """Run all the steps without taking the GIL in between."""
    for first in range(0, len(power), _LANES):
        block = power[first : first + _LANES]
        n_lanes = -(-len(block) // _VECTOR) * _VECTOR
        _load(signal[first * len(hops) :], window, hops, z, n_lanes)
        _butterflies(z, roots, n_lanes)
        _store(z, roots, rows, n_lanes, block)


def short_time_power(
    signal: Float32Array, window: Float32Array, step: int, n_frames: int, n_fft: int
) -> Float32Array:
    """Return ``abs(rfft(window * frame, n_fft)) ** 2`` of frames `step` apart.

    `n_fft` is a power of two, and `step` is at least 2. Zeros follow the signal.
    """
    hops = np.empty((step, _LANES + len(window) // step + 1), dtype=np.float32)
    z = np.zeros((n_fft // 2, 2 * _IMAG), dtype=np.float32)
    power = np.empty((n_frames, n_fft // 2 + 1), dtype=np.float32)
    _transform(signal, window * np.float32(0.5), *_tables(n_fft), hops, z, power)
    return power
