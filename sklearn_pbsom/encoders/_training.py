"""Train a background from recordings of people who will never be enrolled."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_random_state

from .._runtime import single_threaded_blas
from .._typing import Array
from ..mixture import EMMixture
from ._background import Background
from ._calibration import Calibration, StrangerSpread, fit_sharpness
from ._space import SupervectorSpace
from ._supervectors import Supervectors
from ._takes import (
    CLEAN,
    CLEAN_SECOND_HALF,
    FIRST_HALF,
    MIN_SPEAKERS,
    RAW_VIEW,
    SECOND_HALF,
    VIEWS,
    Take,
    make_takes,
)


def _fit(template: Supervectors, takes: list[Take], band: int) -> Supervectors:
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
    takes: list[Take],
    band: int,
    kind: int,
    n_frames: int | None = None,
) -> _Side:
    """Describe the takes of one kind, by their first `n_frames` if that is given."""
    rows = []
    for take in (take for take in takes if take.kind == kind):
        frames = take.frames[band][:n_frames]
        vector = space.standard_vector(space.aligner.sums(frames))
        rows.append((vector, len(frames), take.speaker, take.voice))
    return _Side(*map(np.array, zip(*rows, strict=True)))


def _centered(
    space: SupervectorSpace, takes: list[Take], band: int
) -> SupervectorSpace:
    """Move the origin to the takes as recorded, which is how users' speech will be."""
    clean = [space.aligner.sums(t.frames[band]) for t in takes if t.kind == CLEAN]
    return replace(space, origin=np.mean([space.shifts(s) for s in clean], axis=0))


def _half_frames(first: _Side, second: _Side) -> float:
    """Return the frames that make a supervector half voice, from cosines of halves."""
    lengths = (np.linalg.norm(side.vectors, axis=1) for side in (first, second))
    cosines = first.vectors @ second.vectors.T / np.outer(*lengths)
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
    models: list[Supervectors], takes_by_band: list[list[Take]]
) -> tuple[StrangerSpread, Calibration]:
    """Learn the directions again without a third of the speakers, and score those."""
    strangers, half_frames, sharpness = [], [], []
    for band, (model, takes) in enumerate(zip(models, takes_by_band, strict=True)):
        held_out = set(sorted({take.speaker for take in takes})[::3])
        kept = [take for take in takes if take.speaker not in held_out]
        frozen = clone(model).set_params(background=FrozenEstimator(model.background_))
        space = _centered(_fit(frozen, kept, band).space_, kept, band)
        # The most stretched voices resemble each other more than people do.
        tried = [
            t for t in takes if t.speaker in held_out and abs(t.stretch - 100) < 10
        ]
        side = partial(_side, space, tried, band)

        whole, first, second = side(CLEAN), side(FIRST_HALF), side(SECOND_HALF)
        for other in (whole, side(CLEAN, n_frames=100)):
            i, j = np.nonzero(np.not_equal.outer(whole.speakers, other.speakers))
            scores = whole.vectors @ other.vectors.T
            strangers.append([whole.n_frames[i], other.n_frames[j], scores[i, j]])
        half_frames.append(_half_frames(first, side(CLEAN_SECOND_HALF)))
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
    rng = check_random_state(random_state)
    takes = make_takes(
        X,
        y,
        rng,
        max_pieces=max_pieces,
        input_rate=input_rate,
        n_jobs=n_jobs,
        verbose=verbose,
    )
    takes_by_band = [takes]
    wide = [take for take in takes if len(take.frames) > 1]
    if len({take.speaker for take in wide}) >= MIN_SPEAKERS:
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
    moments: Any = sum(take.raw_moments.astype(np.float64) for take in takes)
    return Background(
        VIEWS[: len(spaces)],
        spaces,
        RAW_VIEW,
        moments / moments[-1, -1],
        spread,
        calibration,
    )
