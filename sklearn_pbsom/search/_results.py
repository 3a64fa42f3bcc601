"""The rows of a search as `cv_results_`, and a report of the fits that failed."""

import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.exceptions import FitFailedWarning

from ._dimensions import Floats
from ._evaluation import Row
from ._fits import pick

_N_ERRORS_SHOWN = 3


def report_failures(rows: Sequence[Row], error_score: Any) -> None:
    """Warn once of all failed fits, or raise if there are no others."""
    fits = [fit for row in rows for fit in row.fits.values()]
    errors = Counter(fit.error for fit in fits if fit.error is not None)
    details = "".join(
        f"\n{count} fits failed with the following error:\n{error}"
        for error, count in errors.most_common(_N_ERRORS_SHOWN)
    )
    if errors.total() == len(fits):
        raise ValueError(
            f"All the {len(fits)} fits failed. Check the estimator, the space and the "
            f"data; error_score='raise' shows the first traceback.{details}"
        )
    if errors:
        warnings.warn(
            f"{errors.total()} fits failed out of a total of {len(fits)}. The score on "
            f"these train-test partitions is set to {error_score}.{details}",
            FitFailedWarning,
            stacklevel=2,
        )


def metrics_of(rows: Sequence[Row]) -> list[str] | None:
    """Name the metrics; None if the scorer returns a plain number."""
    scores = (fit.test for row in rows for fit in row.fits.values())
    return next((list(own) for own in scores if isinstance(own, dict)), None)


def tabulate(rows: Sequence[Row], n_folds: int, driving_metric: str) -> dict[str, Any]:
    """Return scikit-learn's columns, and those that tell of rounds and of the race."""
    ran = np.array([[fold in row.fits for fold in range(n_folds)] for row in rows])
    fits = [row.fits[fold] for row in rows for fold in sorted(row.fits)]
    stopped = ~ran.all(axis=1)
    results: dict[str, Any] = {
        "round": np.array([row.round for row in rows]),
        "stopped": stopped,
        "n_splits_scored": ran.sum(axis=1),
    }

    def add(name: str, values: list[float]) -> Floats:
        table = np.full(ran.shape, np.nan)
        table[ran] = values
        with np.errstate(invalid="ignore"):
            results[f"mean_{name}"] = np.where(ran, table, 0).sum(axis=1) / ran.sum(1)
            results[f"std_{name}"] = table.std(axis=1, where=ran)
        return table

    add("fit_time", [fit.fit_time for fit in fits])
    add("score_time", [fit.score_time for fit in fits])
    candidates = [row.candidate for row in rows]
    for name in dict.fromkeys(name for candidate in candidates for name in candidate):
        results[f"param_{name}"] = _column(candidates, name)
    results["params"] = candidates

    sides = {"test": [fit.test for fit in fits]}
    if fits[0].train is not None:
        sides["train"] = [np.nan if fit.train is None else fit.train for fit in fits]
    for metric in metrics_of(rows) or ["score"]:
        for side, scores in sides.items():
            name = f"{side}_{metric}"
            table = add(name, [pick(own, metric) for own in scores])
            results |= {f"split{k}_{name}": table[:, k] for k in range(n_folds)}
            means = results[f"mean_{name}"]
            if name == f"test_{driving_metric}":
                means[stopped] = np.array([row.score for row in rows])[stopped]
                results[f"rank_{name}"] = _ranks(means)
            elif side == "test":
                # A mean of a few folds may be of easy ones, so it outranks no full one.
                ranks = _ranks(np.where(stopped, np.nan, means))
                ranks[stopped] += _ranks(means[stopped]) - 1
                results[f"rank_{name}"] = ranks
            if n_bad := np.count_nonzero(~np.isfinite(means)):
                warnings.warn(
                    f"One or more of the {side} scores are non-finite: those of "
                    f"{n_bad} of {len(rows)} candidates.",
                    stacklevel=2,
                )
    return results


def _ranks(means: Floats) -> Any:
    """Rank from the highest down, with ties alike and NaN last."""
    ranks = rankdata(-means, method="min", nan_policy="omit")
    return np.nan_to_num(ranks, nan=np.sum(~np.isnan(means)) + 1).astype(np.int32)


def _column(candidates: Sequence[dict[str, Any]], name: str) -> Any:
    """Return a parameter's values, masked for the candidates that lack it."""
    values = {i: own[name] for i, own in enumerate(candidates) if name in own}
    dtype = np.dtype(object)
    if all(map(np.isscalar, values.values())):
        common = np.array(list(values.values())).dtype
        dtype = common if common.kind in "biufc" else dtype
    data = np.zeros(len(candidates), dtype)
    for index, value in values.items():
        data[index] = value
    return np.ma.MaskedArray(data, [i not in values for i in range(len(candidates))])
