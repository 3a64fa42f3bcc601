"""The frames in which speech is detected and described: 100 a second, at 16 kHz."""

from functools import cache

import numpy as np

from .._typing import Array
from ._spectra import Framing

FRAMING = Framing(sample_rate=16000, frame_length=0.025, frame_step=0.01)
FRAMES_PER_SECOND = 100


@cache
def band_means(*edges: float) -> Array:
    """Return the matrix that averages power between consecutive `edges` in Hz."""
    bands = np.digitize(FRAMING.frequencies, edges)[:, None] == range(1, len(edges))
    return np.asarray(bands / bands.sum(axis=0), np.float32)


def quantile(values: Array, share: float) -> Array:
    """Return a quantile along the first axis, at a tenth of NumPy's overhead."""
    return np.asarray(np.sort(values, axis=0)[round(share * (len(values) - 1))])


def runs(mask: Array) -> Array:
    """Return the start and stop of each run of True, of shape (n_runs, 2)."""
    padded = np.concatenate(([False], mask, [False]))
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)
