"""Ogg files that were joined, split into parts with their own codec and clock."""

from collections.abc import Iterator
from itertools import pairwise

from ._files import Cursor, Pipe

# Capture pattern, version and flags. A first page also has a granule position of 0.
_FIRST_PAGE = b"OggS\0\2" + bytes(8)
_ORDINARY_PAGE = b"OggS\0\0"
_SCAN_BYTES = 2**20


class Chain:
    """A file that ends with each part, and goes on after `skip_part`."""

    def __init__(self, file: Cursor | Pipe) -> None:
        self._file = file
        self._ahead = b""
        # A recording with several streams begins with several first pages.
        self._is_past_header = False

    def read(self, size: int) -> bytes:
        while len(self._ahead) < size + len(_FIRST_PAGE):
            if not (more := self._file.read(size)):
                break
            self._ahead += more
        start = 0 if self._is_past_header else self._ahead.find(_ORDINARY_PAGE)
        if 0 <= start < size:
            self._is_past_header = True
            if (end := self._ahead.find(_FIRST_PAGE, start)) >= 0:
                size = min(size, end)
        data, self._ahead = self._ahead[:size], self._ahead[size:]
        return data

    def skip_part(self) -> int:
        """Pass the rest of this part, and return its length in bytes."""
        length = sum(map(len, iter(lambda: self.read(_SCAN_BYTES), b"")))
        self._is_past_header = False
        return length

    def __iter__(self) -> Iterator["Chain"]:
        while True:
            yield self
            self.skip_part()
            if not self._ahead:
                return


def split_ogg(file: Cursor) -> list[Cursor]:
    """Return a view of each part."""

    def find_bounds() -> list[int]:
        chain, bounds = Chain(file.part()), [0]
        while length := chain.skip_part():
            bounds.append(bounds[-1] + length)
        return bounds

    return [file.part(*pair) for pair in pairwise(file.remember("parts", find_bounds))]
