"""One writer at a time, and a file that is either old or new."""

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
            f"Cannot write a model to {str(path)!r}: it is a folder or a device. "
            "Give the name of a file, such as 'voices.pbsom'."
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
def replacing(target: Path) -> Iterator[IO[bytes]]:
    """Yield a file that takes the place of the locked `target` once it is whole."""
    # Under one name, the draft that a killed writer left goes with the next write.
    draft = _beside(target, "tmp")
    draft.unlink(missing_ok=True)
    old = target.stat() if target.exists() else None
    opener = partial(os.open, mode=0o600 if old else 0o666)
    try:
        with open(draft, "xb", opener=opener) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if old:
            for owner in ((-1, old.st_gid), (old.st_uid, -1)):
                with suppress(PermissionError, AttributeError):  # Windows has no chown.
                    os.chown(draft, *owner)
            draft.chmod(stat.S_IMODE(old.st_mode))
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
