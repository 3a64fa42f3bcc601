"""Which frames of a recording are speech, and not silence, a tone or a noise."""

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

from .._typing import Array
from ._activity import detect_activity
from ._frames import band_means, quantile

_SILENCE_DB = 40.0
_TINY = np.finfo(np.float32).tiny
# About this many frames, evenly spread, stand for all of them.
_PROBE_FRAMES = 50
_SHAPE_EDGES = (100, 300, 500, 700, 950, 1200, 1500, 1850, 2250, 2700, 3200, 3800)
# The spectral shape of speech strays 3 dB or more from its median; that of noise, 1.
_MIN_MOVEMENT_DB = 1.5
# A tone or two hold all but this share of a frame's power in this many bins.
_TONE_BINS, _TONE_REST = 12, 0.01
# A beep keeps its energy for (frames, within a ratio, with a rest under). A vowel can
# come near, so a short beep has to be pure; a long one may beat, or lie in noise.
_BEEPS = (7, 1.07, 0.002), (33, 1.35, 0.05)
# For this many frames, the shape of a noise changes by less than this within a lag.
_NOISE_FRAMES, _NOISE_CHANGE_DB, _LAG_FRAMES = 101, 1.6, 10
# What is left between tones and noises is their edges, unless it is this long.
_LEFTOVER_FRAMES = 25


def probe(power: Array, active: Array) -> Array:
    """Return a few of the active frames."""
    rows = np.flatnonzero(active)
    return power[rows[:: max(1, len(rows) // _PROBE_FRAMES)]]


def _rest(power: Array) -> Array:
    """Return the share of each frame's power that is not in its strongest bins."""
    power = np.sort(power, axis=1) + _TINY
    return np.asarray(power[:, :-_TONE_BINS].sum(axis=1) / power.sum(axis=1))


def _shapes(power: Array, active: Array) -> Array:
    """Return the smoothed spectra of the active frames in dB, less their level."""
    bands = (power @ band_means(*_SHAPE_EDGES))[active]
    shapes = 10 * np.log10(bands + 1e-3 * bands.max(axis=1, keepdims=True) + _TINY)
    return np.asarray(
        uniform_filter1d(shapes - shapes.mean(1, keepdims=True), 7, axis=0)
    )


def _beeps(power: Array, energy: Array, active: Array) -> Array:
    """Mark the tones, with the frames that overlap their ends."""
    found = np.zeros(len(energy), bool)
    for n_frames, ratio, rest in _BEEPS:
        least = minimum_filter1d(energy, n_frames, mode="constant")
        steady = active & (maximum_filter1d(energy, n_frames) < ratio * least)
        if steady.any():
            steady[steady] = _rest(power[steady]) < rest
            found |= maximum_filter1d(steady, n_frames + 6)
    return found


def _noises(shapes: Array) -> Array:
    """Mark the rows of `shapes` that are in a second or more of one sound."""
    found = np.zeros(len(shapes), bool)
    if len(shapes) > _NOISE_FRAMES + _LAG_FRAMES:
        change = np.mean((shapes[_LAG_FRAMES:] - shapes[:-_LAG_FRAMES]) ** 2, axis=1)
        change = uniform_filter1d(change, _NOISE_FRAMES, mode="constant", cval=1e3)
        found[_LAG_FRAMES // 2 : -_LAG_FRAMES // 2] = change < _NOISE_CHANGE_DB**2
        found = maximum_filter1d(found, _NOISE_FRAMES + 2 * _LAG_FRAMES)
    return found


def speech_frames(power: Array, energy: Array, sift: bool = True) -> Array | None:
    """Mark the frames of speech, or return None if there are none.

    With `sift`, tones and noises beside the speech count as silence, so that they
    neither are taken for the voice nor set its level.
    """
    active = detect_activity(energy, silence_db=_SILENCE_DB)
    if not active.any():
        return None
    shapes = _shapes(power, active)
    other = _beeps(power, energy, active)
    other[active] |= _noises(shapes)
    if sift and other.any():
        active = detect_activity(energy * ~other, silence_db=_SILENCE_DB)
        if active.sum() < _LEFTOVER_FRAMES:
            return None
        shapes = _shapes(power, active)
    if quantile(_rest(probe(power, active)), 0.75) < _TONE_REST:
        return None
    movement = np.mean((shapes - quantile(shapes, 0.5)) ** 2, axis=1)
    return active if quantile(movement, 0.8) > _MIN_MOVEMENT_DB**2 else None
