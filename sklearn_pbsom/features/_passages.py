"""A recording as a stream of passages of speech, each with its bandwidth."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from .._typing import Array
from ..audio import Audio, Waveform, describe_audio, stream_audio
from ._detector import Detection, detect_sound, detect_speech
from ._frames import FRAMING, band_means, quantile
from ._spectra import power_spectra

# A longer recording is cut, in a pause, into passages of at least half this length.
_MAX_FRAMES = 6000
_PAUSE_FRAMES = 50
# This share of the mean power is added to every bin: codecs and gates leave holes.
POWER_FLOOR = 1e-4
_NO_POWER = 1e-30
# No frame counts in the level for more than this many times the 90th percentile.
_MAX_PEAK = 10
# About this many frames, evenly spread, stand for all of them.
_PROBE_FRAMES = 50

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
    samples : ndarray of shape (n_samples,)
        The passage's own sound at 16 kHz, as recorded. Frame ``t`` is the 400 samples
        from ``160 * t`` on; the last frame of a recording may have fewer.
    power : ndarray of shape (n_frames, 257)
        Spectra, scaled so that the active ones have a mean of 1 below 3.7 kHz.
    active : ndarray of shape (n_frames,)
        The frames that tell of the voice: speech and the breaths beside it, but no
        silence, music or noise.
    speech : ndarray of shape (n_frames,)
        The frames in which somebody is talking, with the brief stops inside a phrase.
    """

    start: int
    samples: Array
    power: Array
    active: Array
    speech: Array

    def excerpt(self, frames: Array) -> "Passage":
        """Join some frames, not all inactive, and scale them to their own level."""
        size = len(self.active) * FRAMING.n_step
        samples = self.samples[:size].reshape(-1, FRAMING.n_step)[frames].ravel()
        power, active = self.power[frames], self.active[frames]
        # The floor comes off only in part, so that a faint voice keeps some power.
        power -= np.float32(0.999 * POWER_FLOOR)
        _scale(power, _level(power, active))
        start = self.start + int(frames[0])
        return Passage(start, samples, power, active, self.speech[frames])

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
        rows = np.flatnonzero(self.active)
        probes = self.power[rows[:: max(1, len(rows) // _PROBE_FRAMES)]]
        ripple = np.diff(np.log(probes), axis=1)
        low, high = ripple[:, 16:96], -ripple[:, ::-1][:, 16:96]
        norms = np.linalg.norm(low) * np.linalg.norm(high)
        return bool(np.sum(low * high) < _MAX_MIRRORING * norms)


def stretches(
    audio: Audio, input_rate: float | None, name: str
) -> Iterator[tuple[Array, Array, Array]]:
    """Yield the samples, power and energy of stretches of bounded length."""
    sound: list[Array] = []

    def kept() -> Iterator[Waveform]:
        rate = FRAMING.sample_rate
        for block in stream_audio(
            audio, sample_rate=rate, input_rate=input_rate, name=name
        ):
            sound.append(block.samples)
            yield block

    def take(n_frames: int) -> Array:
        """Remove and return the samples of the next frames, joining no others."""
        size = (n_frames - 1) * FRAMING.n_step + FRAMING.n_window
        count = int(np.searchsorted(np.cumsum([len(x) for x in sound]), size)) + 1
        samples = np.concatenate(sound[:count]) if sound[1:count] else sound[0]
        sound[:count] = [samples[n_frames * FRAMING.n_step :]]
        return samples[:size]

    held: list[tuple[Array, Array]] = []
    # With blocks this long a usual clip is just one, and needs no joining.
    for block in power_spectra(kept(), FRAMING, _MAX_FRAMES // 4):
        held.append(block)
        if sum(len(energy) for _, energy in held) > 1.25 * _MAX_FRAMES:
            power, energy = map(np.concatenate, zip(*held, strict=True))
            loudness = uniform_filter1d(energy.astype(np.float64), _PAUSE_FRAMES)
            cut = _MAX_FRAMES // 2 + loudness[_MAX_FRAMES // 2 : _MAX_FRAMES].argmin()
            yield take(int(cut)), power[:cut], energy[:cut]
            held = [(power[cut:], energy[cut:])]
    power, energy = (
        map(np.concatenate, zip(*held, strict=True)) if held[1:] else held[0]
    )
    yield take(len(energy)), power, energy


def _level(power: Array, active: Array) -> float:
    """Return the mean power of the active frames, in which no burst counts fully."""
    levels = (power @ band_means(0, 3700))[active, 0]
    return float(np.minimum(levels, _MAX_PEAK * quantile(levels, 0.9)).mean())


def _scale(power: Array, level: float) -> None:
    power *= np.float32(1 / level)
    power += np.float32(POWER_FLOOR)


def _passage(
    start: int, samples: Array, power: Array, found: Detection | None
) -> Passage | None:
    """Return frames as a passage, or None if they hold no speech. Scales `power`."""
    if found is None or (level := _level(power, found.active)) < _NO_POWER:
        return None
    _scale(power, level)
    return Passage(start, samples, power, *found)


def passages(
    audio: Audio,
    *,
    input_rate: float | None = None,
    name: str | None = None,
    all_speech: bool = False,
) -> Iterator[Passage]:
    """Yield the passages of a recording that hold speech, in constant memory.

    A passage is at most 75 s long, and ends in a pause where there is one.

    Parameters
    ----------
    audio : Audio
        A path, a :class:`Clip`, an array or ``(samples, rate)``.
    input_rate : float, optional
        Samples per second of a bare array.
    name : str, optional
        What errors call the recording.
    all_speech : bool, default=False
        The recording is known to hold no other sound, so drop only its silence.

    Yields
    ------
    Passage
        The next one that has any speech.
    """
    start = 0
    for samples, power, energy in stretches(
        audio, input_rate, name or describe_audio(audio)
    ):
        found = detect_sound(energy) if all_speech else detect_speech(power, energy)
        if passage := _passage(start, samples, power, found):
            yield passage
        start += len(energy)
