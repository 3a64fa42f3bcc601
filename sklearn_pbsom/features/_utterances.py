"""Validation of utterances: sequences of frames, each of its own length."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_array, validate_data

from ..audio._inputs import Clip, is_file, split_pair

Frames: TypeAlias = NDArray[np.floating[Any]]

_FLOATS = [np.float64, np.float32]


def _items(X: Any) -> Sequence[Any] | NDArray[Any]:
    """Return what X holds along its first axis, or nothing if it is a plain table."""
    if isinstance(X, (list, tuple)):
        return X
    if not hasattr(X, "__array__") or hasattr(X, "columns"):
        return ()
    array = np.asarray(X)
    boxed = array.ndim == 1 and array.dtype.kind in "OU"
    return array if boxed or array.ndim == 3 else ()


def is_frame_table(X: Any) -> bool:
    """Tell whether X is meant as a 2-D table, in which each row is an utterance.

    Parameters
    ----------
    X : object
        Anything that might be passed to :func:`check_utterances`.

    Returns
    -------
    bool
        False for a collection of 2-D arrays.
    """

    def has_rows(item: Any) -> bool:
        if isinstance(item, (list, tuple)):
            return len(item) > 0 and hasattr(item[0], "__len__")
        return getattr(item, "ndim", 0) >= 2

    return not any(map(has_rows, _items(X)))


def _refuse_audio(X: Any) -> None:
    for item in (X, *_items(X)[:1]):
        if is_file(item) or isinstance(item, Clip) or split_pair(item):
            raise ValueError(
                "Expected frames of features, got audio. Put MFCC() before this "
                "estimator in a pipeline, or use SpeakerRecognizer, which takes audio."
            )


def _check_frames(item: Any, index: int) -> Frames:
    name = f"The utterance at index {index}"
    try:
        frames = np.asarray(item)
        if frames.dtype.kind == "c":
            raise TypeError("it is complex")
        if frames.dtype not in _FLOATS:
            frames = frames.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} is not an array of real numbers ({error}). "
            "Pass one array of shape (n_frames, n_features) for each utterance."
        ) from None
    if not frames.size:
        raise ValueError(
            f"{name} is empty: its shape is {frames.shape}. Leave it out, or check "
            "that its recording holds speech."
        )
    if frames.ndim != 2:
        raise ValueError(
            f"{name} has shape {frames.shape}. Reshape it to (n_frames, n_features)."
        )
    if not np.isfinite(frames).all():
        row = np.isfinite(frames).all(axis=1).argmin()
        raise ValueError(
            f"{name} contains NaN or infinity, first in frame {row}. "
            "Remove or repair those frames."
        )
    return frames


def check_utterances(
    X: Any, *, estimator: Any = None, reset: bool = True
) -> list[Frames]:
    """Validate utterances, and return them as a list of 2-D float arrays.

    Parameters
    ----------
    X : list of array-like of shape (n_frames, n_features), 3-D array or 2-D table
        A 2-D array or DataFrame holds one frame for each utterance.
    estimator : estimator, default=None
        If given, its `n_features_in_` and `feature_names_in_` are set or checked.
    reset : bool, default=True
        Whether to set those attributes, as in `fit`, or to check X against them.

    Returns
    -------
    list of ndarray of shape (n_frames, n_features)
        Finite, not empty, and of one width. They are float32 if all of X is, and
        else float64. They may share memory with X.

    Examples
    --------
    >>> [frames.shape for frames in check_utterances(np.ones((2, 3)))]
    [(1, 3), (1, 3)]
    """
    _refuse_audio(X)
    if is_frame_table(X):
        if estimator is None:
            table = check_array(X, dtype=_FLOATS, ensure_all_finite=False)
        else:
            table = validate_data(
                estimator, X, reset=reset, dtype=_FLOATS, ensure_all_finite=False
            )
        if not np.isfinite(table).all():
            index = int(np.isfinite(table).all(axis=1).argmin())
            _check_frames(table[index : index + 1], index)
        return list(table[:, None, :])

    items = _items(X)
    utterances = [_check_frames(item, index) for index, item in enumerate(items)]
    width, owner = utterances[0].shape[1], "the first utterance has"
    if not reset and hasattr(estimator, "n_features_in_"):
        width = estimator.n_features_in_
        owner = f"{type(estimator).__name__} is expecting"
    for index, (item, frames) in enumerate(zip(items, utterances, strict=True)):
        if frames.shape[1] != width:
            raise ValueError(
                f"The utterance at index {index} has {frames.shape[1]} features, but "
                f"{owner} {width} features. Compute all frames with the same settings, "
                "with time along the first axis."
            )
        if estimator is not None and (index == 0 or hasattr(item, "columns")):
            named = item if hasattr(item, "columns") else frames
            validate_data(
                estimator, named, reset=reset and index == 0, skip_check_array=True
            )
    if len({frames.dtype for frames in utterances}) > 1:
        return [frames.astype(np.float64, copy=False) for frames in utterances]
    return utterances
