"""Users' names as text that matplotlib draws as it stands."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_JOINERS = "\u200c\u200d"  # Invisible, but part of Persian and Indic spelling.


def _visible(character: str) -> str:
    is_space = unicodedata.category(character) == "Zs"
    if character.isprintable() or is_space or character in _JOINERS:
        return character
    return ascii(character)[1:-1]


def _told_apart(labels: list[str]) -> list[str]:
    """Give their number in the list to labels that are alike."""
    counts = Counter(labels)
    return [
        f"{text} ({number})" if counts[text] > 1 else text
        for number, text in enumerate(labels, 1)
    ]


def labels_of(names: Iterable[object], width: int = 32) -> list[str]:
    """Return one line of at most about `width` characters for each name.

    Control characters are spelled out. A long name loses its middle.
    Draw the labels with the properties from `literal`.
    """
    whole = ["".join(map(_visible, str(name))) for name in names]
    half = (width - 1) // 2
    labels = _told_apart(
        [t if len(t) <= width else f"{t[:half]}…{t[-half:]}" for t in whole]
    )
    # Dollars would start mathematics, and legends skip what starts with "_".
    return [
        "\u200b" * text.startswith("_") + text.replace("$", r"\$") for text in labels
    ]


def label_of(name: object, width: int = 32) -> str:
    """Return the label of a single name."""
    return labels_of([name], width)[0]


@cache
def _family_with(character: str) -> str | None:
    """Find an installed font that can draw a character."""
    from matplotlib.font_manager import fontManager, get_font

    for entry in fontManager.ttflist:
        is_plain = entry.style == "normal" and not entry.name.startswith("Last Resort")
        try:
            if is_plain and get_font(entry.fname).get_char_index(ord(character)):
                return str(entry.name)
        except (OSError, RuntimeError):  # Removed since it was listed, or unreadable.
            continue
    return None


def literal(labels: Iterable[str]) -> dict[str, Any]:
    """Return text properties for labels: no TeX, and fonts for their scripts."""
    from matplotlib import rcParams
    from matplotlib.font_manager import FontProperties, findfont, get_font

    font = get_font(findfont(FontProperties()))
    missing = {c for text in labels for c in text if not font.get_char_index(ord(c))}
    fallbacks = sorted({family for c in missing if (family := _family_with(c))})
    families = [*rcParams["font.family"], *fallbacks]
    # Parsing is what turns the escaped dollars back.
    return {"usetex": False, "parse_math": True, "fontfamily": families}


def add_legend(ax: Axes, loc: Any = "best") -> None:
    """List the labelled artists, if any; beside the axes where they are many."""
    handles, labels = ax.get_legend_handles_labels()
    labels = _told_apart(labels)
    if not labels:
        return
    if len(labels) <= 8:
        legend = ax.legend(handles, labels, loc=loc, fontsize="small")
    else:
        ax.set_anchor("E")  # Or the layout leaves too little room beside square axes.
        legend = ax.legend(
            handles,
            labels,
            loc="center left",
            bbox_to_anchor=(1.03, 0.5),
            fontsize="small" if len(labels) <= 20 else "xx-small",
            labelspacing=0.1,
            ncols=-(-len(labels) // 44),
        )
    properties = literal(labels)
    for text in legend.get_texts():
        text.set(**properties)


def add_title(ax: Axes, name: object) -> None:
    """Put a name over the axes, unless it is None."""
    if name is not None:
        label = label_of(name, 48)
        ax.set_title(label, **literal([label]))
