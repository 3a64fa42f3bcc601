"""The zip of one JSON document and some .npy files, and its limits."""

import json
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeAlias
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from numpy.lib import format as npy
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

DOCUMENT = "model.json"
PLAIN_KINDS = "biufUS"
MAX_BYTES = 2**33
MAX_DOCUMENT_BYTES = 2**28
# We do not compress. A file that was zipped again may inflate to this many times its
# size, plus the allowance.
MAX_INFLATION, INFLATION_ALLOWANCE = 20, 2**24

_OLD_BACKGROUND = "background.views.length.npy"  # First in one of release 0.1.0.
_ZIP_START = b"PK\x03\x04"
_FIRST_NAME_AT = 30  # Bytes of a zip member's header before its name.


class ModelFileError(ValueError):
    """A file that is foreign, damaged, too large or from a newer release."""


def _stack_name(number: int) -> str:
    return f"arrays/{number}.npy"


def _check_limits(path: Path, total: int, document: int) -> None:
    for size, limit, part in (
        (total, MAX_BYTES, "the model"),
        (document, MAX_DOCUMENT_BYTES, "the JSON"),
    ):
        if size > limit:
            raise ModelFileError(
                f"{str(path)!r} is too large: {part} takes {size / 2**20:,.0f} MB, "
                f"and the limit is {limit >> 20:,} MB. Check that it is the right "
                "file, or share the speakers among several models."
            )


def write_archive(
    file: IO[bytes], path: Path, document: Any, stacks: list[list[Array]]
) -> None:
    """Write to `file`, which errors call `path`. Equal models give equal bytes."""
    text = json.dumps(document, allow_nan=False, separators=(",", ":")).encode()
    sizes = [len(stack) * stack[0].nbytes for stack in stacks]
    # The headers of a member, in the zip and in itself, take under 1 kB.
    _check_limits(path, len(text) + sum(sizes) + 1024 * (len(sizes) + 1), len(text))
    with ZipFile(file, "w") as archive:
        archive.writestr(ZipInfo(DOCUMENT), text)
        for number, (stack, size) in enumerate(zip(stacks, sizes, strict=True)):
            info = ZipInfo(_stack_name(number))
            info.file_size = size  # Decides whether the member needs 64-bit sizes.
            header = {
                "descr": stack[0].dtype.str,
                "fortran_order": False,
                "shape": (len(stack), *stack[0].shape),
            }
            with archive.open(info, "w") as member:
                npy.write_array_header_1_0(member, header)
                for array in stack:
                    member.write(array.tobytes())


def looks_like_model(path: Path) -> bool:
    """Tell whether a file begins as a model does, even if it is damaged further on."""
    with path.open("rb") as file:
        start = file.read(_FIRST_NAME_AT + len(_OLD_BACKGROUND))
    names = DOCUMENT.encode(), _OLD_BACKGROUND.encode()
    return start.startswith(_ZIP_START) and start.startswith(names, _FIRST_NAME_AT)


def foreign(path: Path, kind: str = "") -> ModelFileError:
    """Return the error for a file that is something else."""
    return ModelFileError(
        f"{str(path)!r} is not a sklearn_pbsom model file{kind}. Give a file that "
        "save or 'pbsom enroll' wrote."
    )


@contextmanager
def open_archive(path: Path) -> Iterator[ZipFile]:
    """Open a model file within the limits; report any fault in the block as damage."""
    if path.is_dir():
        raise foreign(path, ", but a folder")
    if not path.exists():
        raise FileNotFoundError(
            f"There is no model file {str(path)!r}. Check the path, or make one with "
            "save or 'pbsom enroll'."
        )
    if not path.is_file():
        raise foreign(path, ", but a pipe or a device")
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        _check_limits(path, size, 0)
        start = file.read(len(_ZIP_START))
        if start != _ZIP_START:
            kinds = {b"": ": it is empty", b"\x80": ": it looks like a pickle"}
            raise foreign(path, kinds.get(start[:1], ""))
        try:
            with ZipFile(file) as archive:
                _check_members(archive, path, size)
                yield archive
        except (ModelFileError, MemoryError, ImportError):
            raise
        except Exception as error:  # Four parsers, each with errors of its own.
            cause = (
                "it is cut short" if "not a zip" in str(error) else f"{error!s:.200}"
            )
            cause = f"it lacks {cause}" if isinstance(error, KeyError) else cause
            raise ModelFileError(
                f"The model file {str(path)!r} is damaged ({cause}). Copy it again "
                "from its source, or make the model again."
            ) from error


def _check_members(archive: ZipFile, path: Path, size: int) -> None:
    """Check the declared sizes, past which `ZipFile` reads nothing."""
    members = archive.infolist()
    total = sum(member.file_size for member in members)
    first = [m for m in members if m.filename in (DOCUMENT, _OLD_BACKGROUND)]
    if not first:
        raise foreign(path)
    _check_limits(path, total, max(member.file_size for member in first))
    if total > MAX_INFLATION * size + INFLATION_ALLOWANCE:
        raise ModelFileError(
            f"{str(path)!r} is too large: its {size:,} bytes would inflate to "
            f"{total:,}, past the limit of {MAX_INFLATION} times. Use the file as "
            "save wrote it, uncompressed."
        )
    if any(m.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for m in members):
        raise ValueError("it is compressed by another method than deflate")


def read_document(archive: ZipFile) -> Any:
    """Return the parsed JSON."""
    with archive.open(DOCUMENT) as member:
        # A plain `read()` would inflate all there is before it looks at the size.
        return json.loads(member.read(archive.getinfo(DOCUMENT).file_size + 1))


def read_array(archive: ZipFile, name: str) -> Array:
    """Return an array, which is allocated only once its header fits its member."""
    with archive.open(name) as member:
        if npy.read_magic(member) != (1, 0):
            raise ValueError(f"{name} is not .npy version 1")
        shape, _, dtype = npy.read_array_header_1_0(member)
        if dtype.kind not in PLAIN_KINDS or not dtype.itemsize:
            raise ValueError(f"{name} is not plain numbers or text")
        size = member.tell() + math.prod(shape) * dtype.itemsize
        if size != archive.getinfo(name).file_size:
            raise ValueError(f"{name} is not as long as its header says")
        member.seek(0)
        return npy.read_array(member, allow_pickle=False)


def read_stacks(archive: ZipFile, n_stacks: int) -> list[Array]:
    """Return the stacks of arrays."""
    return [read_array(archive, _stack_name(number)) for number in range(n_stacks)]
