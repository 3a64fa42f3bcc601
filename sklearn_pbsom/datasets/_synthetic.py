"""Labelled synthetic voices, for demonstrations and tests."""

from collections.abc import Iterator
from numbers import Integral, Real

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from sklearn.utils import Bunch, check_random_state, check_scalar

from ..features import Waveform
from ._common import Sample, as_bunch
from ._voice import RATE, Array, Voice, babble

_RESPONSE_SAMPLES = 2048
_MICROPHONE_DB = 4.0


def _impulse_response(rng: np.random.Generator) -> Array:
    """Invent a small room and a microphone with a smooth, uneven response."""
    decay = np.exp(-np.arange(_RESPONSE_SAMPLES) / (RATE * rng.uniform(0.01, 0.025)))
    room = rng.standard_normal(_RESPONSE_SAMPLES) * decay
    room *= rng.uniform(0.05, 0.25) / np.linalg.norm(room)
    room = np.concatenate((np.zeros(32), [1.0], room[33:]))
    position = np.linspace(0, 1, _RESPONSE_SAMPLES // 2 + 1)
    decibels = np.interp(
        position**0.5, np.linspace(0, 1, 9), rng.normal(0, _MICROPHONE_DB, 9)
    )
    return np.asarray(irfft(rfft(room) * 10 ** (decibels / 20)))


def _record(
    voice: Voice, n_clips: int, n_samples: int, rng: np.random.Generator
) -> Iterator[Waveform]:
    """Yield clips that share a day, a room, a microphone, a gain and a noise level."""
    voice = voice.on_another_day(rng)
    n_fft = next_fast_len(n_samples + _RESPONSE_SAMPLES, real=True)
    channel = rfft(_impulse_response(rng).astype(np.float32), n_fft)
    noise, peak = 10 ** (-rng.uniform(40, 55) / 20), rng.uniform(0.2, 0.8)
    for _ in range(n_clips):
        speech = babble(voice, n_samples, rng).astype(np.float32)
        samples = irfft(rfft(speech, n_fft) * channel, n_fft)[:n_samples]
        samples += noise * rng.standard_normal(n_samples, dtype=np.float32)
        yield Waveform(samples * (peak / np.abs(samples).max()), RATE)


def make_speakers(
    n_speakers: int = 8,
    *,
    n_recordings: int = 3,
    n_clips: int = 2,
    duration: float = 3.0,
    random_state: int | np.random.RandomState | None = None,
) -> Bunch:
    """Synthesize voices that babble syllables, recorded on different days.

    A speaker is a pitch, a glottal pulse and a vocal tract. Each recording changes
    the voice a little, and has its own room, microphone, gain and noise, so that
    errors occur. Error rates on these voices say nothing about real speech.

    Parameters
    ----------
    n_speakers : int, default=8
        Number of voices.
    n_recordings : int, default=3
        Recordings of each speaker.
    n_clips : int, default=2
        Clips in each recording.
    duration : float, default=3.0
        Seconds in each clip, from 0.1 to 3600.
    random_state : int, RandomState or None, default=None
        An integer gives the same voices and recordings every time, also when more
        speakers, recordings or clips are asked for.

    Returns
    -------
    Bunch
        data : list of (samples, rate)
            float32 at 16 kHz, ordered by speaker, then recording, then clip.
        target : ndarray of shape (n_speakers * n_recordings * n_clips,)
            Names of the speakers: "voice01", "voice02", ...
        groups : ndarray of the same shape
            Names of the recordings: "voice01/take01", ...
        DESCR : str
            A statement that the voices are synthetic.

    Examples
    --------
    >>> voices = make_speakers(2, n_recordings=2, n_clips=1, random_state=0)
    >>> voices.groups.tolist()
    ['voice01/take01', 'voice01/take02', 'voice02/take01', 'voice02/take02']
    >>> samples, rate = voices.data[0]
    >>> len(samples) / rate
    3.0
    """
    check_scalar(n_speakers, "n_speakers", Integral, min_val=1)
    check_scalar(n_recordings, "n_recordings", Integral, min_val=1)
    check_scalar(n_clips, "n_clips", Integral, min_val=1)
    check_scalar(duration, "duration", Real, min_val=0.1, max_val=3600)
    seed = check_random_state(random_state).randint(2**31 - 1)

    samples = []
    for i, rng in enumerate(np.random.default_rng(seed).spawn(n_speakers), 1):
        voice, speaker = Voice.draw(rng), f"voice{i:02d}"
        for take, day in enumerate(rng.spawn(n_recordings), 1):
            samples += [
                Sample(clip, speaker, f"{speaker}/take{take:02d}")
                for clip in _record(voice, n_clips, round(duration * RATE), day)
            ]
    return as_bunch(
        samples,
        f"{n_speakers} synthetic voices from a source-and-filter model, not real "
        f"speech: {n_recordings} recordings each, {n_clips} clips of {duration:g} s.",
    )
