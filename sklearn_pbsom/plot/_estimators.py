"""The estimator to draw, inside searches, pipelines and identifiers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._pipelines import steps_of
from ..features import FrameWise, check_utterances, is_frame_table
from ..speaker import SpeakerIdentifier
from ._canvas import Array


def is_search(estimator: Any) -> bool:
    """Tell whether this is a parameter search, fitted or not."""
    return all(hasattr(estimator, name) for name in ("estimator", "refit", "cv"))


@dataclass(frozen=True)
class Chain:
    """A fitted estimator, and the transformers that its input goes through."""

    last: Any
    front: tuple[Any, ...] = ()
    columns: Array | None = None  # The features that reach `last`; None is all.
    names: list[str] | None = None  # The names of those.

    @classmethod
    def of(cls, estimator: Any, *, open_searches: bool = True) -> "Chain":
        """Open pipelines and wrappers, and take the best estimator of a search."""
        front: list[Any] = []
        while True:
            if isinstance(estimator, FrozenEstimator):
                estimator = estimator.estimator
            elif isinstance(estimator, Pipeline):
                *earlier, estimator = (step for _, step in steps_of(estimator))
                front += earlier
            else:
                check_is_fitted(estimator)
                if isinstance(estimator, FrameWise):
                    estimator = estimator.transformer_
                elif not (open_searches and is_search(estimator)):
                    return cls(estimator, tuple(front))
                elif hasattr(estimator, "best_estimator_"):
                    estimator = estimator.best_estimator_
                else:
                    raise ValueError(
                        f"This {type(estimator).__name__} has no best_estimator_ to "
                        "draw. Fit it with refit=True."
                    )

    @classmethod
    def to_mixture(cls, estimator: Any, speaker: Any) -> "Chain":
        """Go on, where there is an identifier, to the mixture of one speaker."""
        chain = cls.of(estimator)
        model = chain.last
        if not isinstance(model, SpeakerIdentifier):
            if speaker is not None:
                raise ValueError(
                    f"speaker={speaker!r} picks a mixture of a SpeakerIdentifier, but "
                    f"this is a {type(model).__name__}. Leave speaker out."
                )
            return chain
        if speaker is None and len(model.classes_) != 1:
            raise ValueError(
                f"This SpeakerIdentifier has {len(model.classes_)} mixtures, one a "
                "speaker. Choose one of its classes_ with speaker=."
            )
        if model.relevance_:
            raise ValueError(
                "This SpeakerIdentifier adapts its mixtures from a background, so they "
                "have no map and no training of their own. Fit it with relevance=0."
            )
        gallery = model.gallery_
        column = 0 if speaker is None else gallery.column(speaker)
        mixture = gallery.models[column].mixture
        inner = cls.of(mixture)
        if inner.front:
            raise TypeError(
                f"The mixture of a speaker is itself a pipeline, {mixture!r}. Draw "
                "that one, from the identifier's estimators_."
            )
        names, kept = chain.feature_names(), model.selected_features_
        return cls(inner.last, chain.front, kept, [names[i] for i in kept])

    def transform(self, X: Any) -> Any:
        """Apply the leading transformers."""
        for step in self.front:
            X = step.transform(X)
        return X

    def frames(self, X: Any) -> tuple[Any, Array]:
        """Return the rows that reach `last`, and how many each sample gives."""
        X = self.transform(X)
        if is_frame_table(X):
            lengths = np.ones(len(X), dtype=np.intp)
        else:
            utterances = check_utterances(X)
            X, lengths = np.concatenate(utterances), np.array([*map(len, utterances)])
        return X if self.columns is None else np.asarray(X)[:, self.columns], lengths

    def feature_names(self) -> list[str]:
        """Name the features of `last`; "x0", "x1", ... where nothing else does."""
        if self.names is not None:
            return self.names
        names = getattr(self.last, "feature_names_in_", None)
        if names is None:
            for step in self.front:
                try:
                    names = step.get_feature_names_out(names)
                except (AttributeError, ValueError):  # It has none, or wants others.
                    names = None
        return checked_names(names, self.last.n_features_in_)


def checked_names(names: Sequence[str] | None, n_features: int) -> list[str]:
    """Return the names of so many features, or "x0", "x1", ... for None."""
    if names is None:
        return [f"x{i}" for i in range(n_features)]
    if len(names) != n_features:
        raise ValueError(
            f"feature_names has {len(names)} names for {n_features} features. Give "
            "one for each."
        )
    return [str(name) for name in names]
