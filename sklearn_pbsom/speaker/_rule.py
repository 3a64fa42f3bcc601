"""The decision rule: scores to names, verdicts and probabilities. It hears no audio."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.exceptions import NotFittedError

from .._typing import Array
from ..encoders import Calibration

# The score of a clip without speech: far below any threshold, yet valid in JSON.
NO_SPEECH = -1000.0
NOBODY = -1  # In place of a column.


@dataclass(frozen=True)
class RuleSettings:
    """The tuned constants of decisions."""

    # The share of strangers whose score makes "nobody" as likely as the best speaker.
    even_odds_rate: float = 0.05
    # A claim needs this share of a clip's windows. Half would let a conversation pass,
    # since a window with both voices counts for the claim.
    claimed_share: float = 2 / 3
    # A window is the claimed speaker's if it comes this share of the way from a
    # stranger's score to that of their best windows, or if at most the second share of
    # strangers would reach it.
    window_share: float = 1 / 3
    window_rate: float = 0.001
    # The quantile that stands for the best windows, so that one lucky one does not.
    best_windows: float = 0.9


SETTINGS = RuleSettings()


class Scores(NamedTuple):
    """Scores (n_clips, n_speakers), and the weight (n_clips,) of each clip's.

    Weighted scores are log-odds up to one factor. A clip without speech weighs 0.
    """

    values: Array
    weights: Array


@dataclass(frozen=True, eq=False)
class DecisionRule:
    """How one gallery's scores become answers.

    Attributes
    ----------
    calibration : Calibration or None
        How strangers score. Without it nobody can be rejected.
    discount : {"none", "excess", "all"}
        How much of a clip's mean score with the other speakers is taken off. A room,
        a microphone or a language that all of them share lifts every score. "excess"
        is what exceeds chance, for scores in strangers' standard deviations.
    alike : ndarray of shape (n_speakers, n_speakers) or None
        Which speakers are one voice, and so no evidence against each other.
    """

    calibration: Calibration | None
    discount: Literal["none", "excess", "all"]
    alike: Array | None = None

    def discounted(self, scores: Array) -> Array:
        """Return what is held against a threshold, in the shape of `scores`."""
        if self.discount == "none" or scores.shape[1] < 2:
            return scores
        same = scores if self.alike is None else scores @ self.alike
        n_same = 1 if self.alike is None else self.alike.sum(axis=0)
        n_others = np.maximum(scores.shape[1] - n_same, 1)
        others = (scores.sum(axis=1, keepdims=True) - same) / n_others
        if self.discount == "excess":
            others = np.maximum(others - n_others**-0.5, 0)
        return np.asarray(scores - others)

    def threshold(self, false_accept_rate: float, n_speakers: int = 1) -> float:
        """Return what this share of strangers reach with any of so many speakers."""
        if self.calibration is None:
            raise NotFittedError(
                "This model cannot reject or verify yet, because it does not know how "
                "strangers score. Call calibrate(X, y) with clips that it was not "
                "fitted on."
            )
        return self.calibration.threshold(false_accept_rate, max(n_speakers, 1))

    def _best(self, scores: Array) -> tuple[Array, Array]:
        best = scores.argmax(axis=1)
        return best, self.discounted(scores)[np.arange(len(scores)), best]

    def columns(self, scores: Array, false_accept_rate: float) -> Array:
        """Return the column of each clip's speaker, or `NOBODY`."""
        best, discounted = self._best(scores)
        threshold = self.threshold(false_accept_rate, scores.shape[1])
        return np.where(discounted >= threshold, best, NOBODY)

    def accepts(self, scores: Array, claims: Array, false_accept_rate: float) -> Array:
        """Tell whether each clip's score bears out the column that is claimed."""
        claimed = self.discounted(scores)[np.arange(len(scores)), claims]
        return np.asarray(claimed >= self.threshold(false_accept_rate))

    def is_mostly(self, window_scores: Array, claim: int) -> bool:
        """Tell whether most windows, (n_windows, n_speakers), are the claimed one's."""
        if len(window_scores) < 2:
            return True
        claimed = self.discounted(window_scores)[:, claim]
        stranger = self.threshold(0.5)
        top = np.quantile(claimed, SETTINGS.best_windows, method="higher")
        bar = stranger + SETTINGS.window_share * (top - stranger)
        near = claimed >= min(bar, self.threshold(SETTINGS.window_rate))
        behind = window_scores.max(axis=1) - window_scores[:, claim]
        beaten = behind > self.threshold(SETTINGS.even_odds_rate) - stranger
        return bool(np.mean(near & ~beaten) >= SETTINGS.claimed_share - 1e-9)

    def _log_odds(self, values: Array, weights: Array) -> Array:
        sharpness = 1.0 if self.calibration is None else self.calibration.sharpness
        return np.asarray(sharpness * weights[:, None] * values)

    def probabilities(self, scores: Scores) -> Array:
        """Return each speaker's probability, given that one of them speaks."""
        return np.asarray(softmax(self._log_odds(*scores), axis=1))

    def open_probabilities(self, scores: Scores) -> Array:
        """Return each speaker's probability; what rows lack of 1 is that of nobody."""
        values, weights = scores
        if self.calibration is None:
            return self.probabilities(scores)
        bar = self.threshold(SETTINGS.even_odds_rate, values.shape[1])
        nobody = bar + values.max(axis=1) - self._best(values)[1]
        odds = self._log_odds(np.column_stack((values, nobody)), weights)
        return np.asarray(softmax(odds, axis=1)[:, :-1] * (weights[:, None] > 0))

    def stranger_scores(self, scores: Array, own: Array) -> Array:
        """Return how clips would stand if the speakers marked in `own` were absent."""
        known, apart = own.any(axis=1), DecisionRule(None, self.discount)
        parts = [self.discounted(scores[~known]).ravel()]
        if known.any() and scores.shape[1] > 1:
            others = scores[known][~own[known]].reshape(known.sum(), -1)
            as_others = apart.discounted(others).ravel()
            if self.alike is not None:
                as_others = as_others[~(own[known] @ self.alike)[~own[known]]]
            parts.append(as_others)
        return np.concatenate(parts)
