"""Manifests: tables of recordings and their speakers."""

import csv
import io
import math
import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._files import replacing
from .._names import check_distinct
from .._text import protect_cell
from ..audio import Audio, Clip, describe_audio
from ._common import (
    Sample,
    check_order,
    clean_name,
    decimal_mark,
    parse_seconds,
    read_text,
)
from ._table import read_table

_REQUIRED, _OPTIONAL = ("path", "speaker"), ("group", "start", "end")


def _file_key(path: str) -> str:
    """Return what the spellings of one path share, such as relative and absolute."""
    return os.path.normcase(os.path.abspath(path))  # noqa: PTH100 (it folds "..")


def _check_open_rows(samples: list[Sample], rows: dict[str, dict[str, str]]) -> None:
    """Refuse a row that an empty time stretches over another speaker's row."""
    files = defaultdict(list)
    for sample, (where, row) in zip(samples, rows.items(), strict=True):
        clip = _as_clip(sample.audio)
        empty = " and ".join(c for c in ("start", "end") if not row.get(c))
        span = clip.start, clip.end or math.inf, sample.speaker, empty, where
        files[_file_key(str(clip.path))].append(span)
    for spans in files.values():
        if len(spans) == 1 or all(span[3] == "start and end" for span in spans):
            continue
        # In order of their starts, rows overlap those before that end late enough.
        latest: dict[tuple[str, str], tuple[float, str]] = {}
        for start, end, speaker, empty, where in sorted(spans):
            latest = {key: last for key, last in latest.items() if last[0] > start}
            for (other, other_empty), (_, other_where) in latest.items():
                if other != speaker and (empty or other_empty):
                    wide, covered = (where, other) if empty else (other_where, speaker)
                    raise ValueError(
                        f"{wide} has no {empty or other_empty}, and so takes in speech "
                        f"that another row gives to {covered!r}. Fill in the times."
                    )
            key = speaker, empty
            latest[key] = max(latest.get(key, (0.0, "")), (end, where))


def _as_clip(audio: Any) -> Clip:
    return audio if isinstance(audio, Clip) else Clip(audio)


def parse_manifest(text: str, name: str, folder: Path) -> list[Sample]:
    """Return one sample for each row, in order, with paths that start at `folder`."""
    rows = read_table(text, name, _REQUIRED, _OPTIONAL)
    if not rows:
        raise ValueError(f"{name} has a header but no rows. Add one for each clip.")
    mark = decimal_mark(
        row.get(c, "") for row in rows.values() for c in ("start", "end")
    )

    samples = []
    spellings: dict[str, str] = {}
    for where, row in rows.items():
        for column in _REQUIRED:
            if not row[column]:
                raise ValueError(
                    f"{where} has no {column}. Fill it in, or delete the row."
                )
        relative = Path(os.path.expanduser(row["path"].replace("\\", "/")))  # noqa: PTH111 (Path's raises on "~name")
        path = str(folder / relative)
        start, end = (
            parse_seconds(row[column], mark, where) if row.get(column) else None
            for column in ("start", "end")
        )
        check_order(start or 0.0, end, where)
        spelling = spellings.setdefault(_file_key(path), relative.as_posix())
        whole = start is None and end is None
        samples.append(
            Sample(
                path if whole else Clip(path, start or 0.0, end),
                clean_name(row["speaker"]),
                clean_name(row.get("group", "")) or spelling,
            )
        )
    _check_open_rows(samples, rows)
    return samples


def read_manifest(manifest: Path) -> list[Sample]:
    """Return one sample for each row of a file, in order."""
    return parse_manifest(read_text(manifest), repr(str(manifest)), manifest.parent)


def _is_manifest(path: Path) -> bool:
    with suppress(ValueError):
        read_table(read_text(path), "", _REQUIRED, _OPTIONAL)
        return True
    return False


def _absolute(audio: Audio, index: int) -> Clip:
    clip = _as_clip(audio) if isinstance(audio, (str, os.PathLike, Clip)) else None
    if not (clip and isinstance(clip.path, (str, os.PathLike))):
        raise ValueError(
            f"A manifest lists files, and {describe_audio(audio, index)} is not a path "
            "or a Clip of one. Save it as a file first."
        )
    if (clip.track, clip.channel) != (None, None):
        raise ValueError(
            f"A manifest cannot choose {describe_audio(clip)}. Save that as a file."
        )
    return Clip(Path(clip.path).absolute(), clip.start, clip.end)


def write_manifest(
    path: str | os.PathLike[str],
    data: Iterable[Audio],
    target: Iterable[object],
    groups: Iterable[object] | None = None,
) -> None:
    """Write a CSV manifest that :func:`load_speakers` reads back exactly.

    Recordings in or below the manifest's folder get relative paths, so that the
    folder can be moved. The write is atomic, and replaces only another manifest.

    Parameters
    ----------
    path : str or path-like
        The file to write.
    data : iterable of paths and Clips
        The recordings.
    target : iterable of labels
        The speaker of each. They are read back as strings.
    groups : iterable of labels, default=None
        The recording that each is from, for cross-validation.

    Raises
    ------
    ValueError
        If a name or a path would be read back differently, as one with a line break.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     manifest, call = Path(folder, "clips.csv"), Path(folder, "call.wav")
    ...     write_manifest(manifest, [Clip(call, 5, 70)], ["Ada"])
    ...     print(manifest.read_text(encoding="utf-8-sig"), end="")
    path,speaker,start,end
    call.wav,Ada,5.0,70.0
    """
    folder, data = Path(path).expanduser().absolute().parent, list(data)
    clips = [_absolute(audio, index) for index, audio in enumerate(data)]
    files = [Path(str(clip.path)) for clip in clips]
    places = [f.relative_to(folder) if f.is_relative_to(folder) else f for f in files]
    columns = {
        "path": ["./" * str(p).startswith(("~", " ")) + p.as_posix() for p in places],
        "speaker": list(map(str, target)),
    }
    if groups is not None:
        columns["group"] = list(map(str, groups))
    if any(isinstance(audio, Clip) for audio in data):
        columns["start"] = [
            repr(float(a.start)) if isinstance(a, Clip) else "" for a in data
        ]
        columns["end"] = [
            "" if c.end in (None, math.inf) else repr(float(c.end or 0)) for c in clips
        ]
    if len(lengths := {len(cells) for cells in columns.values()}) > 1:
        raise ValueError(
            f"data, target and groups have the lengths {sorted(lengths)}. "
            "Give one label for each recording."
        )
    check_distinct(columns["speaker"])

    text = io.StringIO()
    rows = zip(*(map(protect_cell, cells) for cells in columns.values()), strict=True)
    csv.writer(text, lineterminator="\n").writerows([list(columns), *rows])
    samples = parse_manifest(text.getvalue(), "the new manifest", folder)
    read_back: dict[str, tuple[list[str], list[Any]]] = {
        "path": (list(map(str, files)), [_as_clip(s.audio).path for s in samples]),
        "speaker": (columns["speaker"], [s.speaker for s in samples]),
        "group": (columns.get("group", []), [s.group for s in samples]),
    }
    for column, (given, read) in read_back.items():
        for one, other in zip(given, read, strict=False):
            if one != other:
                raise ValueError(
                    f"The {column} {one!a} would be read from a manifest as {other!a}. "
                    "Rename it; for names, clean_name gives the form that is read."
                )
    with replacing(path, "a manifest", _is_manifest) as file:
        file.write(text.getvalue().encode("utf-8-sig"))  # Excel needs the mark.
