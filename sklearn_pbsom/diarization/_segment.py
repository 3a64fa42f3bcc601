"""Who speaks when, from a stream of audio, a few minutes at a time."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import grey_closing

from .._runtime import single_threaded_blas
from .._typing import Array
from ..encoders._background import Speech
from ..encoders._classical import ClassicalScorer
from ..features import Audio, Clip, describe_audio, detect_activity
from ..features._detector import detect_speech
from ..features._frames import FRAMING
from ..features._passages import _passage, stretches
from ._clusters import cluster_frames
from ._voices import STRANGER, Voices

# Frames are clustered in parts of at least this many, unless the recording is shorter.
_PART_FRAMES = 12_000
# This far below the loudest voice, sound may still be a quiet one.
_QUIETEST_DB = 50.0
# Sound that dips this far for fewer frames is breath and room, which would make
# clusters of their own.
_DIP_DB, _DIP_FRAMES = 32.0, 250
# A pause of this many frames ends a turn, and a turn needs this many.
_PAUSE_FRAMES, _TURN_FRAMES = 75, 20


class Turn(NamedTuple):
    """A stretch of a recording in which one person speaks.

    Attributes
    ----------
    start, end : float
        Seconds from the beginning of the recording.
    speaker : label
        One of the model's `classes_`, or its `unknown_label`.
    score : float
        How well the voice matches that speaker or, if it is unknown, the nearest one.
        The unit is that of `score_speakers`.
    """

    start: float
    end: float
    speaker: Any
    score: float


class _Run(NamedTuple):
    """The frames from `start` to `stop` are speech of one voice."""

    start: int
    stop: int
    voice: int
    scores: Array


def _parts(stream: Iterable[tuple[Array, ...]]) -> Iterator[tuple[Array, Array]]:
    """Join stretches of (power, energy) into parts, leaving no short one at the end."""
    held: list[tuple[Array, Array]] = []

    def release(count: int) -> tuple[Array, Array]:
        power, energy = map(np.concatenate, zip(*held[:count], strict=True))
        del held[:count]
        return power, energy

    for stretch in stream:
        held.append((stretch[1], stretch[2]))
        ends = np.cumsum([len(energy) for _, energy in held])
        count = int(np.searchsorted(ends, _PART_FRAMES)) + 1
        if count < len(held) and ends[-1] - ends[count - 1] >= _PART_FRAMES // 2:
            yield release(count)
    yield release(len(held))


def _clusters(
    power: Array, energy: Array, gallery: ClassicalScorer
) -> Iterator[tuple[Array, Speech]]:
    """Yield the frame numbers and the statistics of each cluster of speech."""
    active = detect_activity(energy, silence_db=_QUIETEST_DB)
    if not active.any():
        return
    around = grey_closing(energy, _DIP_FRAMES)
    clear = active & (energy >= around * 10 ** (-_DIP_DB / 10))
    labels = cluster_frames(power, clear if clear.any() else active, gallery)
    # With the pauses round its speech, a cluster is heard as a clip of its own would
    # be: at its own level, and not at all if it is a tone or a noise.
    for label in np.argsort(-np.bincount(labels[active]), kind="stable"):
        frames = np.flatnonzero(labels == label)
        found = detect_speech(power[frames], energy[frames])
        if passage := _passage(0, np.empty(0, np.float32), power[frames], found):
            speech = gallery.background.describe(passage)
            yield frames[passage.active & active[frames]], speech


def _runs(audio: Audio, input_rate: float | None, voices: Voices) -> list[_Run]:
    """Add all the speech of a recording to `voices`, and return where it was."""
    runs, offset = [], 0
    for power, energy in _parts(stretches(audio, input_rate, describe_audio(audio))):
        for frames, speech in _clusters(power, energy, voices.gallery):
            found = voices.add(speech)
            pieces = np.split(frames + offset, np.flatnonzero(np.diff(frames) > 1) + 1)
            runs += [_Run(one[0], one[-1] + 1, *found) for one in pieces if len(one)]
        offset += len(energy)
    return sorted(runs, key=lambda run: run.start)


def _grouped(runs: Sequence[_Run], speakers: Sequence[int]) -> Iterator[list[_Run]]:
    """Gather the runs into turns, which a new speaker or a long pause ends."""
    turn: list[_Run] = []
    for run in runs:
        if turn and (
            speakers[run.voice] != speakers[turn[-1].voice]
            or run.start - turn[-1].stop >= _PAUSE_FRAMES
        ):
            yield turn
            turn = []
        turn.append(run)
    if turn:
        yield turn


def find_turns(
    audio: Audio,
    input_rate: float | None,
    voices: Voices,
    labels: list[Any],
    unknown_label: Any,
) -> list[Turn]:
    """Do the work of `SpeakerRecognizer.segment`. `labels` name the gallery."""
    with single_threaded_blas:
        runs = _runs(audio, input_rate, voices)
    columns = voices.speakers(closed_set=unknown_label is None)
    origin = float(audio.start) if isinstance(audio, Clip) else 0.0
    turns = []
    for own in _grouped(runs, columns):
        frames, speaker = (own[0].start, own[-1].stop), columns[own[0].voice]
        if frames[1] - frames[0] < _TURN_FRAMES:
            continue
        start, end = (round(origin + int(t) * FRAMING.frame_step, 6) for t in frames)
        lengths = [run.stop - run.start for run in own]
        scores = np.average([run.scores for run in own], axis=0, weights=lengths)
        if speaker == STRANGER:
            turns.append(Turn(start, end, unknown_label, float(scores.max())))
        else:
            turns.append(Turn(start, end, labels[speaker], float(scores[speaker])))
    return turns
