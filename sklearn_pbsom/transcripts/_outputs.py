"""Whether a file may be written, asked before the long work that fills it."""

import os
from collections.abc import Callable
from pathlib import Path

from .._files import check_replaceable
from ._report import report_kind
from ._transcript import transcript_kind
from ._turn_files import turns_kind


def check_output(
    path: str | os.PathLike[str], content: str, format: str | None = None
) -> None:
    """Raise now what writing to `path` would raise later.

    Parameters
    ----------
    path : str or path-like
        The file that is to be written.
    content : {"turns", "transcript", "report"}
        For :func:`write_turns`, :meth:`Transcript.save` or :func:`write_report`.
    format : str, default=None
        As for the first two.

    Raises
    ------
    ValueError
        If there is no such format.
    OSError
        If the file cannot be written, or exists and is of another kind.
    """
    kinds: dict[str, Callable[..., tuple[str, Callable[[Path], bool]]]] = {
        "turns": turns_kind,
        "transcript": transcript_kind,
        "report": lambda path, format: report_kind(),
    }
    if content not in kinds:
        raise ValueError(f"content has to be one of {list(kinds)}, got {content!r}.")
    path = Path(path).expanduser()
    check_replaceable(path, *kinds[content](path, format))
