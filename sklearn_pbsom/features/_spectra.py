"""Samples to the power spectra of overlapping frames, block by block."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._runtime import kernel
from .._typing import Float32Array
from ..audio._inputs import Waveform
from ._fft import short_time_power

# Frames in a block. Larger blocks lose more in page faults than they save.
_BLOCK_FRAMES = 256
# A mean this many standard errors from zero is a DC offset and not chance.
_OFFSET_STANDARD_ERRORS = 4.0
# Resampling leaves up to this share of a constant's power as ripple, which is no sound.
_RIPPLE = 1e-8


@dataclass(frozen=True)
class Framing:
    """How samples are cut into Hamming-windowed frames.

    The fields are the parameters of :class:`MFCC` that have the same names.
    """

    sample_rate: int = 16000
    frame_length: float = 0.025
    frame_step: float = 0.01
    preemphasis: float = 0.95
    remove_dc: bool = True

    @property
    def n_window(self) -> int:
        """Samples in a frame."""
        return int(self.frame_length * self.sample_rate + 0.5)

    @property
    def n_step(self) -> int:
        """Samples between the starts of consecutive frames."""
        return int(self.frame_step * self.sample_rate + 0.5)

    @property
    def n_fft(self) -> int:
        """Length of the transform: 512, or the next power of two that holds a frame."""
        return max(512, 1 << (self.n_window - 1).bit_length())

    @property
    def frequencies(self) -> NDArray[np.float64]:
        """Hz of each bin of a power spectrum."""
        return np.linspace(0.0, self.sample_rate / 2, self.n_fft // 2 + 1)


class Spectra(NamedTuple):
    """A block of consecutive frames.

    Attributes
    ----------
    power : ndarray of shape (n_frames, n_fft // 2 + 1)
        Squared magnitudes over `n_fft`, after pre-emphasis and the window.
    energy : ndarray of shape (n_frames,)
        Variance of each frame's samples as recorded.
    """

    power: Float32Array
    energy: Float32Array


# The kernels allow "reassoc" so that their sums vectorize; their input is finite.
@kernel("reassoc", "contract")
def _dc_offset(samples: Float32Array) -> float:
    """Return the mean of the samples, digital silence aside, or 0 if it is chance."""
    total, squares, count = 0.0, 0.0, 0
    for i in range(len(samples)):
        value = np.float64(samples[i])
        total += value
        squares += value * value
        count += value != 0
    if total * total <= _OFFSET_STANDARD_ERRORS**2 * squares:
        return 0.0
    return total / count


@kernel("reassoc", "contract")
def _prepare(
    samples: Float32Array,
    step: int,
    length: int,
    preemphasis: np.float32,
    offset: np.float32,
    emphasized: Float32Array,
    energy: Float32Array,
) -> None:
    """Fill `emphasized` and `energy`. `samples` begin one before the first frame."""
    current = samples[1:]
    for i in range(len(emphasized)):
        emphasized[i] = (current[i] - offset) - preemphasis * (samples[i] - offset)
    for t in range(len(energy)):
        frame = current[t * step : t * step + length]
        # Measured from one of the samples, so that a constant has exactly no variance.
        origin = frame[0] if len(frame) else np.float32(0)
        total = squares = np.float32(0)
        for i in range(len(frame)):
            total += frame[i] - origin
            squares += (frame[i] - origin) ** 2
        variance = (squares - total * total / max(len(frame), 1)) / length
        energy[t] = variance if variance > _RIPPLE * origin**2 else 0


@lru_cache(maxsize=16)
def _window(n_window: int, n_fft: int) -> Float32Array:
    """Return the Hamming window, scaled so that power comes out divided by n_fft."""
    return np.asarray(np.hamming(n_window) / np.sqrt(n_fft), dtype=np.float32)


def _transform(
    samples: Float32Array, n_frames: int, offset: float, framing: Framing, most: int
) -> Iterator[Spectra]:
    step, window = framing.n_step, _window(framing.n_window, framing.n_fft)
    for first in range(0, n_frames, most):
        count = min(n_frames - first, most)
        part = samples[first * step : (first + count - 1) * step + len(window) + 1]
        signal, energy = (
            np.empty(len(part) - 1, np.float32),
            np.empty(count, np.float32),
        )
        coefficients = np.float32(framing.preemphasis), np.float32(offset)
        _prepare(part, step, len(window), *coefficients, signal, energy)
        power = short_time_power(signal, window, step, count, framing.n_fft)
        yield Spectra(power, energy)


def power_spectra(
    blocks: Iterable[Waveform], framing: Framing, block_frames: int = _BLOCK_FRAMES
) -> Iterator[Spectra]:
    """Turn a stream of samples into a stream of power spectra.

    Frame ``t`` starts at sample ``t * framing.n_step``. The last frame is the first
    to reach the end of the signal, and is padded with zeros.

    Parameters
    ----------
    blocks : iterable of Waveform
        Consecutive blocks at ``framing.sample_rate``, as from :func:`stream_audio`.
    framing : Framing
        How to cut them.
    block_frames : int, default=256
        Most frames to yield at once. The default stays in the processor's cache.

    Yields
    ------
    Spectra
        The next frames.
    """
    window, step = framing.n_window, framing.n_step
    held = None  # samples that later frames need, and one before them
    offset, n_done = 0.0, 0
    stream = iter(blocks)
    upcoming = next(stream, None)
    while upcoming is not None:
        samples, upcoming = upcoming.samples, next(stream, None)
        if held is not None:
            samples = np.concatenate((held, samples))
        if framing.remove_dc:
            offset = _dc_offset(samples)
        if held is None:
            samples = np.concatenate((np.array([offset], np.float32), samples))
        spare = len(samples) - 1 - window
        if upcoming is None:
            n_frames = max(1 - (-spare // step), 0 if n_done else 1)
        else:
            n_frames = max(1 + spare // step, 0)
        yield from _transform(samples, n_frames, offset, framing, block_frames)
        held, n_done = samples[n_frames * step :], n_done + n_frames
