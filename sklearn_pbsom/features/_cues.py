"""What tells speech from other sound, measured every 20 ms and free of the gain."""

from functools import cache

import numpy as np

from .._runtime import kernel
from .._typing import Array
from ._frames import FRAMING, band_means

# The spectral shape: 28 bands on a mel-like scale below 3.7 kHz, and 3 above.
_EDGES = (*(np.geomspace(60 + 900, 3700 + 900, 29) - 900).tolist(), 4600, 5800, 7400)
_N_LOW_BANDS = 28
# Harmonics are looked for in these bins, up to 3 kHz, which make three ranges.
_FINE, _RANGE_BINS = slice(2, 98), 32
# Pitches in Hz, in groups of which only the best is kept.
_PITCHES, _GROUP = np.geomspace(75, 900, 96), 8
# Steps of 20 ms after which a note still has its harmonics, and a voice has moved on.
_LAGS = 2, 5, 12
# A level is compared with the loudest and the quietest within this many steps.
_REACH = 25
# Shares of a step's mean power that are added to bands and bins, to fill holes.
_BAND_FLOOR, _BIN_FLOOR = 1e-4, 1e-3
_NO_POWER = 1e-30

_N_SHAPE, _N_GROUPS = len(_EDGES) - 1, len(_PITCHES) // _GROUP
N_CUES = _N_SHAPE + _N_GROUPS + 3 * (1 + len(_LAGS)) + 3


@cache
def _ripple_and_combs() -> Array:
    """Return what turns a log spectrum into its ripple and each pitch's salience."""
    hertz = FRAMING.frequencies[_FINE]
    smooth = np.exp(-0.5 * ((hertz[:, None] - hertz) / 180) ** 2)
    ripple = np.eye(len(hertz)) - smooth / smooth.sum(axis=0)
    combs = np.cos(2 * np.pi * hertz[:, None] / _PITCHES) / (1 + hertz[:, None] / 800)
    return np.hstack((ripple, ripple @ combs / 20)).astype(np.float32)


@kernel("reassoc", "contract")
def _harmonic_cues(fine: Array, out: Array) -> None:
    """Fill in the pitch saliences, and the ripple's depth and persistence."""
    n_steps = len(fine)
    for t in range(n_steps):
        for group in range(_N_GROUPS):
            first = 3 * _RANGE_BINS + group * _GROUP
            best = fine[t, first]
            for pitch in range(first + 1, first + _GROUP):
                best = max(best, fine[t, pitch])
            out[t, group] = best
        column = _N_GROUPS
        for lag in (0, *_LAGS):
            # Near the start there is no past, which counts as no likeness.
            now, then = fine[t], fine[max(t - lag, 0)]
            for part in range(3):
                product = np.float32(0)
                for k in range(part * _RANGE_BINS, (part + 1) * _RANGE_BINS):
                    product += now[k] * then[k]
                root = np.sqrt(abs(product) / _RANGE_BINS) * (t >= lag)
                out[t, column] = root if product > 0 else -root
                column += 1


@kernel()
def _level_cues(levels: Array, out: Array) -> None:
    """Fill in how far each log level is from the peak, the floor and the last."""
    for t in range(len(levels)):
        high = low = levels[t]
        for near in range(max(t - _REACH, 0), min(t + _REACH + 1, len(levels))):
            high, low = max(high, levels[near]), min(low, levels[near])
        out[t, 0] = min(high - levels[t], 12.0) / 3
        out[t, 1] = min(levels[t] - low, 9.0) / 3
        out[t, 2] = max(min(levels[t] - levels[max(t - 1, 0)], 4.0), -4.0)


def cues(power: Array) -> Array:
    """Turn spectra (n_frames, 257) into cues (ceil(n_frames / 2), N_CUES)."""
    steps = power[::2].copy()
    steps[: len(power) // 2] += power[1::2]
    bands = steps @ band_means(*_EDGES)
    level = bands[:, :_N_LOW_BANDS].mean(axis=1, keepdims=True) + np.float32(_NO_POWER)
    out = np.empty((len(steps), N_CUES), np.float32)
    out[:, :_N_SHAPE] = np.log(bands / level + np.float32(_BAND_FLOOR)) / 2 + 1
    fine = np.log(steps[:, _FINE] / level + np.float32(_BIN_FLOOR))
    _harmonic_cues(fine @ _ripple_and_combs(), out[:, _N_SHAPE:-3])
    _level_cues(np.log(level[:, 0]), out[:, -3:])
    return out
