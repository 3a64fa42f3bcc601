"""Error rates of yes-or-no trials: whether a clip is of the speaker claimed."""

import numpy as np
from numpy.typing import ArrayLike

from ._checks import Array, UndefinedMetricError, check_fraction, check_scores


def _split_trials(
    y_true: ArrayLike, y_score: ArrayLike, pos_label: object
) -> tuple[Array, Array]:
    """Return the scores of the target trials and of the others."""
    truth, scores = np.asarray(y_true), check_scores(y_score, "y_score")
    if truth.shape != scores.shape:
        raise ValueError(
            f"y_true has shape {truth.shape} and y_score has shape {scores.shape}. "
            "Give one score for each trial; verification_trials makes both from "
            "speakers and their scores."
        )
    is_target = truth == (1 if pos_label is None else pos_label)
    others = truth[~is_target]
    binary = (others == others[:1]).all()
    if not binary or (pos_label is None and not set(others[:1].tolist()) <= {0, -1}):
        raise ValueError(
            "y_true has to be True or 1 for target trials and False, 0 or -1 for the "
            "others, or hold two labels of which one is pos_label. "
            "verification_trials makes it from speakers."
        )
    if not len(others) or not is_target.any():
        raise UndefinedMetricError(
            f"There are {is_target.sum()} target and {len(others)} other trials. "
            "Error rates need some of each."
        )
    return scores[is_target], scores[~is_target]


def det_points(
    y_true: ArrayLike, y_score: ArrayLike, *, pos_label: object = None
) -> tuple[Array, Array, Array]:
    """Compute false acceptance against false rejection, at every threshold.

    A trial is accepted when its score is at least the threshold. The points run
    all the way from accepting everything to rejecting everything.

    Parameters
    ----------
    y_true : array-like of shape (n_trials,)
        True or 1 for target trials, in which the claimed speaker is the one speaking.
    y_score : array-like of shape (n_trials,)
        Higher for a likelier target.
    pos_label : int, bool or str, default=None
        The label of the target trials, where it is not True or 1.

    Returns
    -------
    false_accept : ndarray of shape (n_thresholds,)
        Share of the other trials that is accepted, falling from 1 to 0.
    false_reject : ndarray of shape (n_thresholds,)
        Share of the target trials that is rejected, rising from 0 to 1.
    thresholds : ndarray of shape (n_thresholds,)
        The distinct scores in rising order, and then infinity.

    Examples
    --------
    >>> false_accept, false_reject, _ = det_points([0, 1, 0, 1], [1, 2, 3, 4])
    >>> false_accept.tolist(), false_reject.tolist()
    ([1.0, 0.5, 0.5, 0.0, 0.0], [0.0, 0.0, 0.5, 0.5, 1.0])
    """
    targets, others = _split_trials(y_true, y_score, pos_label)
    scores = np.sort(np.concatenate((targets, others, [np.inf])))
    n_below = np.flatnonzero(np.concatenate(([True], scores[1:] != scores[:-1])))
    thresholds = scores[n_below]
    places = np.searchsorted(thresholds, targets)
    n_missed = np.cumsum(np.bincount(places + 1, minlength=len(thresholds)))
    n_accepted = len(others) - (n_below - n_missed)
    return n_accepted / len(others), n_missed / len(targets), thresholds


def equal_error_rate(
    y_true: ArrayLike, y_score: ArrayLike, *, pos_label: object = None
) -> float:
    """Compute the rate at which false acceptance equals false rejection.

    The DET points on either side of equality are joined by a straight line.

    Parameters
    ----------
    y_true, y_score, pos_label
        As for :func:`det_points`.

    Returns
    -------
    float
        0 is perfect, and 0.5 is chance.

    Examples
    --------
    >>> equal_error_rate([0, 0, 0, 1, 0, 1, 1, 1], [1, 2, 3, 4, 5, 6, 7, 8])
    0.25
    """
    false_accept, false_reject, _ = det_points(y_true, y_score, pos_label=pos_label)
    return float(np.interp(0.0, false_reject - false_accept, false_reject))


def min_detection_cost(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    p_target: float = 0.01,
    cost_miss: float = 1.0,
    cost_false_accept: float = 1.0,
    pos_label: object = None,
) -> float:
    """Compute the normalized detection cost at the best threshold (minimum DCF).

    Parameters
    ----------
    y_true, y_score
        As for :func:`det_points`.
    p_target : float, default=0.01
        Prior probability of a target trial in the application.
    cost_miss : float, default=1.0
        Cost of rejecting a target trial.
    cost_false_accept : float, default=1.0
        Cost of accepting another trial.
    pos_label : int, bool or str, default=None
        The label of the target trials, where it is not True or 1.

    Returns
    -------
    float
        0 is perfect, and 1 is the cost of always giving the cheaper answer.

    Examples
    --------
    >>> min_detection_cost([0, 1, 0, 1], [1, 2, 3, 4])
    0.5
    """
    check_fraction(p_target, "p_target")
    if not (0 < cost_miss < np.inf and 0 < cost_false_accept < np.inf):
        raise ValueError(
            "cost_miss and cost_false_accept have to be positive and finite, "
            f"got {cost_miss!r} and {cost_false_accept!r}."
        )
    false_accept, false_reject, _ = det_points(y_true, y_score, pos_label=pos_label)
    miss, alarm = cost_miss * p_target, cost_false_accept * (1 - p_target)
    return float((miss * false_reject + alarm * false_accept).min() / min(miss, alarm))


def cllr(y_true: ArrayLike, y_score: ArrayLike, *, pos_label: object = None) -> float:
    """Compute the cost of log-likelihood ratios, which also judges their calibration.

    Parameters
    ----------
    y_true : array-like of shape (n_trials,)
        True or 1 for target trials.
    y_score : array-like of shape (n_trials,)
        Natural logarithms of likelihood ratios, target over not target.
    pos_label : int, bool or str, default=None
        The label of the target trials, where it is not True or 1.

    Returns
    -------
    float
        Bits. 0 is perfect, 1 is the cost of always scoring 0, and more is misleading.

    Examples
    --------
    >>> cllr([0, 1], [0.0, 0.0])
    1.0
    """
    targets, others = _split_trials(y_true, y_score, pos_label)
    nats = np.logaddexp(0, -targets).mean() + np.logaddexp(0, others).mean()
    return float(nats / (2 * np.log(2)))
