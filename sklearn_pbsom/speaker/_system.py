"""Either classifier, with its front end, as one thing that takes audio."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from difflib import get_close_matches
from itertools import count
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_consistent_length, get_tags
from sklearn.utils.validation import check_is_fitted

from .._names import check_distinct
from .._text import listed
from .._typing import Array
from ..audio import (
    Audio,
    AudioError,
    SilentAudioError,
    check_audio_list,
    map_recordings,
)
from ..audio._each import ErrorHandler
from ..datasets import clean_name
from ._base import Answer, BaseSpeakerClassifier, Verdict
from ._catalog import model_steps
from ._gallery import CalibrationReport
from ._recognizer import SpeakerRecognizer
from ._record import EnrolledClip, Record, entries_for
from ._rule import NO_SPEECH, NOBODY


def _is_fitted(step: Any) -> bool:
    try:
        check_is_fitted(step)
    except NotFittedError:
        return False
    return True


class SpeakerSystem:
    """A speaker model of any kind, seen as one thing that takes audio and typed names.

    A `Pipeline` does not pass `enroll`, `identify` or `verify` on to its last step;
    this does. It is a view: what changes it changes `model`.

    Parameters
    ----------
    model : estimator
        A `SpeakerRecognizer`, a pipeline from audio to a `SpeakerIdentifier`, or a
        fitted search over either.
    n_jobs : int, default=None
        Threads for `enroll` and `calibrate`; -1 for one on each core.
    verbose : bool, default=False
        Whether those draw progress bars. The model keeps its own two settings.

    Attributes
    ----------
    front : list of transformers
        From audio to what the classifier takes; none for a recognizer.
    classifier : SpeakerRecognizer or SpeakerIdentifier

    Examples
    --------
    >>> from sklearn_pbsom.datasets import make_speakers
    >>> from sklearn_pbsom.speaker import make_system
    >>> voices = make_speakers(2, n_recordings=1, n_clips=3, random_state=0)
    >>> system = SpeakerSystem(make_system("em", n_components=4))
    >>> system.enroll(voices.data[1:], voices.target[1:])
    {'voice01': 2, 'voice02': 3}
    >>> system.identify(voices.data[0]).speaker
    'voice01'
    """

    def __init__(
        self, model: Any, *, n_jobs: int | None = None, verbose: bool = False
    ) -> None:
        self.model, self.n_jobs, self.verbose = model, n_jobs, verbose
        *self.front, last = steps = model_steps(model) or [model]
        if not isinstance(last, BaseSpeakerClassifier):
            raise ValueError(
                f"The model is a {type(last).__name__}, which knows no speakers. Give "
                "a SpeakerRecognizer, or a pipeline from MFCC to a SpeakerIdentifier."
            )
        self.classifier: Any = last
        self._takes_audio = get_tags(steps[0]).input_tags.string

    @property
    def name(self) -> str:
        """Its name in `make_system`, or that of its kind of mixture."""
        if isinstance(self.classifier, SpeakerRecognizer):
            return "recognizer"
        mixture = getattr(self.classifier, "mixture_", self.classifier.mixture)
        kind = "identifier" if mixture is None else type(mixture).__name__
        return kind.removesuffix("Mixture").lower()

    @property
    def speakers(self) -> list[Any]:
        """Who is enrolled, sorted."""
        return list(self.enrolled_clips())

    @property
    def can_reject(self) -> bool:
        """Whether the model knows how strangers score."""
        return getattr(self.classifier, "calibration_", None) is not None

    def _models(self) -> dict[Any, Any]:
        gallery = getattr(self.classifier, "gallery_", None)
        return {} if gallery is None else dict(gallery.by_speaker())

    def enrolled_clips(self) -> dict[Any, tuple[EnrolledClip, ...]]:
        """Return the record of each speaker's clips."""
        return {speaker: model.clips for speaker, model in self._models().items()}

    def seconds(self) -> dict[Any, float]:
        """Return how much speech each speaker has enrolled, pauses aside."""
        models = self._models().items()
        if isinstance(self.classifier, SpeakerRecognizer):
            return {speaker: model.seconds for speaker, model in models}
        first = vars(self.front[0]) if self.front else {}
        step = first.get("frame_step") or first.get("window") or 0.01
        return {speaker: round(model.n_frames * step, 2) for speaker, model in models}

    def labels_for(self, names: Sequence[Any]) -> list[Any]:
        """Return the label that each name means, whether it is enrolled or not.

        Spaces and Unicode forms count as in `clean_name`, and "7" is 7 where the
        speakers are numbers. A name that only looks like another is refused.
        """
        speakers = self.speakers
        known = {clean_name(str(label)): label for label in speakers}
        known |= {str(label): label for label in speakers}
        numbered = self._example_number() is not None

        def label(name: Any) -> Any:
            if not isinstance(name, str):
                return name
            if (found := known.get(name, known.get(clean_name(name)))) is not None:
                return found
            return (
                int(name) if numbered and re.fullmatch("-?[0-9]{1,18}", name) else name
            )

        names = [
            name.item() if isinstance(name, np.generic) else name for name in names
        ]
        labels = {name: label(name) for name in dict.fromkeys(names)}
        check_distinct(labels.values(), speakers)
        return [labels[name] for name in names]

    def _example_number(self) -> Any:
        """Return a label that shows the speakers to be numbers, or None."""
        example = next(iter(self.speakers), self.classifier.unknown_label)
        return None if isinstance(example, str) else example

    def label_for(self, name: Any) -> Any:
        """Return the enrolled label that a name means, or suggest what was meant."""
        speakers = self.speakers
        try:
            if (label := self.labels_for([name])[0]) in speakers:
                return label
        except ValueError:
            pass  # It looks like an enrolled name, which is then suggested.
        names = {str(label).casefold(): label for label in speakers}
        near = [names[key] for key in get_close_matches(str(name).casefold(), names, 3)]
        hint = f"Did you mean {listed(near)}?" if near else ""
        raise ValueError(
            f"{name!r} is not enrolled. "
            + (hint or f"Enrolled: {listed(speakers) or 'nobody'}.")
        )

    @contextmanager
    def running(self, n_jobs: int | None = None, bars: bool = False) -> Iterator[None]:
        """Give the model these threads and progress bars for the length of a block."""
        steps = [s for s in (*self.front, self.classifier) if hasattr(s, "n_jobs")]
        steps = [step for step in steps if hasattr(step, "verbose")]
        before = [(step.n_jobs, step.verbose) for step in steps]
        for step in steps:
            step.n_jobs, step.verbose = n_jobs, bars
        try:
            yield
        finally:
            for step, own in zip(steps, before, strict=True):
                step.n_jobs, step.verbose = own

    def check_takes_audio(self) -> None:
        """Refuse a model that lacks a front end."""
        if not self._takes_audio:
            raise ValueError(
                "The model takes frames, not audio. Keep it together with its "
                "features, as make_pipeline(MFCC(), model)."
            )

    def features(self, audio: Audio) -> Any:
        """Return what the classifier takes for one recording."""
        self.check_takes_audio()
        X = [audio]
        for step in self.front:
            X = step.transform(X)
        return X[0]

    def _each(
        self, function: Any, X: Sequence[Audio], on_error: ErrorHandler | None
    ) -> dict[int, Any]:
        work = {"n_jobs": self.n_jobs, "progress": "Reading" if self.verbose else None}
        with self.running():
            return dict(map_recordings(function, X, on_error=on_error, **work))  # type: ignore[arg-type]

    def enroll(
        self,
        X: Any,
        names: Any,
        *,
        on_error: ErrorHandler | None = None,
    ) -> dict[Any, int]:
        """Add speakers, or more of their speech. What they have already is left out.

        Parameters
        ----------
        X : list of audio
            Recordings of one speaker each.
        names : sequence of shape (n_recordings,)
            Their speakers, as `labels_for` takes them.
        on_error : callable, default=None
            Called with the index and the error of each unusable recording, which is
            then left out. With None the first is raised, and nothing changes.

        Returns
        -------
        dict
            The number of clips added, for each speaker who got any.
        """
        self.check_takes_audio()
        labels, example = self.labels_for(names), self._example_number()
        words = [label for label in labels if isinstance(label, str)]
        if example is not None and words:
            raise ValueError(
                f"The model's speakers are numbers, such as {example!r}, so "
                f"{words[0]!r} cannot join them. Give a number."
            )
        X, before = check_audio_list(X), self._clip_counts()
        check_consistent_length(X, labels)
        if self.front:
            self._enroll_features(X, labels, on_error)
        else:
            with self.running(self.n_jobs, self.verbose):
                self.classifier.enroll(X, labels, on_error=on_error)
        return dict(self._clip_counts() - before)

    def _clip_counts(self) -> Counter[Any]:
        return Counter({who: len(own) for who, own in self.enrolled_clips().items()})

    def _enroll_features(
        self, X: list[Audio], labels: list[Any], on_error: ErrorHandler | None
    ) -> None:
        gallery = getattr(self.classifier, "gallery_", None)
        new = (gallery.record() if gallery else Record()).admit_all(X, labels)

        def report(index: int, error: Exception) -> None:
            if not new[index].is_rest:
                if on_error is None:
                    raise error
                on_error(new[index].position, error)

        first, *others = self.front
        if not _is_fitted(first):
            first.fit(X, labels)
        audio = [one.audio for one in new]
        usable = self._each(lambda clip: first.transform([clip])[0], audio, report)
        if not usable:
            return
        frames, y = list(usable.values()), [new[i].speaker for i in usable]
        with self.running(self.n_jobs, self.verbose):
            for step in others:
                frames = (step if _is_fitted(step) else step.fit(frames, y)).transform(
                    frames
                )
            self.classifier.enroll(frames, y, recordings=[audio[i] for i in usable])

    def calibrate(
        self,
        X: Any,
        names: Any,
        *,
        on_error: ErrorHandler | None = None,
    ) -> CalibrationReport:
        """Set the thresholds from recordings. Those that are enrolled are left out.

        Parameters
        ----------
        X, names, on_error
            As for `enroll`. A name that is not enrolled marks a stranger.

        Returns
        -------
        CalibrationReport
            Who counted as a stranger, and the mistakes before and after.
        """
        labels, record = self.labels_for(names), self._gallery().record()
        check_consistent_length(X := check_audio_list(X), labels)
        new = [i for i, e in enumerate(entries_for(X)) if not record.overlapping(e)]
        if not new:
            raise ValueError(
                "All of this audio is enrolled. Calibrate with other recordings."
            )
        # Among numbered speakers, a stranger with a name needs a number.
        numbers: dict[Any, Any] = {}
        if self._example_number() is not None:
            taken = [x for x in (*labels, *self.speakers) if not isinstance(x, str)]
            words = sorted({label for label in labels if isinstance(label, str)})
            numbers = dict(zip(words, count(max(taken) + 1)))

        def calibrate_on(usable: dict[int, Any]) -> None:
            if not usable:
                raise ValueError("None of the recordings can be used.")
            y = [numbers.get(labels[new[i]], labels[new[i]]) for i in usable]
            with self.running(self.n_jobs, self.verbose):
                self.classifier.calibrate(list(usable.values()), y)

        def checked(audio: Audio) -> Audio:
            self.scores(audio)
            return audio

        clips = [X[i] for i in new]
        report = on_error and (lambda index, error: on_error(new[index], error))
        if self.front:
            calibrate_on(self._each(self.features, clips, report))
        else:
            try:
                calibrate_on(dict(enumerate(clips)))
            except (AudioError, FileNotFoundError):  # Only now seek all bad ones.
                calibrate_on(self._each(checked, clips, report))
        found: CalibrationReport = self.classifier.calibration_report_
        named = {number: word for word, number in numbers.items()}
        return replace(found, strangers=tuple(named.get(x, x) for x in found.strangers))

    def _gallery(self) -> Any:
        return self.classifier._ready_gallery()

    def scores(self, audio: Audio) -> Array:
        """Return one recording's score with each speaker. It has to hold speech."""
        X = [self.features(audio)]
        return np.asarray(
            self.classifier._score(self._gallery(), X, lenient=False)[0][0]
        )

    def names_somebody(self, scores: Array) -> Array:
        """Tell for each row of scores whether its nearest speaker is near enough."""
        rule = self.classifier._rule(self._gallery())
        return np.asarray(
            rule.columns(scores, self.classifier.false_accept_rate) != NOBODY
        )

    def identify(
        self, audio: Audio, *, top: int = 1, closed_set: bool = False
    ) -> Answer:
        """Answer for one recording, as the classifier's `identify` does."""
        try:
            X = [self.features(audio)]
        except SilentAudioError:
            if closed_set:
                raise
            return Answer(None, ())
        answer: Answer = self.classifier.identify(X, top=top, closed_set=closed_set)[0]
        return answer

    def verify(self, audio: Audio, speaker: Any) -> Verdict:
        """Answer for one recording, as the classifier's `verdicts` does."""
        try:
            X = [self.features(audio)]
        except SilentAudioError:
            return Verdict(False, NO_SPEECH, False)
        verdict: Verdict = self.classifier.verdicts(X, speaker)[0]
        return verdict
