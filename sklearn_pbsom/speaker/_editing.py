"""Changes to voiceprints that need no audio: removing a clip, and merging."""

import os
import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from .._runtime import single_threaded_blas
from ..audio import describe_audio
from ..encoders import Encoder
from ._keeper import EnrollmentWarning
from ._record import Record, entry_for
from ._voice_gallery import VoiceGallery
from ._voiceprint import Draft, Voiceprint


def _matching(voiceprint: Voiceprint, clip: Any) -> list[int]:
    """Return the indices of the clips that a number, a name or some audio means."""
    clips = list(enumerate(voiceprint.clips))
    if isinstance(clip, Integral):
        return [i for i, _ in clips if i + 1 == clip]
    entry = entry_for(clip)
    same = [i for i, one in clips if one.overlaps(entry)]
    if same or not isinstance(clip, str | os.PathLike):
        return same
    # The file is gone, or another has taken its place.
    return [i for i, one in clips if f"/{one.name}".endswith(f"/{entry.name}")]


def without_clip(voiceprint: Voiceprint, clip: Any, speaker: Any) -> Voiceprint:
    """Return the voiceprint without the one clip that `clip` means."""
    found = _matching(voiceprint, clip)
    name = f"number {clip}" if isinstance(clip, Integral) else describe_audio(clip)
    if len(found) != 1:
        numbers = ", ".join(str(i + 1) for i in found)
        has = f"the clips {numbers}" if found else "no clip"
        raise ValueError(
            f"{speaker!r} has {has} for {name}. Give the number of one of their "
            f"{len(voiceprint.clips)} clips."
        )
    if voiceprint.parts[found[0]] is None:
        raise ValueError(
            f"The clip {name} is pooled with other speech of {speaker!r}. Forget the "
            "speaker and enroll the other clips; a larger voiceprint_bytes keeps more "
            "clips apart."
        )
    if len(voiceprint.packed()) == 1:
        raise ValueError(f"That is all the speech of {speaker!r}. Forget them instead.")
    return voiceprint.without(found)


def _without_repeats(voiceprint: Voiceprint, other: Voiceprint) -> Voiceprint:
    """Drop the clips that `other` has whole, as far as they can be taken out."""
    record, clips = Record((None, clip) for clip in other.clips), voiceprint.clips
    repeats = {i for i, clip in enumerate(clips) if record.covers(clip)}
    pooled = {i for i, part in enumerate(voiceprint.parts) if part is None}
    listed = pooled and repeats >= pooled and not voiceprint.has_unlisted_speech
    # Copies of a model of format 1 have one pool, and may have no record of it.
    ours, theirs = voiceprint.pooled, other.pooled
    copied = ours is not None and theirs is not None and np.array_equal(ours, theirs)
    if not (listed or copied):
        return voiceprint.without(repeats - pooled)
    rest = voiceprint.without(repeats | pooled)
    return replace(rest, pooled=None, seconds=sum(clip.seconds for clip in rest.clips))


def _share_speech(first: Voiceprint, second: Voiceprint) -> bool:
    record = Record((None, clip) for clip in first.clips)
    return any(map(record.overlapping, second.clips))


def _apart(first: Voiceprint, second: Voiceprint) -> tuple[Voiceprint, Voiceprint]:
    """Take the repeats out of the second, and those that are left out of the first."""
    second = _without_repeats(second, first)
    return _without_repeats(first, second), second


def merged(
    encoder: Encoder, first: Voiceprint, second: Voiceprint, room: float, speaker: Any
) -> Voiceprint:
    """Return one voiceprint of both, in which shared clips count once if they can."""
    both = _apart(first, second)
    if _share_speech(*both):
        both = _apart(second, first)[::-1]
    if _share_speech(*both):
        message = f"Some speech of {speaker!r} is on both sides, and now counts twice."
        warnings.warn(message, EnrollmentWarning, stacklevel=3)
    draft = Draft(encoder, room)
    for voiceprint in both:
        draft.absorb(voiceprint)
    with single_threaded_blas:
        return draft.finish()


def united(gallery: VoiceGallery, other: VoiceGallery, room: float) -> VoiceGallery:
    """Return a gallery with the speakers of both."""
    ours, theirs = gallery.encoder, other.encoder
    if ours.identity != theirs.identity:
        raise ValueError(
            f"The models have the encoders {ours.name!r} and {theirs.name!r}, and can "
            "be merged only if the encoder, its background and fuse are the same."
        )
    known, added = gallery.by_speaker(), other.by_speaker()
    for speaker in added.keys() & known.keys():
        added[speaker] = merged(ours, known[speaker], added[speaker], room, speaker)
    return gallery.with_models(added)
