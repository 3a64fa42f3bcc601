"""Trees of `<speaker>/[<recording>/]<clip>`."""

import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

from .._names import check_distinct
from ..audio import AudioError, Clip, read_audio
from ._common import Sample, clean_name

# These are taken unopened, so that a damaged one is reported and not passed over.
_AUDIO_SUFFIXES = re.compile(
    r"\.(3gp|aac|aif|aifc|aiff|amr|au|caf|flac|m4a|m4b|mka|mkv|mov|mp2|mp3|"
    r"mp4|oga|ogg|opus|sph|wav|wave|webm|wma)"
)
# These are left out unopened. Any other file counts if it decodes as audio.
_OTHER_SUFFIXES = re.compile(
    r"\.(aup3|csv|db|docx|gz|jpg|json|lab|mat|npy|npz|pdf|phn|pkl|png|srt|"
    r"textgrid|tsv|txt|vtt|wrd|xlsx|xml|zip)"
)
_SYSTEM_FOLDERS = ("__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN")


def _entries(folder: Path) -> list[Path]:
    return sorted(
        (
            entry
            for entry in folder.iterdir()
            if not entry.name.startswith(".") and entry.name not in _SYSTEM_FOLDERS
        ),
        key=lambda entry: entry.name,
    )


def _is_audio(path: Path) -> bool:
    suffix = path.suffix.lower()
    if _AUDIO_SUFFIXES.fullmatch(suffix):
        return True
    if _OTHER_SUFFIXES.fullmatch(suffix) or not path.is_file():
        return False
    try:
        read_audio(Clip(path, 0, 0.1), sample_rate=None)
    except AudioError:
        return False
    return True


def _audio_files(path: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    """Walk down from `path`, following links other than those that lead back up."""
    if not path.is_dir():
        if _is_audio(path):
            yield path
    elif (real := path.resolve()) not in ancestors:
        for entry in _entries(path):
            yield from _audio_files(entry, ancestors | {real})


def find_audio(folder: str | os.PathLike[str]) -> list[str]:
    """List the audio files in and below a folder, sorted.

    Parameters
    ----------
    folder : str or path-like
        Its hidden files, and those that are not audio, are passed over. A file in
        its place is listed if it is audio.

    Returns
    -------
    list of str
        Paths that start with `folder`.
    """
    Path(folder).stat()  # A missing folder is an error, not an empty one.
    return [str(file) for file in _audio_files(Path(folder), frozenset())]


def read_folders(root: Path) -> list[Sample]:
    """Return one sample for each audio file below a speaker's folder, sorted."""
    samples, left_out, names = [], [], []
    for entry in _entries(root):
        if not entry.is_dir():
            if _is_audio(entry):
                left_out.append(f"{entry.name!r} (in no speaker's folder)")
            continue
        files = list(_audio_files(entry, frozenset({root.resolve()})))
        if not files:
            left_out.append(f"{entry.name!r} (holds no audio)")
        names += [entry.name] if files else []
        speaker, depth = clean_name(entry.name), len(entry.parts)
        samples += [
            Sample(str(file), speaker, f"{speaker}/{file.parts[depth]}")
            for file in files
        ]
    check_distinct(names)  # As they stand: cleaning could make two folders one.
    listing = ", ".join(left_out[:5]) + (", ..." if len(left_out) > 5 else "")
    remedy = "Put each speaker's recordings in a folder with their name, inside it."
    if not samples:
        found = f" Found {listing}." if left_out else ""
        raise ValueError(f"There are no speakers in {str(root)!r}.{found} {remedy}")
    if left_out:
        warnings.warn(f"Left out of {str(root)!r}: {listing}. {remedy}", stacklevel=3)
    return samples
