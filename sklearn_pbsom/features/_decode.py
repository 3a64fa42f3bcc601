"""Files to blocks of samples, through PyAV."""

import io
import math
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, groupby
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._inputs import AudioError, Clip, File, check_channels, check_duration, check_rate

if TYPE_CHECKING:
    from av import AudioFrame, AudioStream
    from av.container import InputContainer

# Samples in a block, for each channel: 33 s at 16 kHz.
BLOCK_SAMPLES = 2**19

_CONTAINER_OPTIONS = {
    # A playlist, whatever it is called, may not open other files or addresses.
    "protocol_whitelist": "none",
    # Searching PCM for hidden surround streams is most of the cost of a short WAV.
    "max_probe_packets": "1",
    # Bytes in a packet of WAV; the default makes many more trips through Python.
    "max_size": "65536",
}
# Lossy codecs need some earlier packets before their output is right.
_PREROLL_SECONDS = 0.5
# A timestamp this far ahead marks lost packets; further, a clock that was reset.
_MIN_GAP_SECONDS, _MAX_GAP_SECONDS = 0.015, 60.0
_DTYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}


class Block(NamedTuple):
    """Samples of shape (n_channels, n_samples), in any numeric dtype."""

    samples: NDArray[Any]
    rate: int


class _CannotSeek(Exception):
    """The container has no usable index or timestamps."""


class _Unseekable:
    """A file without its name, from which FFmpeg would guess the format."""

    def __init__(self, file: IO[bytes]) -> None:
        self.read = file.read


class _Cursor:
    """A nameless view of a whole file, with a position of its own.

    The caller's position stays as it was, so that one file object can be read
    again, or by several threads.
    """

    _lock = threading.RLock()

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._position = 0
        with self._borrowed():
            file.seek(0, os.SEEK_END)
            self._size = file.tell()

    @contextmanager
    def _borrowed(self) -> Iterator[None]:
        with self._lock:
            position = self._file.tell()
            try:
                yield
            finally:
                self._file.seek(position)

    def read(self, size: int) -> bytes:
        with self._borrowed():
            self._file.seek(min(self._position, self._size))
            data = self._file.read(size)
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            return -1
        self._position = position
        return position

    def tell(self) -> int:
        return self._position


@contextmanager
def _open(source: File, name: str) -> Iterator[_Cursor | _Unseekable]:
    with ExitStack() as stack:
        if isinstance(source, (str, os.PathLike)):
            try:
                source = stack.enter_context(Path(source).open("rb", buffering=0))
            except FileNotFoundError:
                raise FileNotFoundError(
                    f"There is no file for {name}. Check the path; a relative one "
                    "starts at the working directory."
                ) from None
            except (OSError, ValueError) as error:
                raise AudioError(
                    f"Cannot open {name}: {getattr(error, 'strerror', error)}. Give "
                    "the path of an audio file that you may read."
                ) from None
        if isinstance(source, io.TextIOBase) or getattr(source, "closed", False):
            raise AudioError(
                f"The file object for {name} is closed or in text mode. "
                "Open it with mode 'rb', or pass its path."
            )
        seekable = hasattr(source, "seekable") and source.seekable()
        yield _Cursor(source) if seekable else _Unseekable(source)


def _frames(container: "InputContainer", stream: "AudioStream") -> Iterator[Any]:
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


def _timed_frames(
    container: "InputContainer", stream: "AudioStream", skip: float
) -> Iterator[tuple[float, "AudioFrame"]]:
    """Yield frames with their seconds since the first sample, seeking past `skip`."""
    from av import FFmpegError

    frames = _frames(container, stream)
    if (first := next(frames, None)) is None:
        return
    origin, position = first.time or 0.0, 0.0
    if skip > _PREROLL_SECONDS:
        if first.time is None or stream.time_base is None:
            raise _CannotSeek
        target = origin + skip - _PREROLL_SECONDS
        try:
            container.seek(int(target / stream.time_base), stream=stream)
        except (FFmpegError, OverflowError):
            raise _CannotSeek from None
        frames = _frames(container, stream)
        # A decoder that starts afresh may trim or mistime its first frame.
        next(frames, None)
        first = next(frames, None)
        if first is None or first.time is None or first.time - origin > skip:
            raise _CannotSeek
        position = first.time - origin
    for frame in chain([first], frames):
        time = frame.time
        if time and _MIN_GAP_SECONDS < time - origin - position < _MAX_GAP_SECONDS:
            position = time - origin
        yield position, frame
        position += frame.samples / frame.sample_rate


