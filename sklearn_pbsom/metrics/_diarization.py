"""How much of a recording's speech is given to the wrong speaker, or to nobody."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from operator import add
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from .._typing import Array


@dataclass(frozen=True)
class DiarizationErrors:
    """Seconds of each kind of error. Add those of several recordings to pool them.

    Attributes
    ----------
    missed, false_alarm, confusion : float
        Speech that was not found, was found where there is none, and was given to
        another speaker.
    speech : float
        Speech of the reference that was scored. Two people at once count twice.
    """

    missed: float = 0.0
    false_alarm: float = 0.0
    confusion: float = 0.0
    speech: float = 0.0

    @property
    def rate(self) -> float:
        """All errors over the speech. Without speech it is 1 if there are any."""
        errors = self.missed + self.false_alarm + self.confusion
        return errors / self.speech if self.speech else float(errors > 0)

    def __add__(self, other: "DiarizationErrors") -> "DiarizationErrors":
        return DiarizationErrors(*map(add, astuple(self), astuple(other)))


def _spans(turns: Iterable[Any], name: str) -> tuple[Array, Array]:
    """Return the times, of shape (n_turns, 2), and a number for each turn's voice."""
    rows = [
        (turn.start, turn.end, getattr(turn, "voice", turn.speaker))
        if hasattr(turn, "speaker")
        else turn
        for turn in turns
    ]
    times = np.array([row[:2] for row in rows], dtype=float).reshape(-1, 2)
    if (bad := ~np.isfinite(times).all(axis=1) | (times[:, 0] > times[:, 1])).any():
        raise ValueError(
            f"Turn {bad.argmax()} of {name} has the times {times[bad.argmax()]}. "
            "Give a start and an end in seconds, in that order."
        )
    numbers: dict[Any, int] = {}
    voices = np.array([numbers.setdefault(row[2], len(numbers)) for row in rows], int)
    has_length = times[:, 0] < times[:, 1]
    return times[has_length], voices[has_length]


def _counts(times: Array, voices: Array, edges: Array) -> Array:
    """Count the turns of each voice between edges: (n_edges - 1, n_voices)."""
    changes = np.zeros((len(edges), voices.max(initial=0) + 1), dtype=np.int32)
    for column, change in ((0, 1), (1, -1)):
        np.add.at(changes, (np.searchsorted(edges, times[:, column]), voices), change)
    return changes.cumsum(axis=0, dtype=np.int32)[:-1]


def diarization_errors(
    reference: Iterable[Any],
    turns: Iterable[Any],
    *,
    collar: float = 0.0,
    skip_overlap: bool = False,
) -> DiarizationErrors:
    """Measure missed speech, false alarms and confusion in one recording.

    Parameters
    ----------
    reference, turns, collar, skip_overlap
        As for :func:`diarization_error_rate`.

    Returns
    -------
    DiarizationErrors
        In seconds. The sum over recordings has the pooled `rate`.

    Examples
    --------
    >>> diarization_errors([(0, 4, "ada"), (4, 8, "bob")], [(1, 5, 0), (5, 10, 1)])
    DiarizationErrors(missed=1.0, false_alarm=2.0, confusion=1.0, speech=8.0)
    """
    if not 0 <= collar < np.inf:
        raise ValueError(f"collar has to be 0 or more seconds, got {collar!r}.")
    true, found = _spans(reference, "reference"), _spans(turns, "turns")
    collars = true[0].reshape(-1, 1) + np.array([-collar, collar])
    edges = np.unique(np.concatenate([true[0], found[0], collars]))
    true_counts, found_counts = _counts(*true, edges), _counts(*found, edges)
    n_true, n_found = true_counts.sum(axis=1), found_counts.sum(axis=1)

    seconds = np.diff(edges)
    seconds[_counts(collars, np.zeros(len(collars), int), edges)[:, 0] > 0] = 0
    if skip_overlap:
        seconds[n_true > 1] = 0
    together = (true_counts.T * seconds) @ found_counts
    # Turns of one speaker that overlap count twice there, which can make a worse
    # pairing tie with the best.
    together += 1e-9 * (((true_counts > 0).T * seconds) @ (found_counts > 0))
    rows, columns = linear_sum_assignment(together, maximize=True)
    n_right = np.minimum(true_counts[:, rows], found_counts[:, columns]).sum(axis=1)
    n_both = np.minimum(n_true, n_found)
    counts = n_true - n_both, n_found - n_both, n_both - n_right, n_true
    return DiarizationErrors(*(float(seconds @ count) for count in counts))


def diarization_error_rate(
    reference: Iterable[Any],
    turns: Iterable[Any],
    *,
    collar: float = 0.0,
    skip_overlap: bool = False,
) -> float:
    """Return missed, false and confused speech as a share of the true speech.

    Names need not agree: each found voice is paired with at most one true speaker,
    so that the pairs share the most time. As in pyannote.metrics, turns of one speaker
    that overlap each count. Pairings with different errors can then tie; the order of
    the turns and the names decide that there, and here the time that the pairs cover.

    Parameters
    ----------
    reference, turns : iterable of turns
        The truth and the answer for one recording: objects with `start`, `end` and
        `speaker`, or such triples. A turn's `voice`, if it has one, is its speaker.
    collar : float, default=0.0
        Seconds that are not scored on each side of every true start and end. The
        usual 0.25 is what pyannote.metrics calls ``collar=0.5``.
    skip_overlap : bool, default=False
        Whether to leave out the times at which several true speakers talk.

    Returns
    -------
    float
        0 for a perfect answer. False alarms can take it above 1.

    Examples
    --------
    >>> truth = [(0, 4, "ada"), (4, 8, "bob")]
    >>> diarization_error_rate(truth, [(0, 5, "one"), (5, 8, "two")])
    0.125
    """
    return diarization_errors(
        reference, turns, collar=collar, skip_overlap=skip_overlap
    ).rate
