"""Any of our speaker classifiers, with its front end, as one thing that takes audio."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any, Self

from ._batch import Batch
from ._options import System
from ._output import listed

DEFAULT_COMPONENTS = 128
# As `SpeakerRecognizer` scores a recording without speech.
NO_SPEECH = -1000.0


def new_model(system: System, components: int | None = None, seed: int = 0) -> Any:
    """Return an unfitted estimator that takes audio."""
    from sklearn.pipeline import make_pipeline

    from ..features import MFCC
    from ..mixture import DAEMMixture, EMMixture, SOEMMixture
    from ..speaker import SpeakerIdentifier, SpeakerRecognizer

    if system is System.RECOGNIZER:
        return SpeakerRecognizer()
    kinds = {System.EM: EMMixture, System.DAEM: DAEMMixture, System.SOEM: SOEMMixture}
    mixture = kinds[system](components or DEFAULT_COMPONENTS)
    return make_pipeline(MFCC(), SpeakerIdentifier(mixture, random_state=seed))


def check_components(systems: Sequence[System], components: int | None) -> None:
    """Refuse a size that no system would use."""
    if components and set(systems) == {System.RECOGNIZER}:
        raise ValueError(
            "The recognizer takes no --components. Add --system em, daem or soem."
        )


def steps_of(model: Any) -> list[Any]:
    """Return the estimators that audio passes through, out of any wrappers."""
    if model is None or isinstance(model, str):
        return []
    attributes = vars(model)
    if "steps" in attributes:
        return [inner for _, step in model.steps for inner in steps_of(step)]
    if "estimator" in attributes:
        return steps_of(attributes.get("best_estimator_", model.estimator))
    return [model]


class Speakers:
    """A view of a model; what changes `classifier` changes the model.

    Attributes
    ----------
    front : list of transformers
        From audio to what the classifier takes; none for a recognizer.
    classifier : SpeakerRecognizer or SpeakerIdentifier
    path : str
        The model file, for messages.
    notes : dict
        The notes in that file, after `open`.
    """

    def __init__(self, model: Any, path: str = "") -> None:
        *self.front, self.classifier = steps_of(model) or [model]
        self.path = path
        self.notes: dict[str, Any] = {}
        if not hasattr(self.classifier, "score_speakers"):
            raise ValueError(
                f"{path!r} holds a {type(self.classifier).__name__}, which knows no "
                "speakers. Give a file that 'pbsom enroll' wrote."
            )

    @classmethod
    def open(cls, path: str, false_accept_rate: float | None = None) -> Self:
        """Load a model to listen with. Its scoring raises on a clip without speech."""
        from ..persistence import ModelFile

        file = ModelFile.read(path)
        speakers = cls(file.model, path)
        speakers.notes = file.notes
        speakers.require_audio()
        speakers.require_somebody()
        speakers.classifier.unknown_label = None
        if false_accept_rate is not None:
            speakers.classifier.false_accept_rate = false_accept_rate
        return speakers

    @property
    def labels(self) -> list[Any]:
        """Who is enrolled."""
        classes = getattr(self.classifier, "classes_", None)
        return [] if classes is None else classes.tolist()

    @property
    def system(self) -> str:
        """The name that --system has for this model, or would have."""
        if not hasattr(self.classifier, "mixture"):
            return System.RECOGNIZER.value
        mixture = getattr(self.classifier, "mixture_", self.classifier.mixture)
        name = "SOEM" if mixture is None else type(mixture).__name__
        return name.removesuffix("Mixture").lower()

    @property
    def can_reject(self) -> bool:
        """Whether the model knows how strangers score."""
        return getattr(self.classifier, "calibration_", None) is not None

    def require_audio(self) -> None:
        """Refuse a model that takes frames."""
        from ..features import MFCC

        first = self.front[0] if self.front else None
        if self.system != System.RECOGNIZER and not isinstance(first, MFCC):
            raise ValueError(
                f"The model in {self.path!r} takes frames, not audio. Save it together "
                "with its features, as make_pipeline(MFCC(), model)."
            )

    def require_somebody(self) -> None:
        """Refuse a model without speakers."""
        if not self.labels:
            raise ValueError(
                f"Nobody is enrolled in {self.path!r}. Run 'pbsom enroll' first."
            )

    def labels_for(self, names: Sequence[str]) -> list[Any]:
        """Return the enrolled label that each name means, or None."""
        from ..datasets import clean_name

        known = {clean_name(str(label)): label for label in self.labels}
        known |= {str(label): label for label in self.labels}
        return [known.get(name, known.get(clean_name(name))) for name in names]

    def label_for(self, name: str) -> Any:
        """Return the enrolled label that a typed name means."""
        from difflib import get_close_matches

        self.require_somebody()
        (label,) = self.labels_for([name])
        if label is None:
            names = {str(label).casefold(): label for label in self.labels}
            near = [names[key] for key in get_close_matches(name.casefold(), names, 3)]
            hint = f"Did you mean {listed(near)}?" if near else ""
            raise ValueError(
                f"{name!r} is not enrolled in {self.path!r}. "
                + (hint or f"Enrolled: {listed(self.labels)}.")
            )
        return label

    @property
    def stranger_label(self) -> Any:
        """A label of the speakers' type that none of them has."""
        last = max(self.labels)
        return last + ("?" if isinstance(last, str) else 1)

    @contextmanager
    def running(self, n_jobs: int | None = None, bars: bool = False) -> Iterator[None]:
        """Work with the command's threads and bars, and leave the model its own."""
        steps = [s for s in (*self.front, self.classifier) if hasattr(s, "verbose")]
        before = [(step.n_jobs, step.verbose) for step in steps]
        for step in steps:
            step.n_jobs, step.verbose = n_jobs, bars
        try:
            yield
        finally:
            for step, own in zip(steps, before, strict=True):
                step.n_jobs, step.verbose = own

    def features(self, clip: Any) -> Any:
        """Return what the classifier takes for a recording."""
        X = [clip]
        for step in self.front:
            X = step.transform(X)
        return X[0]

    def checked(self, clip: Any) -> Any:
        """Return a recording, if a recognizer can enroll it."""
        copy(self.classifier).set_params(unknown_label=None).fit([clip], [0])
        return clip

    def scores(self, clip: Any) -> Any:
        """Return a recording's score for each speaker, (n_speakers,)."""
        return self.classifier.score_speakers([self.features(clip)])[0]

    def names_somebody(self, scores: Any) -> Any:
        """Tell for each row of scores whether its best speaker is near enough."""
        judge = copy(self.classifier).set_params(unknown_label=self.stranger_label)
        return judge.decide(scores) != judge.unknown_label

    def learn(
        self,
        method: str,
        clips: Sequence[Any],
        labels: Sequence[Any],
        batch: Batch,
        skip_bad: bool,
    ) -> list[int]:
        """Call "fit", "enroll" or "calibrate", and return which clips it used."""
        from .._runtime import progress_bar
        from ..features import AudioError

        def call(usable: dict[int, Any]) -> list[int]:
            if not skip_bad:
                batch.require_all()
            if not usable:
                raise ValueError("None of the recordings can be used.")
            # `enroll` of a fitted model would draw one bar for each speaker.
            pulse = batch.shows_progress and method == "enroll" and bool(self.labels)
            with (
                self.running(batch.n_jobs, batch.shows_progress and not pulse),
                progress_bar("Enrolling", None, visible=pulse),
            ):
                X, y = list(usable.values()), [labels[i] for i in usable]
                getattr(self.classifier, method)(X, y)
            return list(usable)

        if not self.front:
            # A recognizer stops at the first bad recording; only then seek the others.
            try:
                return call(dict(enumerate(clips)))
            except (AudioError, FileNotFoundError):
                pass
        with self.running():
            prepare = self.features if self.front else self.checked
            usable = dict(batch.map(prepare, clips, "Reading"))
        return call(usable)
