"""Metrics of a table with one score for each clip and enrolled speaker."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_scalar

from ._checks import (
    Array,
    UndefinedMetricError,
    check_fraction,
    check_labels,
    check_scores,
)


def _true_columns(y_true: ArrayLike, scores: Array, labels: Any) -> NDArray[np.intp]:
    """Return the column of each clip's speaker, or -1 for one who is not enrolled."""
    truth, names = check_labels(y_true, "y_true"), check_labels(labels, "labels")
    if scores.shape != (len(truth), len(names)):
        raise ValueError(
            f"The scores have shape {scores.shape}, for {len(truth)} clips and "
            f"{len(names)} labels. Pass a row for each clip and a column for each "
            "label, as from score_speakers with labels=model.classes_."
        )
    columns = {name: column for column, name in enumerate(names.tolist())}
    if len(columns) < len(names):
        raise ValueError("labels names a speaker twice. Pass the model's classes_.")
    return np.array([columns.get(name, -1) for name in truth.tolist()], dtype=np.intp)


def verification_trials(
    y_true: ArrayLike, y_score: ArrayLike, labels: ArrayLike
) -> tuple[NDArray[np.bool_], Array]:
    """Make a verification trial of every pair of a clip and an enrolled speaker.

    Parameters
    ----------
    y_true : array-like of shape (n_clips,)
        Who speaks in each clip, enrolled or not.
    y_score : array-like of shape (n_clips, n_speakers)
        Scores, as from `score_speakers`.
    labels : array-like of shape (n_speakers,)
        The speaker of each column: the classifier's `classes_`.

    Returns
    -------
    is_target : ndarray of shape (n_clips * n_speakers,)
        Whether the clip is that speaker's.
    scores : ndarray of shape (n_clips * n_speakers,)
        The table, row after row.

    Examples
    --------
    >>> verification_trials(["bob"], [[0.5, 2.0]], ["ada", "bob"])
    (array([False,  True]), array([0.5, 2. ]))
    """
    scores = check_scores(y_score, "y_score")
    columns = _true_columns(y_true, scores, labels)
    return (columns[:, None] == np.arange(scores.shape[1])).ravel(), scores.ravel()


def open_set_identification_rate(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    labels: ArrayLike,
    false_accept_rate: float = 0.05,
) -> float:
    """Compute the share of enrolled speakers' clips that are accepted and named right.

    A clip is accepted when its best score passes the lowest threshold that lets in
    at most `false_accept_rate` of the strangers' clips.

    Parameters
    ----------
    y_true : array-like of shape (n_clips,)
        Who speaks in each clip. Anyone who is not in `labels` is a stranger.
    y_score : array-like of shape (n_clips, n_speakers)
        Scores, as from `score_speakers`.
    labels : array-like of shape (n_speakers,)
        The speaker of each column: the classifier's `classes_`.
    false_accept_rate : float, default=0.05
        Share of the strangers' clips that may be given a name, from 0 to 1.

    Returns
    -------
    float
        1 is perfect. At ``false_accept_rate=1`` it is the closed-set accuracy.

    Examples
    --------
    >>> scores = [[3, 0], [0, 1], [2, 0]]
    >>> open_set_identification_rate(["ada", "bob", "?"], scores, labels=["ada", "bob"])
    0.5
    """
    if false_accept_rate not in (0, 1):
        check_fraction(false_accept_rate, "false_accept_rate")
    scores = check_scores(y_score, "y_score")
    columns = _true_columns(y_true, scores, labels)
    enrolled, best = columns >= 0, scores.max(axis=1)
    if enrolled.all() or not enrolled.any():
        raise UndefinedMetricError(
            f"{enrolled.sum()} of the {len(enrolled)} clips are of speakers in labels. "
            "The open set needs clips both of enrolled speakers and of strangers."
        )
    strangers = np.append(np.sort(best[~enrolled])[::-1], -np.inf)
    # The margin keeps 0.29 * 100 from rounding down to 28.
    threshold = strangers[int(false_accept_rate * (len(strangers) - 1) + 1e-9)]
    right = (scores.argmax(axis=1) == columns) & (best > threshold)
    return float(right[enrolled].mean())


def expected_calibration_error(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    n_bins: int = 10,
) -> float:
    """Compute how far the top probability is from how often its speaker is right.

    Clips are binned by their top probability. The result is the gap between mean
    probability and accuracy in a bin, averaged over clips.

    Parameters
    ----------
    y_true : array-like of shape (n_clips,)
        Who speaks in each clip. The clips of anyone not in `labels` count as wrong.
    y_proba : array-like of shape (n_clips, n_speakers) or (n_clips,)
        Probabilities, as from `predict_proba`, or those of the second of two labels.
    labels : array-like of shape (n_speakers,), default=None
        The speaker of each column; by default the sorted speakers of `y_true`.
    n_bins : int, default=10
        Number of bins of equal width from 0 to 1, each with its upper edge.

    Returns
    -------
    float
        0 is perfect.

    Examples
    --------
    >>> expected_calibration_error(["ada", "bob"], [[0.75, 0.25], [0.75, 0.25]])
    0.25
    """
    check_scalar(n_bins, "n_bins", Integral, min_val=1)
    proba = np.asarray(y_proba, dtype=np.float64)
    if not ((proba >= 0) & (proba <= 1 + 1e-6)).all():
        raise ValueError(
            "y_proba has values that are NaN or outside 0 to 1. Pass the result of "
            "predict_proba, not scores."
        )
    if proba.ndim == 1:
        proba = np.column_stack((1 - proba, proba))
    names = np.unique(np.asarray(y_true)) if labels is None else labels
    columns = _true_columns(y_true, proba, names)
    if (columns < 0).all():
        raise UndefinedMetricError(
            "No speaker of y_true is in labels. Check that both have the same type."
        )
    confidence = proba.max(axis=1)
    bins = np.searchsorted(np.arange(1, n_bins) / n_bins, confidence)
    gaps = np.bincount(bins, weights=confidence - (proba.argmax(axis=1) == columns))
    return float(np.abs(gaps).sum() / len(columns))
