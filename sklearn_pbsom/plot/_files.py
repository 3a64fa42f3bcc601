"""Pictures to files, without losing another file."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from .._files import check_replaceable, replacing, starts_with
from ._canvas import require_matplotlib

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURE_SUFFIXES = (".png", ".pdf", ".svg")
_KIND = "a plot"


def _is_plot(path: Path) -> bool:
    """Tell matplotlib's pictures, which name it, from photographs and documents."""
    is_picture = starts_with(b"\x89PNG", b"%PDF", b"<?xml")(path)
    return is_picture and b"Matplotlib v" in path.read_bytes()


def check_figure_path(path: str | os.PathLike[str]) -> None:
    """Raise now whatever `save_figure` would refuse, before the work for a plot.

    Parameters
    ----------
    path : str or path-like
    """
    require_matplotlib()
    if Path(path).suffix.lower() not in PICTURE_SUFFIXES:
        raise ValueError(
            f"{os.fspath(path)!r} has to end in one of {PICTURE_SUFFIXES}."
        )
    check_replaceable(Path(path).expanduser(), _KIND, _is_plot)


def save_figure(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Write a figure whole or not at all, and over nothing but an earlier plot.

    Parameters
    ----------
    figure : matplotlib Figure
    path : str or path-like
        It ends in .png, .pdf or .svg.
    """
    check_figure_path(path)
    with replacing(path, _KIND, _is_plot) as file:
        figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=150)
