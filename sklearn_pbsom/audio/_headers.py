"""Where the sound lies in a file, for the cases in which FFmpeg is misled."""

import re
import struct
from typing import NamedTuple

from ._files import Cursor, Pipe

# FFmpeg looks for the format in the first megabyte, which a larger tag can fill.
_LARGE_TAG_BYTES = 2**19
# Programs that write to a pipe state a size of 0, or of about 2 or 4 GiB.
_PLACEHOLDER_BYTES = 0x7F00_0000
_MAX_HEADER_BYTES, _MAX_CHUNKS = 2**26, 1000
_CHUNK_NAME = re.compile(rb"(?!RIFF|FORM)[\w ]{4}")


class DataChunk(NamedTuple):
    """The samples of a WAV or AIFF file, as its header describes them."""

    start: int
    stated_size: int
    size_offset: int
    size_format: str
    wave_format: bytes

    @property
    def has_size(self) -> bool:
        """Whether the header was finished."""
        wide = self.size_format == "<Q"
        return 0 < self.stated_size < (2**62 if wide else _PLACEHOLDER_BYTES)


def large_tag_size(file: Cursor | Pipe) -> int:
    """Return the bytes of ID3 tags at the start, if they could hide the format."""
    size = 0
    while len(head := file.peek(size, 10)) == 10 and head.startswith(b"ID3"):
        has_footer = head[5] & 0x10
        size += 20 if has_footer else 10
        size += sum((byte & 0x7F) << 7 * i for i, byte in enumerate(head[:5:-1]))
    return size if size >= _LARGE_TAG_BYTES else 0


def find_data_chunk(file: Cursor | Pipe) -> DataChunk | None:
    """Walk the header of a WAV or AIFF file; return None for anything else."""
    head = file.peek(0, 36)
    if head[:4] in (b"RIFF", b"RF64", b"BW64") and head[8:12] == b"WAVE":
        size_format, wanted = "<I", b"data"
    elif head[:4] == b"FORM" and head[8:11] == b"AIF":
        size_format, wanted = ">I", b"SSND"
    else:
        return None
    offset, wave_format = 12, b""
    for _ in range(_MAX_CHUNKS):
        if offset > _MAX_HEADER_BYTES or len(chunk := file.peek(offset, 8)) < 8:
            break
        (size,) = struct.unpack(size_format, chunk[4:])
        if chunk[:4] == b"fmt ":
            wave_format = file.peek(offset + 8, min(size, 40))
        elif chunk[:4] == wanted:
            if head[12:16] == b"ds64" and len(head) == 36:
                (size,) = struct.unpack("<Q", head[28:])
                return DataChunk(offset + 8, size, 28, "<Q", wave_format)
            return DataChunk(offset + 8, size, offset + 4, size_format, wave_format)
        offset += 8 + size + size % 2
    return None


def actual_size(file: Cursor, data: DataChunk) -> int:
    """Return the bytes of samples that the file holds, whatever its header says.

    A recorder that crashes leaves an old size. So the stated one holds only if
    tags follow it, and anything else there is more sound.
    """
    available, size = file.size - data.start, data.stated_size
    if size >= available:
        return available
    for end in (size, size + size % 2):  # Not every program pads an odd size.
        after = file.peek(data.start + end, 8)
        if len(after) < 8 or (size and after.startswith((b"ID3", b"TAG", b"LIST"))):
            return size
        (length,) = struct.unpack(data.size_format[0] + "I", after[4:])
        if _CHUNK_NAME.match(after) and length <= available - end:
            return size
    return available


def with_true_size(file: Cursor) -> Cursor:
    """Return a view of the file in which a WAV or AIFF header states what it holds."""
    data = find_data_chunk(file)
    if data is None or (size := actual_size(file, data)) == data.stated_size:
        return file
    head = bytearray(file.peek(0, data.start))
    largest = 256 ** struct.calcsize(data.size_format) - 1  # Means "to the end".
    if head.startswith(b"FORM"):  # AIFF is read by the size of the whole, too.
        size -= size % 2
        struct.pack_into(">I", head, 4, min(data.start + size - 8, largest))
    struct.pack_into(data.size_format, head, data.size_offset, min(size, largest))
    return file.part(0, data.start + size).with_head(bytes(head))
