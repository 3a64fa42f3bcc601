"""What both speaker classifiers answer, from a gallery and a decision rule."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import check_scalar

from .._names import check_distinct
from .._typing import Array
from ..encoders import Calibration
from ..encoders._calibration import MIN_STRANGER_SCORES, fit_sharpness
from ._gallery import CalibrationReport
from ._keeper import GalleryKeeper
from ._labels import check_kind, joined
from ._rule import NOBODY, DecisionRule, Scores


class Candidate(NamedTuple):
    """An enrolled speaker who may be the one in a clip.

    Attributes
    ----------
    speaker : label
    score : float
        As from `score_speakers`.
    probability : float
        That it is this speaker, and neither another one nor a stranger.
    """

    speaker: Any
    score: float
    probability: float


class Answer(NamedTuple):
    """Who speaks in a clip, and who comes near.

    Attributes
    ----------
    speaker : label or None
        None for a stranger, and for a clip without speech.
    candidates : tuple of Candidate
        The nearest speakers, the best first. Empty for a clip without speech.
    """

    speaker: Any
    candidates: tuple[Candidate, ...]


class Verdict(NamedTuple):
    """Whether a clip is of the speaker that it is claimed to be.

    Attributes
    ----------
    accepted : bool
    score : float
        That of the whole clip with the claimed speaker, or `NO_SPEECH`.
    several_voices : bool
        Whether the score was high enough, but too much of the speech is not theirs.
    """

    accepted: bool
    score: float
    several_voices: bool


class BaseSpeakerClassifier(ClassifierMixin, GalleryKeeper):
    """The answers that both speaker classifiers give.

    Each method reads `gallery_` once, so that another thread may change who is enrolled
    meanwhile.
    """

    @abstractmethod
    def _score(self, gallery: Any, X: Any, *, lenient: bool) -> Scores:
        """Score clips. One without speech raises an error, unless `lenient`."""

    @abstractmethod
    def _score_windows(self, gallery: Any, clips: list[Any]) -> Iterator[Array]:
        """Yield the scores of each clip: the whole in row 0, then its windows."""

    @abstractmethod
    def _rule(self, gallery: Any) -> DecisionRule:
        """Return the decision rule of a gallery."""

    @property
    def calibration_(self) -> Calibration | None:
        """What the scores mean; None if that is not known yet."""
        return self._rule(self.gallery_).calibration

    @property
    def calibration_report_(self) -> CalibrationReport | None:
        """How the clips of `calibrate` fared; None before it."""
        report: CalibrationReport | None = self.gallery_.report
        return report

    @property
    def threshold_(self) -> float:
        """The bar for being named; it rises with the number of speakers enrolled."""
        gallery = self._fitted_gallery()
        rule = self._rule(gallery)
        return rule.threshold(self.false_accept_rate, len(gallery.labels))

    def _scores(self, gallery: Any, X: Any) -> Scores:
        return self._score(gallery, X, lenient=self.unknown_label is not None)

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
        return self._scores(self._ready_gallery(), X).values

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

        Whether any of them speaks is for `predict` and `identify` to say.

        Parameters
        ----------
        X : clips
            In any form that `fit` takes.

        Returns
        -------
        ndarray of shape (n_clips, n_classes)
            Rows sum to 1.
        """
        gallery = self._ready_gallery()
        return self._rule(gallery).probabilities(self._scores(gallery, X))

    def _names(self, gallery: Any, scores: Array) -> Array:
        if self.unknown_label is None:
            return np.asarray(gallery.labels[scores.argmax(axis=1)])
        columns = self._rule(gallery).columns(scores, self.false_accept_rate)
        return joined(gallery.labels, self.unknown_label)[columns]

    def _claims(self, gallery: Any, speaker: Any, n_clips: int) -> Array:
        if np.ndim(speaker):
            self._check_labels(speaker, n_clips)
        columns = [gallery.column(one) for one in np.atleast_1d(speaker)]
        return np.broadcast_to(columns, n_clips)

    def decide(self, scores: ArrayLike, speaker: Any = None) -> Array:
        """Answer as `predict` or `verify` does, without scoring the clips again.

        Scores do not show whether a clip holds several voices, which `verify` checks.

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
        gallery, scores = self._ready_gallery(), np.asarray(scores, dtype=np.float64)
        if scores.shape[1:] != gallery.labels.shape:
            raise ValueError(
                f"Expected scores of shape (n_clips, {len(gallery.labels)}), as from "
                f"score_speakers, got {scores.shape}."
            )
        if speaker is None:
            return self._names(gallery, scores)
        claims = self._claims(gallery, speaker, len(scores))
        return self._rule(gallery).accepts(scores, claims, self.false_accept_rate)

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
        gallery = self._ready_gallery()
        return self._names(gallery, self._scores(gallery, X).values)

    def identify(
        self, X: Any, *, top: int = 1, closed_set: bool = False
    ) -> list[Answer]:
        """Name the speaker of each clip or nobody, with the evidence for a review.

        Parameters
        ----------
        X : clips
            In any form that `fit` takes.
        top : int, default=1
            How many of the nearest speakers to list.
        closed_set : bool, default=False
            Whether one of the enrolled is known to speak. Somebody is then always
            named, and a clip without speech is an error. A classifier without a
            calibration always names somebody.

        Returns
        -------
        list of Answer
            Sort by the first candidate's `probability` to find the doubtful ones.
        """
        check_scalar(top, "top", Integral, min_val=1)
        gallery = self._ready_gallery()
        rule, labels = self._rule(gallery), gallery.labels.tolist()
        scores = self._score(gallery, X, lenient=not closed_set)
        if closed_set or rule.calibration is None:
            columns, odds = scores.values.argmax(axis=1), rule.probabilities(scores)
        else:
            columns = rule.columns(scores.values, self.false_accept_rate)
            odds = rule.open_probabilities(scores)
        answers = []
        for column, row, weight, shares in zip(columns, *scores, odds, strict=True):
            nearest = np.argsort(-row, kind="stable")[: top if weight else 0]
            near = (
                Candidate(labels[i], float(row[i]), float(shares[i])) for i in nearest
            )
            answers.append(
                Answer(None if column == NOBODY else labels[column], (*near,))
            )
        return answers

    def verdicts(self, X: Any, speaker: Any) -> list[Verdict]:
        """Answer as `verify` does, with the score and the reason.

        Parameters
        ----------
        X : clips
            In any form that `fit` takes.
        speaker : label, or array-like of shape (n_clips,)
            The claim for all clips, or for each.

        Returns
        -------
        list of Verdict
        """
        gallery, clips = self._ready_gallery(), self._clips(X)
        rule, claims = self._rule(gallery), self._claims(gallery, speaker, len(clips))
        verdicts = []
        for claim, rows in zip(
            claims, self._score_windows(gallery, clips), strict=True
        ):
            near = bool(rule.accepts(rows[:1], claim, self.false_accept_rate)[0])
            mixed = near and not rule.is_mostly(rows[1:], claim)
            verdicts.append(Verdict(near and not mixed, float(rows[0, claim]), mixed))
        return verdicts

    def verify(self, X: Any, speaker: Any) -> Array:
        """Tell whether each clip is of the speaker that it is claimed to be.

        Most of the speech has to be theirs. About `false_accept_rate` of false claims
        pass, and a replayed or cloned voice passes like the real one.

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
        return np.array([verdict.accepted for verdict in self.verdicts(X, speaker)])

    def calibrate(self, X: Any, y: ArrayLike) -> Self:
        """Set the thresholds and the probabilities from clips like those to come.

        Use clips that were not enrolled, if possible from other days. Few clips
        give cautious thresholds. `calibration_report_` tells what changed, and
        `reset_calibration` undoes it.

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
        clips = self._clips(X)
        labels = self._check_labels(y, len(clips))
        with self._writing():
            gallery = self._ready_gallery()
            check_kind(labels[0], gallery.labels, "A label in y")
            check_distinct(labels.tolist(), gallery.labels.tolist())
            scores, labels = self._calibration_scores(gallery, clips, labels)
            heard = scores.weights > 0
            scores = Scores(scores.values[heard], scores.weights[heard])
            self.gallery_ = self._calibrated(gallery, scores, labels[heard])
        return self

    def _calibration_scores(
        self, gallery: Any, clips: list[Any], labels: Array
    ) -> tuple[Scores, Array]:
        """Return the scores and the labels of the clips that may calibrate."""
        return self._scores(gallery, clips), labels

    def _calibrated(self, gallery: Any, scores: Scores, labels: Array) -> Any:
        own = labels[:, None] == gallery.labels
        known, (values, weights) = own.any(axis=1), scores
        fresh = gallery.ready_for_calibration()
        rule = self._rule(fresh)
        strangers = rule.stranger_scores(values, own)
        if len(strangers) < MIN_STRANGER_SCORES:
            raise ValueError(
                f"These clips give {len(strangers)} scores of one person against "
                f"another, and calibrate needs {MIN_STRANGER_SCORES}. Add clips of "
                "other speakers, enrolled or not."
            )
        sharpness = fit_sharpness(
            weights[known, None] * values[known],
            own[known].argmax(axis=1),
            1.0 if rule.calibration is None else rule.calibration.sharpness,
        )
        found = Calibration.measure(sharpness, strangers, rule.discounted(values)[own])

        def mistakes(rule: DecisionRule) -> Any:
            if rule.calibration is None:
                return None, None
            named = rule.columns(values, self.false_accept_rate) != NOBODY
            return int(np.sum(known & ~named)), int(np.sum(named & ~known))

        before, after = self._rule(gallery), replace(rule, calibration=found)
        changes = zip(mistakes(before), mistakes(after), strict=True)
        report = CalibrationReport(int(known.sum()), int(np.sum(~known)), *changes)
        report = replace(report, strangers=tuple(np.unique(labels[~known]).tolist()))
        return replace(fresh, calibration=found, report=report)

    def reset_calibration(self) -> Self:
        """Undo `calibrate`.

        Returns
        -------
        self
        """
        with self._writing():
            self.gallery_ = self._fitted_gallery().uncalibrated()
        return self
