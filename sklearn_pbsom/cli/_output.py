"""Results on stdout and messages on stderr, in which a user's text stays text."""

import csv
import io
import json
import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum, IntEnum, auto
from typing import Any, Self

# Control characters, line breaks, bidirectional overrides and undecodable bytes.
_UNSAFE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA = re.compile(r"\s*[-+=@]")


class ExitCode(IntEnum):
    """Why a command did not exit with 0."""

    REJECTED = 1
    ERROR = 2
    SOME_FAILED = 3
    BROKEN_PIPE = 141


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


def escaped(text: object) -> str:
    """Spell out the characters that a terminal would act on."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def counted(number: int, noun: str) -> str:
    """Return such as '1 clip' or '2,000 clips'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[object], most: int = 5) -> str:
    """Return the first few names, quoted."""
    quoted = [repr(str(name)) for name in names]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def _paragraph(text: str, on_terminal: bool) -> str:
    if not on_terminal:
        return escaped(text)
    width = shutil.get_terminal_size().columns - 1
    return textwrap.fill(
        escaped(text), width, break_long_words=False, break_on_hyphens=False
    )


def say(text: str) -> None:
    """Print a paragraph of the result, for people."""
    print(_paragraph(text, sys.stdout.isatty()))


def tell(text: str) -> None:
    """Print a message on stderr."""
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

    lines = [list(columns), *([escaped(cell) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (
            format(cell, f"{side}{width - cell_len(cell) + len(cell)}")
            for cell, side, width in zip(line, columns.values(), widths, strict=True)
        )
        print("  ".join(cells).rstrip())


def csv_cell(value: object) -> object:
    """Return a cell that no spreadsheet runs as a formula."""
    if not isinstance(value, str):
        return value
    return f"'{escaped(value)}" if _FORMULA.match(value) else escaped(value)


def print_records(
    form: Format, fields: Sequence[str], records: Iterable[Mapping[str, Any]]
) -> None:
    """Print each record as soon as it comes, as a line of JSON or of CSV."""
    if form is Format.CSV:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        # Unquoted, a semicolon would start a new cell in many countries.
        writer = csv.writer(
            sys.stdout, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n"
        )
        print(",".join(fields))
    for record in records:
        if form is Format.CSV:
            writer.writerow(csv_cell(record[field]) for field in fields)
        else:
            print(json.dumps({field: record[field] for field in fields}))
        sys.stdout.flush()
