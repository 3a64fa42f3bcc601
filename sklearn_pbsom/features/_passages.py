"""A recording as a stream of passages of speech, each with its bandwidth."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from .._typing import Array
from ..audio import Audio, stream_audio
from ._sounds import FRAMING, band_means, probe, quantile, speech_frames
from ._spectra import power_spectra

# A longer recording is cut, in a pause, into passages of at least half this length.
_MAX_FRAMES = 6000
_PAUSE_FRAMES = 50
# This share of the mean power is added to every bin: codecs and gates leave holes.
POWER_FLOOR = 1e-4
_NO_POWER = 1e-30

# The top of a wide band is at most this far below the middle, rises and falls by
# at least this much, and is no mirror image of the bottom.
_MAX_DROP_DB, _MIN_RANGE_DB, _MAX_MIRRORING = 28.0, 6.0, 0.4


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
        False for the frames of silence, tones and noise.
    """

    start: int
    power: Array
    active: Array

    def is_wide(self) -> bool:
        """Tell whether the voice reaches past 6 kHz, whatever the file's rate."""
        bands = self.power @ band_means(2500, 3500, 4200, 5000, 6100, 6800)
        middle, _, upper, _, top = 10 * np.log10(bands[self.active].mean(axis=0))
        if top < max(middle, upper) - _MAX_DROP_DB:
            return False
        # Hiss that was added to telephone speech does not follow the voice.
        levels = 10 * np.log10(bands[:, -1])
        if quantile(levels, 0.98) - quantile(levels, 0.1) < _MIN_RANGE_DB:
            return False
        # Crude upsampling from 8 kHz reflects each harmonic about 4 kHz.
        ripple = np.diff(np.log(probe(self.power, self.active)), axis=1)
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
    # With blocks this long a usual clip is just one, and needs no joining.
    for block in power_spectra(samples, FRAMING, _MAX_FRAMES // 4):
        held.append(block)
        if sum(len(energy) for _, energy in held) > 1.25 * _MAX_FRAMES:
            power, energy = map(np.concatenate, zip(*held, strict=True))
            loudness = uniform_filter1d(energy.astype(np.float64), _PAUSE_FRAMES)
            cut = _MAX_FRAMES // 2 + loudness[_MAX_FRAMES // 2 : _MAX_FRAMES].argmin()
            yield power[:cut], energy[:cut]
            held = [(power[cut:], energy[cut:])]
    power, energy = (
        map(np.concatenate, zip(*held, strict=True)) if held[1:] else held[0]
    )
    yield power, energy


def passage_of(
    power: Array, energy: Array, start: int = 0, sift: bool = True
) -> Passage | None:
    """Return frames as a passage, or None if they hold no speech. Scales `power`."""
    active = speech_frames(power, energy, sift)
    if active is None:
        return None
    total = active.astype(np.float32) @ power @ band_means(0, 3700)
    level = total.item() / active.sum()
    if level < _NO_POWER:
        return None
    power *= np.float32(1 / level)
    power += np.float32(POWER_FLOOR)
    return Passage(start, power, active)


def passages(
    audio: Audio, input_rate: float | None, name: str, sift: bool = True
) -> Iterator[Passage]:
    """Yield the passages of `audio` that hold speech, in constant memory.

    `sift` is that of `speech_frames`.
    """
    start = 0
    for power, energy in stretches(audio, input_rate, name):
        if passage := passage_of(power, energy, start, sift):
            yield passage
        start += len(energy)
