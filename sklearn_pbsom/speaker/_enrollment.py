"""Audio to voiceprints, one speaker at a time."""

import warnings
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import Any

from .._runtime import parallel_stream, single_threaded_blas
from ..audio import AudioError, describe_audio, useful_jobs
from ..audio._each import ErrorHandler, is_fault_of
from ..encoders import Encoder
from ..encoders._voice_encoder import total_statistics
from ..features import passages
from ._keeper import EnrollmentWarning, OtherVoiceWarning
from ._record import NewSpeech, Record
from ._voice_gallery import VoiceGallery
from ._voiceprint import Draft

# Pairs of speakers that one call compares: all of them in a gallery of up to 500.
_MOST_PAIRS = 250_000
_MOST_LISTED = 5


def _listed(items: list[str]) -> str:
    more = f" and {len(items) - _MOST_LISTED:,} more" * (len(items) > _MOST_LISTED)
    return "; ".join(items[:_MOST_LISTED]) + more


def _warn(message: str, category: type[Warning] = EnrollmentWarning) -> None:
    warnings.warn(message, category, stacklevel=6)  # The caller of `fit` or `enroll`.


def _statistics(encoder: Encoder, input_rate: float | None, new: NewSpeech) -> Any:
    """Return the statistics of a clip, or the error that it gives."""
    name = describe_audio(new.audio, new.position)
    try:
        heard = passages(new.audio, input_rate=input_rate, name=name)
        return total_statistics(encoder, heard, name, brief=True)
    except (AudioError, OSError) as error:
        if not is_fault_of(new.audio, error):
            raise
        return error


def _heard(
    gallery: VoiceGallery,
    new: list[NewSpeech],
    on_error: ErrorHandler | None,
    input_rate: float | None,
    **work: Any,
) -> Iterator[tuple[NewSpeech, Any]]:
    """Yield each usable clip with its statistics."""
    listen = partial(_statistics, gallery.encoder, input_rate)
    for one, outcome in zip(new, parallel_stream(listen, new, **work), strict=True):
        if not isinstance(outcome, Exception):
            yield one, outcome
        elif not one.is_rest:
            if on_error is None:
                raise outcome
            on_error(one.position, outcome)


def _warn_of_shared_audio(record: Record, new: list[NewSpeech]) -> None:
    shared = {
        " and ".join(sorted(map(repr, (one.speaker, other))))
        for one in new
        for other, _ in record.overlapping(one.entry)
        if other != one.speaker
    }
    if shared:
        _warn(
            f"The same audio is given for several speakers: {_listed(sorted(shared))}. "
            "Check their names, and remove the clip from the wrong one."
        )


def _warn_of_alike(gallery: VoiceGallery, speakers: list[Any]) -> None:
    pairs = gallery.alike_pairs(speakers[: max(_MOST_PAIRS // len(gallery.labels), 1)])
    if pairs:
        _warn(
            f"These sound alike: {_listed([f'{a!r} and {b!r}' for a, b in pairs])}. If "
            "they are one person, merge them; until then either name may be answered."
        )


def enrolled(
    gallery: VoiceGallery,
    recordings: list[Any],
    labels: list[Any],
    *,
    room: float,
    on_error: ErrorHandler | None,
    input_rate: float | None,
    n_jobs: int | None,
    progress: str | None,
) -> VoiceGallery:
    """Return the gallery with what it has not heard of these recordings."""
    record, known = gallery.record(), gallery.by_speaker()
    new = sorted(record.admit_all(recordings, labels), key=lambda one: one.speaker)
    n_jobs = useful_jobs([one.audio for one in new], n_jobs)
    heard = _heard(gallery, new, on_error, input_rate, n_jobs=n_jobs, progress=progress)
    changed, misfits = {}, []
    with single_threaded_blas:
        for speaker, clips in groupby(heard, lambda clip: clip[0].speaker):
            draft, column = Draft(gallery.encoder, room), None
            if speaker in known:
                draft.absorb(known[speaker])
                column = gallery.column(speaker)
            for one, statistics in clips:
                draft.add(one.entry, statistics)
                if column is not None and gallery.is_other_voice(statistics, column):
                    name = describe_audio(one.audio, one.position)
                    misfits.append(f"{name} as {speaker!r}")
            changed[speaker] = draft.finish()
        if not changed:
            return gallery
        _warn_of_misfits(misfits)
        _warn_of_shared_audio(record, new)
        gallery = gallery.with_models(changed)
        gallery.prepare(n_jobs)
        _warn_of_alike(gallery, list(changed))
    return gallery


def _warn_of_misfits(misfits: list[str]) -> None:
    if misfits:
        _warn(
            f"This is clearly another voice: {_listed(misfits)}. Check the name.",
            OtherVoiceWarning,
        )
