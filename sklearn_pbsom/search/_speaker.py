"""The search of Peng and Huang, and scores for it that leave something to raise."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import accuracy_score
from sklearn.utils import check_scalar

from .._pipelines import steps_of
from ._dimensions import Dimension, Floats, Integer, Real, Vector

# A lead of this share of the scores' deviation counts as 0.73 of a hit. Clean speech
# leads by about 2, which has to stay just short of a whole one.
_NARROW_LEAD = 0.25


def speaker_search_space(
    estimator: Any, n_features: int, *, max_components: int = 128
) -> dict[str, Dimension]:
    """Return the frog of Peng and Huang, (m, M, epsilon, iteration cap, c), as a space.

    The search starts from the identifier's present settings, or the nearest in range.
    `tune_identifier` searches these and what matters more on other microphones.

    Parameters
    ----------
    estimator : SpeakerIdentifier or Pipeline
        The identifier, or a pipeline that ends in one. It decides the names.
    n_features : int
        Width of the frames that reach the identifier: 19 after ``MFCC()``.
    max_components : int, default=128
        Most components a speaker. Lower it for little speech or little time.

    Returns
    -------
    dict
        `n_selected_features`, `feature_weights`, and the mixture's `n_components`,
        `tol` and `max_iter`.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn_pbsom import MFCC, SpeakerIdentifier
    >>> space = speaker_search_space(make_pipeline(MFCC(), SpeakerIdentifier()), 19)
    >>> space["speakeridentifier__n_selected_features"]
    Integer(low=1, high=19, log=False)
    """
    check_scalar(n_features, "n_features", Integral, min_val=1)
    check_scalar(max_components, "max_components", Integral, min_val=1)
    prefix, estimator = steps_of(estimator)[-1]
    ranges = {
        "n_selected_features": Integer(1, n_features),
        "mixture__n_components": Integer(1, max_components, log=True),
        "mixture__tol": Real(1e-4, 1e-1, log=True),
        "mixture__max_iter": Integer(2, 100, log=True),
    }
    space: dict[str, Dimension] = {}
    for name, values in ranges.items():
        present = _present_value(estimator, name, ranges)
        start = values.high if present is None else max(present, values.low)
        space[prefix + name] = replace(values, start=min(start, values.high))
    given = _present_value(estimator, "feature_weights", ranges)
    weights = np.ones(n_features) if given is None else np.asarray(given)
    space[f"{prefix}feature_weights"] = Vector(
        0,
        1,
        n_features,
        top=f"{prefix}n_selected_features",
        start=tuple((weights / max(weights.max(), 1)).tolist()),
    )
    return space


def _present_value(identifier: Any, name: str, names: Iterable[str]) -> Any:
    """Read a parameter, after setting the others so that a default mixture shows."""
    others = {other: 1 for other in names if other != name}
    try:
        return clone(identifier).set_params(**others).get_params()[name]
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise TypeError(
            "speaker_search_space needs a SpeakerIdentifier whose mixture has "
            "n_components, tol and max_iter, or a pipeline that ends in one; got "
            f"{identifier!r}. For other estimators, write the space as a dict."
        ) from error


@dataclass(frozen=True)
class SegmentAccuracy:
    """A scorer that identifies short segments of the held-out clips.

    Whole clips from the recording that a model was trained on are nearly always
    named rightly, which leaves a search nothing to improve. Short segments are
    harder, and there are more of them. They are cut after the split, so no clip
    reaches both sides of a fold, and training still sees whole clips.

    Parameters
    ----------
    n_frames : int, default=10
        Frames in a segment: 0.1 s of speech from ``MFCC()``, which leaves errors even
        among a few speakers of one recording each. A clip is cut into equal parts of
        at least this length; a shorter one stays whole.

    Examples
    --------
    >>> from sklearn.model_selection import cross_val_score
    >>> from sklearn_pbsom import EMMixture, SpeakerIdentifier
    >>> speakers = np.array([0, 0, 1, 1])
    >>> rng = np.random.default_rng(0)
    >>> clips = [rng.normal(0.3 * speaker, size=(400, 4)) for speaker in speakers]
    >>> model = SpeakerIdentifier(EMMixture(1))
    >>> for scoring in "accuracy", SegmentAccuracy():
    ...     scores = cross_val_score(model, clips, speakers, cv=2, scoring=scoring)
    ...     print(round(scores.mean(), 1))
    1.0
    0.9
    """

    n_frames: int = 10

    def __post_init__(self) -> None:
        check_scalar(self.n_frames, "n_frames", Integral, min_val=1)

    def __call__(self, estimator: Any, X: Any, y: Any) -> float:
        """Return the share of segments that a fitted identifier or pipeline names."""
        identifier, segments, truth = _segments(estimator, X, y, self.n_frames)
        return float(accuracy_score(truth, identifier.predict(segments)))


@dataclass(frozen=True)
class SmoothAccuracy:
    """A scorer that counts a narrow win as little more than half a hit.

    Accuracy stops rising once every clip is named rightly, and moves in steps before
    that. Here a clip counts by the right speaker's lead over the best other one,
    through a logistic curve. Leads are measured against the spread of the scores, so
    models whose scores differ in scale compare fairly, as they do not by log loss.

    Parameters
    ----------
    n_frames : int, default=None
        Cut clips into equal parts of at least this many frames, as `SegmentAccuracy`
        does. Give the length of the clips to come. None keeps them whole, and then
        also suits a `SpeakerRecognizer`.

    Examples
    --------
    >>> from sklearn_pbsom import EMMixture, SpeakerIdentifier
    >>> model = SpeakerIdentifier(EMMixture(1)).fit([[-2], [0], [0], [2]], [0, 0, 1, 1])
    >>> for gap in 1.0, 0.1:
    ...     tests = [[-1.0], [1.0], [gap]], [0, 1, 1]
    ...     print(model.score(*tests), round(SmoothAccuracy()(model, *tests), 2))
    1.0 1.0
    1.0 0.9
    """

    n_frames: int | None = None

    def __post_init__(self) -> None:
        if self.n_frames is not None:
            check_scalar(self.n_frames, "n_frames", Integral, min_val=1)

    def __call__(self, estimator: Any, X: Any, y: Any) -> float:
        """Return the smoothed share of hits of a fitted classifier or pipeline."""
        classifier, clips, truth = _segments(estimator, X, y, self.n_frames)
        own = truth[:, None] == classifier.classes_
        return float(smooth_hits(classifier.score_speakers(clips), own).mean())


def smooth_hits(scores: Floats, own: Any) -> Floats:
    """Rate each row of scores from 0 to 1, by the lead of the column `own` marks."""
    if not len(scores):
        return np.zeros(0)
    right = np.where(own, scores, -np.inf).max(axis=1)
    leads = right - np.where(own, -np.inf, scores).max(axis=1)
    spread = np.median(scores.std(axis=1)) or 1.0
    hits: Floats = expit(leads / (_NARROW_LEAD * spread))
    return hits


def _segments(
    estimator: Any, X: Any, y: Any, n_frames: int | None
) -> tuple[Any, Any, Any]:
    """Return a pipeline's last step, the segments that reach it, and their labels."""
    *front, last = (step for _, step in steps_of(estimator))
    for step in front:
        X = step.transform(X)
    if n_frames is None:
        return last, X, np.asarray(y)
    if not all(isinstance(frames, np.ndarray) and frames.ndim == 2 for frames in X):
        raise TypeError(
            "Segments are cut from arrays of shape (n_frames, n_features), which "
            f"{type(last).__name__} does not get. Use a SpeakerIdentifier, or score "
            "with 'accuracy' on short clips."
        )
    counts = [max(len(frames) // n_frames, 1) for frames in X]
    segments = [
        segment
        for frames, count in zip(X, counts, strict=True)
        for segment in np.array_split(frames, count)
    ]
    return last, segments, np.repeat(np.asarray(y), counts)
