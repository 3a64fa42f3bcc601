"""Input checks that the metrics share."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[np.float64]


class UndefinedMetricError(ValueError):
    """The trials lack one of the two kinds that a metric compares."""


def check_scores(scores: ArrayLike, name: str) -> Array:
    """Return floats. Minus infinity, a refusal at any threshold, is allowed."""
    values = np.asarray(scores, dtype=np.float64)
    if not (values < np.inf).all():
        raise ValueError(
            f"{name} contains NaN or +inf. Leave those trials out, or give them -inf "
            "to count them as refused."
        )
    return values


def check_labels(labels: ArrayLike, name: str) -> NDArray[Any]:
    """Return a 1-D array that is not empty."""
    values = np.asarray(labels)
    if values.ndim != 1 or not len(values):
        raise ValueError(
            f"{name} has shape {values.shape}. Pass a 1-D array that is not empty."
        )
    return values


def check_fraction(value: float, name: str) -> None:
    """Refuse a value that is not strictly between 0 and 1."""
    if not 0 < value < 1:
        raise ValueError(
            f"{name} has to be above 0 and below 1, such as 0.05 for 5%; got {value!r}."
        )
