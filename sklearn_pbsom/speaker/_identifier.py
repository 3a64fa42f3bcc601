"""The papers' system: one mixture a speaker, and the likeliest wins."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from inspect import signature
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.utils import Tags, check_random_state, check_scalar

from .._names import check_distinct
from .._runtime import parallel_map
from .._typing import Array
from ..features import check_utterances, is_frame_table
from ..mixture import MAPMixture, SOEMMixture
from ._base import BaseSpeakerClassifier
from ._gallery import Gallery
from ._record import EnrolledClip, digest_of_array, entries_for
from ._rule import DecisionRule, Scores
from ._scoring import FrameScorer, is_stackable

_FRAMES_PER_COMPONENT = 8  # With less speech, the default mixture shrinks to fit.
_SMALLEST_COHORT = 3
_WINDOW_FRAMES = 250  # `verify` looks for other voices in windows of 2.5 s.


def default_mixture() -> SOEMMixture:
    """Return the mixture that made the fewest errors on our development speakers."""
    return SOEMMixture(128, sigma_end=0.5, n_stages=3, variance_floor=0.3)


@dataclass(frozen=True)
class SpeakerModel:
    """A speaker's fitted density, the frames behind it, and the record of those."""

    mixture: Any
    n_frames: int
    clips: tuple[EnrolledClip, ...] = ()


@dataclass(frozen=True, eq=False)
class MixtureGallery(Gallery):
    """A gallery of `SpeakerModel`.

    Attributes
    ----------
    feature_weights : ndarray of shape (n_selected,) or None
        The weight of each feature in the score.
    uses_cohort : bool
        Whether the calibration is of scores less the mean of the other speakers'.
    """

    models: tuple[SpeakerModel, ...]
    feature_weights: Array | None
    uses_cohort: bool = False

    @cached_property
    def scorer(self) -> FrameScorer:
        """The mixtures, ready to score frames."""
        return FrameScorer([one.mixture for one in self.models], self.feature_weights)

    def without(self, column: int) -> Self:
        """Return the gallery without one speaker. A cohort needs another to stay."""
        rest = super().without(column)
        return (
            rest.uncalibrated() if self.uses_cohort and len(rest.labels) < 2 else rest
        )

    def uncalibrated(self) -> Self:
        """Return the gallery without the user's calibration."""
        return replace(super().uncalibrated(), uses_cohort=False)

    def ready_for_calibration(self) -> Self:
        """Return the gallery with a cohort, if there are enough speakers for one."""
        enough = len(self.labels) >= _SMALLEST_COHORT
        return replace(self.uncalibrated(), uses_cohort=enough)


