"""Speakers' names that a reader cannot tell apart."""

import re
import unicodedata
from collections.abc import Iterable

# Joiners, fillers, variation selectors and the blank Braille cell: none is of the
# category "format", and none shows.
_BLANK_MARKS = re.compile(
    "[\u034f\u115f\u1160\u180b-\u180f\u2800\ufe00-\ufe0f\U000e0100-\U000e01ef]"
)


def name_key(name: str) -> str:
    """Return what is left of a name without case, Unicode form and invisible marks."""
    text = " ".join(_BLANK_MARKS.sub("", unicodedata.normalize("NFKD", name)).split())
    shown = "".join(c for c in text if unicodedata.category(c) not in ("Cf", "Cc"))
    return " ".join(unicodedata.normalize("NFKD", shown.casefold()).split())


def check_distinct(names: Iterable[object], known: Iterable[object] = ()) -> None:
    """Refuse a name that looks like another of `names`, or one of `known`, but is not.

    Labels that are not strings pass, and so do those that are among `known`.
    """
    settled = {str(name): None for name in known if isinstance(name, str)}
    new = [n for n in dict.fromkeys(names) if isinstance(n, str) and n not in settled]
    if not new:
        return
    seen = {name_key(name): name for name in settled}
    for name in map(str, new):
        other = seen.setdefault(name_key(name), name)
        if other != name:
            show = repr if other.lower() == name.lower() else ascii
            raise ValueError(
                f"The names {show(name)} and {show(other)} differ only by case, "
                "Unicode form or invisible characters. Spell them alike if they are "
                "one person, and else make them clearly different."
            )
