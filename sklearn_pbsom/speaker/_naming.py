"""Give the voices of a recording the names of enrolled speakers."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._runtime import parallel_stream, single_threaded_blas
from .._typing import Array
from ..audio import Audio, useful_jobs
from ..diarization import Turn
from ..diarization._channels import Source
from ..diarization._conversation import Conversation, Mark, listen, numbered
from ..diarization._linkage import UNMARKED, settings_of
from ..diarization._settings import SETTINGS
from ._enrollment import ErrorHandler
from ._record import entry_for
from ._voice_gallery import VoiceGallery


class Finding(NamedTuple):
    """A turn of the speaker who was looked for.

    Attributes
    ----------
    audio : audio
        The recording, as it was given.
    start, end : float
        Seconds from its beginning.
    score : float
        How well the voice matches, in the unit of `score_speakers`.
    """

    audio: Audio
    start: float
    end: float
    score: float


def _marks(gallery: VoiceGallery, audio: Audio, source: Source) -> list[Mark]:
    """Return the clips that were enrolled from a recording, or from this channel."""
    record = gallery.record()
    found = record.overlapping(entry_for(source.audio))
    marks = [Mark(clip.start, clip.end, gallery.column(who)) for who, clip in found]
    if source.lead is not None:
        # A mark on the mix belongs to the channel that is heard most in it.
        origin = getattr(audio, "start", 0.0)
        marks += [
            Mark(clip.start, clip.end, gallery.column(who))
            for who, clip in record.overlapping(entry_for(audio))
            if source.leads(clip.start - origin, clip.end and clip.end - origin)
        ]
    return marks


def _scores(conversation: Conversation, gallery: VoiceGallery) -> Array:
    with single_threaded_blas:
        rows = [
            gallery.scorer.compare(v.statistics).scores for v in conversation.voices
        ]
    return np.array(rows)


def _nearest(conversation: Conversation, gallery: VoiceGallery) -> tuple[Array, Array]:
    """Return each voice's nearest speaker, and what is held against a threshold."""
    scores = _scores(conversation, gallery)
    columns = scores.argmax(axis=1)
    return columns, gallery.rule.discounted(scores)[np.arange(len(scores)), columns]


def _hint(conversation: Conversation, gallery: VoiceGallery) -> None:
    """Note on each piece of speech whom it clearly matches, if anybody."""
    columns, standing = _nearest(conversation, gallery)
    threshold = gallery.rule.threshold(SETTINGS.hint_rate, len(gallery.labels))
    voices = conversation.voices
    for i in np.flatnonzero(standing >= threshold):
        if voices[i].mark == UNMARKED:
            voices[i] = replace(voices[i], hint=int(columns[i]))


def _recognize(
    conversation: Conversation, gallery: VoiceGallery, threshold: float | None
) -> None:
    """Mark the voices that reach the threshold, or all, with their nearest speaker.

    The best match for a speaker shows how they sound here. A room that all share
    lifts strangers too, so any other voice needs some likeness to that one.
    """
    voices, likeness = conversation.voices, conversation.likeness()
    columns, standing = _nearest(conversation, gallery)
    least = SETTINGS.namesake_likeness * settings_of(gallery.encoder).same_voice
    holders = {voice.mark: i for i, voice in enumerate(voices)}
    for i in np.argsort(-standing).tolist():
        mark, column = voices[i].mark, int(columns[i])
        if mark == UNMARKED and threshold is None:
            mark = column
        elif mark == UNMARKED and standing[i] >= threshold:
            holder = holders.setdefault(column, i)
            mark = column if holder == i or likeness[holder, i] >= least else mark
        voices[i] = replace(voices[i], mark=mark, hint=mark)


def named_turns(
    gallery: VoiceGallery,
    audio: Audio,
    present: Collection[int],
    false_accept_rate: float,
    unknown_label: Any,
    *,
    input_rate: float | None,
    closed_set: bool = False,
    verbose: bool = False,
) -> list[Turn]:
    """Diarize a recording, and name the voices of the speakers in columns `present`.

    In a `closed_set`, every voice is its nearest speaker's.
    """
    conversation = listen(
        audio,
        gallery.encoder,
        input_rate=input_rate,
        verbose=verbose,
        marks_of=partial(_marks, gallery, audio),
    )
    if not conversation.voices:
        return []
    threshold = gallery.rule.threshold(false_accept_rate, len(present))
    _hint(conversation, gallery)
    conversation.join(bar=SETTINGS.naming_likeness)
    _recognize(conversation, gallery, threshold)
    conversation.join()
    _recognize(conversation, gallery, None if closed_set else threshold)
    conversation.join()

    labels, scores = gallery.labels.tolist(), _scores(conversation, gallery)
    marks = [voice.mark for voice in conversation.voices]
    names = {i: labels[mark] for i, mark in enumerate(marks) if mark in present}
    shown = [
        row[mark] if mark in present else row[list(present)].max()
        for row, mark in zip(scores, marks, strict=True)
    ]
    return conversation.turns(shown, names, unknown_label, numbered("unknown", labels))


def _turns_of(
    gallery: VoiceGallery,
    column: int,
    false_accept_rate: float,
    input_rate: float | None,
    audio: Audio,
) -> list[Turn] | Exception:
    everybody = range(len(gallery.labels))
    try:
        turns = named_turns(
            gallery, audio, everybody, false_accept_rate, None, input_rate=input_rate
        )
    except (ValueError, OSError) as error:
        return error.with_traceback(None)
    return [turn for turn in turns if turn.speaker == gallery.labels[column]]


def findings(
    gallery: VoiceGallery,
    column: int,
    recordings: list[Audio],
    false_accept_rate: float,
    on_error: ErrorHandler | None,
    *,
    input_rate: float | None,
    n_jobs: int | None,
    progress: str | None,
) -> Iterator[Finding]:
    """Yield the turns of the speaker in a column, recording by recording."""
    outcomes = parallel_stream(
        partial(_turns_of, gallery, column, false_accept_rate, input_rate),
        recordings,
        n_jobs=useful_jobs(recordings, n_jobs),
        progress=progress,
    )
    for i, outcome in enumerate(outcomes):
        if not isinstance(outcome, Exception):
            yield from (Finding(recordings[i], *t[:2], t.score) for t in outcome)
        elif on_error:
            on_error(i, outcome)
        else:
            raise outcome
