"""Audio in, names out."""

import os
from collections.abc import Collection, Iterator
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from .._typing import Array
from ..audio import Audio, check_audio_list, read_audio
from ..audio._each import ErrorHandler
from ..diarization import Turn
from ..encoders import Background, Encoder, as_encoder
from ..encoders._choice import relocated
from ._base import BaseSpeakerClassifier
from ._editing import merged, united, without_clip
from ._enrollment import enrolled
from ._labels import plain
from ._listening import clip_scores, window_scores
from ._naming import Finding, findings, named_turns
from ._record import entries_for
from ._rule import DecisionRule, Scores
from ._stream import Stream
from ._voice_gallery import ClipInfo, VoiceGallery
from ._voiceprint import Voiceprint


class SpeakerRecognizer(BaseSpeakerClassifier):
    """Recognize enrolled speakers in audio, and tell them from strangers.

    It works without settings, from one enrolled speaker up. With every encoder, a
    score counts standard deviations above a stranger's. Threads may share it.

    Parameters
    ----------
    encoder : "classical", "campplus", path or transformer, default="classical"
        What turns speech into voiceprints. "campplus" is a neural network that is far
        more accurate on real recordings; it needs the extra ``neural`` and is
        downloaded once. A path is that of an ONNX file with sherpa-onnx's metadata.
        A transformer takes a list of ``(samples, rate)`` and returns a vector for
        each; a clone of it is fitted to the first enrollment.
    fuse : bool, default=True
        Whether a network works together with the classical encoder, which is faster
        and better on short clips. Without it a voiceprint takes under 5 kB.
    unknown_label : label, default=None
        What `predict` answers for a stranger, and for a clip without speech. It has
        the type of the other labels, such as "unknown" or -1. With None, `predict`
        always names somebody, and a clip without speech is an error.
    false_accept_rate : float, default=0.05
        The share of strangers' clips that `predict` may name, however many speakers
        are enrolled, and of false claims that `verify` may pass.
    background : Background, default=None
        That of the classical encoder, from :func:`train_background`. None is the one
        that comes with the package.
    voiceprint_bytes : float, default=None
        The room for one speaker's statistics. Clips that fit in it stay removable, and
        the others are pooled. None is 94,000, or 2,400 without the classical encoder.
    input_rate : float, default=None
        Rate in Hz of bare arrays. Other forms of audio carry their own.
    n_jobs : int, default=None
        Recordings to work on at once; -1 for one on each core.
    verbose : bool, default=False
        Whether to draw a progress bar.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The enrolled speakers, sorted.
    voiceprints_ : list of Voiceprint
        What is kept of each. Its `seconds` tells how much speech that was.
    encoder_ : Encoder
        The encoder in use.
    background_ : Background or None
        The background in use. It is saved with the model.
    calibration_ : Calibration
        That of the encoder, until `calibrate` is called.
    calibration_report_ : CalibrationReport or None
        What `calibrate` changed.
    threshold_ : float
        The score that a clip needs to be named.

    Examples
    --------
    >>> from sklearn_pbsom.datasets import make_speakers
    >>> voices = make_speakers(3, random_state=0)
    >>> model = SpeakerRecognizer().fit(voices.data[1:], voices.target[1:])
    >>> model.predict(voices.data[:1]).tolist()
    ['voice01']
    >>> model.forget("voice02").classes_.tolist()
    ['voice01', 'voice03']
    """

    gallery_: VoiceGallery

    def __init__(
        self,
        *,
        encoder: Any = "classical",
        fuse: bool = True,
        unknown_label: Any = None,
        false_accept_rate: float = 0.05,
        background: Background | None = None,
        voiceprint_bytes: float | None = None,
        input_rate: float | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.encoder = encoder
        self.fuse = fuse
        self.unknown_label = unknown_label
        self.false_accept_rate = false_accept_rate
        self.background = background
        self.voiceprint_bytes = voiceprint_bytes
        self.input_rate = input_rate
        self.n_jobs = n_jobs
        self.verbose = verbose

    @property
    def voiceprints_(self) -> list[Voiceprint]:
        """What is kept of each speaker."""
        return list(self.gallery_.models)

    @property
    def encoder_(self) -> Encoder:
        """The encoder in use."""
        return self.gallery_.encoder

    @property
    def background_(self) -> Background | None:
        """The background of the classical encoder, if that is in use."""
        encoder = getattr(self.encoder_, "classical", self.encoder_)
        return getattr(encoder, "background", None)

    def use_encoder(self, encoder: str | os.PathLike[str]) -> Self:
        """Say where the network of a fitted model is now. Another one is refused.

        Parameters
        ----------
        encoder : str or path
            As the parameter.

        Returns
        -------
        self
        """
        with self._writing():
            gallery = self._fitted_gallery()
            moved = relocated(gallery.encoder, encoder)
            self.gallery_ = replace(gallery, encoder=moved, choice=_name_of(encoder))
            self.encoder = encoder
        return self

    def _ready_gallery(self) -> VoiceGallery:
        gallery = self._with_chosen_encoder(super()._ready_gallery())
        gallery.prepare(self.n_jobs)
        return gallery

    def _with_chosen_encoder(self, gallery: VoiceGallery) -> VoiceGallery:
        """Follow a change of the parameter `encoder` since the fit, or refuse it."""
        if _name_of(self.encoder) == gallery.choice:
            return gallery
        with self._writing():  # A `use_encoder` that is half way finishes first.
            return self.use_encoder(self.encoder).gallery_

    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Enroll speakers, in place of any earlier ones.

        Parameters
        ----------
        X : list of audio
            Recordings of one speaker each, in any form that :func:`read_audio` takes.
        y : array-like of shape (n_recordings,)
            Their speakers.

        Returns
        -------
        self

        Raises
        ------
        AudioError
            If a recording cannot be read, or holds no speech.
        """
        clips = self._clips(X)
        with self._writing():
            self.gallery_ = self._enrolled(
                None, clips, self._check_labels(y, len(clips))
            )
        return self

    def enroll(
        self, X: Any, speaker: Any, *, on_error: ErrorHandler | None = None
    ) -> Self:
        """Add a speaker, or more speech of a known one. No earlier audio is needed.

        Speech that the speaker has already is left out. An estimator that is not
        fitted yet starts with this speaker.

        Parameters
        ----------
        X : list of audio
            Recordings of one speaker each.
        speaker : label, or array-like of shape (n_recordings,)
            The speaker of all recordings, or of each.
        on_error : callable, default=None
            Called with the index and the error of each unusable recording, which is
            then left out. With None the first is raised, and nothing changes.

        Returns
        -------
        self

        Warns
        -----
        OtherVoiceWarning
            If a clip is clearly not of the known speaker.
        EnrollmentWarning
            If two speakers sound alike, or are given the same audio.
        """
        clips, labels = self._enrollment(X, speaker)
        with self._writing():
            gallery = getattr(self, "gallery_", None)
            gallery = gallery and self._with_chosen_encoder(gallery)
            self.gallery_ = self._enrolled(gallery, clips, labels, on_error)
        return self

    def _enrolled(
        self,
        gallery: VoiceGallery | None,
        clips: list[Audio],
        labels: Array,
        on_error: ErrorHandler | None = None,
    ) -> VoiceGallery:
        self._check_newcomers(labels, gallery.labels if gallery else labels[:0])
        if gallery is None:
            check_scalar(self.fuse, "fuse", (bool, np.bool_))
            encoder = as_encoder(
                self.encoder,
                background=self.background,
                fuse=self.fuse,
                X=(read_audio(one, input_rate=self.input_rate) for one in clips),
                y=labels,
            )
            choice = _name_of(self.encoder)
            gallery = VoiceGallery(labels[:0], (), None, None, encoder, choice)
        return enrolled(
            gallery,
            clips,
            labels.tolist(),
            room=self._room(gallery),
            on_error=on_error,
            **self._work("Enrolling"),
        )

    def _room(self, gallery: VoiceGallery) -> float:
        if self.voiceprint_bytes is None:
            return gallery.encoder.voiceprint_bytes
        return float(
            check_scalar(self.voiceprint_bytes, "voiceprint_bytes", Real, min_val=0)
        )

    def _work(self, caption: str) -> dict[str, Any]:
        progress = caption if self.verbose else None
        return {
            "input_rate": self.input_rate,
            "n_jobs": self.n_jobs,
            "progress": progress,
        }

    def clips(self, speaker: Any) -> list[ClipInfo]:
        """List a speaker's enrolled clips, and mark those that sound like another's.

        Parameters
        ----------
        speaker : label
            One of `classes_`.

        Returns
        -------
        list of ClipInfo
            Named tuples, ready for ``pandas.DataFrame``.
        """
        gallery: VoiceGallery = self._fitted_gallery()
        return gallery.clip_infos(gallery.column(speaker))

    def remove_clip(self, speaker: Any, clip: Any) -> Self:
        """Take one clip out of a voiceprint, as if it had never been enrolled.

        Parameters
        ----------
        speaker : label
            One of `classes_`.
        clip : int, str or audio
            Its `number` or its `name` in `clips`, or the audio itself.

        Returns
        -------
        self
        """
        with self._writing():
            gallery = self._fitted_gallery()
            voiceprint = gallery.models[gallery.column(speaker)]
            rest = without_clip(voiceprint, clip, plain(speaker))
            self.gallery_ = gallery.with_models({plain(speaker): rest})
        return self

    def merge(self, speaker: Any, into: Any) -> Self:
        """Join two enrolled speakers who are one person.

        Parameters
        ----------
        speaker : label
            The name that goes.
        into : label
            The name that stays, and gets the speech of both.

        Returns
        -------
        self
        """
        with self._writing():
            gallery = self._fitted_gallery()
            gone, kept = gallery.column(speaker), gallery.column(into)
            if gone == kept:
                raise ValueError(f"{plain(into)!r} is given twice. Name two speakers.")
            both = gallery.models[kept], gallery.models[gone]
            joint = merged(gallery.encoder, *both, self._room(gallery), plain(into))
            self.gallery_ = gallery.with_models({plain(into): joint}).without(gone)
        return self

    def merge_model(self, other: "SpeakerRecognizer") -> Self:
        """Take in the speakers of another model. Equal names are taken for one person.

        Parameters
        ----------
        other : SpeakerRecognizer
            Fitted with the same encoder. It stays as it is, and its calibration is
            not taken over.

        Returns
        -------
        self
        """
        if not isinstance(other, SpeakerRecognizer):
            raise TypeError(
                f"Expected a SpeakerRecognizer, got {type(other).__name__}."
            )
        theirs = other._fitted_gallery()
        with self._writing():
            gallery = self._fitted_gallery()
            if len(theirs.labels):
                self._check_newcomers(theirs.labels, gallery.labels)
                self.gallery_ = united(gallery, theirs, self._room(gallery))
        return self

    def segment(self, audio: Audio, *, speakers: Any = None) -> list[Turn]:
        """Tell who speaks when in one recording of any length.

        Voices that are not enrolled get `unknown_label`, and their `Turn.voice` tells
        them apart. If that label is None, every voice gets the name of the nearest
        speaker, as in `predict`. Clips that were enrolled from this very recording
        keep their names.

        Parameters
        ----------
        audio : audio
            One recording, in any form that :func:`read_audio` takes.
        speakers : label or collection of labels, default=None
            The enrolled speakers to name; None for all. The others still compete for
            each voice, and get `unknown_label` even if that is None.

        Returns
        -------
        list of Turn
            Named tuples (start, end, speaker, score) in order, ready for
            ``pandas.DataFrame``. Times are seconds from the beginning of the
            recording, for a `Clip` too. Turns overlap only where people have channels
            of their own. Pauses of about 1 s or more are gaps, and a recording without
            speech has no turns.
        """
        gallery = self._ready_gallery()
        present: Collection[int] = range(len(gallery.labels))
        if speakers is not None:
            named = [speakers] if np.isscalar(speakers) else speakers
            if not (present := set(map(gallery.column, named))):
                raise ValueError(
                    "speakers is empty. Name somebody, or pass None for all."
                )
        return named_turns(
            gallery,
            audio,
            present,
            self.false_accept_rate,
            self.unknown_label,
            closed_set=self.unknown_label is None,
            input_rate=self.input_rate,
            verbose=self.verbose,
        )

    def find(
        self, speaker: Any, X: Any, *, on_error: ErrorHandler | None = None
    ) -> list[Finding]:
        """List the recordings and the times in which somebody speaks.

        Strangers are turned away at `false_accept_rate`, whatever `unknown_label` is.

        Parameters
        ----------
        speaker : label
            One of `classes_`.
        X : list of audio
            Recordings of any length, with any number of people in each.
        on_error : callable, default=None
            Called with the position and the error of each recording that cannot be
            read, which is then passed over. Without it, the error is raised.

        Returns
        -------
        list of Finding
            Named tuples (audio, start, end, score), in the order of `X`.
        """
        gallery, rate = self._ready_gallery(), self.false_accept_rate
        column, work = gallery.column(speaker), self._work("Searching")
        return list(findings(gallery, column, self._clips(X), rate, on_error, **work))

    def stream(self, rate: float) -> Stream:
        """Start listening to live audio.

        Parameters
        ----------
        rate : float
            Samples a second of what will be fed.

        Returns
        -------
        Stream
            Its ``feed(samples)`` tells who is speaking. A change shows within 2 s.
        """
        gallery = self._ready_gallery()
        return Stream(gallery, rate, self.unknown_label, self.false_accept_rate)

    def _clips(self, X: Any) -> list[Audio]:
        return check_audio_list(X)

    def _score(self, gallery: VoiceGallery, X: Any, *, lenient: bool) -> Scores:
        return clip_scores(gallery, self._clips(X), lenient, **self._work("Listening"))

    def _score_windows(
        self, gallery: VoiceGallery, clips: list[Audio]
    ) -> Iterator[Array]:
        return window_scores(gallery, clips, **self._work("Listening"))

    def _calibration_scores(
        self, gallery: VoiceGallery, clips: list[Audio], labels: Array
    ) -> tuple[Scores, Array]:
        record, entries = gallery.record(), entries_for(clips)
        new = [i for i, entry in enumerate(entries) if not record.overlapping(entry)]
        if not new:
            raise ValueError(
                "All of these clips are enrolled. Calibrate with other recordings."
            )
        return self._scores(gallery, [clips[i] for i in new]), labels[new]

    def _rule(self, gallery: VoiceGallery) -> DecisionRule:
        return gallery.rule

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.string = True
        return tags


def _name_of(encoder: Any) -> str | None:
    """Return the text of an `encoder` parameter, or None for a transformer."""
    return os.fspath(encoder) if isinstance(encoder, str | os.PathLike) else None
