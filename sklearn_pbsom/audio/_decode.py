"""Files to blocks of samples, through PyAV."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._files import Cursor, open_binary
from ._inputs import (
    BLOCK_SAMPLES,
    AudioError,
    Block,
    Clip,
    check_channels,
    check_duration,
    check_rate,
)
from ._wav import plain_wav_blocks

if TYPE_CHECKING:
    from av import AudioFrame, AudioStream
    from av.container import InputContainer


_CONTAINER_OPTIONS = {
    # A playlist, whatever it is called, may not open other files or addresses.
    "protocol_whitelist": "none",
    # Searching PCM for hidden surround streams is most of the cost of a short WAV.
    "max_probe_packets": "1",
}
# Lossy codecs need some earlier packets before their output is right.
_PREROLL_SECONDS = 0.5
# A timestamp this far ahead marks lost packets; further, a clock that was reset.
_MIN_GAP_SECONDS, _MAX_GAP_SECONDS = 0.015, 60.0
_DTYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}

Frames: TypeAlias = Iterator["AudioFrame"]


class _CannotSeek(Exception):
    """The container has no usable index or timestamps."""


def _frames(container: "InputContainer", stream: "AudioStream") -> Frames:
    """Decode what can be decoded: skip damaged packets, and end where the data do."""
    from av import FFmpegError

    try:
        for packet in container.demux(stream):
            try:
                yield from packet.decode()
            except FFmpegError:
                continue
    except FFmpegError:
        with suppress(FFmpegError):
            yield from stream.decode(None)


def _seek(
    container: "InputContainer", stream: "AudioStream", first: "AudioFrame", time: float
) -> tuple[Frames, float]:
    """Return the frames from a little before `time`, and their start in seconds."""
    from av import FFmpegError

    # In compressed WAV, FFmpeg only estimates where a seek has landed.
    codec = stream.codec_context.name
    inexact = container.format.name == "wav" and not codec.startswith("pcm")
    if inexact or first.time is None or stream.time_base is None:
        raise _CannotSeek
    rate, tick = first.sample_rate, float(stream.time_base)
    target = first.time + time - _PREROLL_SECONDS - first.samples / rate
    try:
        container.seek(int(target / tick), stream=stream)
    except (FFmpegError, OverflowError):
        raise _CannotSeek from None
    frames = _frames(container, stream)
    # A decoder that starts afresh may trim or mistime its first frame.
    next(frames, None)
    frame = next(frames, None)
    if frame is None or frame.time is None or frame.time - first.time > time:
        raise _CannotSeek
    position = frame.time - first.time
    # WebM rounds times to milliseconds, but frames of one size lie on an exact grid.
    off_grid = math.remainder(position - first.samples / rate, frame.samples / rate)
    if abs(off_grid) <= 2 * tick and tick * rate > 1:
        position -= off_grid
    return chain([frame], frames), position


def _samples(frame: Any) -> NDArray[Any]:
    """Return a frame as (n_channels, n_samples)."""
    dtype = _DTYPES[frame.format.name.removesuffix("p")]
    if frame.format.is_planar:
        return np.array([np.frombuffer(p, dtype, frame.samples) for p in frame.planes])
    shape = frame.layout.nb_channels, frame.samples
    return np.ndarray(shape, dtype, frame.planes[0], order="F")


def _join(
    frames: Frames, origin: float, position: float, end: float, name: str
) -> Iterator[tuple[float, Block]]:
    """Join frames that start at `position` seconds into blocks, each with its start.

    Silence stands in for lost packets, so that later times hold. `origin` is the
    timestamp of the first sample of the recording.
    """
    from av import AudioFifo

    fifo, form, rate = AudioFifo(), None, 1

    def take(n_samples: int) -> Iterator[tuple[float, Block]]:
        if fifo.samples:
            start = position - fifo.samples / rate
            yield start, Block(_samples(fifo.read(n_samples)), rate)

    for frame in frames:
        current = frame.sample_rate, frame.layout.name, frame.format.name
        if current != form:
            yield from take(fifo.samples)
            fifo, form, rate = AudioFifo(), current, check_rate(current[0], name)
            check_channels(frame.layout.nb_channels, name)
        gap = (frame.time or origin) - origin - position
        if _MIN_GAP_SECONDS < gap < _MAX_GAP_SECONDS:
            yield from take(fifo.samples)
            yield position, Block(np.zeros((1, round(gap * rate)), np.float32), rate)
            position += round(gap * rate) / rate
        frame.pts = None
        fifo.write(frame)
        position += frame.samples / rate
        while fifo.samples >= BLOCK_SAMPLES:
            yield from take(BLOCK_SAMPLES)
        if position >= end:
            break
    yield from take(fifo.samples)


def _read(
    container: "InputContainer",
    stream: "AudioStream",
    clip: Clip,
    name: str,
    seek: bool,
) -> Iterator[Block]:
    """Yield the blocks of the stream, cut to the clip."""
    frames = _frames(container, stream)
    if (first := next(frames, None)) is None:
        raise AudioError(
            f"No sound decodes from {name}: it is empty or damaged. Record or export "
            "it again. An m4a or MP4 from a pipe has to be saved as a file first."
        )
    frames, position = chain([first], frames), 0.0
    first_seconds = first.samples / check_rate(first.sample_rate, name)
    if seek and clip.start > _PREROLL_SECONDS + first_seconds:
        frames, position = _seek(container, stream, first, clip.start)

    end, reached = clip.end or math.inf, 0.0
    for start, (samples, rate) in _join(frames, first.time or 0.0, position, end, name):
        reached = start + samples.shape[1] / rate
        check_duration(min(reached, end) - clip.start, name)
        low, high = (
            max(round(min(time, reached) * rate) - round(start * rate), 0)
            for time in (clip.start, end)
        )
        if low < high:
            yield Block(samples[:, low:high], rate)
    if reached < clip.start + 1e-6:
        raise AudioError(
            f"Cannot read {name}: the recording ends at {reached:.2f} s. "
            "Give times in seconds, within the recording."
        )


def _decode(file: Any, clip: Clip, name: str, seek: bool) -> Iterator[Block]:
    import av

    try:
        container = av.open(file, "r", container_options=_CONTAINER_OPTIONS)
    except (av.FFmpegError, EOFError) as error:
        raise AudioError(
            f"Cannot decode {name}: it is empty, damaged or not audio. Export it as "
            "WAV, FLAC, MP3, Ogg, m4a or WebM."
        ) from error
    with container:
        stream = container.streams.best("audio")
        if not isinstance(stream, av.AudioStream) or stream.codec_context is None:
            raise AudioError(
                f"There is no sound track that can be decoded in {name}. "
                "Give an audio file, or a video with sound."
            )
        check_channels(stream.codec_context.channels, name)
        declared = (container.duration or 0) / av.time_base
        check_duration(min(declared, clip.end or math.inf) - clip.start, name)
        stream.codec_context.thread_count = 1
        yield from _read(container, stream, clip, name, seek)


def decode(clip: Clip, name: str) -> Iterator[Block]:
    """Yield the samples of a clip in blocks, as the file stores them."""
    with open_binary(clip.path, name) as file:
        if isinstance(file, Cursor):
            if (blocks := plain_wav_blocks(file, clip, name)) is not None:
                yield from blocks
                return
            file.seek(0)
            with suppress(_CannotSeek):
                yield from _decode(file, clip, name, seek=True)
                return
            file.seek(0)
        yield from _decode(file, clip, name, seek=False)
