"""From scores to names, probabilities and verdicts, for both classifiers."""

from abc import ABCMeta, abstractmethod
from collections.abc import Iterator
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from .._typing import Array
from ..encoders._calibration import MIN_STRANGER_SCORES, Calibration, fit_sharpness
from ._labels import check_kind, check_labels, joined, plain

# The score of a clip without speech: far below any threshold, yet valid in JSON.
NO_SPEECH = -1000.0


class Scores(NamedTuple):
    """Scores (n_clips, n_classes), and the weight (n_clips,) of each clip's.

    Weighted scores are log-odds up to one factor. A clip without speech weighs 0.
    """

    values: Array
    weights: Array


class BaseSpeakerClassifier(ClassifierMixin, BaseEstimator, metaclass=ABCMeta):
    """The decisions and the bookkeeping that both speaker classifiers share.

    A subclass has the parameters `unknown_label` and `false_accept_rate`. Its `fit`
    sets `classes_`, `calibration_` (or None) and the list named by `_models_name`,
    which holds one model for each class.
    """

    classes_: Array
    calibration_: Calibration | None
    _models_name: str
    # The sharpness that `calibrate` starts from, and that serves until then.
    _usual_sharpness = 1.0

    @abstractmethod
    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Enroll the speakers `y`, in place of any earlier ones."""

    @abstractmethod
    def _clips(self, X: Any) -> list[Any]:
        """Return the clips of `X` as a list."""

    @abstractmethod
    def _score(self, X: Any, *, lenient: bool) -> Scores:
        """Score clips. One without speech raises an error, unless `lenient`."""

    @abstractmethod
    def _learn(self, clips: list[Any], speaker: Any, earlier: Any | None) -> Any:
        """Return a speaker's new model, leaving their `earlier` one as it is."""

    @abstractmethod
    def _standing(self, scores: Array) -> Array:
        """Turn scores into what is held against the threshold, in the same order."""

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    # Labels

    def _check_labels(self, y: ArrayLike, n_clips: int) -> Array:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is "
                "None. Name the speaker of each clip."
            )
        return check_labels(y, n_clips)

    def _check_decision_parameters(self, classes: Array) -> None:
        rate, unknown = self.false_accept_rate, self.unknown_label
        if not (isinstance(rate, Real) and 0 < float(rate) < 1):
            raise ValueError(
                f"false_accept_rate has to be a share between 0 and 1, got {rate!r}."
            )
        if unknown is not None:
            check_kind(unknown, classes, "unknown_label")
            if unknown in classes:
                raise ValueError(
                    f"unknown_label={unknown!r} is also the name of a speaker. "
                    "Change one of the two."
                )

    def _column(self, speaker: Any) -> int:
        found: Any = (
            np.flatnonzero(self.classes_ == speaker) if np.isscalar(speaker) else []
        )
        if not len(found):
            names = ", ".join(map(repr, self.classes_[:8].tolist())) or "nobody"
            more = ", ..." if len(self.classes_) > 8 else ""
            raise ValueError(
                f"The speaker {plain(speaker)!r} is not enrolled. "
                f"Enrolled: {names}{more}."
            )
        return int(found[0])

    def _columns(self, speakers: Any) -> list[int]:
        return [self._column(speaker) for speaker in np.atleast_1d(speakers)]

    # Scores

    def _check_ready(self) -> None:
        check_is_fitted(self)
        if not len(self.classes_):
            raise ValueError("Nobody is enrolled any more. Enroll a speaker first.")
        self._check_decision_parameters(self.classes_)

    def _checked_scores(self, X: Any, *, lenient: bool = False) -> Scores:
        self._check_ready()
        return self._score(X, lenient=lenient or self.unknown_label is not None)

    def score_speakers(self, X: Any) -> Array:
        """Score each clip against each enrolled speaker.

        Parameters
        ----------
        X : clips
            In any form that `fit` takes.

        Returns
        -------
        ndarray of shape (n_clips, n_classes)
            Higher is more alike; the class describes the unit. Columns follow
            `classes_`.
        """
        return self._checked_scores(X).values

    def decision_function(self, X: Any) -> Array:
        """Return `score_speakers`, or for two classes the second less the first.

        Parameters
        ----------
        X : clips
            In any form that `fit` takes.

        Returns
        -------
        ndarray of shape (n_clips, n_classes), or (n_clips,) for two classes
        """
        scores = self.score_speakers(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each speaker, given that one of them speaks.

        All speakers are equally likely beforehand. Whether any of them speaks is
        for `predict` and `verify` to say.

        Parameters
        ----------
        X : clips
            In any form that `fit` takes.

        Returns
        -------
        ndarray of shape (n_clips, n_classes)
            Rows sum to 1.
        """
        scores, weights = self._checked_scores(X)
        known = self.calibration_
        sharpness = self._usual_sharpness if known is None else known.sharpness
        return np.asarray(softmax(sharpness * weights[:, None] * scores, axis=1))

    # Decisions

    def _threshold(self, n_speakers: int) -> float:
        check_is_fitted(self)
        if self.calibration_ is None:
            raise NotFittedError(
                f"This {type(self).__name__} cannot reject or verify yet, because it "
                "does not know how strangers score. Call calibrate(X, y) with clips "
                "that it was not fitted on."
            )
        return float(self.calibration_.threshold(self.false_accept_rate, n_speakers))

    @property
    def threshold_(self) -> float:
        """The bar for being named; it rises with the number of speakers enrolled."""
        check_is_fitted(self)
        return self._threshold(max(len(self.classes_), 1))

    def decide(self, scores: ArrayLike, speaker: Any = None) -> Array:
        """Answer as `predict` or `verify` does, without scoring the clips again.

        Parameters
        ----------
        scores : array-like of shape (n_clips, n_classes)
            From `score_speakers`.
        speaker : label, or array-like of shape (n_clips,), default=None
            The claim to verify, for all clips or for each.

        Returns
        -------
        ndarray of shape (n_clips,)
            Labels, or booleans if `speaker` is given.
        """
        check_is_fitted(self)
        self._check_decision_parameters(self.classes_)
        scores = np.asarray(scores, dtype=np.float64)
        if scores.shape[1:] != self.classes_.shape:
            raise ValueError(
                f"Expected scores of shape (n_clips, {len(self.classes_)}), as from "
                f"score_speakers, got {scores.shape}."
            )
        if speaker is not None:
            if np.ndim(speaker):
                self._check_labels(speaker, len(scores))
            claims = np.arange(len(scores)), self._columns(speaker)
            return self._standing(scores)[claims] >= self._threshold(1)
        best = scores.argmax(axis=1)
        if self.unknown_label is None:
            return np.asarray(self.classes_[best])
        named = self._standing(scores).max(axis=1) >= self.threshold_
        return joined(self.classes_, self.unknown_label)[np.where(named, best, -1)]

    def predict(self, X: Any) -> Array:
        """Name the speaker of each clip.

        With `unknown_label`, a clip that is not near enough to anybody gets that
        label, and about `false_accept_rate` of strangers' clips get a name.

        Parameters
        ----------
        X : clips
            In any form that `fit` takes.

        Returns
        -------
        ndarray of shape (n_clips,)
            Labels.
        """
        return self.decide(self.score_speakers(X))

    def verify(self, X: Any, speaker: Any) -> Array:
        """Tell whether each clip is of the speaker that it is claimed to be.

        About `false_accept_rate` of false claims pass. A replayed or cloned voice
        passes like the real one.

        Parameters
        ----------
        X : clips
            In any form that `fit` takes.
        speaker : label, or array-like of shape (n_clips,)
            The claim for all clips, or for each.

        Returns
        -------
        ndarray of shape (n_clips,)
            Booleans.
        """
        check_is_fitted(self)
        self._columns(speaker)  # A mistyped name is refused before any work.
        return self.decide(self._checked_scores(X, lenient=True).values, speaker)

    def calibrate(self, X: Any, y: ArrayLike) -> Self:
        """Set the thresholds and the probabilities from clips like those to come.

        Use clips that were not enrolled, if possible from other days. Few clips
        give cautious thresholds.

        Parameters
        ----------
        X : clips
            In any form that `fit` takes.
        y : array-like of shape (n_clips,)
            Their speakers. Any label that is not enrolled marks a stranger.

        Returns
        -------
        self
        """
        scores, weights = self._checked_scores(X)
        labels = self._check_labels(y, len(scores))
        check_kind(labels[0], self.classes_, "A label in y")
        heard = weights > 0
        own = labels[heard, None] == self.classes_
        scores, weights, known = scores[heard], weights[heard], own.any(axis=1)
        strangers = self._stranger_scores(scores, own)
        if len(strangers) < MIN_STRANGER_SCORES:
            raise ValueError(
                f"These clips give {len(strangers)} scores of one person against "
                f"another, and calibrate needs {MIN_STRANGER_SCORES}. Add clips of "
                "other speakers, enrolled or not."
            )
        logits = weights[known, None] * scores[known]
        sharpness = fit_sharpness(
            logits, own[known].argmax(axis=1), self._usual_sharpness
        )
        self.calibration_ = Calibration.measure(
            sharpness, strangers, self._standing(scores)[own]
        )
        return self

    def _stranger_scores(self, scores: Array, own: Array) -> Array:
        """Return how each clip would stand if its own speaker were not enrolled."""
        known = own.any(axis=1)
        parts = [self._standing(scores[~known]).ravel()]
        if known.any() and scores.shape[1] > 1:
            others = scores[known][~own[known]].reshape(known.sum(), -1)
            parts.append(self._standing(others).ravel())
        return np.concatenate(parts)

    # Changing who is enrolled

    def _set_speakers(self, classes: Array, models: list[Any]) -> None:
        self.classes_ = classes
        setattr(self, self._models_name, models)

    def enroll(self, X: Any, speaker: Any) -> Self:
        """Add a speaker, or more speech of a known one. No earlier audio is needed.

        If a clip is refused, nothing changes. An estimator that is not fitted yet
        starts with this speaker.

        Parameters
        ----------
        X : clips
            In any form that `fit` takes.
        speaker : label, or array-like of shape (n_clips,)
            The speaker of all clips, or of each.

        Returns
        -------
        self
        """
        if isinstance(X, Iterator) and not hasattr(X, "read"):
            X = list(X)  # It may be read twice.
        clips = self._clips(X)
        if speaker is None:
            raise ValueError("The speaker is None. Give the name to enroll.")
        labels = speaker if np.ndim(speaker) else [speaker] * len(clips)
        labels = self._check_labels(labels, len(clips))
        if not self.__sklearn_is_fitted__():
            return self.fit(X, labels)

        classes, models = self.classes_, list(getattr(self, self._models_name))
        check_kind(labels[0], classes, "The speaker")
        self._check_decision_parameters(
            np.concatenate((classes, labels)) if len(classes) else labels
        )
        for label in np.unique(labels).tolist():
            own = [clips[i] for i in np.flatnonzero(labels == label)]
            at = int(np.searchsorted(classes, label)) if len(classes) else 0
            if at < len(classes) and classes[at] == label:
                models[at] = self._learn(own, label, models[at])
            else:
                models.insert(at, self._learn(own, label, None))
                classes = np.insert(joined(classes, label)[:-1], at, label)
        self._set_speakers(classes, models)
        return self

    def forget(self, speaker: Any) -> Self:
        """Remove a speaker and all that was learned from their speech alone.

        Parameters
        ----------
        speaker : label
            One of `classes_`.

        Returns
        -------
        self
        """
        check_is_fitted(self)
        at = self._column(speaker)
        models = getattr(self, self._models_name)
        classes = np.delete(self.classes_, at)
        if classes.dtype.kind == "U":  # Its width would tell the length of the name.
            classes = np.array(classes.tolist(), dtype=str)
        self._set_speakers(classes, models[:at] + models[at + 1 :])
        return self
