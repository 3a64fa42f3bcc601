"""A short cut for intact 16-bit WAV, where FFmpeg's set-up costs more than the data."""

import struct
import wave
from collections.abc import Iterator
from typing import Any

import numpy as np

from ._inputs import (
    BLOCK_SAMPLES,
    Block,
    Clip,
    check_channels,
    check_duration,
    check_rate,
)


def _blocks(reader: wave.Wave_read, first: int, last: int) -> Iterator[Block]:
    n_channels, rate = reader.getnchannels(), reader.getframerate()
    reader.setpos(first)
    for start in range(first, last, BLOCK_SAMPLES):
        data = reader.readframes(min(BLOCK_SAMPLES, last - start))
        samples = np.frombuffer(data, np.int16).reshape(-1, n_channels)
        yield Block(samples.T, rate)


def plain_wav_blocks(file: Any, clip: Clip, name: str) -> Iterator[Block] | None:
    """Return the blocks of the clip, or None to leave the file to FFmpeg."""
    if file.read(8) != b"RIFF" + struct.pack("<I", (file.size - 8) % 2**32):
        return None
    file.seek(0)
    try:
        reader = wave.Wave_read(file)
    except (wave.Error, EOFError, RuntimeError):
        return None
    n_channels, width, rate, length, *_ = reader.getparams()
    seconds = length / check_rate(rate, name)
    intact = file.tell() + length * n_channels * width <= file.size
    if width != 2 or not intact or clip.start >= seconds:
        return None
    end = min(clip.end or seconds, seconds)
    check_channels(n_channels, name)
    check_duration(end - clip.start, name)
    return _blocks(reader, round(clip.start * rate), round(end * rate))
