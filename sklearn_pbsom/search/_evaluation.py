"""Cross-validation of candidates in many small batches, on top of `BaseSearchCV`."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.exceptions import FitFailedWarning

from ._space import Candidate

# One candidate on one fold, in the form that `BaseSearchCV._format_results` reads.
Fit = dict[str, Any]


class FrozenFolds:
    """Split once, and give every batch the same folds.

    The splitter sees `samples`, where given, in place of the features made from them.
    """

    def __init__(self, cv: Any, samples: Any = None) -> None:
        self._cv = cv
        self._samples = samples
        self.folds: list[Any] = []

    def split(self, X: Any, y: Any, **params: Any) -> Iterator[Any]:
        """Yield the (train, test) indices of the first call."""
        if not self.folds:
            samples = X if self._samples is None else self._samples
            self.folds = list(self._cv.split(samples, y, **params))
        return iter(self.folds)


class Ledger:
    """Every candidate evaluated so far, with its fits.

    `BaseSearchCV` raises, and records nothing, when all fits of a batch fail. In a
    search of many batches that is no reason to stop, so such fits are entered here.
    """

    def __init__(
        self,
        evaluate_candidates: Callable[..., dict[str, Any]],
        folds: FrozenFolds,
        error_score: Any,
        metric: Any,
    ) -> None:
        self._evaluate_candidates = evaluate_candidates
        self._folds = folds
        self._error_score = error_score
        self._preferred_metric = metric
        self._start = time.perf_counter()
        self._failures: list[str] = []
        self._rows: list[tuple[Candidate, int, float, list[Fit]]] = []
        # The dict that `BaseSearchCV.fit` will publish as `cv_results_`.
        self.results: dict[str, Any] | None = None
        self.metric = "score"

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def elapsed(self) -> float:
        """Seconds since the search began."""
        return time.perf_counter() - self._start

    def evaluate(self, batch: Sequence[Candidate], round_index: int) -> list[float]:
        """Cross-validate a batch, and return each candidate's mean score."""
        try:
            self.results = self._evaluate_candidates(batch, cv=self._folds)
            fits = self.results["fits"][-len(batch) * len(self._folds.folds) :]
        except ValueError as error:
            if self._error_score == "raise" or "fits failed" not in str(error):
                raise
            self._failures.append(str(error).partition("about the failures:\n")[2])
            n_fits = len(batch) * len(self._folds.folds)
            fits = [self._failed_fit() for _ in range(n_fits)]
        n_folds = len(self._folds.folds)
        by_candidate = [fits[i : i + n_folds] for i in range(0, len(fits), n_folds)]
        self._rows += [
            (candidate, round_index, self.elapsed, own)
            for candidate, own in zip(batch, by_candidate, strict=True)
        ]
        return [float(np.mean([self._score(f) for f in own])) for own in by_candidate]

    def close(self) -> tuple[list[Candidate], list[int], list[float], list[Fit]]:
        """Report failures, and return the candidates, rounds, times and all fits."""
        candidates, rounds, times, nested = map(list, zip(*self._rows, strict=True))
        fits = [fit for own in nested for fit in own]
        details = "\n".join(dict.fromkeys(self._failures[:3]))
        if self.results is None:
            raise ValueError(
                f"All the {len(fits)} fits failed. Check the estimator, the space and "
                f"the data; error_score='raise' shows the first error.\n{details}"
            )
        if self._failures:
            n_failed = sum(fit["fit_error"] is not None for fit in fits)
            warnings.warn(
                f"{n_failed} fits failed out of a total of {len(fits)}, and score "
                f"{self._error_score}. The first errors:\n{details}",
                FitFailedWarning,
                stacklevel=2,
            )
        _conform_error_scores(fits)
        return candidates, rounds, times, fits

    def _failed_fit(self) -> Fit:
        scores = dict.fromkeys(("test_scores", "train_scores"), self._error_score)
        return {"fit_time": 0.0, "score_time": 0.0, "fit_error": "failed", **scores}

    def _score(self, fit: Fit) -> Any:
        """Pick the metric that drives the search: that of `refit`, or the first."""
        scores = fit["test_scores"]
        if not isinstance(scores, dict):
            return scores
        named = isinstance(self._preferred_metric, str)
        found = named and self._preferred_metric in scores
        self.metric = self._preferred_metric if found else next(iter(scores))
        return scores[self.metric]


def _conform_error_scores(fits: Sequence[Fit]) -> None:
    """Give failed fits the keys of the others, and an error score for each metric."""
    succeeded = [fit for fit in fits if fit["fit_error"] is None]
    model = max(succeeded, key=lambda fit: isinstance(fit["test_scores"], dict))
    for fit in fits:
        for key in fit.keys() - model.keys():
            del fit[key]
        for key, like in model.items():
            value = fit.setdefault(key, like)
            if isinstance(like, dict) and not isinstance(value, dict):
                fit[key] = dict.fromkeys(like, value)
