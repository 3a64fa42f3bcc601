"""From scores to probabilities and thresholds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar, nnls
from scipy.special import log_softmax

from .._typing import Array

# Shares of strangers at which a threshold is kept; others are interpolated.
_RATES = np.concatenate((np.geomspace(1e-9, 0.5, 59), [0.6, 0.7, 0.8, 0.9, 0.99]))
# The tail is the highest 0.1% of the scores, but at least 10 or the upper half.
_TAIL_SHARE, _TAIL_COUNT = 0.001, 10
# Down to this rate, a threshold goes at most this share of the way from the highest
# stranger to the lowest true score.
_STRICT_RATE, _GAP_SHARE = 0.001, 0.75
MIN_STRANGER_SCORES = 4
# Pairs of enrolled voices that an expected deviation is worth: ten people outweigh it.
_EXPECTED_PAIRS = 30
# Voices whose scores measure the deviation; more would only cost time.
_SAMPLED_VOICES = 32
# In expected deviations from the median: a pair beyond this is probably one person.
_OUTLYING = 3.5


def _upper_quantiles(scores: Array) -> Array:
    """Return the score that each of `_RATES` of new strangers will exceed.

    Past the data the tail is exponential. Its scale is integrated out, so that a
    few scores give a cautious threshold.
    """
    scores = np.sort(scores)
    n_tail = max(min(_TAIL_COUNT, len(scores) // 2), int(_TAIL_SHARE * len(scores)))
    anchor, share = scores[-n_tail - 1], (n_tail + 1) / (len(scores) + 1)
    excess = np.sum(scores[-n_tail:] - anchor)
    tail = anchor + excess * ((share / _RATES) ** (1 / n_tail) - 1)
    seen = np.quantile(scores, 1 - _RATES, method="weibull")
    return np.asarray(np.where(share > _RATES, tail, seen))


def stranger_deviation(
    pair_scores: Callable[[int], Array], n_voices: int, expected: float
) -> float:
    """Estimate the deviation of strangers' scores from those among enrolled voices.

    `pair_scores(i)` scores voice i against all. Few voices leave it near `expected`.
    """
    if n_voices < 3:
        return expected
    sample = range(0, n_voices, -(-n_voices // _SAMPLED_VOICES))
    scores = np.concatenate([np.delete(pair_scores(i), i) for i in sample])
    squares = np.minimum((scores - np.median(scores)) ** 2, (_OUTLYING * expected) ** 2)
    # Each pair was counted from both sides.
    total = squares.sum() / 2 + _EXPECTED_PAIRS * expected**2
    return float(np.sqrt(total / (len(scores) / 2 + _EXPECTED_PAIRS)))


def fit_sharpness(logits: Array, truth: Array, expected: float) -> float:
    """Return the factor on `logits` under which the columns `truth` are likeliest.

    A log-normal prior about `expected` keeps it finite when no answer is wrong.
    """

    def loss(log_ratio: float) -> float:
        logs = log_softmax(expected * np.exp(log_ratio) * logits, axis=1)
        return float(log_ratio**2 / 2 - logs[np.arange(len(truth)), truth].sum())

    return float(expected * np.exp(minimize_scalar(loss, bounds=(-10, 10)).x))


@dataclass(frozen=True, eq=False)
class Calibration:
    """What scores mean.

    Attributes
    ----------
    sharpness : float
        Factor from weighted scores to log-odds.
    rates, thresholds : ndarray of shape (n_rates,)
        Rising shares of strangers, and the score against one speaker that each
        share exceeds.
    """

    sharpness: float
    rates: Array
    thresholds: Array

    @classmethod
    def measure(
        cls, sharpness: float, stranger_scores: Array, own_scores: ArrayLike = ()
    ) -> Self:
        """Build a calibration from the scores of strangers, and of true speakers."""
        thresholds = _upper_quantiles(stranger_scores)
        if (
            np.size(own_scores)
            and (gap := np.min(own_scores) - stranger_scores.max()) > 0
        ):
            # Caution about an unseen tail is no reason to reject clips that all stand
            # clear of the strangers, unless a strict rate is asked for.
            stricter = thresholds - np.interp(_STRICT_RATE, _RATES, thresholds)
            ceiling = stranger_scores.max() + _GAP_SHARE * gap + np.maximum(stricter, 0)
            thresholds = np.minimum(thresholds, ceiling)
        return cls(sharpness, _RATES.copy(), thresholds)

    def threshold(self, false_accept_rate: float, n_speakers: int = 1) -> float:
        """Return the score that this share of strangers reach with any speaker."""
        each = -np.expm1(np.log1p(-false_accept_rate) / n_speakers)
        return float(np.interp(np.log(each), np.log(self.rates), self.thresholds))

    def scaled(self, factor: float) -> Self:
        """Return the calibration for strangers whose scores spread so much more."""
        return replace(self, thresholds=factor * self.thresholds)

    def __repr__(self) -> str:
        return f"<Calibration: 5% of strangers pass {self.threshold(0.05):.3g}>"


@dataclass(frozen=True)
class StrangerSpread:
    """How the spread of strangers' scores grows with the speech on both sides.

    The supervector of n frames is a share n / (n + half_frames) voice, and the rest
    chance. Voices resemble each other more than chance does, so the variance of a
    stranger's score is `chance + likeness * share * other share`.
    """

    half_frames: float
    chance: float
    likeness: float

    @classmethod
    def measure(
        cls, half_frames: float, n_first: Array, n_second: Array, scores: Array
    ) -> Self:
        """Fit the law to strangers' scores and the frames on their two sides."""
        shares = cls(half_frames, 0.0, 1.0)(n_first, n_second) ** 2
        terms = np.column_stack((np.ones_like(shares), shares))
        chance, likeness = nnls(terms, scores**2)[0]
        return cls(half_frames, float(chance), float(likeness))

    def __call__(self, n_first: Any, n_second: Any) -> Array:
        """Return the deviation of a stranger's score for these numbers of frames."""
        first, second = (n / (n + self.half_frames) for n in (n_first, n_second))
        return np.asarray(np.sqrt(self.chance + self.likeness * first * second))