def _fit_speaker(
    template: Any, shrink: bool, speech: tuple[Any, list[Array]]
) -> SpeakerModel:
    speaker, frames = speech[0], np.concatenate(speech[1])
    mixture = clone(template)
    if shrink:
        affordable = max(len(frames) // _FRAMES_PER_COMPONENT, 1)
        size = min(mixture.n_components, 2 ** int(np.log2(affordable)))
        mixture.set_params(n_components=size)
    size = getattr(mixture, "n_components", None)
    if isinstance(size, Integral) and len(frames) < int(size):
        raise ValueError(
            f"Speaker {speaker!r} has {len(frames)} frames for {size} components. "
            "Enroll more speech or lower n_components."
        )
    try:
        return SpeakerModel(mixture.fit(frames), len(frames))
    except ValueError as error:
        raise ValueError(f"Cannot model speaker {speaker!r}: {error}") from error


class SpeakerIdentifier(MetaEstimatorMixin, BaseSpeakerClassifier):
    """Identify speakers from frames, with one density for each.

    A score is the mean log-likelihood of an utterance's frames, in nats. A 2-D `X`
    is one frame an utterance, which makes this an ordinary generative classifier.

    Parameters
    ----------
    mixture : estimator, default=None
        Any density with `fit` and `score_samples`; it is cloned for each speaker.
        None is a tuned `SOEMMixture`, made smaller for a speaker with little speech.
        Setting a `mixture__` parameter starts from that mixture, at a fixed size.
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
        The unfitted, seeded density that is cloned for a speaker.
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
        feature_weights: ArrayLike | None = None,
        n_selected_features: int | None = None,
        unknown_label: Any = None,
        false_accept_rate: float = 0.05,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
    ) -> None:
        self.mixture = mixture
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

    def _options(self, caption: str) -> dict[str, Any]:
        return {"n_jobs": self.n_jobs, "progress": caption if self.verbose else None}

    def _select_features(self, n_features: int) -> tuple[Array, Array]:
        """Return the indices of the features to keep, and their weights."""
        weights, n_kept = np.ones(n_features), self.n_selected_features
        if self.feature_weights is not None:
            weights = np.asarray(self.feature_weights, dtype=np.float64)
        if weights.shape != (n_features,) or not np.isfinite(weights).all():
            raise ValueError(
                f"feature_weights needs a finite number for each of {n_features} "
                f"features, got {self.feature_weights!r}."
            )
        if weights.min() < 0 or not weights.any():
            raise ValueError("feature_weights must be non-negative and not all 0.")
        if n_kept is not None:
            check_scalar(
                n_kept, "n_selected_features", Integral, min_val=1, max_val=n_features
            )
        kept = np.sort(np.argsort(-weights, kind="stable")[:n_kept])
        kept = kept[weights[kept] > 0]
        return kept, weights[kept]

    def _template(self, utterances: list[Array]) -> Any:
        """Return the seeded density to clone; fit its background if it needs one."""
        if self.mixture is not None and not hasattr(self.mixture, "score_samples"):
            raise TypeError(
                "mixture has to be a density with score_samples, such as "
                f"EMMixture(128); got {self.mixture!r}."
            )
        template = default_mixture() if self.mixture is None else clone(self.mixture)
        seeds = [
            name
            for name, value in template.get_params().items()
            if name.rpartition("__")[2] == "random_state"
            and (value is None or self.random_state is not None)
            and not name.startswith("background__")  # `MAPMixture` passes its own on.
        ]
        if seeds:
            seed = int(check_random_state(self.random_state).randint(2**31 - 1))
            template.set_params(**dict.fromkeys(seeds, seed))
        if isinstance(template, MAPMixture) and not template.has_fitted_background:
            template.background = template.fitted_background(np.concatenate(utterances))
        return template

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
        classes, owners = np.unique(labels, return_inverse=True)
        self._check_decision_parameters(classes)
        entries = _entries(X, utterances)
        if entries:  # The classes of a table may well be "a" and "A".
            check_distinct(classes.tolist())
        kept, weights = self._select_features(utterances[0].shape[1])
        utterances = _columns(utterances, kept)
        template = self._template(utterances)

        speech: list[tuple[Any, list[Array]]] = [(c, []) for c in classes.tolist()]
        for owner, frames in zip(owners, utterances, strict=True):
            speech[owner][1].append(frames)
        fit_one = partial(_fit_speaker, template, self.mixture is None)
        models = parallel_map(fit_one, speech, **self._options("Enrolling"))

        scales = bool((weights != 1).any())
        if scales and not is_stackable(models[0].mixture):
            if self.n_selected_features is None:
                raise ValueError(
                    "feature_weights other than 0 and 1 need one of our diagonal or "
                    f"spherical mixtures, not {template!r}. To select features by "
                    "them, set n_selected_features."
                )
            scales = False
        # Only now is the width noted, so that a failed fit changes nothing.
        check_utterances(X, estimator=self)
        for column, model in enumerate(models if entries else ()):
            own = tuple(entries[i] for i in np.flatnonzero(owners == column))
            models[column] = replace(model, clips=own)
        with self._writing():
            self.mixture_, self.selected_features_ = template, kept
            self.gallery_ = MixtureGallery(
                classes, tuple(models), None, None, weights if scales else None
            )
        return self

    def enroll(self, X: Any, speaker: Any, *, recordings: Any = None) -> Self:
        """Add a speaker, or more speech of a known one. No earlier frames are needed.

        An utterance that the speaker has already is left out. If one is refused,
        nothing changes. An estimator that is not fitted yet starts with this speaker.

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
                gallery, changed = self.fit(X, labels).gallery_, {}
                for label, model in gallery.by_speaker().items() if noted else ():
                    own = tuple(noted[i] for i in np.flatnonzero(labels == label))
                    changed[label] = replace(model, clips=own)
                self.gallery_ = gallery.with_models(changed)
                return self
            gallery, changed = self.gallery_, {}
            self._check_newcomers(labels, gallery.labels)
            clips, known = (
                _columns(clips, self.selected_features_),
                gallery.by_speaker(),
            )
            for label in np.unique(labels).tolist():
                earlier = known.get(label)
                had = earlier.clips if earlier else ()
                digests = {entry.digest for entry in had}
                new = [
                    i
                    for i in np.flatnonzero(labels == label)
                    if not (entries and entries[i].digest in digests)
                ]
                if new:
                    model = self._learn([clips[i] for i in new], label, earlier)
                    own = tuple(noted[i] for i in new) if noted else ()
                    changed[label] = replace(model, clips=had + own)
            self.gallery_ = gallery.with_models(changed)
        return self

    def _clips(self, X: Any) -> list[Array]:
        if not self.__sklearn_is_fitted__():
            return check_utterances(X)
        return check_utterances(X, estimator=self, reset=False)

    def _learn(self, clips: list[Any], speaker: Any, earlier: Any | None) -> Any:
        if earlier is not None and isinstance(earlier.mixture, MAPMixture):
            frames = np.concatenate(clips)
            adapted = copy(earlier.mixture).partial_fit(frames)
            return SpeakerModel(adapted, earlier.n_frames + len(frames))
        if earlier is not None:
            if not hasattr(earlier.mixture, "sample"):
                raise ValueError(
                    f"Cannot add speech to {speaker!r}: {self.mixture_!r} has no "
                    "sample method. Forget the speaker and enroll all their speech."
                )
            # The earlier frames are gone, so as many draws from their model stand in.
            sample = earlier.mixture.sample
            takes_seed = "random_state" in signature(sample).parameters
            drawn = sample(
                earlier.n_frames, **{"random_state": 0} if takes_seed else {}
            )
            drawn = drawn[0] if isinstance(drawn, tuple) else drawn
            clips = [drawn.astype(clips[0].dtype), *clips]
        return _fit_speaker(self.mixture_, self.mixture is None, (speaker, clips))

    def _totals(self, gallery: MixtureGallery, utterances: list[Array]) -> Array:
        selected = _columns(utterances, self.selected_features_)
        return gallery.scorer.totals(selected, **self._options("Scoring"))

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
        lengths = np.array([len(frames) for frames in utterances])
        totals = self._totals(gallery, utterances)
        # Frames of one recording are far from independent. One frame keeps its exact
        # posterior; this growth fits how often longer utterances are named rightly.
        return Scores(totals / lengths[:, None], lengths**0.25)

    def score_frames(self, X: Any) -> list[Array]:
        """Return the log-likelihood of every frame under every speaker.

        Parameters
        ----------
        X : list of arrays of shape (n_frames, n_features), 3-D array or 2-D table
            Utterances.

        Returns
        -------
        list of ndarray of shape (n_frames, n_classes)
            One for each utterance. Their means over frames are `score_speakers`.
        """
        scorer = self._fitted_gallery().scorer
        selected = _columns(self._clips(X), self.selected_features_)
        return list(scorer.by_frame(selected, **self._options("Scoring")))


def _entries(X: Any, utterances: list[Array]) -> list[EnrolledClip]:
    """Return the record of some utterances; the rows of a table have none."""
    if is_frame_table(X):
        return []
    return [EnrolledClip("", digest_of_array(frames)) for frames in utterances]


def _columns(utterances: list[Array], kept: Array) -> list[Array]:
    whole = len(kept) == utterances[0].shape[1]
    return utterances if whole else [frames[:, kept] for frames in utterances]
