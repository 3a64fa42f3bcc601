"""Give the voices of a recording the names of enrolled speakers."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._runtime import single_threaded_blas
from .._typing import Array
from ..audio import Audio
from ..audio._each import ErrorHandler, map_recordings
from ..diarization import Turn
from ..diarization._channels import Source
from ..diarization._conversation import Conversation, Mark, listen, numbered
from ..diarization._linkage import UNMARKED, settings_of
from ..diarization._settings import SETTINGS
from ._record import entry_for
from ._voice_gallery import VoiceGallery

# The threshold for the speakers who are left, from the columns of those who are found.
Threshold: TypeAlias = Callable[[Collection[int]], float]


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


def _lowest_claim(
    columns: Array, standing: Array, taken: Collection[int], threshold: Threshold
) -> float:
    """Return the standing from which a voice gets a name that no other has.

    Each speaker who is found leaves a stranger one fewer to be taken for, so the
    weakest claim is tried first, against only those who would then be left. This is
    Hochberg's step-up procedure.
    """
    lowest, taken = np.inf, set(taken)
    for i in np.argsort(-standing):
        if columns[i] not in taken:
            lowest = standing[i] if standing[i] >= threshold(taken) else lowest
            taken.add(columns[i])
    return float(lowest)


def _recognize(
    conversation: Conversation, gallery: VoiceGallery, threshold: Threshold | None
) -> None:
    """Mark the voices that reach the threshold, or all, with their nearest speaker.

    The best match for a speaker shows how they sound here. A room that all share
    lifts strangers too, so any other voice needs some likeness to that one.
    """
    voices, likeness = conversation.voices, conversation.likeness()
    columns, standing = _nearest(conversation, gallery)
    least = SETTINGS.namesake_likeness * settings_of(gallery.encoder).same_voice
    holders = {v.mark: i for i, v in enumerate(voices) if v.mark != UNMARKED}
    free = np.array([voice.mark == UNMARKED for voice in voices])
    if threshold:
        lowest = _lowest_claim(columns[free], standing[free], holders, threshold)
    for i in np.argsort(-standing).tolist():
        mark, column = voices[i].mark, int(columns[i])
        if free[i]:
            if threshold is None:
                mark = column
            elif column in holders:
                alike = likeness[holders[column], i] >= least
                mark = column if alike and standing[i] >= threshold(()) else mark
            elif standing[i] >= lowest:
                mark, holders[column] = column, i
        voices[i] = replace(voices[i], mark=mark, hint=mark)


def _keep_strangers_out(
    conversation: Conversation, gallery: VoiceGallery, threshold: float
) -> None:
    """Let a nameless voice join a named one only if it would pass for that speaker.

    A room that all share makes any two voices alike.
    """
    voices = conversation.voices
    columns, standing = _nearest(conversation, gallery)
    named = {voice.mark for voice in voices}
    for i, column in enumerate(columns.tolist()):
        if voices[i].mark == UNMARKED:
            passes = column in named and standing[i] >= threshold
            hint = column if passes else len(gallery.labels)
            voices[i] = replace(voices[i], hint=hint)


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

    def threshold(taken: Collection[int]) -> float:
        n_left = len(present) - sum(column in present for column in taken)
        return gallery.rule.threshold(false_accept_rate, n_left)

    _hint(conversation, gallery)
    conversation.join(bar=SETTINGS.naming_likeness)
    for bar in threshold, None if closed_set else threshold:
        _recognize(conversation, gallery, bar)
        if not closed_set:
            for_one = gallery.rule.threshold(false_accept_rate)
            _keep_strangers_out(conversation, gallery, for_one)
        conversation.join()

    labels, scores = gallery.labels.tolist(), _scores(conversation, gallery)
    marks = [voice.mark for voice in conversation.voices]
    names = {i: labels[mark] for i, mark in enumerate(marks) if mark in present}
    shown = [
        row[mark] if mark in present else row[list(present)].max()
        for row, mark in zip(scores, marks, strict=True)
    ]
    return conversation.turns(shown, names, unknown_label, numbered("unknown", labels))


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
    segment = partial(
        named_turns,
        gallery,
        present=range(len(gallery.labels)),
        false_accept_rate=false_accept_rate,
        unknown_label=None,
        input_rate=input_rate,
    )
    for i, turns in map_recordings(
        segment, recordings, on_error=on_error, n_jobs=n_jobs, progress=progress
    ):
        for start, end, speaker, score in turns:
            if speaker == gallery.labels[column]:
                yield Finding(recordings[i], start, end, score)
