"""Simulated rooms, microphones, noise, clipping and noise gates, for training."""

import numpy as np
from scipy import fft, signal

from .._typing import Array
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
    spectra = signal.stft(samples, nperseg=512)[2]
    power = np.abs(spectra) ** 2 + 1e-20
    noise = np.quantile(power, 0.2, axis=1, keepdims=True) * rng.uniform(4, 20)
    spectra *= np.maximum(power / (power + noise), rng.uniform(0.05, 0.3))
    return np.asarray(signal.istft(spectra, nperseg=512)[1][: len(samples)])


def change_speed(samples: Array, percent: int) -> Array:
    """Stretch speech to `percent` of its length, which lowers pitch and formants."""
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
