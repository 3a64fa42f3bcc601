"""Turns from anywhere in one form, and who speaks at a given time."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._typing import Array

# Text that no turn overlaps goes to a turn within this many seconds, because
# transcribers and speech detectors disagree about where speech starts and ends.
_REACH = 1.0


class Span(NamedTuple):
    """A turn, as a file holds it.

    Attributes
    ----------
    start, end : float
        Seconds from the beginning of the recording.
    speaker : label or None
        Who speaks; None for a stranger.
    score : float or None
        How well the voice matches, if that is known.
    voice : label
        The speaker, or what this stranger is called, such as "unknown 2".
    """

    start: float
    end: float
    speaker: Any
    score: float | None
    voice: Any


def unlike(word: str, taken: Collection[str]) -> str:
    """Lengthen a word until it is none of those that are taken."""
    while word in taken:
        word += "_"
    return word


def as_spans(turns: Iterable[Any]) -> list[Span]:
    """Check turns: objects with `start`, `end` and `speaker`, or such triples."""
    spans = []
    for index, turn in enumerate(turns):
        try:
            named = hasattr(turn, "speaker")
            start, end, speaker = (
                (turn.start, turn.end, turn.speaker) if named else turn
            )
            if isinstance(turn, str) or not 0 <= float(start) <= float(end) < math.inf:
                raise ValueError
        except (TypeError, ValueError):
            raise ValueError(
                f"Turn {index} is {turn!r}. A turn has a start and an end in seconds, "
                "in that order, and a speaker; read_turns reads them from a file."
            ) from None
        speaker, voice, score = (
            value.item() if isinstance(value, np.generic) else value
            for value in (
                speaker,
                *(getattr(turn, a, None) for a in ("voice", "score")),
            )
        )
        voice = speaker if voice is None else voice
        score = score if score is not None and math.isfinite(score) else None
        speaker = speaker if speaker == voice else None
        spans.append(Span(float(start), float(end), speaker, score, voice))
    stranger = unlike("unknown", {str(span.voice) for span in spans})
    return [s._replace(voice=stranger) if s.voice is None else s for s in spans]


def by_voice(spans: Iterable[Span]) -> dict[str, Array]:
    """Return the times of each voice, sorted and merged, as (n_stretches, 2)."""
    merged: dict[str, list[list[float]]] = {}
    for span in sorted(spans, key=lambda span: span.start):
        own = merged.setdefault(str(span.voice), [])
        if own and span.start <= own[-1][1]:
            own[-1][1] = max(own[-1][1], span.end)
        else:
            own.append([span.start, span.end])
    return {voice: np.array(own) for voice, own in merged.items()}


def speakers_at(
    voices: dict[str, Array], times: Sequence[tuple[float, float]]
) -> list[str | None]:
    """Name who talks most in each stretch, or else is nearest, or else None."""
    starts, ends = np.array(times, dtype=float).reshape(-1, 2).T
    best, names = np.full(len(starts), -_REACH), np.full(len(starts), None)
    for voice, own in voices.items():
        lengths = own[:, 1] - own[:, 0]
        talked = np.column_stack([lengths.cumsum() - lengths, lengths.cumsum()]).ravel()
        before, after = (np.interp(t, own.ravel(), talked) for t in (starts, ends))
        following = np.searchsorted(own[:, 1], starts)
        distance = np.minimum(
            np.append(own[:, 0], np.inf)[following] - ends,
            starts - np.insert(own[:, 1], 0, -np.inf)[following],
        )
        claim = np.where(
            after - before > 1e-6, after - before, -np.maximum(distance, 0)
        )
        names[claim > best] = voice
        best = np.maximum(best, claim)
    return list(names)
