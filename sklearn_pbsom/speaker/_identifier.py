"""The papers' system: one mixture a speaker, and the likeliest wins."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MetaEstimatorMixin
from sklearn.utils import Tags

from .._names import check_distinct
from .._runtime import parallel_map
from .._typing import Array
from ..features import check_utterances, is_frame_table
from ._base import BaseSpeakerClassifier
from ._mixture_gallery import MixtureGallery
from ._models import SpeakerModel, Trainer, default_mixture
from ._planning import given_priors, select_features, trainer_for
from ._record import EnrolledClip, digest_of_array, entries_for
from ._rule import DecisionRule, Scores
from ._scoring import is_stackable

_WINDOW_FRAMES = 250  # `verify` looks for other voices in windows of 2.5 s.


class SpeakerIdentifier(MetaEstimatorMixin, BaseSpeakerClassifier):
    """Identify speakers from frames, with one density for each.

    A score is the mean log-likelihood of an utterance's frames, in nats. By default
    the densities are adapted from one mixture of all speakers, and the score is
    measured from that one's, with a second term that another microphone hardly
    changes. A 2-D `X` is one frame an utterance, which makes this an ordinary
    generative classifier.

    Parameters
    ----------
    mixture : estimator, default=None
        Any density with `fit` and `score_samples`; it is cloned for each speaker.
        None is `EMMixture(128, tol=0.01)` for a background, and otherwise a tuned
        `SOEMMixture`, made smaller for a speaker with little speech. Setting a
        `mixture__` parameter starts from that `SOEMMixture`, at a fixed size, and
        makes "auto" of the next two parameters where they are None.
    relevance : float or "auto", default=None
        Above 0, `mixture` is trained on all speakers as a background, and adapted to
        each; a component of it is worth this many frames. At 0, each speaker's is
        trained on their frames alone. "auto" is 4 if there are 8 frames a component in
        all and neighboring frames are alike, as in speech, and else 0. None is "auto"
        without a `mixture`, and 0 with one. A table ignores this.
    compensation : float or "auto", default=None
        Weight of the second term: how alike the utterance and the speaker depart from
        the background, apart from each feature's offset and scale. Raise it where
        microphones differ much. "auto" is 1 or 0, and None as for `relevance`.
    priors : array-like of shape (n_classes,) or "uniform", default=None
        How likely each class is beforehand, in the order of `classes_`. None is the
        classes' shares of the rows of a table, and equal for utterances. Scores
        include the priors, unless these are equal.
    feature_weights : array-like of shape (n_features,), default=None
        Non-negative. Each scales its feature's term in the score, and 0 leaves the
        feature out. Scaling needs one of our diagonal or spherical mixtures; with
        other densities the weights can only select.
    n_selected_features : int, default=None
        Keep this many features: those of highest weight, the earlier on a tie.
    unknown_label : label, default=None
        What `predict` calls a stranger, once `calibrate` has run. None always names
        someone.
    false_accept_rate : float, default=0.05
        The share of strangers that `predict` may name and `verify` may pass.
    n_jobs : int, default=None
        Speakers fitted, and batches scored, at once, through joblib.
    random_state : int or RandomState, default=None
        Seeds every speaker's mixture, in place of the mixture's own seed.
    verbose : int, default=0
        Whether to show progress bars.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The speakers, sorted.
    estimators_ : list of estimators
        Their fitted densities, over the selected features.
    mixture_ : estimator
        The unfitted, seeded density that is cloned for a speaker who is not adapted.
    relevance_, compensation_ : float
        The values in use.
    priors_ : ndarray of shape (n_classes,)
        The priors in use.
    selected_features_ : ndarray of shape (n_selected,)
        Rising indices of the features in use.
    feature_weights_ : ndarray of shape (n_selected,) or None
        Their weights in the score, or None for no scaling.
    calibration_ : Calibration or None
        What `calibrate` has found.
    n_features_in_ : int
        Width of a frame.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn_pbsom import MFCC, EMMixture, SpeakerIdentifier
    >>> from sklearn_pbsom.datasets import make_speakers
    >>> voices = make_speakers(3, random_state=0)
    >>> model = make_pipeline(MFCC(), SpeakerIdentifier(EMMixture(8), random_state=0))
    >>> model.fit(voices.data, voices.target).predict(voices.data[:1]).tolist()
    ['voice01']
    """

    gallery_: MixtureGallery

    def __init__(
        self,
        mixture: Any = None,
        *,
        relevance: float | str | None = None,
        compensation: float | str | None = None,
        priors: ArrayLike | None = None,
        feature_weights: ArrayLike | None = None,
        n_selected_features: int | None = None,
        unknown_label: Any = None,
        false_accept_rate: float = 0.05,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
    ) -> None:
        self.mixture = mixture
        self.relevance = relevance
        self.compensation = compensation
        self.priors = priors
        self.feature_weights = feature_weights
        self.n_selected_features = n_selected_features
        self.unknown_label = unknown_label
        self.false_accept_rate = false_accept_rate
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def set_params(self, **params: Any) -> Self:
        """Set parameters; those of `mixture` may be set while it is None."""
        nested = any(name.startswith("mixture__") for name in params)
        if nested and params.get("mixture", self.mixture) is None:
            params["mixture"] = default_mixture()
            for name in "relevance", "compensation":  # Or they would now be off.
                if params.get(name, getattr(self, name)) is None:
                    params[name] = "auto"
        super().set_params(**params)
        return self

    @property
    def estimators_(self) -> list[Any]:
        """The fitted density of each speaker."""
        return [model.mixture for model in self.gallery_.models]

    @property
    def feature_weights_(self) -> Array | None:
        """The weights of the selected features in the score, or None for no scaling."""
        return self.gallery_.feature_weights

    @property
    def relevance_(self) -> float:
        """The frames that a background component is worth; 0 without adaptation."""
        background = self.gallery_.background
        return 0.0 if background is None else background.relevance

    @property
    def compensation_(self) -> float:
        """The weight of patterns in the score."""
        background = self.gallery_.background
        return 0.0 if background is None else background.compensation

    @property
    def priors_(self) -> Array:
        """How likely each class is beforehand."""
        relative = self.gallery_.relative_priors
        return relative / len(relative)

    def _options(self, caption: str) -> dict[str, Any]:
        return {"n_jobs": self.n_jobs, "progress": caption if self.verbose else None}

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Fit one density to the frames of each speaker.

        Parameters
        ----------
        X : list of arrays of shape (n_frames, n_features), 3-D array or 2-D table
            Utterances.
        y : array-like of shape (n_utterances,)
            Their speakers.

        Returns
        -------
        self
            The fitted identifier.
        """
        utterances = check_utterances(X)
        labels = self._check_labels(y, len(utterances))
        return self._fit(X, utterances, labels, _entries(X, utterances))

    def _fit(
        self, X: Any, utterances: list[Array], labels: Array, noted: list[EnrolledClip]
    ) -> Self:
        classes, is_table = np.unique(labels), is_frame_table(X)
        self._check_decision_parameters(classes)
        if not is_table:  # The classes of a table may well be "a" and "A".
            check_distinct(classes.tolist())
        priors = given_priors(self.priors, classes.tolist())
        kept, weights = select_features(
            self.feature_weights, self.n_selected_features, utterances[0].shape[1]
        )
        utterances = _columns(utterances, kept)
        trainer = trainer_for(self, utterances)
        learned = self._learn(trainer, utterances, labels, noted, {}).values()
        models = tuple(
            replace(m, prior=p) for m, p in zip(learned, priors, strict=True)
        )

        scales = bool((weights != 1).any())
        if scales and not is_stackable(models[0].mixture):
            if self.n_selected_features is None:
                raise ValueError(
                    "feature_weights other than 0 and 1 need one of our diagonal or "
                    f"spherical mixtures, not {trainer.template!r}. To select features "
                    "by them, set n_selected_features."
                )
            scales = False
        scaling, background = weights if scales else None, trainer.background
        if background is not None:
            sounds = [one.sounds for one in models if one.sounds is not None]
            background = background.among(sounds, scaling)
        # Only now is the width noted, so that a failed fit changes nothing.
        check_utterances(X, estimator=self)
        with self._writing():
            self.mixture_, self.selected_features_ = trainer.template, kept
            self.gallery_ = MixtureGallery(
                classes,
                models,
                calibration=None,
                report=None,
                feature_weights=scaling,
                background=background,
                learns_priors=is_table and self.priors is None,
            )
        return self

    def _learn(
        self,
        trainer: Trainer,
        utterances: list[Array],
        labels: Array,
        noted: list[EnrolledClip],
        known: dict[Any, SpeakerModel],
    ) -> dict[Any, SpeakerModel]:
        """Return the new models of the speakers in `labels`, in sorted order."""
        classes, owners = np.unique(labels, return_inverse=True)
        jobs: list[Any] = [(c, known.get(c), [], []) for c in classes.tolist()]
        for index, owner in enumerate(owners):
            jobs[owner][2].append(utterances[index])
            jobs[owner][3].extend(noted[index : index + 1])
        learn = partial(_learn_speaker, trainer)
        models = parallel_map(learn, jobs, **self._options("Enrolling"))
        return dict(zip(classes.tolist(), models, strict=True))

    def enroll(self, X: Any, speaker: Any, *, recordings: Any = None) -> Self:
        """Add a speaker, or more speech of a known one. No earlier frames are needed.

        An utterance that the speaker has already is left out. If one is refused,
        nothing changes. An estimator that is not fitted yet starts with this speaker.
        A background stays as `fit` left it, and so do the other speakers' densities.

        Parameters
        ----------
        X : list of arrays of shape (n_frames, n_features), 3-D array or 2-D table
            Utterances.
        speaker : label, or array-like of shape (n_utterances,)
            The speaker of all utterances, or of each.
        recordings : list of audio, default=None
            What each utterance was computed from, for the record that `unheard` reads.

        Returns
        -------
        self
        """
        X = list(X) if isinstance(X, Iterator) else X
        with self._writing():
            clips, labels = self._enrollment(X, speaker)
            entries = _entries(X, clips)
            noted = entries if recordings is None else entries_for(recordings)
            if not self.__sklearn_is_fitted__():
                return self._fit(X, clips, labels, noted)
            gallery, known = self.gallery_, self.gallery_.by_speaker()
            self._check_newcomers(labels, gallery.labels)
            had = {(who, c.digest) for who, one in known.items() for c in one.clips}
            new = [
                i
                for i, label in enumerate(labels.tolist())
                if not (entries and (label, entries[i].digest) in had)
            ]
            if new:
                changed = self._learn(
                    Trainer(self.mixture_, self.mixture is None, gallery.background),
                    _columns([clips[i] for i in new], self.selected_features_),
                    labels[new],
                    [noted[i] for i in new] if noted else [],
                    known,
                )
                self.gallery_ = gallery.with_models(changed)
        return self

    def _clips(self, X: Any) -> list[Array]:
        if not self.__sklearn_is_fitted__():
            return check_utterances(X)
        return check_utterances(X, estimator=self, reset=False)

    def _score(self, gallery: MixtureGallery, X: Any, *, lenient: bool) -> Scores:
        return self._scores_of(gallery, self._clips(X))

    def _calibration_scores(
        self, gallery: MixtureGallery, clips: list[Array], labels: Array
    ) -> tuple[Scores, Array]:
        return self._scores_of(gallery, clips), labels

    def _score_windows(
        self, gallery: MixtureGallery, clips: list[Array]
    ) -> Iterator[Array]:
        wholes = self._scores_of(gallery, clips).values
        for frames, whole in zip(clips, wholes, strict=True):
            count = round(len(frames) / _WINDOW_FRAMES)
            if count < 2:
                yield whole[None]
            else:
                parts = self._scores_of(gallery, np.array_split(frames, count))
                yield np.vstack((whole, parts.values))

    def _rule(self, gallery: MixtureGallery) -> DecisionRule:
        discount: Any = "all" if gallery.uses_cohort else "none"
        return DecisionRule(gallery.calibration, discount)

    def _scores_of(self, gallery: MixtureGallery, utterances: list[Array]) -> Scores:
        selected = _columns(utterances, self.selected_features_)
        return gallery.scores(selected, **self._options("Scoring"))

    def score_frames(self, X: Any) -> list[Array]:
        """Return the log-likelihood of every frame under every speaker.

        Parameters
        ----------
        X : list of arrays of shape (n_frames, n_features), 3-D array or 2-D table
            Utterances.

        Returns
        -------
        list of ndarray of shape (n_frames, n_classes)
            One for each utterance. Without compensation and with equal priors, their
            means over frames are `score_speakers`.
        """
        scorer = self._fitted_gallery().scorer
        selected = _columns(self._clips(X), self.selected_features_)
        return list(scorer.by_frame(selected, **self._options("Scoring")))


def _learn_speaker(trainer: Trainer, job: Any) -> SpeakerModel:
    speaker, earlier, utterances, noted = job
    model = trainer.learn(speaker, utterances, earlier)
    return replace(model, clips=(*model.clips, *noted))


def _entries(X: Any, utterances: list[Array]) -> list[EnrolledClip]:
    """Return the record of some utterances; the rows of a table have none."""
    if is_frame_table(X):
        return []
    return [EnrolledClip("", digest_of_array(frames)) for frames in utterances]


def _columns(utterances: list[Array], kept: Array) -> list[Array]:
    whole = len(kept) == utterances[0].shape[1]
    return utterances if whole else [frames[:, kept] for frames in utterances]
