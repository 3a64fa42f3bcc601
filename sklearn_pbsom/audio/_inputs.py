"""The forms that audio takes, its limits, and how errors name it."""

import math
import os
import warnings
from collections.abc import Iterable, Mapping, Set, Sized
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import IO, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._typing import Float32Array

MAX_HOURS = 24
MAX_CHANNELS = 64
MIN_RATE, MAX_RATE = 4_000, 768_000
# Samples in a block, for each channel: 33 s at 16 kHz.
BLOCK_SAMPLES = 2**19

File: TypeAlias = str | os.PathLike[str] | IO[bytes]


class AudioError(ValueError):
    """Audio that cannot be used. The message names it, the cause and the remedy."""


class SilentAudioError(AudioError):
    """Audio that decodes, but holds no sound."""


class AudioWarning(UserWarning):
    """Audio that was read, although a part of it is missing."""


class Block(NamedTuple):
    """Samples of shape (n_channels, n_samples), in any numeric dtype."""

    samples: NDArray[Any]
    rate: int


class Waveform(NamedTuple):
    """Decoded audio, which is itself accepted wherever audio is.

    Attributes
    ----------
    samples : ndarray of shape (n_samples,)
        One channel, float32, with full scale at 1.
    rate : int
        Samples a second.
    """

    samples: Float32Array
    rate: int


@dataclass(frozen=True)
class Clip:
    """A stretch of a recording, which is read without decoding the rest.

    Parameters
    ----------
    path : str, path-like or binary file object
        The recording.
    start : float, default=0.0
        Seconds from the beginning of the recording.
    end : float, default=None
        Seconds from the beginning of the recording. None, or a time past the end
        of the recording, reads to its end.
    track : int, default=None
        The one sound track to read, counted from 0. By default all tracks are
        mixed, except those marked as alternatives, such as other languages.
    channel : int, default=None
        The one channel to read, counted from 0. By default all are mixed.

    Examples
    --------
    >>> Clip("interview.m4a", 12.5, 30)
    Clip(path='interview.m4a', start=12.5, end=30)
    >>> Clip("call.mkv", track=1)
    Clip(path='call.mkv', start=0.0, end=None, track=1)
    """

    path: File
    start: float = 0.0
    end: float | None = None
    _: KW_ONLY
    track: int | None = None
    channel: int | None = None

    def __repr__(self) -> str:
        chosen = "".join(f", {kind}={number}" for kind, number in _choices(self))
        return (
            f"Clip(path={self.path!r}, start={self.start!r}, end={self.end!r}{chosen})"
        )

    def __post_init__(self) -> None:
        if not is_file(self.path):
            raise TypeError(
                f"A Clip takes a path or a binary file, got {type(self.path).__name__}."
                " To take a stretch of samples, slice the array."
            )
        end = math.inf if self.end is None else self.end
        if not (_is_number(self.start) and _is_number(end) and 0 <= self.start < end):
            raise AudioError(
                f"A clip of {describe_audio(self.path)} has start={self.start!r} and "
                f"end={self.end!r}. Give numbers of seconds with 0 <= start < end."
            )
        for kind, number in _choices(self):
            if not isinstance(number, Integral) or number < 0:
                raise AudioError(
                    f"A clip of {describe_audio(self.path)} has {kind}={number!r}. "
                    "Give a whole number, counted from 0."
                )


def _choices(clip: Clip) -> list[tuple[str, Any]]:
    pairs = ("track", clip.track), ("channel", clip.channel)
    return [(kind, number) for kind, number in pairs if number is not None]


Audio: TypeAlias = (
    File | Clip | tuple[ArrayLike, float] | tuple[float, ArrayLike] | ArrayLike
)


def _is_number(value: object) -> bool:
    return isinstance(value, (int, float, Real))


def is_file(audio: object) -> bool:
    """Tell whether `audio` is a path or an open file."""
    return isinstance(audio, (str, os.PathLike)) or hasattr(audio, "read")


def split_pair(audio: Any) -> tuple[Any, Any] | None:
    """Return (samples, rate) of such a pair in either order, and else None."""
    boxed = isinstance(audio, np.ndarray) and audio.dtype == object and audio.ndim == 1
    if (boxed or isinstance(audio, (tuple, list))) and len(audio) == 2:
        for samples, rate in (audio, audio[::-1]):
            if _is_number(rate) and isinstance(samples, Sized):
                return samples, rate
    return None


