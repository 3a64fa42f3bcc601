"""Safe writing: one writer at a time, and a file that is either old or new."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO

_PATIENCE_SECONDS = 2.0


def _beside(target: Path, suffix: str) -> Path:
    return target.with_name(f".{target.name}.{suffix}")


def _check_writable(path: Path, target: Path) -> None:
    if not target.parent.is_dir():
        raise FileNotFoundError(
            f"Cannot write {str(path)!r}: there is no folder {str(target.parent)!r}. "
            "Check the path, or make the folder."
        )
    if target.exists() and not target.is_file():
        kind = IsADirectoryError if target.is_dir() else OSError
        raise kind(
            f"Cannot write to {str(path)!r}: it is a folder or a device. "
            "Give the name of a file."
        )
    for place in (target.parent, target):
        if place.exists() and not os.access(place, os.W_OK):
            raise PermissionError(
                f"Cannot write {str(path)!r}: {str(place)!r} is read-only. Change "
                "its permissions, or work on a copy elsewhere."
            )


@contextmanager
def locked(path: Path, on_wait: Callable[[], object] | None = None) -> Iterator[Path]:
    """Wait for other writers, and yield the file that `path` is or links to."""
    from filelock import FileLock, Timeout

    target = Path(os.path.realpath(path))
    _check_writable(path, target)
    place = _beside(target, "lock")
    lock = FileLock(place, mode=0o666)  # Whoever shares the folder has to open it.
    try:
        held = lock.acquire(timeout=_PATIENCE_SECONDS)
    except Timeout:
        if on_wait:
            on_wait()
        held = lock.acquire()
    with held:
        try:
            yield target
        finally:
            # A waiter that gets the deleted file notices, and makes another.
            with suppress(OSError):
                place.unlink()


@contextmanager
def draft_of(target: Path, *, private: bool) -> Iterator[IO[bytes]]:
    """Yield a file that takes the place of the locked `target` once it is whole.

    It keeps the old file's permissions. A new `private` file is its owner's alone.
    """
    # Under one name, the draft that a killed writer left goes with the next write.
    draft = _beside(target, "tmp")
    draft.unlink(missing_ok=True)
    old = target.stat() if target.exists() else None
    opener = partial(os.open, mode=0o600 if old or private else 0o666)
    try:
        with open(draft, "x+b", opener=opener) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if old:
            for owner in ((-1, old.st_gid), (old.st_uid, -1)):
                # Many file systems refuse it, and Windows has no chown.
                with suppress(OSError, AttributeError):
                    os.chown(draft, *owner)
            with suppress(OSError):  # FAT and some shares have no permissions.
                draft.chmod(stat.S_IMODE(old.st_mode))
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def check_replaceable(path: Path, kind: str, is_kind: Callable[[Path], bool]) -> None:
    """Refuse a path that cannot be written, or that holds a file of another kind."""
    target = Path(os.path.realpath(path))
    _check_writable(path, target)
    if target.exists() and target.stat().st_size and not is_kind(target):
        raise FileExistsError(
            f"{str(path)!r} exists and is not {kind}, so it is left as it is. "
            "Give another name, or delete that file first."
        )


def starts_with(*signatures: bytes) -> Callable[[Path], bool]:
    """Return a test of whether a file begins with one of these signatures."""

    def test(path: Path) -> bool:
        with path.open("rb") as file:
            return file.read(max(map(len, signatures))).startswith(signatures)

    return test


@contextmanager
def replacing(
    path: str | os.PathLike[str],
    kind: str,
    is_kind: Callable[[Path], bool],
    *,
    private: bool = False,
) -> Iterator[IO[bytes]]:
    """Yield a binary file that appears at `path`, whole, when the block succeeds.

    Parameters
    ----------
    path : str or path-like
        Where to write. A symbolic link is followed.
    kind : str
        What is written, for the error: such as "a PNG picture".
    is_kind : callable
        Tells from the content of an existing file whether it may be replaced.
    private : bool, default=False
        Whether a new file is readable by its owner alone.
    """
    path = Path(path).expanduser()
    with locked(path) as target:
        check_replaceable(path, kind, is_kind)
        with draft_of(target, private=private) as file:
            yield file
