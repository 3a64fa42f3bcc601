"""Audio in, names out."""

from copy import copy
from functools import cached_property, partial, reduce
from operator import add
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from .._runtime import parallel_map, single_threaded_blas
from .._typing import Array
from ..diarization._segment import Turn, find_turns
from ..diarization._voices import STRANGER, Voices
from ..encoders._background import Background, Speech
from ..encoders._gallery import Gallery, Voiceprint
from ..features import (
    Audio,
    SilentAudioError,
    check_audio_list,
    describe_audio,
    useful_jobs,
)
from ._decisions import NO_SPEECH, BaseSpeakerClassifier, Scores

# Clips in one task. Enrolling sums them at once, so that memory follows the speakers.
_TASK_CLIPS = 8


class _Named(NamedTuple):
    """A recording, and what errors call it."""

    audio: Audio
    name: str


class SpeakerRecognizer(BaseSpeakerClassifier):
    """Recognize enrolled speakers in audio, and tell them from strangers.

    It works without settings, from one enrolled speaker up. Speech is compared as
    channel-compensated supervectors, on the frequency band that both sides have.
    A score counts standard deviations above a stranger's: strangers score about 0,
    and a few seconds of the right speaker 4 or more.

    Parameters
    ----------
    unknown_label : label, default=None
        What `predict` answers for a stranger, and for a clip without speech. It has
        the type of the other labels, such as "unknown" or -1. With None, `predict`
        always names somebody, and a clip without speech is an error.
    false_accept_rate : float, default=0.05
        The share of strangers' clips that `predict` may name, however many speakers
        are enrolled, and of false claims that `verify` may pass.
    background : Background, default=None
        From :func:`train_background`. None is the one that comes with the package.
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
    background_ : Background
        The background in use. It is saved with the model.
    calibration_ : Calibration
        That of the background, until `calibrate` is called.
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

    _models_name = "voiceprints_"
    _usual_sharpness = 2.0

    def __init__(
        self,
        *,
        unknown_label: Any = None,
        false_accept_rate: float = 0.05,
        background: Background | None = None,
        input_rate: float | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.unknown_label = unknown_label
        self.false_accept_rate = false_accept_rate
        self.background = background
        self.input_rate = input_rate
        self.n_jobs = n_jobs
        self.verbose = verbose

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
        classes, owners = np.unique(
            self._check_labels(y, len(clips)), return_inverse=True
        )
        self._check_decision_parameters(classes)
        background = (
            Background.shipped() if self.background is None else self.background
        )
        if not isinstance(background, Background):
            raise TypeError(
                f"background has to be None or a Background, got {background!r}. Make "
                "one with train_background, or open one with Background.read."
            )
        speech = self._gather(background, clips, owners)
        prepare = partial(Voiceprint.of, background=background)
        self._set_speakers(classes, parallel_map(prepare, speech, n_jobs=self.n_jobs))
        self.background_, self.calibration_ = background, background.calibration
        return self

    def segment(self, audio: Audio, *, speakers: Any = None) -> list[Turn]:
        """Tell who speaks when in one recording of any length.

        Voices that are not enrolled get `unknown_label`. If that is None, every voice
        gets the name of the nearest speaker, as in `predict`.

        Parameters
        ----------
        audio : audio
            One recording, in any form that :func:`read_audio` takes.
        speakers : label or collection of labels, default=None
            The enrolled speakers who may be present; None for all. The others count
            as not enrolled.

        Returns
        -------
        list of Turn
            Named tuples (start, end, speaker, score), in order and without overlap,
            ready for ``pandas.DataFrame``. Times are seconds from the beginning of
            the recording, for a `Clip` too. Pauses of 0.75 s or more are gaps, and a
            recording without speech has no turns.
        """
        self._check_ready()
        if speakers is None:
            labels, gallery = self.classes_, self._gallery
        else:
            named = [speakers] if np.isscalar(speakers) else speakers
            columns = sorted(map(self._column, set(named)))
            if not columns:
                raise ValueError(
                    "speakers is empty. Name somebody, or pass None for all."
                )
            labels = self.classes_[columns]
            gallery = Gallery([self.voiceprints_[i] for i in columns], self.background_)
        # It decides as a model of only these speakers would, and answers with columns.
        judge = copy(self).set_params(unknown_label=STRANGER)
        judge.classes_ = np.arange(len(labels))
        voices = Voices(gallery, judge._standing, judge.decide, judge.threshold_)
        return find_turns(
            audio, self.input_rate, voices, labels.tolist(), self.unknown_label
        )

    def _clips(self, X: Any) -> list[_Named]:
        clips = enumerate(check_audio_list(X))
        return [_Named(clip, describe_audio(clip, i)) for i, clip in clips]

    def _jobs(self, clips: list[_Named]) -> int | None:
        return useful_jobs([clip.audio for clip in clips], self.n_jobs)

    def _gather(
        self, background: Background, clips: list[_Named], owners: Array
    ) -> list[Speech]:
        """Return the statistics of each speaker, numbered from 0 in `owners`."""
        order = np.argsort(owners, kind="stable")
        tasks = [
            (owners[own[0]], [clips[i] for i in own[start : start + _TASK_CLIPS]])
            for own in np.split(order, np.flatnonzero(np.diff(owners[order])) + 1)
            for start in range(0, len(own), _TASK_CLIPS)
        ]
        parts = parallel_map(
            partial(_pooled_speech, background, self.input_rate),
            [some for _, some in tasks],
            n_jobs=self._jobs(clips),
            progress="Enrolling" if self.verbose else None,
        )
        totals: dict[int, Speech] = {}
        for (owner, _), part in zip(tasks, parts, strict=True):
            totals[owner] = totals[owner] + part if owner in totals else part
        return list(totals.values())

    def _learn(
        self, clips: list[_Named], speaker: Any, earlier: Voiceprint | None
    ) -> Voiceprint:
        (speech,) = self._gather(self.background_, clips, np.zeros(len(clips), int))
        with single_threaded_blas:
            return Voiceprint.of(
                earlier.speech + speech if earlier else speech, self.background_
            )

    def _set_speakers(self, classes: Array, models: list[Any]) -> None:
        super()._set_speakers(classes, models)
        self.__dict__.pop("_gallery", None)

    @cached_property
    def _gallery(self) -> Gallery:
        return Gallery(self.voiceprints_, self.background_)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return {name: value for name, value in state.items() if name != "_gallery"}

    def _score(self, X: Any, *, lenient: bool) -> Scores:
        clips = self._clips(X)
        n_jobs = self._jobs(clips)
        # Handing over a task costs a tenth of a clip's time, or the whole gallery.
        size = 1 if n_jobs in (None, 1) else min(_TASK_CLIPS, 1 + len(clips) // 32)
        parts = parallel_map(
            partial(_score_clips, self._gallery, self.input_rate, lenient),
            [clips[start : start + size] for start in range(0, len(clips), size)],
            n_jobs=n_jobs,
            progress="Listening" if self.verbose else None,
        )
        rows = (row for part in parts for row in part)
        return Scores(*map(np.array, zip(*rows, strict=True)))

    def _standing(self, scores: Array) -> Array:
        """Take off what a clip scores with the other speakers too, beyond chance.

        A room, a microphone or a language that all of them share lifts every score.
        """
        n_others = scores.shape[1] - 1
        if not n_others:
            return scores
        others = (scores.sum(axis=1, keepdims=True) - scores) / n_others
        return np.asarray(scores - np.maximum(others - n_others**-0.5, 0))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.string = True
        return tags


def _speech(
    background: Background, input_rate: float | None, clip: _Named, lean: bool = False
) -> Speech:
    speech = background.listen(clip.audio, input_rate, clip.name, lean)
    if speech is None:
        raise SilentAudioError(
            f"There is no speech in {clip.name}: it is silent, a tone, steady noise "
            "or shorter than a syllable. Check the recording, or leave it out."
        )
    return speech


def _pooled_speech(
    background: Background, input_rate: float | None, clips: list[_Named]
) -> Speech:
    return reduce(add, (_speech(background, input_rate, clip) for clip in clips))


def _score_clips(
    gallery: Gallery, input_rate: float | None, lenient: bool, clips: list[_Named]
) -> list[tuple[Array, float]]:
    """Return the scores of each clip, and their weight."""
    rows = []
    for clip in clips:
        try:
            speech = _speech(gallery.background, input_rate, clip, gallery.all_wide)
        except SilentAudioError:
            if not lenient:
                raise
            rows.append((np.full(len(gallery.voiceprints), NO_SPEECH), 0.0))
        else:
            rows.append((gallery.scores(speech), float(gallery.spread(speech).mean())))
    return rows
