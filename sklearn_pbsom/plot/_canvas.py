"""Figures and axes. matplotlib is imported when something is drawn."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Array: TypeAlias = NDArray[Any]


def require_matplotlib() -> None:
    """Say how to install matplotlib, before any work is done for a plot."""
    if find_spec("matplotlib") is None:
        raise ImportError(
            "Plots need matplotlib. Install it with: python -m pip install matplotlib"
        )


def check_option(value: object, name: str, options: Collection[str]) -> None:
    """Refuse a value that is not one of the options."""
    if not (isinstance(value, str) and value in options):
        raise ValueError(f"{name} must be one of {list(options)}, got {value!r}.")


def _new_figure(size: tuple[float, float] | None) -> Figure:
    require_matplotlib()
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="constrained")


def axes_or_new(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    """Return `ax`, or the axes of a new figure of `size` inches."""
    return _new_figure(size).add_subplot() if ax is None else ax


def panels(
    ax: Axes | Sequence[Axes] | None, n_panels: int, aspect: float
) -> list[Axes]:
    """Return axes for panels that are `aspect` times as high as wide.

    A single `ax` is divided among them, and a sequence holds one for each.
    """
    n_columns = min(math.ceil(math.sqrt(1.5 * n_panels * aspect)), n_panels)
    n_rows = math.ceil(n_panels / n_columns)
    n_columns = math.ceil(n_panels / n_rows)
    if ax is None:
        width = min(max(8 / n_columns, 1.6), 4.5, 6 / aspect)
        size = n_columns * width + 1.2, max(n_rows * (width * aspect + 0.4), 2)
        figure = _new_figure(size)
        grid = figure.add_gridspec(n_rows, n_columns)
        return [figure.add_subplot(grid[i]) for i in range(n_panels)]

    given: list[Axes] = np.ravel(np.array(ax, dtype=object)).tolist()
    if len(given) == n_panels:
        return given
    area = given[0].get_subplotspec() if len(given) == 1 else None
    if area is None:
        raise ValueError(
            f"There are {n_panels} panels to draw and {len(given)} axes. Give one "
            "for each panel, or a single subplot to divide."
        )
    given[0].set_axis_off()
    cells = area.subgridspec(n_rows, n_columns)
    return [given[0].figure.add_subplot(cells[i]) for i in range(n_panels)]


def line_style(defaults: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """Lay a user's line properties over ours; `lw` replaces `linewidth`."""
    from matplotlib.cbook import normalize_kwargs
    from matplotlib.lines import Line2D

    return defaults | normalize_kwargs(given, Line2D)


def count_on_x(ax: Axes) -> None:
    """Put the ticks of the x-axis on whole numbers."""
    from matplotlib.ticker import MaxNLocator

    ax.xaxis.set_major_locator(
        MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
    )
