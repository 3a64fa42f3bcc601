"""Parts of a passage."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .._typing import Array
from ..features import Passage
from ..features._frames import FRAMES_PER_SECOND, FRAMING


def samples_of(passage: Passage, first: int, last: int) -> Array:
    """Return the sound of these two frames and all between them."""
    step = FRAMING.n_step
    return passage.samples[step * first : step * last + FRAMING.n_window]


def speech_windows(passage: Passage, seconds: float) -> Iterator[Passage]:
    """Cut a passage into consecutive windows with about `seconds` of speech each."""
    frames = np.flatnonzero(passage.active)
    n_windows = max(round(len(frames) / (FRAMES_PER_SECOND * seconds)), 1)
    runs = np.array_split(frames, n_windows)
    starts = [0, *(int(run[0]) for run in runs[1:])]
    for start, stop in zip(starts, [*starts[1:], len(passage.active)], strict=True):
        yield replace(
            passage,
            start=passage.start + start,
            samples=samples_of(passage, start, stop - 1),
            power=passage.power[start:stop],
            active=passage.active[start:stop],
            speech=passage.speech[start:stop],
        )
