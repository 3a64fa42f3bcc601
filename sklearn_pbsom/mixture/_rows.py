"""Training rows, in memory or on Dask workers, behind the two questions of a fit."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import add
from typing import Any, TypeVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import assert_all_finite, check_array
from sklearn.utils.validation import validate_data

from ._diagonal import Diagonal
from ._form import Form, Moments, Quadratics
from ._gaussians import gather_moments
from ._products import Array

FLOATS = [np.float64, np.float32]
Total = TypeVar("Total", Moments, Array)


@dataclass(frozen=True)
class Rows:
    """Rows in memory. Weights are positive, and divided by `weight_unit`."""

    X: Any
    weights: Any | None
    weight_unit: float = 1.0
    n_jobs: int | None = None
    gaps: bool = False  # Whether the rows may hold NaN.

    def take(self, indices: Array) -> tuple[Array, Array]:
        """Fetch the rows at sorted `indices`, and their weights."""
        weights = (
            np.ones(len(indices)) if self.weights is None else self.weights[indices]
        )
        return self.X[indices], weights

    def sample(self, size: int, rng: np.random.RandomState) -> tuple[Array, Array]:
        """Fetch all the rows and their weights, or `size` of them if they are more."""
        if len(self.X) <= size:
            return self.take(np.arange(len(self.X)))
        generator = np.random.default_rng(rng.randint(2**31 - 1))
        return self.take(np.sort(generator.choice(len(self.X), size, replace=False)))

    def total_weight(self) -> float:
        """Return the sum of the weights."""
        return float(len(self.X) if self.weights is None else self.weights.sum())

    def feature_moments(self, columns: Array) -> tuple[Array, Array]:
        """Return each feature's mean and variance, given some of its sorted values."""
        n_seen = np.count_nonzero(columns == columns, axis=1)
        middle = np.nan_to_num(columns[np.arange(len(columns)), n_seen // 2])
        if not self.gaps:
            span = columns[:, -1] - columns[:, 0]
            factors = 1 / np.where(span > 0, span, 1)
            whole = Quadratics(np.zeros(1), middle[None], factors[None], middle)
            moments = self.moments(Diagonal(), whole)
            return moments.means[0], moments.covariances[0]
        counts, firsts, seconds = self.total(lambda rows: rows._power_sums(middle))
        if not counts.all():
            raise ValueError(
                f"The columns {np.flatnonzero(counts == 0).tolist()} of X hold nothing "
                "but NaN. Drop them."
            )
        shifts = firsts / counts
        return middle + shifts, np.maximum(seconds / counts - shifts * shifts, 0)

    def _power_sums(self, origin: Array) -> Array:
        """Sum the powers 0, 1 and 2 of the values less `origin`, leaving out gaps."""
        sums, step = np.zeros((3, len(origin))), max(1, 2**16 // len(origin))
        for start in range(0, len(self.X), step):
            X, weights = self.take(np.arange(start, min(start + step, len(self.X))))
            seen = ~np.isnan(X)
            values = np.where(seen, X - origin, 0)
            sums += [weights @ seen, weights @ values, weights @ (values * values)]
        return sums

    def total(self, task: Callable[["Rows"], Total]) -> Total:
        """Add up what `task` gives for each part of the rows that is in one memory."""
        return task(self)

    def effective_count(self) -> float:
        """Return the number of rows that these stand for, as evidence.

        A weight counts copies. Small weights only give proportions, so the count is
        at least that of equal rows with the same precision (Kish 1965).
        """
        if self.weights is None:
            return float(len(self.X))
        total, squares = self.total_weight(), float((self.weights**2).sum())
        return total * max(self.weight_unit, total / squares)

    def moments(self, form: Form, logits: Quadratics) -> Moments:
        """Run one E-step over all the rows."""
        return self.total(
            lambda rows: gather_moments(
                form, logits, rows.X, rows.weights, rows.n_jobs, rows.gaps
            )
        )


class DaskRows(Rows):
    """Rows of a Dask array. Workers get parameters and send back statistics."""

    def _map(self, task: Callable[[Rows, int], Any]) -> list[Any]:
        """Return the delayed result of `task` on each block and its number.

        `map_blocks` fuses the task with whatever reads the block. As two tasks they
        could run on two workers, and the rows would travel.
        """

        def run(*blocks: Array, block_id: tuple[int, int] = (0, 0)) -> Any:
            X = check_array(
                blocks[0], dtype=FLOATS, ensure_min_samples=0, ensure_all_finite=False
            )
            weights = blocks[1][:, 0] if blocks[1:] else None
            return task(Rows(X, weights, gaps=_has_gaps(X)), block_id[0])

        weights = () if self.weights is None else (self.weights[:, None],)
        results = self.X.map_blocks(run, *weights, meta=np.empty((0, 0), object))
        return list(results.to_delayed().ravel())

    def take(self, indices: Array) -> tuple[Array, Array]:
        from dask.base import compute

        starts = np.cumsum((0, *self.X.chunks[0][:-1]))
        parts = np.split(indices, np.searchsorted(indices, starts[1:]))
        samples = compute(*self._map(lambda rows, i: rows.take(parts[i] - starts[i])))
        rows, weights = map(np.concatenate, zip(*samples, strict=True))
        return rows, weights

    def total(self, task: Callable[[Rows], Total]) -> Total:
        from dask.delayed import delayed

        parts: list[Any] = self._map(lambda rows, _: task(rows))
        while len(parts) > 1:
            pairs: Any = map(delayed(add), parts[0::2], parts[1::2])
            parts = [*pairs, *parts[len(parts) // 2 * 2 :]]
        total: Total = parts[0].compute()
        return total


def _has_gaps(X: Array) -> bool:
    """Tell whether the rows hold NaN, and refuse infinity."""
    if X.size < 2**20:
        if np.isfinite(X).all():
            return False
    else:
        with np.errstate(over="ignore", invalid="ignore"):
            if np.isfinite(X.sum()):  # Needs no array as large as X.
                return False
    assert_all_finite(X, allow_nan=True, input_name="X")
    return bool(np.isnan(X.min()))


def check_rows(estimator: BaseEstimator, X: Any, *, reset: bool) -> tuple[Array, bool]:
    """Do as `validate_data`, which alone costs more than scoring 1,000 rows.

    Returns the rows, and whether they have gaps.
    """
    if (
        type(X) is np.ndarray
        and X.ndim == 2
        and X.dtype in FLOATS
        and X.size
        and (reset or X.shape[1] == getattr(estimator, "n_features_in_", None))
        and not hasattr(estimator, "feature_names_in_")
    ):
        if reset:
            estimator.n_features_in_ = X.shape[1]
    else:
        X = validate_data(
            estimator, X, dtype=FLOATS, reset=reset, ensure_all_finite=False
        )
    return np.asarray(X), _has_gaps(X)


def validate_rows(
    estimator: BaseEstimator, X: Any, sample_weight: Any, *, reset: bool
) -> Rows:
    """Check training input as scikit-learn does, leaving a Dask array where it is."""
    on_dask = hasattr(X, "to_delayed") and hasattr(X, "chunks")
    if on_dask:
        import dask.array

        if X.ndim != 2:
            raise ValueError(f"Expected a 2-D array of rows, got shape {X.shape}.")
        X = _with_known_shape(X).rechunk({1: -1})
        X = X if X.dtype in FLOATS else X.astype(np.float64)
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        gaps = True  # Each block finds out for itself.
    else:
        X, gaps = check_rows(estimator, X, reset=reset)
        X = np.ascontiguousarray(X)
    kind = DaskRows if on_dask else Rows
    if sample_weight is None:
        return kind(X, None, n_jobs=estimator.n_jobs, gaps=gaps)

    weights = (dask.array if on_dask else np).asarray(sample_weight, dtype=np.float64)
    weights = _with_known_shape(weights)
    if weights.shape != X.shape[:1]:
        raise ValueError(
            f"sample_weight should have the shape {X.shape[:1]}, got {weights.shape}."
        )
    weights = weights.rechunk(X.chunks[:1]) if on_dask else weights
    lowest, highest = float(weights.min()), float(weights.max())
    if not (lowest >= 0 and 0 < highest < np.inf):
        raise ValueError(
            "sample_weight must be finite, non-negative and not all zero, got values "
            f"from {lowest} to {highest}."
        )
    if lowest == 0:
        X, weights = map(_with_known_shape, (X[weights > 0], weights[weights > 0]))
    return kind(X, weights / highest, highest, estimator.n_jobs, gaps)


def _with_known_shape(array: Any) -> Any:
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape).any() else array
