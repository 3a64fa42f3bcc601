"""Confidence intervals that allow for errors clustering by speaker."""

from collections.abc import Callable
from contextlib import suppress
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv
from sklearn.utils import check_consistent_length, check_random_state, check_scalar

from ._checks import UndefinedMetricError, check_fraction, check_labels


class Interval(NamedTuple):
    """A figure with its confidence interval.

    Attributes
    ----------
    estimate : float
        The figure on all the clips.
    low, high : float
        The ends of the interval.
    """

    estimate: float
    low: float
    high: float


def speaker_bootstrap_interval(
    metric: Callable[..., float],
    *arrays: ArrayLike,
    speakers: ArrayLike,
    confidence_level: float = 0.95,
    n_resamples: int = 1000,
    random_state: int | np.random.RandomState | None = 0,
) -> Interval:
    """Compute a metric, and its percentile interval over resamples of the speakers.

    Each resample draws speakers with replacement and takes all their clips. One on
    which a metric of this module is undefined, say for lack of strangers, is skipped.

    Parameters
    ----------
    metric : callable
        ``metric(*arrays)`` returns a number.
    *arrays : array-like of shape (n_clips, ...)
        Its arguments, which are resampled along their first axis.
    speakers : array-like of shape (n_clips,)
        Who speaks in each clip; at least two people.
    confidence_level : float, default=0.95
        Share of the resamples that the interval covers.
    n_resamples : int, default=1000
        Number of resamples.
    random_state : int, RandomState or None, default=0
        Seed of the resamples.

    Returns
    -------
    Interval
        `estimate`, `low` and `high`.

    Examples
    --------
    >>> speaker_bootstrap_interval(np.mean, [0, 0, 1, 1], speakers=list("aabb"))
    Interval(estimate=0.5, low=0.0, high=1.0)
    """
    check_fraction(confidence_level, "confidence_level")
    check_scalar(n_resamples, "n_resamples", Integral, min_val=1)
    columns = [np.asarray(array) for array in arrays]
    _, codes = np.unique(check_labels(speakers, "speakers"), return_inverse=True)
    check_consistent_length(codes, *columns)
    n_speakers = int(codes.max()) + 1
    if n_speakers < 2:
        raise ValueError("All clips are of one speaker. Resampling needs at least two.")

    estimate = float(metric(*columns))
    rng, clips, values = check_random_state(random_state), np.arange(len(codes)), []
    for _ in range(n_resamples):
        drawn = rng.randint(n_speakers, size=n_speakers)
        rows = np.repeat(clips, np.bincount(drawn, minlength=n_speakers)[codes])
        with suppress(UndefinedMetricError):
            values.append(metric(*(column[rows] for column in columns)))
    if not values:
        raise ValueError("The metric is undefined on every resample. Add speakers.")
    tail = (1 - confidence_level) / 2
    low, high = np.quantile(values, [tail, 1 - tail])
    return Interval(estimate, float(low), float(high))


def error_rate_interval(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    speakers: ArrayLike | None = None,
    confidence_level: float = 0.95,
    n_resamples: int = 1000,
    random_state: int | np.random.RandomState | None = 0,
) -> Interval:
    """Compute the share of wrong answers, with an interval that resamples speakers.

    The interval is widened to contain the Clopper-Pearson interval of independent
    clips, so that a small test without errors does not claim certainty.

    Parameters
    ----------
    y_true : array-like of shape (n_clips,)
        The right answers.
    y_pred : array-like of shape (n_clips,)
        The answers given.
    speakers : array-like of shape (n_clips,), default=None
        Who speaks in each clip, where that is not `y_true`, as for strangers.
    confidence_level, n_resamples, random_state
        As for :func:`speaker_bootstrap_interval`.

    Returns
    -------
    Interval
        `estimate`, `low` and `high`, each from 0 to 1.

    Examples
    --------
    >>> names = ["ada", "bob"] * 5
    >>> [round(value, 3) for value in error_rate_interval(names, names)]
    [0.0, 0.0, 0.308]
    """
    check_fraction(confidence_level, "confidence_level")
    truth, answers = check_labels(y_true, "y_true"), check_labels(y_pred, "y_pred")
    people = truth if speakers is None else check_labels(speakers, "speakers")
    check_consistent_length(truth, answers, people)
    if "".join(sorted([truth.dtype.kind, answers.dtype.kind])) in ("Uf", "Ui", "Uu"):
        raise ValueError(
            f"y_true is {truth.dtype} and y_pred is {answers.dtype}, so no answer can "
            "be right. Give both as strings or both as numbers."
        )
    wrong = truth != answers
    n_wrong, n_right = int(wrong.sum()), int((~wrong).sum())
    tail = (1 - confidence_level) / 2
    low = float(betaincinv(n_wrong, n_right + 1, tail)) if n_wrong else 0.0
    high = float(betaincinv(n_wrong + 1, n_right, 1 - tail)) if n_right else 1.0
    if (people != people[0]).any():
        resampled = speaker_bootstrap_interval(
            np.mean,
            wrong,
            speakers=people,
            confidence_level=confidence_level,
            n_resamples=n_resamples,
            random_state=random_state,
        )
        low, high = min(low, resampled.low), max(high, resampled.high)
    return Interval(n_wrong / len(wrong), low, high)
