"""Train a background from recordings of people who will never be enrolled."""

from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.preprocessing import normalize
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_consistent_length, column_or_1d

from .._runtime import parallel_map, single_threaded_blas
from ..features import (
    Audio,
    CepstralView,
    SilentAudioError,
    check_audio_list,
    describe_audio,
    read_audio,
)
from ..mixture import EMMixture
from ._background import Background, BandViews, raw_frames
from ._calibration import Calibration, StrangerSpread, fit_sharpness
from ._channels import change_speed, through_random_channel
from ._passages import FRAMING, passages
from ._space import Array, SupervectorSpace
from ._supervectors import Supervectors


def _view(
    n_mfcc: int, n_filters: int, knee: float, low: float, high: float
) -> CepstralView:
    return CepstralView(n_mfcc, n_filters, True, knee, low, high, lifter=0)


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
_MIN_SPEAKERS = 6
# The takes of each voice, in order. Three more are whole, in simulated channels.
_CLEAN, _FIRST_HALF, _CLEAN_SECOND_HALF, _SECOND_HALF = range(4)


class _Take(NamedTuple):
    speaker: int
    voice: int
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
        for passage in passages((piece, rate), None, name)
    ]
    if not pieces:
        raise SilentAudioError(f"There is no speech in {name}. Leave it out.")
    return pieces


