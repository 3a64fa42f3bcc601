"""All the speech of one recording, gathered into voices as it streams past."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._runtime import progress_bar, single_threaded_blas
from .._typing import Array
from ..audio import Audio, Clip, describe_audio
from ..audio._decode import open_source
from ..audio._files import open_binary
from ..encoders import Encoder
from ..features import Passage, passages
from ..features._frames import FRAMES_PER_SECOND, runs
from ._channels import Source, sources
from ._linkage import UNMARKED, Linkage, Voice
from ._settings import SETTINGS
from ._turns import Run, Turn, make_turns
from ._units import find_units


class Mark(NamedTuple):
    """From `start` to `end` seconds, or to the end, the numbered `person` speaks."""

    start: float
    end: float | None
    person: int


class Conversation:
    """The voices of a recording, and where each is heard.

    Attributes
    ----------
    voices : list of Voice
        At first too many; `join` leaves one for each person.
    """

    def __init__(
        self, encoder: Encoder, origin: float, fewest: int, most: int | None
    ) -> None:
        self.encoder, self.origin = encoder, origin
        self._fewest, self._most = fewest, most
        self.voices: list[Voice] = []
        self._runs: dict[int | None, list[Run]] = {}
        self._n_units = self._length = 0

    def _marks_in(self, passage: Passage, marks: Iterable[Mark]) -> Array:
        """Return the person of each frame. A shorter mark overrules a longer one."""
        frames = passage.start + np.arange(len(passage.speech)) + 0.5
        times = self.origin + frames / FRAMES_PER_SECOND
        people = np.full(len(times), UNMARKED)
        for start, end, person in sorted(marks, key=lambda m: m.start - (m.end or 1e9)):
            people[slice(*times.searchsorted([start, end or np.inf]))] = person
        return people

    def add(self, passage: Passage, source: Source, marks: Iterable[Mark]) -> None:
        """Take in the next passage of a source."""
        size = len(passage.speech)
        self._length = max(self._length, passage.start + size)
        speech, active = passage.speech, passage.active
        if source.own is not None:
            own = source.own.take(passage.start + np.arange(size), mode="clip")
            speech, active = speech & own, active & own
        people = self._marks_in(passage, marks)
        for start, stop in runs(people != UNMARKED):
            # The user heard somebody here, even if the detector does not.
            if 0 < start < stop < size and not (speech & active)[start:stop].any():
                speech[start:stop] = active[start:stop] = True
        if np.count_nonzero(speech & active) < SETTINGS.turn_frames // 2:
            return
        voices, found = find_units(
            replace(passage, speech=speech, active=active),
            people,
            self.encoder,
            source.channel,
            self._n_units,
            self._fewest,
        )
        self._n_units += len(voices)
        heard = {run.number for run in found}
        self.voices += [voice for voice in voices if voice.units[0] in heard]
        self._runs.setdefault(source.channel, []).extend(found)
        if len(self.voices) > 2 * SETTINGS.max_voices:
            linkage, most = Linkage(self.voices, self.encoder), SETTINGS.max_voices
            self.voices = linkage.joined(linkage.labels(most, most))

    def join(self, bar: float = 1) -> None:
        """Join the voices that are one person, keeping their number within limits."""
        if self.voices:
            with single_threaded_blas:
                linkage = Linkage(self.voices, self.encoder)
            labels = linkage.labels(1, self._most, bar)
            if len(np.unique(labels)) < self._fewest:
                labels = linkage.exactly(self._fewest)
            self.voices = linkage.joined(labels)

    def likeness(self) -> Array:
        """Return the likeness of each two voices, and -inf on the diagonal."""
        if not self.voices:
            return np.empty((0, 0))
        with single_threaded_blas:
            return Linkage(self.voices, self.encoder).likeness()

    def turns(
        self,
        scores: Sequence[float] | Array,
        names: Mapping[int, Any],
        stranger: Any,
        numbered: Iterator[str],
    ) -> list[Turn]:
        """Return the turns; see `make_turns`. Voices are numbered by their place."""
        owners = {unit: i for i, one in enumerate(self.voices) for unit in one.units}
        heard = {
            channel: [run._replace(number=owners[run.number]) for run in own]
            for channel, own in self._runs.items()
        }
        return make_turns(
            heard, self._length, self.origin, names, scores, stranger, numbered
        )


def numbered(word: str, taken: Iterable[Any] = ()) -> Iterator[str]:
    """Yield "word 1", "word 2" and so on, but no label that is taken."""
    names = {str(label).casefold() for label in taken}
    return (label for i in count(1) if (label := f"{word} {i}") not in names)


def _claimed_seconds(audio: Audio) -> int | None:
    """Return the length that a file's header states, which may be wrong."""
    clip: Any = Clip(audio) if isinstance(audio, str | os.PathLike) else audio
    path = getattr(clip, "path", None)
    if not (isinstance(path, str | os.PathLike) and Path(path).is_file()):
        return None
    with ExitStack() as exits:
        name = describe_audio(clip)
        source = open_source(open_binary(path, name, exits), clip, name, exits)
        end = min((source.container.duration or 0) / 1e6, clip.end or np.inf)
    return max(int(end - clip.start), 0) or None


def listen(
    audio: Audio,
    encoder: Encoder,
    *,
    input_rate: float | None,
    verbose: bool,
    fewest: int = 1,
    most: int | None = None,
    marks_of: Callable[[Source], Sequence[Mark]] = lambda source: (),
) -> Conversation:
    """Hear a recording of `fewest` to `most` people, in memory that hardly grows.

    `marks_of` returns the `Mark`s that hold for the recording or one of its channels.
    """
    origin = float(audio.start) if isinstance(audio, Clip) else 0.0
    conversation = Conversation(encoder, origin, fewest, most)
    name = describe_audio(audio)
    heard = sources(audio, input_rate, most)
    seconds = _claimed_seconds(audio) if verbose else None
    with (
        single_threaded_blas,
        progress_bar(
            "Listening", seconds and seconds * len(heard), visible=verbose
        ) as advance,
    ):
        for source in heard:
            marks, done = marks_of(source), 0
            for passage in passages(source.audio, input_rate=input_rate, name=name):
                conversation.add(passage, source, marks)
                reached = (passage.start + len(passage.speech)) // FRAMES_PER_SECOND
                advance(reached - done)
                done = reached
            advance(max((seconds or 0) - done, 0))
    return conversation
