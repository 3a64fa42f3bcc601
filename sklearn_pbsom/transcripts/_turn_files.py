"""Turns in the files of other programs. Each format escapes for its own reader."""

import csv
import io
import json
import math
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from .._files import replacing
from .._names import check_distinct
from .._text import escaped, listed, protect_cell
from ..datasets._audacity import parse_labels
from ..datasets._common import decimal_mark, parse_seconds, read_text
from ..datasets._table import read_table
from ._spans import Span, as_spans, unlike

TURN_FORMATS = {
    ".rttm": "rttm",
    ".txt": "audacity",
    ".csv": "csv",
    ".json": "json",
    ".jsonl": "jsonl",
}
"""The format of turns that each extension stands for."""

_OWN_CSV = re.compile("(file,)?start,end,speaker,score")
_RTTM_TYPES = re.compile(r"[A-Z][A-Z/_-]+")


def _rttm_word(text: str) -> str:
    """Return one field that readers neither split, unquote nor take for missing."""
    word = re.sub(r'[\s";]', "_", escaped(re.sub(r"\s", "_", text)))
    missing = re.fullmatch(r"(?i)|<na>|#?n/?a|-?nan|null|none|-?1\.#.*", word)
    return f"{word}_" if missing else word


def _rttm(spans: list[Span], recording: str) -> str:
    words: dict[str, str] = {}
    # "a b" and "a_b" have to stay two people, and the second keeps its name.
    names = {str(span.voice) for span in spans}
    for name in sorted(names, key=lambda name: (_rttm_word(name) != name, name)):
        words[name] = unlike(_rttm_word(name), words.values())
    lines = []
    for start, end, _, _, voice in spans:
        name = str(voice)
        # Scorers pass over the field for the spelling, which can hold the exact name.
        exact = "<NA>" if words[name] == name else quote(name, errors="surrogatepass")
        lines.append(
            f"SPEAKER {recording} 1 {start:.3f} "
            f"{round(end, 3) - round(start, 3):.3f} {exact or '<NA>'} <NA> "
            f"{words[name]} <NA> <NA>\n"
        )
    return "".join(lines)


def _audacity(spans: list[Span]) -> str:
    # One pair of quotation marks round a label is read as a spreadsheet's.
    names = (re.sub(r'^".*"$', r'"\g<0>"', escaped(span.voice)) for span in spans)
    return "".join(
        f"{span.start:.6f}\t{span.end:.6f}\t{name}\n"
        for span, name in zip(spans, names, strict=True)
    )


def _table(recordings: dict[str, list[Span]], format: str, with_file: bool) -> str:
    """Write CSV, JSON or JSON lines."""
    fields = ("file",) * with_file + Span._fields
    rows = [
        (f,) * with_file + span for f, spans in recordings.items() for span in spans
    ]
    if format == "csv":
        text = io.StringIO()
        cells = (
            [protect_cell(c) if isinstance(c, str) else c for c in r] for r in rows
        )
        csv.writer(text, lineterminator="\n").writerows([fields, *cells])
        return text.getvalue()
    records = [dict(zip(fields, row, strict=True)) for row in rows]
    if format == "json":
        return json.dumps(records, indent=2) + "\n"
    return "".join(json.dumps(record) + "\n" for record in records)


def _rttm_rows(text: str, name: str) -> Iterator[tuple[str, Span]]:
    for number, line in enumerate(text.split("\n"), 1):
        fields, where = line.split(), f"Line {number} of {name}"
        if not fields or fields[0].startswith((";", "#")):
            continue
        is_turn = fields[0].upper() == "SPEAKER"
        if not 8 <= len(fields) <= 10 or not _RTTM_TYPES.fullmatch(fields[0].upper()):
            raise ValueError(
                f"{where} is not RTTM. Write ten fields without spaces in them, as in "
                "'SPEAKER meeting 1 2.50 4.00 <NA> <NA> ada <NA> <NA>'."
            )
        if is_turn:
            start, length = (parse_seconds(time, ".", where) for time in fields[3:5])
            speaker = fields[7]
            with suppress(UnicodeError):
                exact = unquote(fields[5], errors="surrogatepass")
                # If they differ, somebody has corrected the speaker.
                if _rttm_word(exact).rstrip("_") == speaker.rstrip("_"):
                    speaker = speaker if exact == "<NA>" == fields[5] else exact
            end = round(start + length, 9)
            yield fields[1], Span(start, end, speaker, None, speaker)


