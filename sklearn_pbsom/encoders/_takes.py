"""Training recordings, multiplied into takes by many voices in many channels."""

from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_consistent_length, column_or_1d

from .._runtime import parallel_map
from .._typing import Array
from ..audio import (
    Audio,
    SilentAudioError,
    check_audio_list,
    describe_audio,
    read_audio,
)
from ..features import CepstralView, passages
from ..features._channels import change_speed, through_random_channel
from ..features._frames import FRAMING
from ._background import BandViews, raw_frames


def _view(
    n_mfcc: int, n_filters: int, knee: float, low: float, high: float
) -> CepstralView:
    return CepstralView(n_mfcc, n_filters, True, knee, low, high, lifter=0)


# The telephone band and the wide band. More cepstra would resolve the pitch, which
# changes from day to day.
VIEWS = (
    BandViews(
        _view(13, 30, 700, 60, 3700),
        _view(23, 40, 8000, 60, 3700),
        (13, 10),
        (23, 20, 12),
    ),
    BandViews(
        _view(17, 40, 700, 20, 7700),
        _view(31, 60, 2500, 20, 7700),
        (17, 11),
        (31, 26, 16),
    ),
)
RAW_VIEW = _view(60, 60, 700, 20, 3650)

# Each speaker, played at each of these lengths in percent, counts as another voice.
_STRETCHES = (100, 88, 94, 106, 112)
_PIECE_SECONDS = 8
MIN_SPEAKERS = 6
# The takes of each voice, in order. Three more are whole, in simulated channels.
CLEAN, FIRST_HALF, CLEAN_SECOND_HALF, SECOND_HALF = range(4)


class Take(NamedTuple):
    """The features of one simulated recording."""

    speaker: int
    voice: int
    stretch: int
    kind: int
    frames: list[Array]  # For each band that the recording has.
    raw_moments: Array


def _pieces(
    input_rate: float | None, item: tuple[int, Audio]
) -> list[tuple[Array, bool]]:
    """Cut a recording into pieces of speech, and say of each whether it is wide."""
    index, audio = item
    samples, rate = read_audio(audio, input_rate=input_rate)
    name = describe_audio(audio, index)
    pieces = [
        (piece, passage.is_wide())
        for piece in np.array_split(
            samples, -(-len(samples) // (_PIECE_SECONDS * rate))
        )
        for passage in passages((piece, rate), name=name)
    ]
    if not pieces:
        raise SilentAudioError(f"There is no speech in {name}. Leave it out.")
    return pieces


def _simulate(item: tuple[tuple[int, Array, bool], int]) -> list[Take]:
    """Play one piece in several voices and through several channels."""
    (speaker, samples, wide), seed = item
    rng = np.random.default_rng(seed)
    takes = []
    for i, stretch in enumerate(_STRETCHES):
        clean = change_speed(samples, stretch)
        sources = [samples[len(samples) // 2 :], samples, samples, samples]
        # A voice is not quite the same from day to day either.
        days = (change_speed(x, stretch + int(rng.integers(-2, 3))) for x in sources)
        heard = [through_random_channel(day, rng) for day in days]
        for kind, take in enumerate([clean, *np.array_split(clean, 2), *heard]):
            for passage in passages(
                (take, FRAMING.sample_rate), name="a simulation", all_speech=True
            ):
                frames = [views.frames(passage) for views in VIEWS[: 1 + wide]]
                raw = raw_frames(RAW_VIEW, passage)
                voice = speaker * len(_STRETCHES) + i
                takes.append(Take(speaker, voice, stretch, kind, frames, raw.T @ raw))
    return takes


def make_takes(
    X: Any,
    y: ArrayLike,
    rng: np.random.RandomState,
    *,
    max_pieces: int = 300,
    input_rate: float | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> list[Take]:
    """Simulate takes from recordings; the arguments are those of `train_background`."""
    recordings = check_audio_list(X)
    check_consistent_length(recordings, y)
    check_scalar(max_pieces, "max_pieces", Integral, min_val=MIN_SPEAKERS)
    names, speakers = np.unique(column_or_1d(y), return_inverse=True)
    if len(names) < MIN_SPEAKERS:
        raise ValueError(
            f"A background needs at least {MIN_SPEAKERS} speakers, got {len(names)}. "
            "Add speakers, or use the shipped background."
        )
    cut = parallel_map(
        partial(_pieces, input_rate), list(enumerate(recordings)), n_jobs=n_jobs
    )
    pieces = [
        (int(s), samples, wide)
        for s, some in zip(speakers, cut, strict=True)
        for samples, wide in some
    ]
    # Speakers take turns, so that a long recording does not crowd out the others.
    owners = np.array([piece[0] for piece in pieces])
    turns = rng.random_sample(len(pieces))
    for speaker in range(len(names)):
        turns[owners == speaker] += rng.permutation(np.sum(owners == speaker))
    drawn = [(pieces[i], rng.randint(2**31 - 1)) for i in turns.argsort()[:max_pieces]]
    del cut, pieces
    caption = "Simulating channels" if verbose else None
    takes = parallel_map(_simulate, drawn, n_jobs=n_jobs, progress=caption)
    return [take for some in takes for take in some]
