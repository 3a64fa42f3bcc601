"""Simulated rooms, microphones, noise, clipping and noise gates."""

from typing import Any, Self

import numpy as np
from scipy import fft
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_random_state

from .._runtime import parallel_map
from .._typing import Array
from ..audio import Audio, Waveform, check_audio_list, read_audio
from ._frames import FRAMING

_RATE = FRAMING.sample_rate
_ECHO_SAMPLES = _RATE // 2


def _wavy_gain(
    frequencies: Array, n_knots: int, decibels: float, rng: np.random.Generator
) -> Array:
    """Draw an amplitude response whose knots are evenly spaced in mels."""
    mels = np.log1p(frequencies / 700)
    knots = np.linspace(0, mels[-1], n_knots)
    return np.asarray(
        10 ** (np.interp(mels, knots, rng.normal(0, decibels, n_knots)) / 20)
    )


def _room(rng: np.random.Generator) -> Array:
    """Draw an impulse response: the direct sound, a gap, and decaying noise."""
    seconds = np.arange(_ECHO_SAMPLES) / _RATE
    response = rng.standard_normal(_ECHO_SAMPLES)
    response *= 10 ** (-3 * seconds / rng.uniform(0.1, 0.8))
    response[: rng.integers(16, 100)] = 0
    response *= 10 ** (-rng.uniform(-8, 15) / 20) / np.linalg.norm(response)
    response[0] = 1
    return response.astype(np.float32)


def _gate(samples: Array, rng: np.random.Generator) -> Array:
    """Turn down what is near the noise floor, as an editor's noise removal does."""
    from scipy import signal  # Slow to import, and only simulations need it.

    spectra = signal.stft(samples, nperseg=512)[2]
    power = np.abs(spectra) ** 2 + 1e-20
    noise = np.quantile(power, 0.2, axis=1, keepdims=True) * rng.uniform(4, 20)
    spectra *= np.maximum(power / (power + noise), rng.uniform(0.05, 0.3))
    return np.asarray(signal.istft(spectra, nperseg=512)[1][: len(samples)])


def change_speed(samples: Array, percent: int) -> Array:
    """Stretch speech to `percent` of its length, which lowers pitch and formants."""
    from scipy import signal

    return np.asarray(signal.resample_poly(samples, percent, 100), np.float32)


def through_random_channel(samples: Array, rng: np.random.Generator) -> Array:
    """Return 16 kHz speech as another room and microphone might have recorded it."""
    size = fft.next_fast_len(len(samples) + _ECHO_SAMPLES, real=True)
    frequencies = fft.rfftfreq(size, 1 / _RATE)
    spectrum = fft.rfft(samples, size)
    if rng.random() < 0.6:
        spectrum *= fft.rfft(_room(rng), size)
    spectrum *= _wavy_gain(frequencies, int(rng.integers(5, 20)), 6, rng)
    # Microphones lose the lowest notes, and a telephone line more, and more steeply.
    edge, order = (
        (rng.uniform(20, 200), 4)
        if rng.random() < 0.75
        else (rng.uniform(150, 350), 10)
    )
    spectrum /= np.sqrt(1 + (edge / (frequencies + 1)) ** order)
    if rng.random() < 0.7:
        noise = rng.standard_normal(2 * len(spectrum), np.float32).view(np.complex64)
        noise *= _wavy_gain(frequencies, 8, 4, rng) / (frequencies + 50) ** rng.random()
        level = np.linalg.norm(spectrum) * 10 ** (-rng.uniform(5, 35) / 20)
        spectrum += noise * (level / np.linalg.norm(noise))
    heard = np.asarray(fft.irfft(spectrum, size)[: len(samples)])
    if rng.random() < 0.2:  # Recorded too loud.
        limit = np.abs(heard).max() / rng.uniform(2, 12)
        heard = np.clip(heard, -limit, limit)
    return _gate(heard, rng) if rng.random() < 0.3 else heard


class ChannelSimulator(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Play recordings through random rooms, microphones and noise.

    Each recording gets a channel of its own: an uneven frequency response without the
    lowest notes, often an echo of up to 0.8 s and noise 5 to 35 dB below the speech,
    and sometimes clipping or a noise gate. Nothing is learned, so `transform` works
    without `fit`.

    Parameters
    ----------
    random_state : int or RandomState, default=None
        Seeds the channels. With an integer, a recording's channel depends on its place
        in the list alone.
    input_rate : float, default=None
        Rate in Hz of bare arrays. Other forms of audio carry their own.
    n_jobs : int, default=None
        Recordings to work on at once; -1 for one on each core.

    Examples
    --------
    >>> from sklearn_pbsom.datasets import make_speakers
    >>> voices = make_speakers(2, duration=1, random_state=0)
    >>> samples, rate = ChannelSimulator(random_state=0).transform(voices.data)[0]
    >>> samples.shape, rate
    ((16000,), 16000)
    """

    def __init__(
        self,
        *,
        random_state: int | np.random.RandomState | None = None,
        input_rate: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.random_state = random_state
        self.input_rate = input_rate
        self.n_jobs = n_jobs

    def fit(self, X: Any = None, y: object = None) -> Self:
        """Do nothing; present for pipelines."""
        return self

    def transform(self, X: Any) -> list[Waveform]:
        """Simulate another recording of each.

        Parameters
        ----------
        X : list of audio
            Each item is anything that :func:`read_audio` takes.

        Returns
        -------
        list of Waveform
            As long and as loud at the peak as the recordings. They are at 16 kHz, or
            at their own rate if that is lower, so a telephone call stays narrow.
        """
        recordings = check_audio_list(X)
        rng = check_random_state(self.random_state)
        seeds = rng.randint(2**31 - 1, size=len(recordings)).tolist()
        jobs = list(zip(recordings, seeds, strict=True))
        return parallel_map(self._simulate, jobs, n_jobs=self.n_jobs)

    def _simulate(self, job: tuple[Audio, int]) -> Waveform:
        own = read_audio(job[0], sample_rate=None, input_rate=self.input_rate)
        samples = read_audio(own, sample_rate=_RATE).samples
        heard = through_random_channel(samples, np.random.default_rng(job[1]))
        heard, rate = read_audio((heard, _RATE), sample_rate=min(own.rate, _RATE))
        gain = np.abs(samples).max() / (np.abs(heard).max() or 1)
        return Waveform(heard * gain, rate)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array = False
        tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = []
        return tags
