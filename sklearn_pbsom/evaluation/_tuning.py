"""Tuning that leaves a model as it is, unless held-out speech shows a better one."""

import time
import warnings
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from joblib import parallel_config
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state, check_scalar

from .._runtime import parallel_map
from .._typing import Array
from ..metrics import Interval, error_rate_interval
from ..search import SFLASearchCV, SmoothAccuracy
from ..search._speaker import smooth_hits
from ..speaker import SpeakerSystem
from ._candidates import Candidate, Family, Settings, count_frames, parts_of
from ._validation import Fold, Validation

# Standard errors by which the winner of a search has to lead. It is the best of dozens,
# so a lead of two is often luck.
_CLEAR_LEAD = 3.0
_WEIGHT_SHARE = 0.3  # Of the candidates, for the feature weights.
# A search takes folds until it has this many segments. Its winner then faces all folds.
_SEARCH_SEGMENTS = 100
_SCORINGS = {"smooth": SmoothAccuracy(), "accuracy": "accuracy"}


class Outcome(NamedTuple):
    """A model's settings, and its errors on speech that had no say in the choice.

    Attributes
    ----------
    settings : dict
        `normalize`, `deltas` and `n_mfcc` of the front end; `relevance`,
        `compensation`, `n_selected_features` and `feature_weights` of the identifier;
        and `n_components`, `variance_floor`, `tol` and `max_iter` of its mixture.
    error_rate : Interval
        Share of the reserved segments that are named wrongly, simulated ones included.
    recorded_error_rate : Interval
        The same of only those that are as recorded.
    """

    settings: dict[str, Any]
    error_rate: Interval
    recorded_error_rate: Interval


@dataclass(frozen=True, eq=False)
class Tuning:
    """What `tune_identifier` found.

    Attributes
    ----------
    model : Pipeline
        The chosen pipeline, fitted on all the recordings.
    untuned, tuned : Outcome
        The given and the chosen settings, and their errors.
    changed : bool
        Whether anything was better than the given model.
    n_candidates : int
        Settings that the searches tried.
    n_reserved : int
        Segments behind the error rates.
    simulated_speakers : list
        Speakers who were also tested through simulated channels, for want of several
        recordings.
    searches : list of SFLASearchCV
        The search of the settings, then that of the feature weights if it ran, for
        `SearchDisplay`. Their scores chose the winner, so they flatter it.
    """

    model: Any
    untuned: Outcome
    tuned: Outcome
    changed: bool
    n_candidates: int
    n_reserved: int
    simulated_speakers: list[Any]
    searches: list[SFLASearchCV]


class _Trial(NamedTuple):
    """How some settings did on every segment of every fold."""

    settings: Settings
    hits: Array  # Smoothed, of the segments that choose.
    wrong: Array  # Of the reserved ones.


