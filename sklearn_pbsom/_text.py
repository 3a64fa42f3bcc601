"""Users' text, kept harmless in terminals and spreadsheets, and named in messages."""

import re
from collections.abc import Iterable

# Control characters, line breaks, bidirectional overrides and undecodable bytes.
_UNSAFE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# Text that already looks protected gets one more apostrophe, so that it can be undone.
_FORMULA = re.compile(r"'*\s*[-+=@]")


def escaped(text: object) -> str:
    """Spell out the characters that a terminal would act on."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def protect_cell(text: str) -> str:
    """Return a cell of a CSV file that no spreadsheet runs as a formula."""
    return f"'{escaped(text)}" if _FORMULA.match(text) else escaped(text)


def restore_cell(cell: str) -> str:
    """Take off the apostrophe that `protect_cell` put on."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def counted(number: int, noun: str) -> str:
    """Return such as '1 clip' or '2,000 clips'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[object], most: int = 5) -> str:
    """Return the first few names, quoted."""
    quoted = [repr(str(name)) for name in names]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more