def _csv_rows(text: str, name: str) -> Iterator[tuple[str, Any]]:
    rows = read_table(
        text, name, ("start", "end", "speaker"), ("score", "voice", "path")
    )
    mark = decimal_mark(row[c] for row in rows.values() for c in ("start", "end"))
    for where, row in rows.items():
        start, end = (parse_seconds(row[c], mark, where) for c in ("start", "end"))
        try:
            score = float(row.get("score", "").replace(",", ".") or math.nan)
        except ValueError:
            raise ValueError(f"{where}: the score is not a number.") from None
        speaker = unicodedata.normalize("NFC", row["speaker"]) or None
        # A speaker that was typed in counts, whatever the voice was called before.
        voice = speaker or row.get("voice") or None
        yield row.get("path", ""), Span(start, end, speaker, score, voice)


def _json_rows(text: str, name: str, format: str) -> list[tuple[str, Any]]:
    try:
        lines = filter(str.strip, text.split("\n"))
        rows = json.loads(text) if format == "json" else list(map(json.loads, lines))
        if not isinstance(rows, list):
            raise TypeError("not a list")
        turns = [
            Span(
                row["start"],
                row["end"],
                speaker := None if row["speaker"] == "" else row["speaker"],
                None if row.get("score") is None else float(row["score"]),
                row.get("voice") if speaker is None else None,
            )
            for row in rows
        ]
        return [(str(r.get("file", "")), t) for r, t in zip(rows, turns, strict=True)]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise ValueError(
            f"{name} does not hold turns as JSON ({error!r}). Write a list of objects "
            "with 'start', 'end' and 'speaker'."
        ) from None


def _checked_format(format: str | None, path: Path = Path()) -> str:
    chosen = format or TURN_FORMATS.get(path.suffix.lower())
    if chosen is None or chosen not in TURN_FORMATS.values():
        raise ValueError(
            f"{format or path.name!r} is no format of turns. Use one of the extensions "
            f"{', '.join(TURN_FORMATS)}, or set format to "
            f"{', '.join(TURN_FORMATS.values())}."
        )
    return chosen


def _read(path: Path, format: str) -> dict[str, list[Span]]:
    """Return the turns of each recording in a file."""
    text, name = read_text(path), repr(str(path))
    rows: Iterable[tuple[str, Any]]
    if format == "rttm":
        rows = _rttm_rows(text, name)
    elif format == "audacity":
        rows = (("", label) for label in parse_labels(text, name))
    elif format == "csv":
        rows = _csv_rows(text, name)
    else:
        rows = _json_rows(text, name, format)
    recordings: dict[str, list[Any]] = {}
    for key, turn in rows:
        recordings.setdefault(key, []).append(turn)
    try:
        return {key: as_spans(turns) for key, turns in recordings.items()}
    except ValueError as error:
        raise ValueError(f"In {name}: {str(error).partition(';')[0]}.") from None


def _keys_for(recording: str | os.PathLike[str], keys: list[str]) -> list[str]:
    """Return the recordings of a file of turns that a name or a path may mean."""
    wanted = Path(recording)
    for key in (os.fspath(recording), _rttm_word(wanted.stem), wanted.name):
        if key in keys:
            return [key]
    # One path may be relative and the other absolute, so the shorter has to fit.
    return [
        key
        for key in keys
        if all(map(str.__eq__, Path(key).parts[::-1], wanted.parts[::-1]))
    ]