class _Judge:
    """Holds finalists against each other on the segments that choose."""

    def __init__(self, family: Family, data: Validation, n_jobs: int | None) -> None:
        self._family, self._data, self._n_jobs = family, data, n_jobs
        self._choosing = np.concatenate([fold.choosing for fold in data.folds])
        self.reserved = np.concatenate([fold.reserved for fold in data.folds])

    def trial(self, settings: Settings) -> _Trial:
        run = partial(self._run, settings)
        runs = parallel_map(run, self._data.folds, n_jobs=self._n_jobs)
        hits, wrong = zip(*runs, strict=True)
        return _Trial(settings, np.concatenate(hits), np.concatenate(wrong))

    def _run(self, settings: Settings, fold: Fold) -> tuple[Array, Array]:
        frames, speakers = self._data.utterances, self._data.speakers
        model = Candidate(self._family, settings)
        model.fit([frames[i] for i in fold.train], speakers[fold.train])
        tested, n_choosing = np.r_[fold.choosing, fold.reserved], len(fold.choosing)
        scores = model.score_speakers([frames[i] for i in tested])
        own = speakers[tested, None] == model.classes_
        wrong = model.classes_[scores.argmax(axis=1)] != speakers[tested]
        hits = smooth_hits(scores[:n_choosing], own[:n_choosing])
        return hits, wrong[n_choosing:]

    def _lead(self, gains: Array, among: Array) -> float:
        """Return the mean gain in standard errors, with each unit counting once."""
        units = np.unique(self._data.units[self._choosing][among], return_inverse=True)
        means = np.bincount(units[1], gains[among]) / np.bincount(units[1])
        if len(means) < 2:
            return 0.0
        return float(means.mean() / (means.std(ddof=1) + 1e-12) * len(means) ** 0.5)

    def better(self, holder: _Trial, settings: Settings, *, searched: bool) -> _Trial:
        """Return the trial of the settings if they beat the holder, else the holder."""
        if settings == holder.settings:
            return holder
        challenger = self.trial(settings)
        gains = challenger.hits - holder.hits
        lead = self._lead(gains, np.ones(len(gains), dtype=bool))
        if not searched:
            return challenger if lead > 0 else holder
        # A simulation only guesses at the channels to come, and the enrollment's own
        # recording rewards learning its microphone. A real gain shows in both.
        recorded = self._lead(gains, ~self._data.simulated[self._choosing])
        return challenger if min(lead, recorded) > _CLEAR_LEAD else holder

    def outcome(self, trial: _Trial, settings: dict[str, Any]) -> Outcome:
        def rate(among: Array) -> Interval:
            wrong, units = trial.wrong[among], self._data.units[self.reserved][among]
            return error_rate_interval(np.zeros_like(wrong), wrong, speakers=units)

        recorded = ~self._data.simulated[self.reserved]
        return Outcome(settings, rate(np.ones_like(recorded)), rate(recorded))


def _search_folds(folds: list[Fold]) -> list[tuple[Array, Array]]:
    taken: list[tuple[Array, Array]] = []
    for train, choosing, _ in sorted(folds, key=lambda fold: -len(fold.choosing)):
        if len(choosing) and sum(len(test) for _, test in taken) < _SEARCH_SEGMENTS:
            taken.append((train, choosing))
    return taken


def _described(model: Any) -> dict[str, Any]:
    """Read the settings of a pipeline, with defaults spelled out."""
    front, identifier = parts_of(model)
    family = Family(model)
    settings = family.usual() | family.present()
    for name in "relevance", "compensation":
        given = getattr(identifier, name)
        if given != "auto" and (given is not None or identifier.mixture is not None):
            settings[name] = float(given or 0)
    weights = identifier.feature_weights
    width = front.n_mfcc * (1 + front.deltas)
    return settings | {
        "n_selected_features": identifier.n_selected_features or width,
        "feature_weights": None
        if weights is None
        else tuple(np.ravel(weights).tolist()),
    }


