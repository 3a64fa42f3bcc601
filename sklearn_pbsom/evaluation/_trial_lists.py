"""Trial lists of VoxCeleb and Kaldi, and the audio that their ids stand for."""

import csv
import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from .._text import listed
from ..datasets import find_audio
from ..datasets._common import read_text

_WORDS = {"target": True, "nontarget": False, "tgt": True, "imp": False}
_DIGITS = {"1": True, "0": False, "1.0": True, "0.0": False}


class TrialList(NamedTuple):
    """Pairs of recordings to compare.

    Attributes
    ----------
    pairs : list of (str, str)
        The enrollment's id and the test's, as the list spells them.
    targets : list of bool, or None
        Whether each pair is one person, if the list says so.
    audio : dict
        For each id the list of its recordings: several where it is a speaker's.
    """

    pairs: list[tuple[str, str]]
    targets: list[bool] | None
    audio: dict[str, list[str]]


def _lines(path: Path) -> Iterator[tuple[str, str]]:
    """Yield where each line stands and its text, without blank lines and comments."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if (text := line.strip()).strip(",; \t") and text.split()[0].strip("#"):
            yield f"Line {number} of {str(path)!r}", text


def _cells(line: str) -> list[str]:
    """Split at white space or, as a spreadsheet saves it, at one of its separators."""
    cells = line.split()
    if len(cells) in (2, 3) and not any(mark in line for mark in ',;"\t'):
        return cells
    for separator in "\t;, ":
        row = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        if len(found := [cell.strip() for cell in row if cell.strip()]) in (2, 3):
            mixed = separator == "\t" and len(found) == 2 and len(cells) == 3
            labelled = cells[0] in _DIGITS or cells[-1].lower() in _WORDS | _DIGITS
            return cells if mixed and labelled else found
    return cells


def _trial(where: str, line: str) -> tuple[tuple[str, str], bool | None]:
    match _cells(line):
        case [first, second]:
            return (first, second), None
        case [first, second, label] if label.lower() in _WORDS:
            return (first, second), _WORDS[label.lower()]
        case [label, first, second] if label in _DIGITS and second not in _DIGITS:
            return (first, second), _DIGITS[label]
        case [first, second, label] if label in _DIGITS and first not in _DIGITS:
            return (first, second), _DIGITS[label]
    raise ValueError(
        f"{where} is not a trial: {line[:80]!r}. Write '1 FILE FILE' or '0 FILE FILE' "
        "as VoxCeleb does, 'ID ID target' or 'ID ID nontarget' as Kaldi does, or only "
        "the two recordings. Put a name with spaces in double quotes, and '# ' before "
        "a heading."
    )


def _kaldi_table(path: Path) -> dict[str, str]:
    table: dict[str, str] = {}
    for where, line in _lines(path):
        key, *rest = line.split(None, 1)
        if not rest or table.setdefault(key, rest[0]) != rest[0]:
            raise ValueError(f"{where}: give the id {key!r} one entry, after a space.")
    return table


def _through_scp(scp: Path) -> Callable[[str], list[str]]:
    """Look ids up in a wav.scp, and those of speakers in the spk2utt beside it."""
    files, spk2utt = _kaldi_table(scp), scp.with_name("spk2utt")
    speakers = _kaldi_table(spk2utt) if spk2utt.is_file() else {}

    def file_of(key: str) -> str:
        if key not in files:
            raise ValueError(
                f"The id {key!r} is not in {str(scp)!r}. Give the wav.scp that lists "
                "all recordings of the trials, one file for each id."
            )
        if files[key].endswith("|"):
            raise ValueError(
                f"{str(scp)!r} has a command for {key!r}, and commands are never run. "
                "Put the path of the recording there; it may have any audio format."
            )
        # Kaldi's paths start at the working directory.
        entry = Path(files[key].strip('"').replace("\\", "/"))
        return str(entry if entry.exists() else scp.parent / entry)

    def find(key: str) -> list[str]:
        own = [key] if key in files else speakers.get(key, key).split()
        return [file_of(one) for one in own]

    return find


def _through_folder(folder: Path) -> Callable[[str], list[str]]:
    """Take ids for paths below a folder, or for the names of the files there."""

    @cache
    def by_name() -> dict[str, set[str]]:
        index = defaultdict(set)
        for file in find_audio(folder):
            bare = PurePosixPath(*Path(file).relative_to(folder).parts).with_suffix("")
            for name in (str(bare), "-".join(bare.parts), bare.name):
                index[name].add(file)
        return index

    def find(key: str) -> list[str]:
        name = key.replace("\\", "/")
        if (path := folder / name).is_file():
            return [str(path)]
        found = sorted(by_name().get(name, ()))
        if len(found) > 1:
            raise ValueError(
                f"The id {key!r} fits several files: {listed(found, 3)}. Give its path "
                "below the folder, or a wav.scp."
            )
        if found := found or (find_audio(path) if path.is_dir() else []):
            return found
        raise ValueError(
            f"There is no recording for {key!r} in {str(folder)!r}. Give the folder "
            "that holds the audio, or a wav.scp, as `audio` (--audio)."
        )

    return find


def load_trials(
    path: str | os.PathLike[str], audio: str | os.PathLike[str] | None = None
) -> TrialList:
    """Read a trial list, and find its recordings without decoding them.

    Parameters
    ----------
    path : str or path-like
        Lines of ``1 FILE FILE`` (VoxCeleb), ``ID ID target`` (Kaldi) or two recordings.
    audio : str or path-like, default=None
        A folder with the recordings, a Kaldi ``wav.scp``, or a folder with one. By
        default the folder of the list. Commands in a ``wav.scp`` are never run.

    Returns
    -------
    TrialList
    """
    path = Path(path).expanduser()
    trials = {where: _trial(where, line) for where, line in _lines(path)}
    if not trials:
        raise ValueError(f"There are no trials in {str(path)!r}.")
    unlabelled = [where for where, (_, target) in trials.items() if target is None]
    if 0 < len(unlabelled) < len(trials):
        raise ValueError(
            f"{unlabelled[0]} does not say whether it is a target. Label every trial, "
            "or none."
        )
    place = path.parent if audio is None else Path(audio).expanduser()
    scp = place / "wav.scp" if (place / "wav.scp").is_file() else place
    find = _through_folder(place) if scp.is_dir() else _through_scp(scp)
    pairs = [pair for pair, _ in trials.values()]
    keys = dict.fromkeys(key for pair in pairs for key in pair)
    targets = None if unlabelled else [bool(target) for _, target in trials.values()]
    return TrialList(pairs, targets, {key: find(key) for key in keys})
