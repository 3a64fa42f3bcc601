"""Paths and file objects, opened alike for the decoder."""

import copy
import io
import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Hashable
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, Self, TypeVar

from ._inputs import AudioError, File
from ._interrupts import Carried

Fact = TypeVar("Fact")


@lru_cache(maxsize=16)
def _facts(identity: Hashable) -> dict[Hashable, Any]:
    """Return the notes on one version of one file."""
    return {}


class Cursor:
    """A view of a file or a part of it, with a position of its own.

    It has no name, from which FFmpeg would guess the format. The caller's position
    stays as it was, so that one file object can be read again, or by several threads.
    """

    _shared_lock = threading.RLock()

    def __init__(self, file: IO[bytes], identity: Hashable = None) -> None:
        self._file, self._identity = file, identity
        self._lock = self._shared_lock if identity is None else threading.RLock()
        self._start = self._position = 0
        self._head = b""
        with self._lock:
            theirs = file.tell()
            file.seek(0, os.SEEK_END)
            self.size = file.tell()
            file.seek(theirs)

    def part(self, start: int = 0, stop: int | None = None) -> Self:
        """Return a new view of these bytes, positioned at their beginning."""
        view = copy.copy(self)
        view._start, view._position = self._start + start, 0
        view._head = self._head[start:stop]
        view.size = max((self.size if stop is None else stop) - start, 0)
        return view

    def with_head(self, head: bytes) -> Self:
        """Return a view in which `head` stands in for the first bytes."""
        view = self.part()
        view._head = head
        return view

    def remember(self, topic: Hashable, find: Callable[[], Fact]) -> Fact:
        """Return `find()`, and for a path keep it until the file changes."""
        if self._identity is None:
            return find()
        facts, key = _facts(self._identity), (self._start, topic)
        if key not in facts:
            facts[key] = find()
        fact: Fact = facts[key]
        return fact

    def peek(self, offset: int, size: int) -> bytes:
        """Return bytes from anywhere, and stay in place."""
        head = self._head[offset : offset + size]
        size = min(size, self.size - offset) - len(head)
        if size <= 0:
            return head
        with self._lock:
            theirs = self._file.tell()
            try:
                self._file.seek(self._start + offset + len(head))
                return head + self._file.read(size)
            finally:
                self._file.seek(theirs)

    def read(self, size: int) -> bytes:
        try:
            data = self.peek(self._position, size)
        except (KeyboardInterrupt, SystemExit) as stop:
            raise Carried from stop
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


class Pipe:
    """A file that is read once. Until `commit`, it can still be saved whole."""

    def __init__(self, file: IO[bytes], exits: ExitStack) -> None:
        self._file, self._exits = file, exits
        self._kept = bytearray()
        self._position = 0
        self._keeping = True

    def part(self, start: int) -> Self:
        """Drop the first bytes."""
        self.peek(start, 0)
        del self._kept[:start]
        return self

    def peek(self, offset: int, size: int) -> bytes:
        """Return bytes from near the beginning, without consuming them."""
        while (missing := offset + size - len(self._kept)) > 0:
            if not (data := self._file.read(min(missing, 2**20))):
                break
            self._kept += data
        return bytes(self._kept[offset : offset + size])

    def read(self, size: int) -> bytes:
        data = bytes(self._kept[self._position : self._position + size])
        if not data:
            try:
                data = self._file.read(size)
            except (KeyboardInterrupt, SystemExit) as stop:
                raise Carried from stop
            if self._keeping:
                self._kept += data
        self._position += len(data)
        return data

    def commit(self) -> None:
        """Stop keeping what is read."""
        self._keeping = False

    def save(self) -> Cursor:
        """Copy everything to a temporary file, for what cannot be read in one pass."""
        file = self._exits.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        file.write(self._kept)
        shutil.copyfileobj(self._file, file)
        return Cursor(file)


def open_binary(source: File, name: str, exits: ExitStack) -> Cursor | Pipe:
    """Return a path or file object as a nameless file; `exits` closes what we open."""
    identity = None
    if isinstance(source, (str, os.PathLike)):
        try:
            source = exits.enter_context(Path(source).open("rb", 0))  # noqa: SIM115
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
        s = os.fstat(source.fileno())
        identity = source.name, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns
    elif isinstance(source, io.TextIOBase) or getattr(source, "closed", False):
        raise AudioError(
            f"The file object for {name} is closed or in text mode. "
            "Open it with mode 'rb', or pass its path."
        )
    seekable = hasattr(source, "seekable") and source.seekable()
    return Cursor(source, identity) if seekable else Pipe(source, exits)
