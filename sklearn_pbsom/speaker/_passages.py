"""A recording as a stream of passages of speech, each with its bandwidth."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.ndimage import uniform_filter1d

from ..features import Audio, Framing, detect_activity, power_spectra, stream_audio
from ._space import Array

FRAMING = Framing(sample_rate=16000, frame_length=0.025, frame_step=0.01)

# A longer recording is cut, in a pause, into passages of at least half this length.
_MAX_FRAMES = 6000
_PAUSE_FRAMES = 50
_SILENCE_DB = 40.0
# This share of the mean power is added to every bin: codecs and gates leave holes.
_POWER_FLOOR = 1e-4
_NO_POWER = 1e-30
# About this many frames, evenly spread, answer the questions of tone and aliasing.
_PROBE_FRAMES = 50

# The spectral shape of speech strays 3 dB or more from its median; that of noise, 1.
_MIN_MOVEMENT_DB = 1.5
# A tone or two hold all but this share of a frame's power in this many bins.
_TONE_BINS, _TONE_REST = 12, 0.01
# The top of a wide band is at most this far below the middle, rises and falls by
# at least this much, and is no mirror image of the bottom.
_MAX_DROP_DB, _MIN_RANGE_DB, _MAX_MIRRORING = 28.0, 6.0, 0.4


@cache
def _band_means(*edges: float) -> Array:
    """Return the matrix that averages power between consecutive `edges` in Hz."""
    bands = np.digitize(FRAMING.frequencies, edges)[:, None] == range(1, len(edges))
    return np.asarray(bands / bands.sum(axis=0), np.float32)


def _quantile(values: Array, share: float) -> Array:
    """Return a quantile along the first axis, at a tenth of NumPy's overhead."""
    return np.asarray(np.sort(values, axis=0)[round(share * (len(values) - 1))])


@dataclass(frozen=True, eq=False)
class Passage:
    """Consecutive frames of a recording, some of which hold sound.

    Attributes
    ----------
    start : int
        Number of the first frame in the recording; there are 100 a second.
    power : ndarray of shape (n_frames, 257)
        Spectra, scaled so that the active ones have a mean of 1 below 3.7 kHz.
    active : ndarray of shape (n_frames,)
        False for the frames of silence.
    """

    start: int
    power: Array
    active: Array

    def _probe(self) -> Array:
        rows = np.flatnonzero(self.active)
        return self.power[rows[:: max(1, len(rows) // _PROBE_FRAMES)]]

    def is_speech(self) -> bool:
        """Tell speech from tones, which are sparse, and noise, which is steady."""
        probe = np.sort(self._probe(), axis=1)
        rest = probe[:, :-_TONE_BINS].sum(axis=1) / probe.sum(axis=1)
        if _quantile(rest, 0.75) < _TONE_REST:
            return False
        edges = (100, 300, 500, 700, 950, 1200, 1500, 1850, 2250, 2700, 3200, 3800)
        bands = (self.power @ _band_means(*edges))[self.active]
        shapes = 10 * np.log10(bands + 1e-3 * bands.max(axis=1, keepdims=True))
        shapes = uniform_filter1d(shapes - shapes.mean(1, keepdims=True), 7, axis=0)
        movement = np.mean((shapes - _quantile(shapes, 0.5)) ** 2, axis=1)
        return bool(_quantile(movement, 0.8) > _MIN_MOVEMENT_DB**2)

    def is_wide(self) -> bool:
        """Tell whether the voice reaches past 6 kHz, whatever the file's rate."""
        bands = self.power @ _band_means(2500, 3500, 4200, 5000, 6100, 6800)
        middle, _, upper, _, top = 10 * np.log10(bands[self.active].mean(axis=0))
        if top < max(middle, upper) - _MAX_DROP_DB:
            return False
        # Hiss that was added to telephone speech does not follow the voice.
        levels = 10 * np.log10(bands[:, -1])
        if _quantile(levels, 0.98) - _quantile(levels, 0.1) < _MIN_RANGE_DB:
            return False
        # Crude upsampling from 8 kHz reflects each harmonic about 4 kHz.
        ripple = np.diff(np.log(self._probe()), axis=1)
        low, high = ripple[:, 16:96], -ripple[:, ::-1][:, 16:96]
        norms = np.linalg.norm(low) * np.linalg.norm(high)
        return bool(np.sum(low * high) < _MAX_MIRRORING * norms)


def stretches(
    audio: Audio, input_rate: float | None, name: str
) -> Iterator[tuple[Array, Array]]:
    """Yield the power and energy of consecutive stretches of bounded length."""
    samples = stream_audio(
        audio, sample_rate=FRAMING.sample_rate, input_rate=input_rate, name=name
    )
    held: list[tuple[Array, Array]] = []
    for block in power_spectra(samples, FRAMING):
        held.append(block)
        if sum(len(energy) for _, energy in held) > 1.25 * _MAX_FRAMES:
            power, energy = map(np.concatenate, zip(*held, strict=True))
            loudness = uniform_filter1d(energy.astype(np.float64), _PAUSE_FRAMES)
            cut = _MAX_FRAMES // 2 + loudness[_MAX_FRAMES // 2 : _MAX_FRAMES].argmin()
            yield power[:cut], energy[:cut]
            held = [(power[cut:], energy[cut:])]
    power, energy = map(np.concatenate, zip(*held, strict=True))
    yield power, energy


def passage_of(power: Array, energy: Array, start: int = 0) -> Passage | None:
    """Return frames as a passage, or None if they hold no speech. Scales `power`."""
    active = detect_activity(energy, silence_db=_SILENCE_DB)
    total = active.astype(np.float32) @ power @ _band_means(0, 3700)
    level = total.item() / max(active.sum(), 1)
    if level < _NO_POWER:
        return None
    power *= np.float32(1 / level)
    power += np.float32(_POWER_FLOOR)
    passage = Passage(start, power, active)
    return passage if passage.is_speech() else None


def passages(audio: Audio, input_rate: float | None, name: str) -> Iterator[Passage]:
    """Yield the passages of `audio` that hold speech, in constant memory."""
    start = 0
    for power, energy in stretches(audio, input_rate, name):
        if passage := passage_of(power, energy, start):
            yield passage
        start += len(energy)
