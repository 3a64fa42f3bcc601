"""Paths and file objects, opened alike for the decoder."""

import io
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from ._inputs import AudioError, File


class _Unseekable:
    """A file without its name, from which FFmpeg would guess the format."""

    def __init__(self, file: IO[bytes]) -> None:
        self.read = file.read


class Cursor:
    """A nameless view of a whole file, with a position of its own.

    The caller's position stays as it was, so that one file object can be read
    again, or by several threads.
    """

    _lock = threading.RLock()

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._position = 0
        with self._lock:
            theirs = file.tell()
            file.seek(0, os.SEEK_END)
            self.size = file.tell()
            file.seek(theirs)

    def read(self, size: int) -> bytes:
        with self._lock:
            theirs = self._file.tell()
            self._file.seek(min(self._position, self.size))
            data = self._file.read(size)
            self._file.seek(theirs)
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self.size)[whence]
        if position < 0:
            return -1
        self._position = position
        return position

    def tell(self) -> int:
        return self._position


@contextmanager
def open_binary(source: File, name: str) -> Iterator[Cursor | _Unseekable]:
    """Yield a path or a file object as a nameless file; close only what we opened."""
    with ExitStack() as stack:
        if isinstance(source, (str, os.PathLike)):
            try:
                source = stack.enter_context(Path(source).open("rb"))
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
        yield Cursor(source) if seekable else _Unseekable(source)