def _samples(frame: "AudioFrame") -> NDArray[Any]:
    """View a frame as (n_channels, n_samples)."""
    dtype = _DTYPES[frame.format.name.removesuffix("p")]
    planes, length = frame.planes, frame.samples
    if len(planes) > 1:
        return np.array([np.frombuffer(plane, dtype, length) for plane in planes])
    n_channels = frame.layout.nb_channels
    return np.ndarray((n_channels, length), dtype, planes[0], order="F")


def _pieces(
    frames: Iterator[tuple[float, "AudioFrame"]], clip: Clip, name: str
) -> Iterator[Block]:
    """Cut frames to the clip, with silence for lost packets so that times hold."""
    end = math.inf if clip.end is None else clip.end
    reached = None
    for position, frame in frames:
        rate, samples = frame.sample_rate, _samples(frame)
        first = round(position * rate)
        lost = 0 if reached is None else first - round(reached * rate)
        reached = position + frame.samples / rate
        check_duration(min(reached, end) - clip.start, name)
        if lost > 1:
            silence = 128 if samples.dtype == np.uint8 else 0
            samples = np.pad(samples, [(0, 0), (lost, 0)], constant_values=silence)
            first -= lost
        if position < clip.start or lost > 1 or reached > end:
            stop = round(end * rate) - first if reached > end else samples.shape[1]
            begin = round(min(clip.start, reached) * rate) - first
            samples = samples[:, max(begin, 0) : max(stop, 0)]
        if samples.size:
            yield Block(samples, rate)
        if reached >= end:
            return
    if reached is None:
        raise AudioError(
            f"No sound decodes from {name}: it is empty or damaged. "
            "Record or export it again."
        )
    if reached <= clip.start:
        raise AudioError(
            f"Cannot read {name}: the recording ends at {reached:.2f} s. "
            "Give times in seconds, within the recording."
        )


def _gather(pieces: Iterator[Block], name: str) -> Iterator[Block]:
    """Regroup pieces as blocks of BLOCK_SAMPLES, up to each change of format."""
    for (rate, n_channels, _), run in groupby(
        pieces, lambda piece: (piece.rate, len(piece.samples), piece.samples.dtype)
    ):
        check_rate(rate, name)
        check_channels(n_channels, name)
        held, count = [], 0
        for samples, _ in run:
            held.append(samples)
            count += samples.shape[1]
            while count >= BLOCK_SAMPLES:
                joined = np.concatenate(held, axis=1)
                yield Block(joined[:, :BLOCK_SAMPLES], rate)
                held, count = [joined[:, BLOCK_SAMPLES:]], count - BLOCK_SAMPLES
        if count:
            yield Block(np.concatenate(held, axis=1), rate)


def _decode(file: Any, clip: Clip, name: str, skip: float) -> Iterator[Block]:
    import av

    try:
        container = av.open(
            file, "r", container_options=_CONTAINER_OPTIONS, metadata_errors="ignore"
        )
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
        frames = _timed_frames(container, stream, skip)
        yield from _gather(_pieces(frames, clip, name), name)


def decode(clip: Clip, name: str) -> Iterator[Block]:
    """Yield the samples of a clip in blocks, as the file stores them."""
    with _open(clip.path, name) as file:
        if isinstance(file, _Cursor):
            with suppress(_CannotSeek):
                yield from _decode(file, clip, name, skip=clip.start)
                return
            file.seek(0)
        yield from _decode(file, clip, name, skip=0.0)
