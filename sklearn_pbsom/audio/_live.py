"""Samples from a pipe, as soon as they arrive. FFmpeg would hold back seconds."""

import struct
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from ._inputs import AudioError, check_channels, check_rate

_READ_BYTES = 2**15
_MOST_HEADER_BYTES = 2**20
_EXTENSIBLE = 0xFFFE
# By WAV's codec and bits. 24 bits are widened to 32.
_DTYPES = {(1, 8): "u1", (1, 16): "<i2", (1, 24): "<i4", (1, 32): "<i4"}
_DTYPES |= {(3, 32): "<f4", (3, 64): "<f8"}
_OTHER_FORMATS = (b"OggS", b"fLaC", b"ID3", b"\x1aE\xdf\xa3", b"FORM", b".snd", b"caff")
_REMEDY = "Send WAV, as 'ffmpeg -i SOURCE -f wav -' does, or raw 16-bit samples."


def _wav_format(pipe: IO[bytes]) -> tuple[int, int, int, int]:
    """Read up to the samples; return the codec, the channels, the rate and the bits."""
    found = b""
    while len(chunk := pipe.read(8)) == 8 and not chunk.startswith(b"data"):
        size = int.from_bytes(chunk[4:], "little")
        body = pipe.read(min(size + size % 2, _MOST_HEADER_BYTES))
        found = body if chunk.startswith(b"fmt ") else found
    if len(found) < 16:
        raise AudioError(f"The WAV header of the stream is damaged. {_REMEDY}")
    codec, n_channels, rate, _, _, bits = struct.unpack_from("<HHIIHH", found)
    if codec == _EXTENSIBLE:
        codec = int.from_bytes(found[24:26], "little")
    return codec, n_channels, rate, bits


def read_live(
    pipe: IO[bytes], *, rate: int = 16000, n_channels: int = 1
) -> tuple[Iterator[NDArray[Any]], int]:
    """Read WAV or raw samples from a pipe, as from ffmpeg or arecord, without delay.

    Parameters
    ----------
    pipe : buffered binary file
        Such as ``sys.stdin.buffer``. It is read to its end, whatever a header says.
    rate : int, default=16000
        Rate in Hz of raw samples, which are signed 16-bit little-endian.
    n_channels : int, default=1
        Their channels. A WAV header takes the place of both.

    Returns
    -------
    chunks : iterator of ndarray of shape (n_samples, n_channels)
        Whatever has arrived, ready for `Stream.feed`.
    rate : int
        Their rate in Hz.
    """
    pending, codec, bits = pipe.read(12), 1, 16
    if pending.startswith((b"RIFF", b"RF64")):
        pending, (codec, n_channels, rate, bits) = b"", _wav_format(pipe)
    compressed = pending.startswith(_OTHER_FORMATS) or pending[4:8] == b"ftyp"
    if compressed or (codec, bits) not in _DTYPES or n_channels < 1:
        raise AudioError(f"The stream does not hold plain samples. {_REMEDY}")
    check_channels(n_channels, "the stream")

    def chunks(pending: bytes) -> Iterator[NDArray[Any]]:
        read = getattr(pipe, "read1", pipe.read)
        while more := read(_READ_BYTES):
            pending += more
            whole = len(pending) - len(pending) % (n_channels * bits // 8)
            data, pending = np.frombuffer(pending, "u1", whole), pending[whole:]
            if bits == 24:
                data = np.pad(data.reshape(-1, 3), ((0, 0), (1, 0))).ravel()
            yield data.view(_DTYPES[codec, bits]).reshape(-1, n_channels)

    return chunks(pending), check_rate(rate, "the stream")