def tune_identifier(
    model: Any,
    X: Any,
    y: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    clip_seconds: float = 8.0,
    n_candidates: int = 50,
    max_time: float | None = None,
    scoring: str = "smooth",
    n_jobs: int | None = None,
    random_state: int | np.random.RandomState | None = None,
    verbose: bool = False,
) -> Tuning:
    """Tune `MFCC` and `SpeakerIdentifier` for recordings other than the enrolled ones.

    Candidates name segments of held-out recordings. Where a speaker has one recording,
    they also name them through simulated rooms and microphones. `SFLASearchCV` searches
    the settings, then the feature weights, and each winner is taken only if its lead
    is clear. A third of the segments has no say, and gives the reported errors.
    Ctrl-C during a search goes on with the best so far.

    Parameters
    ----------
    model : Pipeline
        `MFCC`, then a `SpeakerIdentifier` with no mixture, or with a diagonal or
        spherical `EMMixture`, `DAEMMixture` or `SOEMMixture`. No candidate has more
        components. It is not changed.
    X : list of audio
        The enrollment.
    y : array-like of shape (n_clips,)
        The speakers; two or more.
    groups : array-like of shape (n_clips,), default=None
        The recordings, as from `load_speakers`. Groups that only name each clip's file
        are held out too, but are not taken to be different sittings.
    clip_seconds : float, default=8.0
        Length of the clips to come. Longer ones are cut to about this for testing.
    n_candidates : int, default=50
        Most settings to try.
    max_time : float, default=None
        Seconds of searching after which no further candidate starts.
    scoring : {"smooth", "accuracy"}, default="smooth"
        What the searches raise: `SmoothAccuracy`, or the plain accuracy, whose
        -ln(error) is the fitness of Peng and Huang.
    n_jobs : int, default=None
        Threads. The result is the same for every value.
    random_state : int or RandomState, default=None
        Seeds the channels, the reserve, the searches, and an identifier without a seed.
    verbose : bool, default=False
        Whether to draw progress bars.

    Returns
    -------
    Tuning
        Its `model` is fitted, and takes audio.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn_pbsom import MFCC, EMMixture, SpeakerIdentifier
    >>> from sklearn_pbsom.datasets import make_speakers
    >>> voices = make_speakers(3, random_state=0)
    >>> model = make_pipeline(MFCC(), SpeakerIdentifier(EMMixture(8)))
    >>> tuning = tune_identifier(
    ...     model, voices.data, voices.target, n_candidates=4, random_state=0
    ... )
    >>> tuning.model.predict(voices.data[:1]).tolist()
    ['voice01']
    """
    check_scalar(n_candidates, "n_candidates", Integral, min_val=1)
    check_scalar(clip_seconds, "clip_seconds", Real, min_val=0.1)
    if max_time is not None:
        check_scalar(max_time, "max_time", Real, min_val=0)
    if scoring not in list(_SCORINGS):
        raise ValueError(f"scoring must be in {list(_SCORINGS)}, got {scoring!r}.")
    rng = check_random_state(random_state)
    seed, family = int(rng.randint(2**31 - 1)), Family(clone(model))
    identifier = parts_of(family.model)[1]
    if not isinstance(identifier.random_state, Integral):
        identifier.set_params(random_state=seed)
    widest = family.widest().set_params(n_jobs=n_jobs, verbose=verbose)
    data = Validation.of(X, y, groups, widest, clip_seconds, rng)
    judge, searches = _Judge(family, data, n_jobs), list[SFLASearchCV]()

    def search(start: Settings, space: dict[str, Any], **options: Any) -> Settings:
        searches.append(
            SFLASearchCV(
                Candidate(family, start),
                space,
                scoring=_SCORINGS[scoring],
                cv=_search_folds(data.folds),
                refit=False,
                n_jobs=n_jobs,
                random_state=seed,
                verbose=int(verbose),
                **options,
            ).fit(data.utterances, data.speakers)
        )
        return {**start, **searches[-1].best_params_}

    with (
        parallel_config(backend="threading"),
        # Some candidates stop EM early on purpose.
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        untuned, usual = judge.trial({}), family.usual()
        best = judge.better(untuned, usual, searched=False)
        n_weighted, started = int(_WEIGHT_SHARE * n_candidates), time.perf_counter()
        found = search(
            usual,
            family.space(),
            initial_candidates=[usual],
            n_iter=n_candidates - n_weighted,
            max_time=max_time,
        )
        left = None if max_time is None else max_time - time.perf_counter() + started
        best = judge.better(best, found, searched=True)
        if n_weighted and searches[0].stop_reason_ in ("n_iter", "exhausted"):
            base = best.settings or usual
            space = family.weight_space(base)
            left = None if left is None else max(left, 0)
            found = search(base, space, n_iter=n_weighted, max_time=left)
            if searches[-1].best_index_:  # The first candidate has equal weights.
                best = judge.better(best, found, searched=True)

        whole = slice(data.n_clips)
        n_frames = count_frames(data.utterances[whole], data.speakers[whole])
        given, chosen = (
            family.member(one.settings, n_frames) for one in (untuned, best)
        )
        SpeakerSystem(chosen, n_jobs=n_jobs, verbose=verbose).enroll(X, y)
    return Tuning(
        chosen,
        judge.outcome(untuned, _described(given)),
        judge.outcome(best, _described(chosen)),
        best is not untuned,
        sum(one.n_iter_ for one in searches),
        len(judge.reserved),
        data.unvaried,
        searches,
    )
