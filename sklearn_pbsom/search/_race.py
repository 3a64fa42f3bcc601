"""When to stop a candidate that cannot win, from its scores on some of the folds."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from .._runtime import single_threaded_blas
from ._dimensions import Floats
from ._space import Candidate, Space
from ._surrogate import Surrogate, Warp


@dataclass(frozen=True)
class RaceSettings:
    """The constants of the race."""

    n_unraced: int = 3  # Candidates that finish first, to show how much folds differ.
    max_heats: int = 5  # More folds run in groups, which keeps the process small.
    # A candidate that trails stops below this chance of winning, since its other folds
    # are then better spent on new candidates.
    least_chance: float = 0.05


SETTINGS = RaceSettings()


class Race:
    """Compares each candidate with the leader, a heat of folds at a time.

    Scores come as an array with an entry a fold, beside the list of the folds that ran.
    """

    def __init__(self, n_folds: int, space: Space, surrogate: Surrogate) -> None:
        n_heats = min(n_folds, SETTINGS.max_heats)
        self._heats = [list(range(h, n_folds, n_heats)) for h in range(n_heats)]
        self._space, self._surrogate = space, surrogate
        self._leader = np.full(n_folds, -np.inf)
        self._lowest = np.inf
        self._n_finishers = 0
        self._features = np.empty(0)  # Of the present candidate.
        self._forecast: tuple[Floats, Floats, Warp] | None = None

    @property
    def is_on(self) -> bool:
        """Whether enough is known to stop a candidate."""
        return self._n_finishers >= SETTINGS.n_unraced

    def heats(self, index: int) -> list[list[int]]:
        """Return the folds in the order in which a candidate runs them.

        Each candidate starts on another, or the search would fit that fold's quirks.
        """
        first = index % len(self._heats)
        return self._heats[first:] + self._heats[:first]

    def open(self, candidate: Candidate) -> None:
        """Turn to the next candidate."""
        self._features, self._forecast = self._space.describe(candidate), None

    def verdict(self, folds: list[int], scores: Floats) -> float | None:
        """Return the present candidate's estimated mean if it stops, or else None."""
        gap = np.mean(scores[folds] - self._leader[folds])
        if gap > 0:
            return None
        if not np.isfinite(gap):
            return float(gap)
        if self._chance(folds, scores) >= SETTINGS.least_chance:
            return None
        # No estimate is below every score seen, such as an accuracy below 0.
        lead, floor = self._leader.mean(), min(self._lowest, scores[folds].min())
        return float(min(max(lead + gap, floor), np.nextafter(lead, -np.inf)))

    def close(self, folds: list[int], scores: Floats) -> None:
        """Learn from the present candidate, which has finished or was stopped."""
        self._surrogate.add(self._features, self._losses(folds, scores))
        if np.isfinite(scores[folds]).all():
            self._lowest = min(self._lowest, scores[folds].min())
            if len(folds) == len(scores):
                self._n_finishers += 1
                if scores.mean() > self._leader.mean():
                    self._leader = scores

    def _losses(self, folds: list[int], scores: Floats) -> Floats:
        """Return the mean loss of each heat: inf if it failed, NaN if not run."""
        losses, ran = np.where(np.isnan(scores), np.inf, -scores), set(folds)
        means = [losses[h].mean() if h[0] in ran else np.nan for h in self._heats]
        return np.array(means)

    def _chance(self, folds: list[int], scores: Floats) -> float:
        """Return the probability that the other heats put the candidate ahead."""
        if self._forecast is None:
            with single_threaded_blas:
                self._forecast = self._surrogate.forecast(self._features)
        mean, covariance, warp = self._forecast
        seen = warp(self._losses(folds, scores))
        ran = ~np.isnan(seen)
        # The sum over all heats is normal, given those that ran.
        links = covariance[ran].sum(axis=1)
        weights = np.linalg.solve(covariance[np.ix_(ran, ran)], links)
        total = mean.sum() + weights @ (seen - mean)[ran]
        variance = max(covariance.sum() - weights @ links, 1e-12)
        to_beat = warp(self._losses(list(range(len(scores))), self._leader)).sum()
        return float(ndtr((to_beat - total) / np.sqrt(variance)))
