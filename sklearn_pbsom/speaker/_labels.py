"""Checks and dtypes of speakers' labels."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from .._typing import Array

_KINDS: dict[type, str] = {str: "a string", Integral: "an integer", Real: "a number"}


def plain(label: Any) -> Any:
    """Return a NumPy scalar as Python's own, which prints without its type."""
    return label.item() if isinstance(label, np.generic) else label


def check_labels(y: ArrayLike, n_clips: int) -> Array:
    """Return `y` as an array of one label for each clip."""
    labels: Array = column_or_1d(y, warn=True)
    if len(labels) != n_clips:
        raise ValueError(
            f"Found inconsistent numbers of samples: {n_clips} clips and "
            f"{len(labels)} labels. Give one label for each clip."
        )
    if labels.dtype.kind == "O" and len({isinstance(v, str) for v in labels}) > 1:
        raise ValueError(
            "The labels mix names with numbers or missing values. Give every "
            "clip a label of the same type."
        )
    if isinstance(labels[0], str) and not all(map(str.strip, labels)):
        raise ValueError("A speaker's name is blank. Give every clip a name.")
    # Names may well be all different, which scikit-learn would warn about.
    if not isinstance(labels[0], str):
        check_classification_targets(np.tile(np.unique(labels), 3))
    return labels


def check_kind(label: Any, classes: Array, name: str) -> None:
    """Refuse a label that would change the type of `classes`."""
    label = plain(label)
    example = plain(classes[0]) if len(classes) else label
    kind = next((kind for kind in _KINDS if isinstance(example, kind)), Real)
    if not isinstance(label, kind) or label != label:
        raise ValueError(
            f"{name} is {label!r}, but the speakers have labels such as {example!r}. "
            f"Make it {_KINDS[kind]}."
        )


def joined(classes: Array, *labels: Any) -> Array:
    """Append labels, widening the dtype as far as they need."""
    return np.concatenate((classes, labels)) if len(classes) else np.array(labels)
