"""Files that were joined with `cat`, split into parts with their own codec and clock.

MP3, AAC and MPEG-TS need no splitting, since each packet describes itself.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from ._files import Cursor, Pipe


class _Marks(NamedTuple):
    """What begins a recording, and what shows that its beginning is over."""

    beginning: re.Pattern[bytes]
    body: re.Pattern[bytes]


_MARKS = {
    # Capture pattern, version and flags, and in a first page a granule position of 0.
    # A recording with several streams begins with several first pages.
    b"OggS": _Marks(re.compile(b"OggS\0\2" + bytes(8)), re.compile(b"OggS\0\0")),
    # The signature, then the type and the length of the block STREAMINFO.
    b"fLaC": _Marks(re.compile(b'fLaC[\0\x80]\0\0"'), re.compile(b"LaC")),
}
_LONGEST_MARK, _SCAN_BYTES = 14, 2**20
# Uneven shares of a file, which parts of equal length do not all meet in rising order.
_FLAC_PROBES = 0.06, 0.19, 0.29, 0.46, 0.53, 0.71, 0.88, 1.0
_MAX_FLAC_BLOCKS = 100
# These state their length: in WAV the lowest byte comes first, and in AIFF last.
_SIZED = re.compile(rb"RIFF(.{4})WAVE|FORM(.{4})AIF[FC]", re.DOTALL)


class Chain:
    """A file that ends with each part, and goes on after `skip_part`."""

    def __init__(self, file: Cursor | Pipe) -> None:
        self._file, self._marks = file, _MARKS[file.peek(0, 4)]
        self._ahead = b""
        self._is_in_body = False

    def read(self, size: int) -> bytes:
        while len(self._ahead) < size + _LONGEST_MARK:
            if not (more := self._file.read(size)):
                break
            self._ahead += more
        start = 0
        if not self._is_in_body and (body := self._marks.body.search(self._ahead)):
            start = body.start()
            self._is_in_body = start < size
        if self._is_in_body and (
            following := self._marks.beginning.search(self._ahead, start)
        ):
            size = min(size, following.start())
        data, self._ahead = self._ahead[:size], self._ahead[size:]
        return data

    def skip_part(self) -> int:
        """Pass the rest of this part, and return its length in bytes."""
        length = sum(map(len, iter(lambda: self.read(_SCAN_BYTES), b"")))
        self._is_in_body = False
        return length

    def __iter__(self) -> Iterator["Chain"]:
        while True:
            yield self
            self.skip_part()
            if not self._ahead:
                return


def _marked_bounds(file: Cursor) -> list[int]:
    chain, bounds = Chain(file.part()), [0]
    while length := chain.skip_part():
        bounds.append(bounds[-1] + length)
    return bounds


def _sized_bounds(file: Cursor) -> list[int]:
    bounds, offset = [0], 0
    while found := _SIZED.match(file.peek(offset, 12)):
        if offset:
            bounds.append(offset)
        offset += 8 + int.from_bytes(found[1] or found[2][::-1], "little")
        offset += file.peek(offset, 1) == b"\0"  # Padding after an odd length.
    return [*bounds, file.size]


def _is_one_flac(file: Cursor) -> bool:
    """Tell that frames here and there count up to the stated length, and no further.

    That spares a `Clip` the search through the whole file.
    """
    info, start = file.peek(0, 26), 4
    for _ in range(_MAX_FLAC_BLOCKS):
        head = file.peek(start, 4)
        start += 4 + int.from_bytes(head[1:])
        if head >= b"\x80":  # The last block of metadata.
            break
    sync, reach = file.peek(start, 3), 2 * int.from_bytes(info[15:18])
    n_frames = int.from_bytes(info[18:26]) % 2**36 // (int.from_bytes(info[10:12]) or 1)
    # Frame numbers are coded as in UTF-8, so their bytes sort as they do.
    numbers = []
    for share in _FLAC_PROBES:
        window = file.peek(
            start + int(share * max(file.size - start - reach, 0)), reach
        )
        if (at := window.find(sync)) < 0:
            return False
        numbers.append(window[at + 4 : at + 8])
    numbers.append(chr(min(n_frames + 1, 0x10FFFF)).encode(errors="surrogatepass"))
    return numbers == sorted(numbers)


def split_file(file: Cursor) -> list[Cursor]:
    """Return a view of each recording in a file; usually there is one."""
    if file.peek(0, 4) == b"fLaC" and _is_one_flac(file):
        return [file]
    if file.peek(0, 4) in _MARKS:
        bounds = file.remember("parts", lambda: _marked_bounds(file))
    else:
        bounds = _sized_bounds(file)
    return [file.part(*pair) for pair in pairwise(bounds)]


def split_pipe(pipe: Pipe) -> Iterable[Pipe | Chain]:
    """Return each recording in a pipe, to be read in turn."""
    return Chain(pipe) if pipe.peek(0, 4) in _MARKS else [pipe]
