"""Turns, and how runs of speech become them."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple, Self

from ..features._frames import FRAMES_PER_SECOND
from ._settings import SETTINGS


class _Fields(NamedTuple):
    start: float
    end: float
    speaker: Any
    score: float


class Turn(_Fields):
    """A stretch of a recording in which one person speaks.

    It is a named tuple of its first four attributes.

    Attributes
    ----------
    start, end : float
        Seconds from the beginning of the recording.
    speaker : label
        From `segment`, one of the model's `classes_` or its `unknown_label`. From
        `diarize`, "speaker 1", "speaker 2" and so on.
    score : float
        From `segment`, how well the voice matches that speaker or, if it is unknown,
        the nearest one, in the unit of `score_speakers`. From `diarize`, how far the
        voice is from the nearest other one, between 0 and 1.
    voice : label
        The same as `speaker`, but for strangers "unknown 1", "unknown 2" and so on.
    channel : int or None
        The place in :func:`list_channels` of the speaker's own channel, if any.
    """

    _voice: Any = None
    channel: int | None = None

    def __new__(
        cls,
        start: float,
        end: float,
        speaker: Any,
        score: float,
        voice: Any = None,
        channel: int | None = None,
    ) -> Self:
        turn = super().__new__(cls, start, end, speaker, score)
        turn._voice, turn.channel = None if voice == speaker else voice, channel
        return turn

    @property
    def voice(self) -> Any:
        """The label that tells this voice from all others in the recording."""
        return self.speaker if self._voice is None else self._voice

    def _replace(self, **fields: Any) -> Self:
        voice = None if "speaker" in fields else self._voice
        kept: dict[str, Any] = self._asdict() | {
            "voice": voice,
            "channel": self.channel,
        }
        return type(self)(**kept | fields)

    __replace__ = _replace

    def __repr__(self) -> str:
        fields = super().__repr__()
        return (
            fields if self._voice is None else f"{fields[:-1]}, voice={self.voice!r})"
        )


class Run(NamedTuple):
    """The frames from `start` to `stop` are speech of the voice or unit `number`."""

    start: int
    stop: int
    number: int


def _joined(runs: Iterable[Run]) -> Iterator[Run]:
    """Join neighbors that are one voice and have no gap between them."""
    last = None
    for run in runs:
        near = last and run.start - last.stop < SETTINGS.gap_frames
        if last and near and run.number == last.number:
            last = last._replace(stop=run.stop)
            continue
        if last:
            yield last
        last = run
    if last:
        yield last


def _stretches(runs: Iterable[Run], length: int) -> Iterator[Run]:
    """Turn one channel's runs, in order, into those of its turns."""
    turns = list(
        _joined(r for r in _joined(runs) if r.stop - r.start >= SETTINGS.turn_frames)
    )
    limits = [
        0,
        *((one.stop + other.start) // 2 for one, other in pairwise(turns)),
        length,
    ]
    margin = SETTINGS.margin_frames
    for (start, stop, number), low, high in zip(
        turns, limits, limits[1:], strict=False
    ):
        yield Run(max(start - margin, low), min(stop + margin, high), number)


def make_turns(
    runs: Mapping[int | None, list[Run]],
    length: int,
    origin: float,
    names: Mapping[int, Any],
    scores: Any,
    stranger: Any,
    numbered: Iterator[str],
) -> list[Turn]:
    """Make the turns of each channel's runs of voices, sorted by their start.

    A voice without one of the `names` takes the next of `numbered` when it is first
    heard. Its speaker is `stranger`, or that label itself if `stranger` is ``...``.
    """
    found = [
        (run, channel)
        for channel, own in runs.items()
        for run in _stretches(own, length)
    ]
    voices, turns = dict(names), []
    for (*frames, number), channel in sorted(found, key=lambda pair: pair[0].start):
        if number not in voices:
            voices[number] = next(numbered)
        start, end = (round(origin + t / FRAMES_PER_SECOND, 6) for t in frames)
        voice = voices[number]
        speaker = voice if number in names or stranger is ... else stranger
        turns.append(Turn(start, end, speaker, float(scores[number]), voice, channel))
    return turns


def talking_times(turns: Iterable[Turn]) -> dict[Any, float]:
    """Add up the turns of each voice.

    Parameters
    ----------
    turns : iterable of Turn
        From `diarize` or `segment`.

    Returns
    -------
    dict
        Seconds by `Turn.voice`, the longest first.

    Examples
    --------
    >>> talking_times([Turn(0, 2, "ada", 5), Turn(2, 5.5, "?", 0, voice="unknown 1")])
    {'unknown 1': 3.5, 'ada': 2.0}
    """
    times: dict[Any, float] = {}
    for turn in turns:
        times[turn.voice] = round(times.get(turn.voice, 0.0) + turn.end - turn.start, 6)
    return dict(sorted(times.items(), key=lambda item: -item[1]))
