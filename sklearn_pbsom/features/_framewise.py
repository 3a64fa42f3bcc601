"""Ordinary transformers, applied to the frames of utterances."""

from collections.abc import Callable
from typing import Any, Self, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, MetaEstimatorMixin, TransformerMixin, clone
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from ._output import FrameOutputMixin
from ._utterances import check_utterances, is_frame_table

Method = TypeVar("Method", bound=Callable[..., Any])


def _transformer_has(name: str) -> Callable[[Method], Method]:
    decorator = available_if(lambda self: hasattr(self.transformer, name))
    return cast(Callable[[Method], Method], decorator)


class FrameWise(
    FrameOutputMixin,
    MetaEstimatorMixin,
    TransformerMixin,
    BaseEstimator,
    auto_wrap_output_keys=None,  # type: ignore[call-arg]
):
    """Apply a transformer of rows, such as PCA, to each frame of each utterance.

    Parameters
    ----------
    transformer : transformer
        It is cloned and fitted on the frames of all utterances together. Each
        frame has the label of its utterance, so LDA works too.

    Attributes
    ----------
    transformer_ : transformer
        The fitted clone.
    n_features_in_ : int
        Number of features in a frame.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, where the input had any.

    Examples
    --------
    >>> from sklearn.decomposition import PCA
    >>> rng = np.random.default_rng(0)
    >>> utterances = [rng.normal(size=(n_frames, 5)) for n_frames in (30, 40)]
    >>> [frames.shape for frames in FrameWise(PCA(2)).fit_transform(utterances)]
    [(30, 2), (40, 2)]
    """

    def __init__(self, transformer: Any) -> None:
        self.transformer = transformer

    def fit(self, X: Any, y: ArrayLike | None = None) -> Self:
        """Fit the transformer on all frames.

        Parameters
        ----------
        X : list of array-like of shape (n_frames, n_features), 3-D or 2-D array
            Utterances. A 2-D array holds one frame for each.
        y : array-like of shape (n_utterances,), default=None
            Label of each utterance.

        Returns
        -------
        self
        """
        if not hasattr(self.transformer, "transform"):
            raise TypeError(
                "transformer has to have a transform method, as StandardScaler() has; "
                f"got {self.transformer!r}."
            )
        utterances = check_utterances(X, estimator=self)
        if y is not None:
            y = np.asarray(y)
            check_consistent_length(utterances, y)
            y = np.repeat(y, [len(frames) for frames in utterances], axis=0)
        self.transformer_ = clone(self.transformer).fit(np.concatenate(utterances), y)
        return self

    def transform(self, X: Any) -> Any:
        """Transform every frame.

        Parameters
        ----------
        X : list of array-like of shape (n_frames, n_features), 3-D or 2-D array
            Utterances. A 2-D array holds one frame for each.

        Returns
        -------
        list of ndarray of shape (n_frames, n_features_out), or a 2-D array
            A 2-D array where X is one.
        """
        check_is_fitted(self)
        result = self._apply(self.transformer_.transform, X, estimator=self)
        if isinstance(result, list):
            return self._as_tables(result)
        return self._as_tables([result], X.index if hasattr(X, "iloc") else None)[0]

    @_transformer_has("inverse_transform")
    def inverse_transform(self, X: Any) -> Any:
        """Map transformed frames back.

        Parameters
        ----------
        X : list of array-like of shape (n_frames, n_features_out), 3-D or 2-D array
            Transformed utterances.

        Returns
        -------
        list of ndarray of shape (n_frames, n_features), or a 2-D array
            A 2-D array where X is one.
        """
        check_is_fitted(self)
        return self._apply(self.transformer_.inverse_transform, X, estimator=None)

    @_transformer_has("get_feature_names_out")
    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """Name the features of a transformed frame.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Names of the input features; by default those seen in `fit`.

        Returns
        -------
        ndarray of shape (n_features_out,)
            Strings.
        """
        check_is_fitted(self)
        if input_features is None:
            input_features = getattr(self, "feature_names_in_", None)
        return np.asarray(self.transformer_.get_feature_names_out(input_features))

    @staticmethod
    def _apply(method: Any, X: Any, estimator: Any) -> Any:
        utterances = check_utterances(X, estimator=estimator, reset=False)
        frames = method(np.concatenate(utterances))
        frames = frames.toarray() if hasattr(frames, "toarray") else np.asarray(frames)
        if is_frame_table(X):
            return frames
        return np.split(
            frames, np.cumsum([len(each) for each in utterances[:-1]], dtype=int)
        )

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.transformer)
        tags.input_tags.three_d_array = True
        tags.input_tags.positive_only = inner.input_tags.positive_only
        tags.target_tags.required = inner.target_tags.required
        if inner.transformer_tags is not None:
            tags.transformer_tags = inner.transformer_tags
        return tags