def read_turns(
    path: str | os.PathLike[str],
    *,
    format: str | None = None,
    recording: str | os.PathLike[str] | None = None,
) -> list[Span]:
    """Read turns from RTTM, Audacity labels, CSV, JSON or JSON lines.

    Parameters
    ----------
    path : str or path-like
        The file.
    format : {"rttm", "audacity", "csv", "json", "jsonl"}, default=None
        By default the one that the extension stands for in `TURN_FORMATS`.
    recording : str or path-like, default=None
        Which one to take from a file that has several: its name or its file.

    Returns
    -------
    list of Span
        In the order of the file.
    """
    path = Path(path).expanduser()
    recordings = _read(path, _checked_format(format, path))
    keys = list(recordings)
    if len(keys) > 1 and recording is not None:
        keys = _keys_for(recording, keys)
        if not keys:
            raise ValueError(
                f"{str(path)!r} has no turns of {os.fspath(recording)!r}, only of "
                f"{listed(recordings)}. Check the name."
            )
    if len(keys) > 1:
        raise ValueError(
            f"{str(path)!r} has turns of {len(keys)} recordings: {listed(keys)}. "
            "Choose one of them with `recording`."
        )
    turns = recordings[keys[0]] if keys else []
    check_distinct(turn.voice for turn in turns)
    return turns


def format_turns(
    turns: Iterable[Any],
    format: str,
    *,
    recording: str | os.PathLike[str] = "recording",
) -> str:
    """Return turns as the text of a file.

    Parameters
    ----------
    turns : iterable of turns, or dict
        Objects with `start`, `end` and `speaker`, and perhaps `score` and `voice`,
        or triples. A turn whose `voice` differs from its `speaker` is a stranger's.
        A dict from audio files to their turns gives CSV and JSON the field `file`.
    format : {"rttm", "audacity", "csv", "json", "jsonl"}
        The first two name each voice. The others have the fields of :class:`Span`.
    recording : str or path-like, default="recording"
        The audio file, whose name without the extension goes into RTTM.

    Returns
    -------
    str
        Every line ends with a newline.

    Examples
    --------
    >>> print(format_turns([(0.5, 4, "ada")], "rttm", recording="call.m4a"), end="")
    SPEAKER call 1 0.500 3.500 <NA> <NA> ada <NA> <NA>
    """
    several = isinstance(turns, Mapping)
    given = turns if isinstance(turns, Mapping) else {recording: turns}
    recordings = {os.fspath(file): as_spans(own) for file, own in given.items()}
    if _checked_format(format) == "rttm":
        stems = {_rttm_word(Path(file).stem): own for file, own in recordings.items()}
        if len(stems) < len(recordings):
            raise ValueError(
                "RTTM names a recording by its file name without the extension, and "
                "two of these have the same. Rename one, or write a file for each."
            )
        return "".join(_rttm(spans, stem) for stem, spans in stems.items())
    if format != "audacity":
        return _table(recordings, format, several)
    if len(recordings) > 1:
        raise ValueError("Audacity labels hold one recording. Write a file for each.")
    return "".join(map(_audacity, recordings.values()))


def write_turns(
    turns: Iterable[Any],
    path: str | os.PathLike[str],
    *,
    format: str | None = None,
    recording: str | os.PathLike[str] | None = None,
) -> None:
    """Write turns to a file that :func:`read_turns` reads back.

    The write is atomic, and replaces only a file of turns in the same format.

    Parameters
    ----------
    turns : iterable of turns, or dict
        As for :func:`format_turns`.
    path : str or path-like
        The file.
    format : {"rttm", "audacity", "csv", "json", "jsonl"}, default=None
        By default the one that the extension stands for in `TURN_FORMATS`.
    recording : str or path-like, default=None
        The audio file that RTTM names; by default `path`.
    """
    format = _checked_format(format, Path(path))
    text = format_turns(turns, format, recording=recording or path)
    with replacing(path, *turns_kind(Path(path), format)) as file:
        file.write(text.encode())


def turns_kind(path: Path, format: str | None) -> tuple[str, Callable[[Path], bool]]:
    """Return the name and the test of the files that turns may replace."""
    format = _checked_format(format, path)

    def holds_turns(old: Path) -> bool:
        with suppress(ValueError):
            _read(old, format)
            # A manifest has times and speakers too.
            return format != "csv" or bool(_OWN_CSV.match(read_text(old)))
        return False

    return f"a file of turns as {format}", holds_turns
