"""A short cut for 16-bit WAV, where FFmpeg's set-up costs more than the data."""

import struct
from collections.abc import Iterator

import numpy as np

from ._files import Cursor
from ._headers import DataChunk
from ._inputs import (
    BLOCK_SAMPLES,
    Block,
    Clip,
    check_channels,
    check_choice,
    check_duration,
    check_rate,
    warn_cut_off,
)

_PCM = 1


def plain_wav_blocks(
    file: Cursor, data: DataChunk, size: int, clip: Clip, name: str
) -> Iterator[Block] | None:
    """Return the blocks of the clip, or None to leave the file to FFmpeg."""
    if len(data.wave_format) < 16:
        return None
    codec, n_channels, rate, _, step, bits = struct.unpack_from(
        "<HHIIHH", data.wave_format
    )
    if (codec, bits, step) != (_PCM, 16, 2 * n_channels) or not step:
        return None
    seconds = size // step / check_rate(rate, name)
    end = min(clip.end or seconds, seconds)
    first, last = round(min(clip.start, end) * rate), round(end * rate)
    if first >= last:
        return None
    check_channels(n_channels, name)
    check_choice("track", clip.track, 1, name)
    check_choice("channel", clip.channel, n_channels, name)
    check_duration(end - clip.start, name)
    if end == seconds and data.has_size and size < data.stated_size - step:
        warn_cut_off(name, seconds)

    def block(start: int) -> Block:
        length = min(BLOCK_SAMPLES, last - start)
        raw = file.peek(data.start + start * step, length * step)
        return Block(np.frombuffer(raw, "<i2").reshape(-1, n_channels).T, rate)

    return map(block, range(first, last, BLOCK_SAMPLES))
