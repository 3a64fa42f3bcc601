"""What a recognizer keeps of one speaker: packed statistics, apart while they fit."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import reduce
from operator import add
from typing import Any, NamedTuple, Self

import numpy as np

from .._typing import Array
from ..encoders import Encoder
from ..features._frames import FRAMES_PER_SECOND
from ._record import EnrolledClip

# Clips whose statistics a draft holds unpacked; beyond that it pools half of them.
_MOST_LOOSE = 32


@dataclass(frozen=True, eq=False, repr=False)
class Voiceprint:
    """All that is kept of one speaker. It holds no audio.

    Attributes
    ----------
    clips : tuple of EnrolledClip
        The record of their speech, in the order of enrollment.
    parts : tuple of (ndarray or None)
        The packed statistics of each clip, or None if they are in `pooled`.
    pooled : ndarray or None
        The packed sum of the statistics that are not kept apart.
    seconds : float
        How much speech was enrolled, pauses aside.
    """

    clips: tuple[EnrolledClip, ...]
    parts: tuple[Array | None, ...]
    pooled: Array | None
    seconds: float

    def packed(self) -> list[Array]:
        """Return all that adds up to the speaker's statistics."""
        return [one for one in (self.pooled, *self.parts) if one is not None]

    def statistics(self, encoder: Encoder) -> Any:
        """Return the statistics of all their speech."""
        return reduce(add, map(encoder.unpack, self.packed()))

    @property
    def has_unlisted_speech(self) -> bool:
        """Whether `pooled` holds speech of format 1 that is in none of the clips."""
        lengths = [clip.seconds for clip in self.clips]  # 0 for a clip of format 1.
        return all(lengths) and round(self.seconds - sum(lengths), 1) > 0

    @property
    def is_prepared(self) -> bool:
        """Whether `template` has been computed."""
        return "_template" in vars(self)

    def template(self, encoder: Encoder) -> Any:
        """Return the voice prepared for scoring. Later galleries find it ready."""
        if not self.is_prepared:
            vars(self)["_template"] = encoder.template(self.statistics(encoder))
        return vars(self)["_template"]

    def without(self, dropped: Iterable[int]) -> Self:
        """Return the voiceprint without some clips that are kept apart."""
        dropped = set(dropped)
        kept = [i for i in range(len(self.clips)) if i not in dropped]
        return type(self)(
            tuple(self.clips[i] for i in kept),
            tuple(self.parts[i] for i in kept),
            self.pooled,
            round(self.seconds - sum(self.clips[i].seconds for i in dropped), 2),
        )

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __repr__(self) -> str:
        return f"<Voiceprint of {self.seconds:.1f} s>"


class _Loose(NamedTuple):
    """A clip that is not pooled, by its number in the record."""

    number: int
    statistics: Any
    packed: Any  # None until it is packed.


class Draft:
    """A voiceprint in the making, in memory that does not grow with its clips.

    When the clips do not all fit in `room` bytes, those that sound most like the
    rest are pooled, so that the doubtful ones stay removable.
    """

    def __init__(self, encoder: Encoder, room: float) -> None:
        self._encoder, self._room = encoder, room
        self._clips: list[EnrolledClip] = []
        self._loose: list[_Loose] = []
        self._most_loose = _MOST_LOOSE
        self._pooled: Any = None
        self._seconds = 0.0

    def add(self, entry: EnrolledClip, statistics: Any) -> None:
        """Take in a new clip."""
        seconds = statistics.n_frames / FRAMES_PER_SECOND
        entry = entry._replace(seconds=round(seconds, 2))
        self._loose.append(_Loose(len(self._clips), statistics, None))
        self._clips.append(entry)
        self._seconds += entry.seconds
        if len(self._loose) > self._most_loose:
            self._fit_in()
            self._most_loose = 2 * len(self._loose) + _MOST_LOOSE

    def absorb(self, voiceprint: Voiceprint) -> None:
        """Take in all of a voiceprint."""
        for number, part in enumerate(voiceprint.parts, len(self._clips)):
            if part is not None:
                self._loose.append(_Loose(number, self._encoder.unpack(part), part))
        if voiceprint.pooled is not None:
            self._pool(self._encoder.unpack(voiceprint.pooled))
        self._clips += voiceprint.clips
        self._seconds += voiceprint.seconds

    def _pool(self, statistics: Any) -> None:
        self._pooled = statistics if self._pooled is None else self._pooled + statistics

    def _packed(self, clip: _Loose) -> _Loose:
        if clip.packed is not None:
            return clip
        return clip._replace(packed=self._encoder.pack(clip.statistics, fine=False))

    def _first_that_fit(self, clips: list[_Loose], room: float) -> list[_Loose]:
        kept = []
        for clip in map(self._packed, clips):
            room -= clip.packed.size
            if room < 0:
                break
            kept.append(clip)
        return kept

    def _least_typical_first(self) -> list[_Loose]:
        vectors = np.array([self._encoder.vector(c.statistics) for c in self._loose])
        center = vectors.sum(axis=0)
        if self._pooled is not None:
            n_pooled = max(len(self._clips) - len(self._loose), 1)
            center += n_pooled * self._encoder.vector(self._pooled)
        return [self._loose[i] for i in np.argsort(vectors @ center, kind="stable")]

    def _fit_in(self) -> None:
        """Pack the clips that there is room for, and pool the others."""
        if self._pooled is None:
            kept = self._first_that_fit(self._loose, self._room)
            self._loose[: len(kept)] = kept
            if len(kept) == len(self._loose):
                return
        if self._loose:
            ranked = self._least_typical_first()
            total = reduce(add, (clip.statistics for clip in ranked))
            total = total if self._pooled is None else self._pooled + total
            room = self._room - self._encoder.pack(total, fine=True).size
            kept = self._first_that_fit(ranked, room)
            for clip in ranked[len(kept) :]:
                self._pool(clip.statistics)
            self._loose = kept

    def finish(self) -> Voiceprint:
        """Return the voiceprint."""
        self._fit_in()
        apart = {clip.number: clip.packed for clip in self._loose}
        return Voiceprint(
            tuple(self._clips),
            tuple(map(apart.get, range(len(self._clips)))),
            self._pooled and self._encoder.pack(self._pooled, fine=True),
            round(self._seconds, 2),
        )
