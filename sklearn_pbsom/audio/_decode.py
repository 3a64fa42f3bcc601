"""A file to the sound tracks that are to be heard in it."""

import math
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from ._files import Cursor, Pipe, open_binary
from ._flac import short_flac_blocks
from ._headers import actual_size, find_data_chunk, large_tag_size, with_true_size
from ._inputs import (
    MAX_HOURS,
    AudioError,
    Block,
    Clip,
    check_channels,
    check_choice,
    check_duration,
)
from ._interrupts import interruptible
from ._joins import split_file, split_pipe
from ._track import Part, Track, open_container
from ._wav import plain_wav_blocks

if TYPE_CHECKING:
    from av import AudioStream
    from av.container import InputContainer


class Source(NamedTuple):
    """A file in the state in which FFmpeg should see it."""

    parts: Iterable[Part]
    is_seekable: bool
    container: "InputContainer"  # The first part, opened.
    n_channels: dict[int, int]  # For each track that is heard.


def _heard_together(container: "InputContainer") -> list["AudioStream"]:
    """Return the main track, and all that are not marked as alternatives to it."""
    from av.stream import Disposition as Mark

    streams = [s for s in container.streams.audio if s.codec_context is not None]
    if len(streams) < 2:
        return streams
    extra = Mark.dub | Mark.comment | Mark.karaoke | Mark.clean_effects
    extra |= Mark.hearing_impaired | Mark.visual_impaired | Mark.descriptions
    streams = [s for s in streams if not s.disposition & extra] or streams[:1]
    main = next((s for s in streams if s.disposition & Mark.default), streams[0])
    for program in container.programs:  # The stations of a broadcast.
        members = {stream.index for stream in program.streams}
        if main.index in members:
            streams = [s for s in streams if s.index in members]
            break
    if len({s.language for s in streams} - {None, "", "und"}) > 1:
        streams = [s for s in streams if s.language == main.language]
    return streams


def _choose_tracks(
    container: "InputContainer", clip: Clip, name: str
) -> dict[int, int]:
    """Return the number of each track to be heard, with its number of channels."""
    streams = container.streams.audio
    if clip.track is None or not streams:
        chosen = _heard_together(container)
    else:
        check_choice("track", clip.track, len(streams), name)
        chosen = [s for s in [streams[clip.track]] if s.codec_context is not None]
    if not chosen:
        raise AudioError(
            f"There is no sound track that can be decoded in {name}. "
            "Give an audio file, or a video with sound."
        )
    # A track that starts late in a broadcast stream has told nothing yet.
    counts = {streams.index(s): s.codec_context.channels or 1 for s in chosen}
    check_channels(sum(counts.values()), name)
    check_choice("channel", clip.channel, max(counts.values()), name)
    return counts


def open_source(file: Cursor | Pipe, clip: Clip, name: str, exits: ExitStack) -> Source:
    """Open a file with FFmpeg, and choose its tracks."""
    if tag_size := large_tag_size(file):
        file = file.part(tag_size)
    parts: Iterable[Part]
    if isinstance(file, Cursor):
        parts = [with_true_size(part) for part in split_file(file)]
    else:
        parts = split_pipe(file)
    with interruptible():
        container = exits.enter_context(open_container(next(iter(parts)), name))
    n_channels = _choose_tracks(container, clip, name)
    if isinstance(file, Pipe):
        if len(n_channels) > 1:
            return open_source(file.save(), clip, name, exits)
        file.commit()
    return Source(parts, isinstance(file, Cursor), container, n_channels)


def _refuse_if_too_long(source: Source, clip: Clip, name: str) -> None:
    """Refuse at once a file that claims to be past the limit, and has sound there."""
    claimed = min((source.container.duration or 0) / 1e6, clip.end or math.inf)
    limit = clip.start + MAX_HOURS * 3600
    if claimed > limit and source.is_seekable:
        beyond = replace(clip, start=limit, end=limit + 1)
        if any(Track(source.parts, min(source.n_channels), beyond, name)):
            check_duration(math.inf, name)


def decode(clip: Clip, name: str, exits: ExitStack) -> Sequence[Iterable[Block]]:
    """Return the blocks of each track of a clip, as the file stores them."""
    file, is_cut_off = open_binary(clip.path, name, exits), False
    if isinstance(file, Cursor) and (whole := short_flac_blocks(file, clip)):
        return [whole]
    data = find_data_chunk(file)
    if data and data.has_size and isinstance(file, Pipe):
        file = file.save()  # Only its end shows whether the size is true.
    if data and isinstance(file, Cursor):
        *earlier, last = split_file(file)
        if data := find_data_chunk(last) if earlier else data:
            size = actual_size(last, data)
            if not earlier and (wav := plain_wav_blocks(file, data, size, clip, name)):
                return [wav]
            is_cut_off = data.has_size and size < data.stated_size - 1
    source = open_source(file, clip, name, exits)
    _refuse_if_too_long(source, clip, name)
    first, *others = source.n_channels
    return [
        Track(source.parts, first, clip, name, source.container, is_cut_off),
        *(Track(source.parts, number, clip, name) for number in others),
    ]


def explain_no_samples(
    tracks: Sequence[Iterable[Block]], clip: Clip, name: str
) -> None:
    """Raise the reason why tracks that were read to their end gave nothing."""
    reached = max((t.reached for t in tracks if isinstance(t, Track)), default=math.inf)
    if not reached:
        raise AudioError(
            f"No sound decodes from {name}: it is empty or damaged. Record or export "
            "it again. An m4a or MP4 from a pipe has to be saved as a file first."
        )
    if reached < clip.start + 1e-6:
        raise AudioError(
            f"Cannot read {name}: the recording ends at {reached:.2f} s. "
            "Give times in seconds, within the recording."
        )
