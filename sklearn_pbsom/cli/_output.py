"""Results on stdout and messages on stderr, in which a user's text stays text."""

import csv
import io
import json
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from enum import Enum, IntEnum, auto
from typing import Any, Self

from .._text import escaped, protect_cell


class ExitCode(IntEnum):
    """Why a command did not exit with 0."""

    REJECTED = 1
    ERROR = 2
    SOME_FAILED = 3
    BROKEN_PIPE = 141


class StdoutError(Exception):
    """The result cannot be printed. Its cause says why."""


class Format(Enum):
    """How results are printed."""

    TABLE = auto()
    JSON = auto()
    CSV = auto()

    @classmethod
    def chosen(cls, as_json: bool, as_csv: bool) -> Self:
        """Return the format that the options ask for."""
        if as_json and as_csv:
            raise ValueError("Give only one of --json and --csv.")
        return cls["JSON" if as_json else "CSV" if as_csv else "TABLE"]

    def note(self, text: str) -> None:
        """Print a remark under a table, or on stderr beside data."""
        (say if self is Format.TABLE else tell)(text)


def _paragraph(text: str, on_terminal: bool) -> str:
    if not on_terminal:
        return escaped(text)
    width = shutil.get_terminal_size().columns - 1
    return textwrap.fill(
        escaped(text), width, break_long_words=False, break_on_hyphens=False
    )


def show(text: str = "", end: str = "\n") -> None:
    """Print part of the result at once. Nothing else writes to stdout."""
    try:
        print(text, end=end, flush=True)
    except OSError as error:
        raise StdoutError from error


def show_data(text: str) -> None:
    """Print lines for another program, in UTF-8 whatever the locale is."""
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding != "utf-8":
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    show(text, end="")


def say(text: str) -> None:
    """Print a paragraph of the result, for people."""
    show(_paragraph(text, sys.stdout.isatty()))


def tell(text: str) -> None:
    """Print a message on stderr, if that can be written."""
    with suppress(OSError):
        print(_paragraph(text, sys.stderr.isatty()), file=sys.stderr)


def report_error(error: BaseException) -> None:
    """Print an error without its traceback."""
    text = " ".join(str(error).split("\n")) or type(error).__name__
    if isinstance(error, OSError) and error.strerror:
        text = error.strerror + (f": {error.filename!r}." if error.filename else ".")
    tell(f"Error: {text}")


def print_table(columns: Mapping[str, str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned, uncut columns; `columns` maps each heading to "<" or ">"."""
    from rich.cells import cell_len

    lines = [list(columns), *([escaped(text) for text in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (
            format(text, f"{side}{width - cell_len(text) + len(text)}")
            for text, side, width in zip(line, columns.values(), widths, strict=True)
        )
        show("  ".join(cells).rstrip())


def _csv_line(cells: Iterable[object]) -> str:
    line = io.StringIO()
    # Unquoted, a semicolon would start a new cell in many countries.
    writer = csv.writer(line, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(protect_cell(x) if isinstance(x, str) else x for x in cells)
    return line.getvalue()


def print_records(
    form: Format,
    fields: Sequence[str],
    records: Iterable[Mapping[str, Any]],
    header: bool = True,
) -> None:
    """Print each record as soon as it comes, as a line of JSON or of CSV."""
    if form is Format.CSV and header:
        show(",".join(fields))
    for record in records:
        if form is Format.CSV:
            show_data(_csv_line(record.get(field) for field in fields))
        else:
            show(json.dumps({field: record[field] for field in fields}))


def clock(seconds: float) -> str:
    """Return such as 1:02:03.45."""
    minutes, hundredths = divmod(round(100 * seconds), 6000)
    return f"{minutes // 60}:{minutes % 60:02}:{hundredths / 100:05.2f}"


def cell(value: object, style: str) -> str:
    """Format a value for a table, in which None is blank."""
    return "" if value is None else format(value, style)