def describe_audio(audio: object, index: int | None = None) -> str:
    """Name an audio input for an error message.

    Parameters
    ----------
    audio : audio
        Any form of audio.
    index : int, default=None
        Its place in a list, which stands in where there is no file name.

    Returns
    -------
    str
        A noun phrase, with any control characters escaped.

    Examples
    --------
    >>> print(describe_audio(Clip("call.wav", 3, 5.5)))
    'call.wav' from 3 s to 5.5 s
    >>> print(describe_audio((np.zeros(8), 16000), index=2))
    the audio at index 2
    """
    if isinstance(audio, Clip):
        end = "its end" if audio.end is None else f"{audio.end:.10g} s"
        name = describe_audio(audio.path, index)
        for kind, number in _choices(audio):
            name = f"{kind} {number} of {name}"
        return f"{name} from {audio.start:.10g} s to {end}"
    path = getattr(audio, "name", None) if hasattr(audio, "read") else audio
    if isinstance(path, (str, os.PathLike)):
        return repr(str(os.fspath(path)))
    return "the audio" if index is None else f"the audio at index {index}"


def check_audio_list(X: Any) -> list[Audio]:
    """Return a collection of audio as a list, and a lone recording as a list of one.

    Parameters
    ----------
    X : iterable of audio, or audio
        The rows of a 2-D array are recordings, unless they are so short that they
        can only be the channels of one recording.

    Returns
    -------
    list of audio
        Not yet opened or checked.

    Examples
    --------
    >>> check_audio_list("call.wav")
    ['call.wav']
    """
    if is_file(X) or isinstance(X, (Clip, bytes, bytearray)) or split_pair(X):
        return [X]
    if hasattr(X, "__array__"):
        X = np.asarray(X)
        if X.dtype.kind in "iuf":
            if X.ndim < 2 or (X.ndim == 2 and X.shape[1] <= MAX_CHANNELS):
                return [X]
        elif X.ndim == 0 or X.shape[1:] == (1,):
            X = X.ravel()
    if not isinstance(X, Iterable) or isinstance(X, (Mapping, Set)):
        raise TypeError(
            f"Expected a list of audio, got {type(X).__name__}. Pass paths, Clips or "
            "(samples, rate) pairs in a list, such as the `data` of load_speakers."
        )
    recordings = list(X)
    if not recordings:
        raise ValueError("The list of audio is empty. Pass at least one recording.")
    return [recordings] if _is_number(recordings[0]) else recordings


def check_rate(rate: Any, name: str) -> int:
    """Return a sample rate as an integer, if it is within the limits."""
    if not (_is_number(rate) and MIN_RATE <= rate <= MAX_RATE):
        raise AudioError(
            f"The sample rate of {name} is {rate!r}. It has to be a number of Hz "
            f"from {MIN_RATE:,} to {MAX_RATE:,}: correct it, or resample the audio."
        )
    return round(float(rate))


def check_channels(n_channels: int, name: str) -> None:
    """Refuse more channels than the limit."""
    if n_channels > MAX_CHANNELS:
        raise AudioError(
            f"There are {n_channels} channels in {name}, and the limit is "
            f"{MAX_CHANNELS}. Keep only the channels that hold the speech."
        )


def check_choice(kind: str, number: int | None, count: int, name: str) -> None:
    """Refuse a track or a channel that the recording lacks."""
    if number is not None and number >= count:
        raise AudioError(
            f"Cannot read {name}: there {'is' if count == 1 else 'are'} only {count}. "
            f"The first {kind} is number 0."
        )


def warn_cut_off(name: str, seconds: float) -> None:
    """Say that a recording holds less than it should."""
    warnings.warn(
        f"Could read {name} only up to {seconds:.2f} s: the file is cut off or "
        "damaged. If it was being copied or downloaded, fetch it again.",
        AudioWarning,
        stacklevel=2,
    )


def check_duration(seconds: float, name: str) -> None:
    """Refuse a longer recording than the limit."""
    if seconds > MAX_HOURS * 3600:
        raise AudioError(
            f"The length of {name} is past the limit of {MAX_HOURS} hours. "
            "Split it, or read it in stretches with Clip(path, start, end)."
        )
