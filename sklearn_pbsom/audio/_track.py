"""One sound track to blocks of samples, through PyAV."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._clock import Clock, format_name, stated_seconds
from ._files import Cursor, Pipe
from ._inputs import (
    BLOCK_SAMPLES,
    AudioError,
    Block,
    Clip,
    check_channels,
    check_duration,
    check_rate,
    warn_cut_off,
)
from ._interrupts import interruptible
from ._joins import Chain
from ._seek import (
    COUNTED_FORMATS,
    PREROLL_SECONDS,
    CannotSeek,
    Frames,
    decode_packets,
    find_landmarks,
    seek_by_landmark,
    seek_by_time,
)

if TYPE_CHECKING:
    from av import AudioFrame, AudioStream
    from av.container import InputContainer

_CONTAINER_OPTIONS = {
    # A playlist, whatever it is called, may not open other files or addresses.
    "protocol_whitelist": "none",
    # Searching PCM for hidden surround streams is most of the cost of a short WAV.
    "max_probe_packets": "1",
}
# Lengths in headers include an encoder's padding, which is well under this.
_MISSING_SECONDS = 0.5
_DTYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}

Part: TypeAlias = Cursor | Pipe | Chain


def open_container(file: Part, name: str) -> "InputContainer":
    """Open a file with FFmpeg, from its beginning."""
    import av

    options = _CONTAINER_OPTIONS
    if isinstance(file, Cursor):
        file = file.part()
    elif isinstance(file, Pipe) and file.peek(8, 4) == b"WAVE":
        # The length is a placeholder, or the pipe would have been saved.
        options = options | {"ignore_length": "1"}
    try:
        return av.open(file, "r", container_options=options)
    except (av.FFmpegError, EOFError) as error:
        raise AudioError(
            f"Cannot decode {name}: it is empty, damaged or not audio. Export it as "
            "WAV, FLAC, MP3, Ogg, m4a or WebM."
        ) from error


def frame_samples(frame: Any) -> NDArray[Any]:
    """Return a frame as (n_channels, n_samples)."""
    dtype = _DTYPES[frame.format.name.removesuffix("p")]
    shape = frame.layout.nb_channels, frame.samples
    if frame.format.is_planar and shape[0] > 1:
        return np.array([np.frombuffer(p, dtype, frame.samples) for p in frame.planes])
    return np.ndarray(shape, dtype, frame.planes[0], order="F")


class Track:
    """The blocks of one track of a clip, with silence where it has no packets.

    Parameters
    ----------
    parts : iterable of files
        The recordings that were joined to make the file; usually it is one.
    number : int
        The track's place among the sound tracks.
    clip : Clip
        The times to read.
    name : str
        What errors call the clip.
    opened : InputContainer, default=None
        The first part, open and unread, which spares opening it again.
    is_cut_off : bool, default=False
        Whether the file is known to be shorter than its header states.

    Attributes
    ----------
    reached : float
        Seconds up to which the track has been decoded.
    """

    def __init__(
        self,
        parts: Iterable[Part],
        number: int,
        clip: Clip,
        name: str,
        opened: "InputContainer | None" = None,
        is_cut_off: bool = False,
    ) -> None:
        self._parts, self._number, self._name = parts, number, name
        self._start, self._end = clip.start, clip.end or math.inf
        self._opened, self._is_cut_off = opened, is_cut_off
        self.reached = 0.0

    def __iter__(self) -> Iterator[Block]:
        blocks = self._blocks()
        while True:
            with interruptible():
                block = next(blocks, None)
            if block is None:
                return
            yield block

    def _blocks(self) -> Iterator[Block]:
        for part in self._parts:
            base = self.reached
            try:
                yield from self._read(part, base, seek=isinstance(part, Cursor))
            except CannotSeek:
                yield from self._read(part, base, seek=False)
            if self.reached >= self._end:
                return
        if self._is_cut_off and self.reached > self._start:
            warn_cut_off(self._name, self.reached)

    def _open(self, part: Part) -> "InputContainer":
        from av.stream import Discard

        container, self._opened = self._opened, None
        container = container or open_container(part, self._name)
        if len(container.streams) > 1:
            wanted = container.streams.audio[self._number : self._number + 1]
            for stream in container.streams:
                stream.discard = Discard.default if stream in wanted else Discard.all
        return container

    def _read(self, part: Part, base: float, seek: bool) -> Iterator[Block]:
        """Yield the blocks of a part that begins at `base` seconds."""
        with self._open(part) as container:
            if self._number >= len(container.streams.audio):
                return
            stream = container.streams.audio[self._number]
            if stream.codec_context is None:
                return
            stream.codec_context.thread_count = 1
            frames = self._until_unreadable(
                decode_packets(container.demux(stream)), stream
            )
            if (first := next(frames, None)) is None:
                return
            clock = Clock.of(container, stream, first.time or 0.0)
            lead = (first.time or 0.0) - clock.offset
            lead += first.samples / check_rate(first.sample_rate, self._name)
            time = self._start - base
            if seek := seek and time > lead + PREROLL_SECONDS:
                frames = self._seek(part, container, stream, first, clock, time)
                frames = self._until_unreadable(frames, stream)
            else:
                frames = chain([first], frames)
            yield from self._join(frames, clock, base)
            counted = format_name(container) in COUNTED_FORMATS
            if seek and not counted and self.reached <= self._start:
                raise CannotSeek  # Only decoding shows where the part ends.
            if self.reached < self._end and len(container.streams) == 1:
                # Matroska states its last timestamp, and others their length.
                stated = (stated_seconds(container) or 0.0) - max(clock.offset, 0.0)
                self._is_cut_off |= clock.position < stated - _MISSING_SECONDS

    def _until_unreadable(self, frames: Frames, stream: "AudioStream") -> Frames:
        """End where the container can no longer be read."""
        from av import FFmpegError

        try:
            yield from frames
        except FFmpegError:
            self._is_cut_off = True
            with suppress(FFmpegError):
                yield from stream.decode(None)

    def _seek(
        self,
        part: Part,
        container: "InputContainer",
        stream: "AudioStream",
        first: "AudioFrame",
        clock: Clock,
        time: float,
    ) -> Frames:
        from av import FFmpegError

        def survey() -> Any:
            with self._open(part) as fresh:
                track = fresh.streams.audio[self._number]
                return find_landmarks(fresh, track, first.time or 0.0, clock)

        try:
            if isinstance(part, Cursor) and format_name(container) in COUNTED_FORMATS:
                landmarks = part.remember(("landmarks", self._number), survey)
                return seek_by_landmark(container, stream, landmarks, clock, time)
            return seek_by_time(container, stream, first, clock, time)
        except (FFmpegError, OverflowError):
            raise CannotSeek from None

    def _join(self, frames: Frames, clock: Clock, base: float) -> Iterator[Block]:
        """Join frames into blocks, and fill the gaps between them."""
        from av import AudioFifo

        fifo, form, rate = AudioFifo(), None, 1
        position, end = clock.position, self._end - base
        self.reached = base + position

        def take(n_samples: int) -> Iterator[Block]:
            if n_samples:
                samples = frame_samples(fifo.read(n_samples))
                low, high = self._advance(n_samples, rate)
                if low < high:
                    yield Block(samples[:, low:high], rate)

        for frame in frames:
            current = frame.sample_rate, frame.layout, frame.format.name
            if current != form:
                yield from take(fifo.samples)
                fifo, form = AudioFifo(), current
                rate = check_rate(frame.sample_rate, self._name)
                check_channels(frame.layout.nb_channels, self._name)
            if (start := clock.place(frame.time, frame.samples / rate)) is None:
                continue
            if start > position:
                yield from take(fifo.samples)
                low, high = self._advance(round((start - position) * rate), rate)
                for done in range(low, high, BLOCK_SAMPLES):
                    length = min(high - done, BLOCK_SAMPLES)
                    yield Block(np.zeros((1, length), np.float32), rate)
            frame.pts = None
            fifo.write(frame)
            position = clock.position
            while fifo.samples >= BLOCK_SAMPLES:
                yield from take(BLOCK_SAMPLES)
            if position > end + 1e-3:
                break
        yield from take(fifo.samples)

    def _advance(self, n_samples: int, rate: int) -> tuple[int, int]:
        """Pass some samples, and return the range of them that lies in the clip."""
        start = self.reached
        self.reached = start + n_samples / rate
        check_duration(min(self.reached, self._end) - self._start, self._name)
        low, high = (
            round(min(time, self.reached + 1) * rate) - round(start * rate)
            for time in (self._start, self._end)
        )
        return max(low, 0), min(high, n_samples)
