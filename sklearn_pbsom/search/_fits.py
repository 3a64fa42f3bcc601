"""One candidate fitted and scored on one fold, in this process or on a worker."""

import time
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Number
from traceback import format_exc
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import _safe_indexing, get_tags, indexable

from ._callbacks import Task
from ._reuse import Stems
from ._space import Candidate

Scores = float | dict[str, float]  # One metric, or several by name.


@dataclass
class Fit:
    """The outcome on one fold. A fit that failed has `error_score` for all metrics."""

    test: Scores
    train: Scores | None
    fit_time: float
    score_time: float
    error: str | None = None  # If fitting failed. No traceback: models get shared.
    clock: float = 0.0  # Seconds since the search began.

    @classmethod
    def of(cls, plain: Mapping[str, Any]) -> "Fit":
        """Read the fields from JSON, or raise if one has the wrong type."""
        train, error = plain["train"], plain["error"]
        return cls(
            _as_scores(plain["test"]),
            None if train is None else _as_scores(train),
            float(plain["fit_time"]),
            float(plain["score_time"]),
            None if error is None else str(error),
            float(plain["clock"]),
        )


def _as_scores(scores: Any) -> Scores:
    if isinstance(scores, dict):
        return {name: _as_number(score) for name, score in scores.items()}
    return _as_number(scores)


def _as_number(score: Any) -> float:
    number = score.item() if getattr(score, "size", 0) == 1 else score
    if not isinstance(number, Number):
        raise ValueError(f"scoring must return a number, got {score!r}.")
    return float(number)  # type: ignore[arg-type]


def pick(scores: Scores, metric: str) -> float:
    """Return one metric's score."""
    return scores[metric] if isinstance(scores, dict) else scores


def configured(estimator: Any, candidate: Candidate) -> Any:
    """Return an unfitted copy with these settings, which may be estimators too."""
    return clone(estimator).set_params(**clone(candidate, safe=False))


def fit_on(model: Any, X: Any, y: Any, params: Mapping[str, Any]) -> None:
    """Fit, without naming `y` to an estimator that may not take it."""
    model.fit(*_arguments(X, y), **params)


def _arguments(X: Any, y: Any) -> tuple[Any, ...]:
    return (X,) if y is None else (X, y)


def _length(value: Any) -> int | None:
    if shape := getattr(value, "shape", None):
        return int(shape[0])
    if isinstance(value, str | Mapping) or hasattr(value, "fit") or shape is not None:
        return None
    if hasattr(value, "__len__"):
        return len(value)
    return len(np.asarray(value)) if hasattr(value, "__array__") else None


@dataclass(frozen=True)
class Procedure:
    """How every candidate is fitted and scored."""

    estimator: Any
    scorer: Any
    error_score: float | str
    scores_training: bool

    def run(
        self,
        candidate: Candidate,
        X: Any,
        y: Any,
        fit_params: Mapping[str, Any],
        score_params: Mapping[str, Any],
        split: tuple[Any, Any],
        stems: Stems | None,
        task: Task,
    ) -> tuple[Fit, dict[int, bytes]]:
        """Return the outcome on one split, and the stems that it made."""
        model = configured(self.estimator, candidate)
        train, test = split
        columns = train if get_tags(model).input_tags.pairwise else None
        start = time.perf_counter()
        X_train, y_train = _rows(X, y, train, columns)
        X_test, y_test = _rows(X, y, test, columns)
        params, scored = _params_at(fit_params, X, train), model
        try:
            with task.fitting(model, X_train, y_train, params):
                if stems is None:
                    fit_on(model, X_train, y_train, params)
                else:
                    scored, X_test = stems.fit(model, X_train, y_train, X_test, params)
        except Exception as error:
            if self.error_score == "raise":
                raise
            score, seconds = float(self.error_score), time.perf_counter() - start
            on_train = score if self.scores_training else None
            return Fit(
                score, on_train, seconds, 0.0, f"{type(error).__name__}: {error}"
            ), {}

        fitted = time.perf_counter()
        scores = self._score(scored, X_test, y_test, _params_at(score_params, X, test))
        fit = Fit(scores, None, fitted - start, time.perf_counter() - fitted)
        if self.scores_training:
            params = _params_at(score_params, X, train)
            fit.train = self._score(model, X_train, y_train, params)
        return fit, stems.new if stems else {}

    def _score(self, model: Any, X: Any, y: Any, params: Mapping[str, Any]) -> Scores:
        try:
            scores = self.scorer(model, *_arguments(X, y), **params)
        except Exception:
            if self.error_score == "raise":
                raise
            return self._failed(format_exc())
        if isinstance(scores, dict) and self.error_score != "raise":
            # scikit-learn's scorer of several metrics returns tracebacks for scores.
            scores = {
                name: self._failed(score) if isinstance(score, str) else score
                for name, score in scores.items()
            }
        return _as_scores(scores)

    def _failed(self, traceback: str) -> float:
        warnings.warn(
            f"Scoring failed, so this fold scores {self.error_score}:\n{traceback}",
            stacklevel=2,
        )
        return float(self.error_score)


def _rows(X: Any, y: Any, rows: Any, columns: Any) -> tuple[Any, Any]:
    """Select samples; of a kernel or distance matrix, the training columns too."""
    if columns is None:
        part = _safe_indexing(X, rows)
    elif not hasattr(X, "shape") or len(X.shape) != 2 or X.shape[0] != X.shape[1]:
        raise ValueError(
            "Precomputed kernels or affinity matrices have to be passed as arrays or "
            "sparse matrices, and X should be a square kernel matrix."
        )
    else:
        part = (X if sparse.issparse(X) else np.asarray(X))[np.ix_(rows, columns)]
    return part, None if y is None else _safe_indexing(y, rows)


def _params_at(params: Mapping[str, Any], X: Any, rows: Any) -> dict[str, Any]:
    """Select the rows of those parameters that have an entry for each sample."""
    return {
        name: _safe_indexing(indexable(value)[0], rows)
        if _length(value) == _length(X)
        else value
        for name, value in params.items()
    }
