"""Whether recordings are long enough to be worth sharing among threads."""

import io
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from joblib.parallel import get_active_backend

from ._inputs import Audio, Clip, split_pair

# About two seconds at 16 kHz. Less is mostly Python, where threads slow each other.
_SHORT_SECONDS = 2.0
_SHORT_SAMPLES = 2**15
_SHORT_BYTES = 2**16


def _is_short(audio: Audio) -> bool:
    if isinstance(audio, Clip):
        if audio.end is not None:
            return audio.end - audio.start < _SHORT_SECONDS
        audio = audio.path
    if isinstance(audio, (str, os.PathLike)):
        with suppress(OSError, ValueError):  # Reading the file will report it.
            return Path(audio).stat().st_size < _SHORT_BYTES
    samples = (split_pair(audio) or [audio])[0]
    return getattr(samples, "size", _SHORT_SAMPLES) < _SHORT_SAMPLES


def _is_open_file(audio: Audio) -> bool:
    file = audio.path if isinstance(audio, Clip) else audio
    return hasattr(file, "read") and not isinstance(file, io.BytesIO)


def useful_jobs(recordings: Sequence[Audio], n_jobs: int | None) -> int | None:
    """Return `n_jobs`, or 1 where several workers would not help.

    Parameters
    ----------
    recordings : sequence of audio
        What is about to be read.
    n_jobs : int or None
        What the caller asked for.

    Returns
    -------
    int or None
        1 if joblib would use threads and all the recordings are very short, or
        if it would use processes and one is an open file, which cannot be sent there.

    Examples
    --------
    >>> useful_jobs([Clip("a.wav", 0, 0.3)], 4), useful_jobs([Clip("a.wav", 0, 9)], 4)
    (1, 4)
    """
    if n_jobs in (None, 1):
        return n_jobs
    threads = getattr(get_active_backend(prefer="threads")[0], "uses_threads", False)
    if threads:
        return 1 if all(map(_is_short, recordings)) else n_jobs
    return 1 if any(map(_is_open_file, recordings)) else n_jobs
