"""Power spectra to cepstra: any number of views from one pass over the audio."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real

import numpy as np
from numpy.typing import NDArray
from python_speech_features import get_filterbanks, lifter
from scipy.fft import dct

from .._runtime import kernel, single_threaded_blas
from .._typing import Float32Array
from ..audio import stream_audio
from ..audio._inputs import Audio, SilentAudioError, describe_audio
from ._activity import detect_activity
from ._spectra import Framing, power_spectra

# What python_speech_features takes the logarithm of where a band has no power.
_NO_POWER = np.finfo(np.float64).eps
# A feature that varies less than this is constant but for rounding.
_MIN_SPREAD = 1e-4


@dataclass(frozen=True)
class CepstralView:
    """One way to turn power spectra into cepstra.

    The fields are the parameters of :class:`MFCC` that have the same names.
    """

    n_mfcc: int = 19
    n_filters: int = 26
    include_c0: bool = False
    scale: str | float = "mel"
    low_freq: float = 0.0
    high_freq: float | None = None
    lifter: float = 22

    def cepstra(self, power: Float32Array, framing: Framing) -> Float32Array:
        """Turn spectra (n_frames, n_bins) into cepstra (n_frames, n_mfcc)."""
        filters, cosines = matrices(self, framing)
        bands = power[:, : len(filters)] @ filters
        if not bands.all():
            bands[bands == 0] = _NO_POWER
        cepstra: Float32Array = np.log(bands, out=bands) @ cosines
        return cepstra


def _filters(view: CepstralView, high: float, framing: Framing) -> NDArray[np.float64]:
    """Return triangles of shape (n_filters, n_bins), evenly spaced on the scale."""
    low, scale = view.low_freq, view.scale
    if scale == "mel":
        n_fft, rate = framing.n_fft, framing.sample_rate
        return np.asarray(get_filterbanks(view.n_filters, n_fft, rate, low, high))
    if scale == "linear":
        corners = np.linspace(low, high, view.n_filters + 2)
    elif isinstance(scale, Real) and 0 < scale < np.inf:
        corners = np.geomspace(low + scale, high + scale, view.n_filters + 2) - scale
    else:
        raise ValueError(
            f"scale has to be 'mel', 'linear' or a knee frequency in Hz, got {scale!r}."
        )
    peaks = np.eye(len(corners))[1:-1]
    return np.array([np.interp(framing.frequencies, corners, peak) for peak in peaks])


@lru_cache(maxsize=64)
def matrices(view: CepstralView, framing: Framing) -> tuple[Float32Array, Float32Array]:
    """Return the filter bank (n_bins in use, n_filters) and the liftered DCT."""
    rate, low = framing.sample_rate, view.low_freq
    high = rate / 2 if view.high_freq is None else view.high_freq
    if not 0 <= low < high <= rate / 2:
        raise ValueError(
            f"The band from low_freq={low!r} to high_freq={high!r} has to rise and "
            f"lie within 0 to {rate / 2:g} Hz, which is half of sample_rate."
        )
    first = 0 if view.include_c0 else 1
    if first + view.n_mfcc > view.n_filters:
        raise ValueError(
            f"n_mfcc={view.n_mfcc} from c{first} needs {first + view.n_mfcc} filters, "
            f"and n_filters={view.n_filters}. Raise n_filters or lower n_mfcc."
        )
    filters = _filters(view, high, framing)
    if not filters.any(axis=1).all():
        raise ValueError(
            f"With n_filters={view.n_filters}, some filters fall between the bins of "
            "the spectrum. Lower n_filters, widen the band or raise frame_length."
        )
    cosines = lifter(dct(np.eye(view.n_filters), norm="ortho"), view.lifter)
    n_bins = np.flatnonzero(filters.any(axis=0))[-1] + 1
    return (
        np.ascontiguousarray(filters.T[:n_bins], dtype=np.float32),
        np.ascontiguousarray(cosines[:, first : first + view.n_mfcc], dtype=np.float32),
    )


@dataclass(frozen=True)
class Analysis:
    """Every frame of a recording, silent or not.

    Attributes
    ----------
    cepstra : list of ndarray of shape (n_frames, n_mfcc)
        One array for each view.
    energy : ndarray of shape (n_frames,)
        Variance of the samples in each frame.
    active : ndarray of shape (n_frames,)
        False for the frames of silence.
    mean_power : ndarray of shape (n_bins,)
        Mean spectrum after pre-emphasis, at ``framing.frequencies``.
    framing : Framing
        How the frames were cut.
    """

    cepstra: list[Float32Array]
    energy: Float32Array
    active: NDArray[np.bool_]
    mean_power: NDArray[np.float64]
    framing: Framing

    @property
    def times(self) -> NDArray[np.float64]:
        """Seconds from the start of the audio to the middle of each frame."""
        starts = np.arange(len(self.active), dtype=np.float64) * self.framing.n_step
        return (starts + self.framing.n_window / 2) / self.framing.sample_rate


def analyze(
    audio: Audio,
    views: Sequence[CepstralView] = (CepstralView(),),
    framing: Framing = Framing(),  # noqa: B008 (it is immutable)
    *,
    silence_db: float = 25.0,
    input_rate: float | None = None,
    name: str | None = None,
) -> Analysis:
    """Decode one recording once, and compute its cepstra in several views.

    Parameters
    ----------
    audio : audio
        Anything that :func:`read_audio` takes.
    views : sequence of CepstralView, default=(CepstralView(),)
        The cepstra to compute.
    framing : Framing, default=Framing()
        How to cut frames.
    silence_db : float, default=25.0
        Frames this many decibels below the level of the speech are not active.
    input_rate : float, default=None
        Rate in Hz of a bare array.
    name : str, default=None
        What errors call the audio; by default ``describe_audio(audio)``.

    Returns
    -------
    Analysis
        All frames, with the mask of the active ones.

    Raises
    ------
    SilentAudioError
        If no frame is active.

    Examples
    --------
    >>> noise = np.random.default_rng(0).normal(size=16000)
    >>> views = [CepstralView(), CepstralView(30, 40, scale="linear")]
    >>> [cepstra.shape for cepstra in analyze((noise, 16000), views).cepstra]
    [(99, 19), (99, 30)]
    """
    name = name or describe_audio(audio)
    blocks = stream_audio(
        audio, sample_rate=framing.sample_rate, input_rate=input_rate, name=name
    )
    parts: list[list[Float32Array]] = [[] for _ in views]
    energies = []
    total_power = np.zeros(framing.n_fft // 2 + 1)
    with single_threaded_blas:
        for power, energy in power_spectra(blocks, framing):
            energies.append(energy)
            total_power += np.ones(len(power), dtype=np.float32) @ power
            for view, part in zip(views, parts, strict=True):
                part.append(view.cepstra(power, framing))

    energy = np.concatenate(energies)
    active = detect_activity(
        energy, frame_step=framing.frame_step, silence_db=silence_db
    )
    if not active.any():
        raise SilentAudioError(
            f"There is no sound in {name}: it is silent. "
            "Check the microphone and the times, or leave it out."
        )
    # Popping frees the blocks of each view before the next view is joined.
    cepstra = [np.concatenate(parts.pop(0)) for _ in views]
    return Analysis(cepstra, energy, active, total_power / len(energy), framing)


@kernel()
def _slopes(frames: Float32Array, out: Float32Array) -> None:
    """Regress each feature over two frames either side, repeating the end frames."""
    last = len(frames) - 1
    for t in range(len(frames)):
        before, after = frames[max(t - 1, 0)], frames[min(t + 1, last)]
        earlier, later = frames[max(t - 2, 0)], frames[min(t + 2, last)]
        for j in range(frames.shape[1]):
            far = later[j] - earlier[j]
            out[t, j] = (after[j] - before[j] + far + far) * np.float32(0.1)


def select_frames(
    cepstra: Float32Array,
    keep: NDArray[np.bool_] | None = None,
    *,
    deltas: int = 0,
    normalize: str | None = None,
) -> Float32Array:
    """Append deltas to consecutive frames, keep some of them, and normalize those.

    Parameters
    ----------
    cepstra : ndarray of shape (n_frames, n_mfcc)
        Consecutive frames, float32.
    keep : ndarray of shape (n_frames,), default=None
        Mask of the frames to return; None for all.
    deltas : int, default=0
        Orders of time derivative to append. They never span a dropped pause.
    normalize : {None, "mean", "mean_variance"}, default=None
        What to standardize, over the frames that are kept.

    Returns
    -------
    ndarray of shape (n_kept, n_mfcc * (1 + deltas))
        A new float32 array.
    """
    cepstra = np.ascontiguousarray(cepstra, dtype=np.float32)
    n_frames, width = cepstra.shape
    rows = np.arange(n_frames) if keep is None else np.flatnonzero(keep)
    if not deltas:
        frames = cepstra.take(rows, axis=0)
    else:
        frames = np.empty((len(rows), width * (1 + deltas)), dtype=np.float32)
        frames[:, :width] = cepstra.take(rows, axis=0)
        for order in range(1, 1 + deltas):
            slopes = np.empty_like(cepstra)
            _slopes(cepstra, slopes)
            frames[:, order * width : (order + 1) * width] = slopes.take(rows, axis=0)
            cepstra = slopes
    if normalize is not None:
        frames -= frames.mean(axis=0, dtype=np.float64).astype(np.float32)
    if normalize == "mean_variance":
        squares = np.einsum("tj,tj->j", frames, frames, dtype=np.float64)
        spread = np.sqrt(squares / len(frames)).astype(np.float32)
        frames /= np.where(spread > _MIN_SPREAD, spread, 1)
    return frames
