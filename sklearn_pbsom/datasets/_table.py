"""Tables of speakers and times, as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress

from .._text import restore_cell

_SEPARATORS = ",;\t|"
_MAX_TITLE_LINES = 100
# The headings of each column, the preferred one first, without case or punctuation.
_HEADINGS = {
    "path": ("path", "filepath", "file", "filename", "audio"),
    "speaker": ("speaker", "speakername", "speakerid"),
    "group": ("group", "groups", "recording", "session"),
    "start": ("start", "starttime", "begin", "begintime"),
    "end": ("end", "endtime", "stop", "stoptime"),
    "score": ("score",),
    "voice": ("voice",),
}
_SECONDS_UNIT = r"(?:in)?(?:s|secs?|seconds|h*m+ss+(?:ms|f+)?)?"
# Words in the heading of a column that may hold the start, the end or the length.
_START_WORDS = r"start|begin|onset|offset|tmin|\bfrom\b"
_END_WORDS = r"\bt?end|stop|finish|offset|tmax|until|\bto\b"
_LENGTH_WORDS = r"\b(dur|len)"
# Dates and telephone numbers are longer.
_TIME = re.compile(r"\d{1,7}([:.,]\d+){0,3} ?m?s?")


def _columns(header: list[str]) -> dict[str, list[int]]:
    """Find the places of the columns that we know."""
    keys = [re.sub(r"[\W_]", "", cell.casefold()) for cell in header]
    columns: dict[str, list[int]] = {}
    for column, headings in _HEADINGS.items():
        unit = _SECONDS_UNIT if column in ("start", "end") else ""
        for heading in headings:
            places = [i for i, k in enumerate(keys) if re.fullmatch(heading + unit, k)]
            if places:
                columns.setdefault(column, places)
    return columns


def _listed(columns: tuple[str, ...]) -> str:
    return f"{', '.join(map(repr, columns[:-1]))} and {columns[-1]!r}"


def _find_header(
    lines: list[str], name: str, required: tuple[str, ...], optional: tuple[str, ...]
) -> tuple[int, str, list[str]]:
    """Return the header's line number, the separator and the header's cells."""
    for number, line in enumerate(lines[:_MAX_TITLE_LINES], 1):
        for separator in _SEPARATORS:
            with suppress(csv.Error):
                reader = csv.reader([line], delimiter=separator, skipinitialspace=True)
                header = next(reader)
                if set(required) <= _columns(header).keys():
                    return number, separator, header
    raise ValueError(
        f"{name} has no header row with the columns {_listed(required)}. Add one "
        f"above the rows; the columns {_listed(optional)} are optional."
    )


def _check_header(
    header: list[str], name: str, wanted: tuple[str, ...]
) -> dict[str, int]:
    columns = {c: places for c, places in _columns(header).items() if c in wanted}
    for column, places in columns.items():
        if len(places) > 1:
            raise ValueError(
                f"{name} has {len(places)} columns for {column!r}. Keep one of them."
            )
    return {column: places[0] for column, places in columns.items()}


def _check_unread_times(
    header: list[str], columns: dict[str, int], table: list[list[str]], name: str
) -> None:
    """Refuse times that we would pass over: a speaker would get others' speech."""
    lacking = [column for column in ("start", "end") if column not in columns]
    if not lacking:
        return
    words = [_START_WORDS if column == "start" else _END_WORDS for column in lacking]
    words += [_LENGTH_WORDS] if len(lacking) == 1 else []
    # In any language, a whole file with several speakers calls for times.
    turns = {(row[columns["path"]], row[columns["speaker"]]) for row in table}
    shared = len(lacking) == 2 and len({path for path, _ in turns}) < len(turns)
    for place, heading in enumerate(header):
        spaced = re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", heading)
        if (
            place not in columns.values()
            and (shared or re.search("|".join(words), spaced, re.I))
            and any(_TIME.fullmatch(row[place]) for row in table)
        ):
            raise ValueError(
                f"{name} seems to have times in the column {heading.strip()!r}. Give "
                "them in the columns 'start' and 'end', as seconds or h:mm:ss. If they "
                "are something else, delete the column."
            )


def _rows(
    lines: list[str], header_line: int, separator: str, header: list[str], name: str
) -> Iterator[tuple[str, list[str]]]:
    """Yield each row that is not blank: where it stands, and a cell for each column."""
    reader = csv.reader(lines[header_line:], delimiter=separator, skipinitialspace=True)
    while True:
        where = f"Line {header_line + reader.line_num + 1} of {name}"
        try:
            cells = next(reader, None)
        except csv.Error as error:
            raise ValueError(f"{where}: {error}. Check its quotation marks.") from None
        if cells is None:
            return
        if cells == header or not "".join(cells).strip():
            continue
        if "".join(cells[len(header) :]).strip():
            raise ValueError(
                f"{where} has {len(cells)} cells, and the header has {len(header)}. "
                f"Put quotation marks round any cell that holds {separator!r}."
            )
        if any("\n" in cell.strip() and separator in cell for cell in cells):
            raise ValueError(
                f"{where} has a quotation mark that takes in the rows below. Close it."
            )
        yield (
            where,
            [cell.strip() for cell in cells] + [""] * (len(header) - len(cells)),
        )


def read_table(
    text: str, name: str, required: tuple[str, ...], optional: tuple[str, ...]
) -> dict[str, dict[str, str]]:
    """Return the known cells of each row, under the words for where the row stands."""
    lines = io.StringIO(text).readlines()
    header_line, separator, header = _find_header(lines, name, required, optional)
    columns = _check_header(header, name, required + optional)
    table = dict(_rows(lines, header_line, separator, header, name))
    _check_unread_times(header, columns, list(table.values()), name)
    return {
        where: {column: restore_cell(cells[place]) for column, place in columns.items()}
        for where, cells in table.items()
    }
