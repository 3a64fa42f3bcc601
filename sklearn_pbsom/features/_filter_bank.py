"""Log mel energies as Kaldi defines them, which neural voice encoders expect."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import rfft

from .._typing import Array, Float32Array

_RATE, _WINDOW, _STEP, _FFT = 16000, 400, 160, 512  # Hz, and samples.
_PREEMPHASIS = np.float32(0.97)
_POVEY = (np.hanning(_WINDOW) ** 0.85).astype(np.float32)
# The edges of the bank and the margin round a frame's step are those of sherpa-onnx.
_LOW_HZ, _HIGH_HZ, _MARGIN = 20, 7600, 120


@cache
def _triangles(n_filters: int) -> Float32Array:
    """Return the filters, (257, n_filters), which are triangular in mels."""
    mels = np.log1p(np.fft.rfftfreq(_FFT, 1 / _RATE) / 700)
    low, high = np.log1p(_LOW_HZ / 700), np.log1p(_HIGH_HZ / 700)
    edges, width = np.linspace(low, high, n_filters + 2, retstep=True)
    heights = 1 - np.abs(mels[:, None] - edges[1:-1]) / width
    return np.asarray(np.maximum(heights, 0), np.float32)


def log_mel_energies(
    samples: Float32Array, frames: Array, n_filters: int = 80
) -> Float32Array:
    """Compute some frames of Kaldi's ``compute-fbank-feats``, without dither.

    Parameters
    ----------
    samples : ndarray of shape (n_samples,)
        float32 at 16 kHz.
    frames : ndarray of shape (n_frames,)
        Numbers of the frames. Frame ``t`` is the 400 samples centered on the step
        from ``160 * t``, mirrored at the ends as with ``--snip-edges=false``.
    n_filters : int, default=80
        Number of mel filters.

    Returns
    -------
    ndarray of shape (n_frames, n_filters)
        Natural logarithms, float32.
    """
    samples = np.pad(samples, (_MARGIN, _WINDOW), mode="symmetric")
    cut = sliding_window_view(samples, _WINDOW)[::_STEP][frames]
    cut -= cut.mean(axis=1, keepdims=True)
    padded = np.zeros((len(frames), _FFT), np.float32)
    # The window is 0 at the first sample, which has none before it.
    padded[:, 1:_WINDOW] = (cut[:, 1:] - _PREEMPHASIS * cut[:, :-1]) * _POVEY[1:]
    spectra = rfft(padded)
    energies = (spectra.real**2 + spectra.imag**2) @ _triangles(n_filters)
    return np.asarray(np.log(np.maximum(energies, np.finfo(np.float32).eps)))