def _simulate(item: tuple[int, Array, bool, int]) -> list[_Take]:
    """Play one piece in several voices and through several channels."""
    speaker, samples, wide, seed = item
    rng = np.random.default_rng(seed)
    takes = []
    for i, stretch in enumerate(_STRETCHES):
        clean = change_speed(samples, stretch)
        sources = [samples[len(samples) // 2 :], samples, samples, samples]
        # A voice is not quite the same from day to day either.
        days = (change_speed(x, stretch + int(rng.integers(-2, 3))) for x in sources)
        heard = [through_random_channel(day, rng) for day in days]
        for kind, take in enumerate([clean, *np.array_split(clean, 2), *heard]):
            for passage in passages((take, FRAMING.sample_rate), None, "a simulation"):
                frames = [views.frames(passage) for views in VIEWS[: 1 + wide]]
                raw = raw_frames(RAW_VIEW, passage)
                voice = speaker * len(_STRETCHES) + i
                takes.append(_Take(speaker, voice, kind, frames, raw.T @ raw))
    return takes


def _fit(template: Supervectors, takes: list[_Take], band: int) -> Supervectors:
    # Directions past these would describe the few training voices, not voices.
    n_voices = len({take.voice for take in takes})
    model: Supervectors = clone(template).set_params(
        n_aligning=sum(VIEWS[band].aligning_widths),
        n_channel_directions=min(template.n_channel_directions, n_voices // 2),
        n_voice_directions=min(template.n_voice_directions, n_voices // 10),
    )
    return model.fit([t.frames[band] for t in takes], [t.voice for t in takes])


class _Side(NamedTuple):
    """One side of a set of trials."""

    vectors: Array
    n_frames: Array
    speakers: Array
    voices: Array


def _side(
    space: SupervectorSpace,
    takes: list[_Take],
    band: int,
    kind: int,
    part: slice = slice(None),
) -> _Side:
    takes = [
        take for take in takes if take.kind == kind and len(take.frames[band][part])
    ]
    utterances = [take.frames[band][part] for take in takes]
    vectors = [
        space.standard_vector(space.aligner.sums(frames)) for frames in utterances
    ]
    columns = (
        vectors,
        [*map(len, utterances)],
        [t.speaker for t in takes],
        [t.voice for t in takes],
    )
    return _Side(*map(np.array, columns))


def _centered(
    space: SupervectorSpace, takes: list[_Take], band: int
) -> SupervectorSpace:
    """Move the origin to the takes as recorded, which is how users' speech will be."""
    clean = [space.aligner.sums(t.frames[band]) for t in takes if t.kind == _CLEAN]
    return replace(space, origin=np.mean([space.shifts(s) for s in clean], axis=0))


def _half_frames(first: _Side, second: _Side) -> float:
    """Return the frames at which a supervector is half voice, from its halves' cosine."""
    cosines = normalize(first.vectors) @ normalize(second.vectors).T
    share = np.clip(
        cosines[np.equal.outer(first.voices, second.voices)].mean(), 0.01, 0.99
    )
    return float(first.n_frames.mean() * (1 - share) / share)


def _sharpness(first: _Side, second: _Side) -> float:
    """Fit the log-odds of finding each of `second` among `first`."""
    same_voice = np.equal.outer(second.voices, first.voices)
    scores, truth = second.vectors @ first.vectors.T, same_voice.argmax(axis=1)
    twins = np.equal.outer(second.speakers, first.speakers)
    twins[np.arange(len(truth)), truth] = False
    scores[twins] = scores.min()
    known = same_voice.any(axis=1)
    return fit_sharpness(scores[known], truth[known], expected=2.0)


def _calibrate(
    models: list[Supervectors], takes_by_band: list[list[_Take]]
) -> tuple[StrangerSpread, Calibration]:
    """Learn the directions again without a third of the speakers, and score those."""
    strangers, half_frames, sharpness = [], [], []
    for band, (model, takes) in enumerate(zip(models, takes_by_band, strict=True)):
        held_out = set(sorted({take.speaker for take in takes})[::3])
        kept = [take for take in takes if take.speaker not in held_out]
        frozen = clone(model).set_params(background=FrozenEstimator(model.background_))
        space = _centered(_fit(frozen, kept, band).space_, kept, band)
        side = partial(_side, space, [t for t in takes if t.speaker in held_out], band)

        whole, first, second = side(_CLEAN), side(_FIRST_HALF), side(_SECOND_HALF)
        for other in (whole, side(_CLEAN, slice(100))):
            i, j = np.nonzero(np.not_equal.outer(whole.speakers, other.speakers))
            scores = whole.vectors @ other.vectors.T
            strangers.append([whole.n_frames[i], other.n_frames[j], scores[i, j]])
        half_frames.append(_half_frames(first, side(_CLEAN_SECOND_HALF)))
        sharpness.append(_sharpness(first, second))

    n_first, n_second, scores = np.hstack(strangers)
    spread = StrangerSpread.measure(
        float(np.mean(half_frames)), n_first, n_second, scores
    )
    standard = scores / spread(n_first, n_second)
    return spread, Calibration.measure(float(np.mean(sharpness)), standard)


def train_background(
    X: Any,
    y: ArrayLike,
    *,
    mixture: Any = None,
    n_channel_directions: int = 100,
    n_voice_directions: int = 24,
    max_pieces: int = 300,
    input_rate: float | None = None,
    random_state: int | np.random.RandomState | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Background:
    """Train a background for `SpeakerRecognizer` on your own recordings.

    Use many speakers, recorded as your users will be, and none whom you will enroll.
    A few seconds of each suffice: other voices and channels are simulated. Without
    wide-band speech from six speakers, only the telephone band is trained.

    Parameters
    ----------
    X : list of audio
        Recordings of one speaker each.
    y : array-like of shape (n_recordings,)
        Their speakers, at least six. Hundreds are better.
    mixture : mixture, default=None
        Sorts the frames of each band into sounds. None is an `EMMixture` of 256
        components.
    n_channel_directions, n_voice_directions : int, default=100 and 24
        As in `Supervectors`. Few speakers get fewer.
    max_pieces : int, default=300
        Recordings are cut into pieces of up to 8 s, and this many are drawn, evenly
        from the speakers. Each takes up to 15 MB during training.
    input_rate : float, default=None
        Rate in Hz of bare arrays.
    random_state : int or RandomState, default=None
        Seeds the simulation and the training.
    n_jobs : int, default=None
        Recordings to work on at once; -1 for one on each core.
    verbose : bool, default=False
        Whether to draw a progress bar.

    Returns
    -------
    Background
        For the `background` parameter of `SpeakerRecognizer`.
    """
    recordings = check_audio_list(X)
    check_consistent_length(recordings, y)
    check_scalar(max_pieces, "max_pieces", Integral, min_val=_MIN_SPEAKERS)
    names, speakers = np.unique(column_or_1d(y), return_inverse=True)
    if len(names) < _MIN_SPEAKERS:
        raise ValueError(
            f"A background needs at least {_MIN_SPEAKERS} speakers, got {len(names)}. "
            "Add speakers, or use the shipped background."
        )
    rng = check_random_state(random_state)
    cut = parallel_map(
        partial(_pieces, input_rate), list(enumerate(recordings)), n_jobs=n_jobs
    )
    pieces = [
        (int(s), *piece)
        for s, some in zip(speakers, cut, strict=True)
        for piece in some
    ]
    owners = np.array([piece[0] for piece in pieces])
    turns = rng.random_sample(len(pieces))
    for speaker in range(len(names)):
        turns[owners == speaker] += rng.permutation(np.sum(owners == speaker))
    drawn = [(*pieces[i], rng.randint(2**31 - 1)) for i in turns.argsort()[:max_pieces]]
    del cut, pieces
    caption = "Simulating channels" if verbose else None
    takes = [
        t
        for some in parallel_map(_simulate, drawn, n_jobs=n_jobs, progress=caption)
        for t in some
    ]

    takes_by_band = [takes]
    wide = [take for take in takes if len(take.frames) > 1]
    if len({take.speaker for take in wide}) >= _MIN_SPEAKERS:
        takes_by_band.append(wide)
    if mixture is None:
        mixture = EMMixture(256, variance_floor=0.02, tol=5e-3, n_jobs=n_jobs)
    template = Supervectors(
        mixture,
        n_channel_directions=n_channel_directions,
        n_voice_directions=n_voice_directions,
        random_state=rng.randint(2**31 - 1),
        n_jobs=n_jobs,
    )
    with single_threaded_blas:
        models = [_fit(template, some, band) for band, some in enumerate(takes_by_band)]
        spread, calibration = _calibrate(models, takes_by_band)
        spaces = tuple(
            _centered(model.space_, takes_by_band[band], band)
            for band, model in enumerate(models)
        )
    moments = np.sum([take.raw_moments for take in takes], axis=0, dtype=np.float64)
    return Background(
        VIEWS[: len(spaces)],
        spaces,
        RAW_VIEW,
        moments / moments[-1, -1],
        spread,
        calibration,
    )
