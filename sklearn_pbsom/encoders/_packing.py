"""Classical statistics as a few kilobytes.

The bytes are float32 values (the frames, then one step for each section) and deflated
int8 sections: for each band the roots of the counts and the scaled shifts of the means,
then the Cholesky factor of the whitened raw moments. Each is rounded where its sampling
noise is even, and whatever the rounding, counts and moments stay positive.
"""

import zlib
from functools import cache, lru_cache

import numpy as np

from .._runtime import kernel
from .._typing import Array
from ._background import Background, Speech

_LEVELS = 127
# Step of the shifts as a share of their root mean square: it adds 2% to their variance.
_COARSE_STEP = 0.5
# Added to whitened moments, so that those of one word have a Cholesky factor.
_RIDGE = 1e-4


@lru_cache(maxsize=4)
def _whitening(background: Background) -> tuple[Array, Array]:
    """Return the factor of the background's raw moments, and its inverse.

    The constant comes first, so that whitening also centers.
    """
    moments = background.raw_moments[::-1, ::-1].astype(np.float64)
    factor = np.linalg.cholesky(moments + _RIDGE * np.eye(len(moments)))[::-1]
    return factor, np.linalg.inv(factor)


@cache
def _lower_triangle(size: int) -> Array:
    return np.flatnonzero(np.tri(size))


@kernel()
def _restore_sums(
    codes: Array,
    root_step: np.float32,
    shift_step: np.float32,
    centers: Array,
    scales: Array,
    sums: Array,
) -> None:
    """Fill one band's `sums` from its two sections, which `codes` begins with."""
    n_components, width = centers.shape
    for k in range(n_components):
        root = root_step * codes[k]
        shifts = codes[n_components + k * width :]
        for j in range(width):
            shift = shift_step * shifts[j] * scales[k, j]
            sums[k, j] = root * (shift + root * centers[k, j])
        sums[k, width] = root * root


def _rounded(values: Array, share: float = 0.0) -> tuple[Array, np.float32]:
    """Round to int8, in steps of `share` of the typical value, or the finest."""
    values = values.ravel()
    typical = np.sqrt(values @ values / max(np.count_nonzero(values), 1))
    step = np.float32(max(np.abs(values).max() / _LEVELS, share * typical) or 1)
    return np.rint(values / step).astype(np.int8), step


def pack_speech(speech: Speech, background: Background, fine: bool) -> Array:
    """Return `speech` as an array of bytes."""
    sections = []
    for space, sums in zip(background.spaces, speech.sums, strict=True):
        counts = sums[:, -1:]
        codes, step = _rounded(np.sqrt(counts))
        roots = step * codes[:, None]
        shifts = (sums[:, :-1] - counts * space.centers) / space.scales
        shifts *= np.divide(1, roots, out=np.zeros_like(roots), where=roots > 0)
        sections += [(codes, step), _rounded(shifts, 0 if fine else _COARSE_STEP)]
    inverse = _whitening(background)[1]
    values, axes = np.linalg.eigh(inverse @ speech.moments @ inverse.T)
    white = (axes * np.maximum(values / speech.n_frames, _RIDGE)) @ axes.T
    sections.append(
        _rounded(np.linalg.cholesky(white).take(_lower_triangle(len(white))))
    )
    header = np.array([speech.n_frames, *(step for _, step in sections)], "<f4")
    deflater = zlib.compressobj(1, strategy=zlib.Z_HUFFMAN_ONLY)
    body = [
        deflater.compress(c.data) + deflater.flush(zlib.Z_BLOCK) for c, _ in sections
    ]
    return np.frombuffer(
        b"".join([header.tobytes(), *body, deflater.flush()]), np.uint8
    )


def unpack_speech(packed: Array, background: Background) -> Speech:
    """Undo `pack_speech`. An array of floats is the flattened statistics."""
    shapes = [space.centers.shape for space in background.spaces]
    factor = _whitening(background)[0]
    if packed.dtype.kind == "f":
        *sums, moments = np.split(packed, np.cumsum([k * (d + 1) for k, d in shapes]))
        bands = (one.reshape(k, -1) for one, (k, _) in zip(sums, shapes, strict=True))
        return Speech(tuple(bands), moments.reshape(factor.shape))

    lower = _lower_triangle(len(factor))
    sizes = [size for k, d in shapes for size in (k, k * d)] + [len(lower)]
    n_frames, *steps = header = np.frombuffer(packed, "<f4", 1 + len(sizes))
    try:
        body = zlib.decompressobj().decompress(packed[header.nbytes :].data, sum(sizes))
    except zlib.error:
        body = b""
    if len(body) != sum(sizes) or not ((header > 0) & (header < np.inf)).all():
        raise ValueError("A voiceprint is damaged. Forget and enroll its speaker.")
    codes, sums = np.frombuffer(body, np.int8), []
    for band, space in enumerate(background.spaces):
        sums.append(np.empty(np.add(space.centers.shape, (0, 1)), np.float32))
        root_step, shift_step = steps[2 * band : 2 * band + 2]
        _restore_sums(
            codes, root_step, shift_step, space.centers, space.scales, sums[-1]
        )
        codes = codes[sums[-1].size :]
    white = np.zeros(factor.shape)
    white.ravel()[lower] = codes
    root = factor @ white
    moments = root @ root.T
    moments *= n_frames / moments[-1, -1]
    return Speech(tuple(sums), moments.astype(np.float32))
