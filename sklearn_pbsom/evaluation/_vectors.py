"""The vectors of many recordings, and the files that other toolkits read them from."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

import numpy as np

from .._files import check_replaceable, replacing
from .._typing import Array
from ..audio import Audio, describe_audio, map_recordings
from ..audio._each import ErrorHandler
from ..encoders import as_encoder
from ..encoders._voice_encoder import total_statistics
from ..features import passages


def embed_recordings(
    recordings: Sequence[Audio],
    *,
    encoder: Any = "classical",
    on_error: ErrorHandler | None = None,
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Iterator[tuple[int, Array]]:
    """Yield the rows of `VoiceEncoder.transform` as they come, past any bad recording.

    Parameters
    ----------
    recordings : sequence of audio
    encoder : "classical", "campplus", path or fitted transformer, default="classical"
    on_error, n_jobs
        As for `map_recordings`.
    verbose : bool, default=False
        Whether to draw a progress bar.

    Yields
    ------
    index : int
        The place of a recording.
    vector : ndarray of shape (n_dimensions,)
        float32, of unit length.
    """
    chosen: Any = as_encoder(encoder)

    def vector(audio: Audio) -> Any:
        name = describe_audio(audio)
        return chosen.vector(total_statistics(chosen, passages(audio, name=name), name))

    progress = "Listening" if verbose else None
    return map_recordings(
        vector, recordings, on_error=on_error, n_jobs=n_jobs, progress=progress
    )


def kaldi_lines(vectors: Iterable[tuple[str, Array]]) -> Iterator[str]:
    r"""Yield each named vector as a line of a Kaldi text archive.

    Parameters
    ----------
    vectors : iterable of (str, ndarray of shape (n_dimensions,))
        Kaldi splits at white space, so that and other unprintable characters in a
        name are percent-encoded, as is the percent sign.

    Examples
    --------
    >>> next(kaldi_lines([("my call.wav", np.array([0.6, 0.8]))]))
    'my%20call.wav  [ 0.6 0.8 ]\n'
    """
    for name, vector in vectors:
        key = "".join(
            c if c.isprintable() and c not in " %" else _percent(c) for c in name
        )
        numbers = np.asarray(vector, np.float32).astype(str).tolist()
        yield f"{key}  [ {' '.join(numbers)} ]\n"


def _percent(character: str) -> str:
    return "".join(f"%{b:02X}" for b in character.encode(errors="surrogateescape"))


def _is_vector_file(path: Path) -> bool:
    if is_zipfile(path):
        with ZipFile(path) as archive:
            return set(archive.namelist()) == {"files.npy", "vectors.npy"}
    with path.open("rb") as file:
        return bool(re.match(rb"\S+ +\[ -?\d", file.read(2**14)))


def write_vectors(
    vectors: Iterable[tuple[str, Array]], path: str | os.PathLike[str]
) -> int:
    """Write named vectors for NumPy or for Kaldi.

    The file appears whole or not at all, never replaces one of another kind, and is
    readable by its owner alone.

    Parameters
    ----------
    vectors : iterable of (str, ndarray of shape (n_dimensions,))
        It is read only after the path has been checked.
    path : str or path-like
        A ``.npz`` gets the arrays `files` and `vectors`. A ``.txt`` or ``.ark`` gets
        `kaldi_lines`.

    Returns
    -------
    int
        How many vectors were written.
    """
    path, kind = Path(path).expanduser(), "a file of voice vectors"
    if path.suffix.lower() not in (".npz", ".txt", ".ark"):
        raise ValueError(
            f"The extension of {str(path)!r} names no format. Use .npz, or .txt or "
            ".ark for Kaldi text."
        )
    check_replaceable(path, kind, _is_vector_file)
    if not (pairs := list(vectors)):
        raise ValueError(f"There are no vectors, so {str(path)!r} is not written.")
    with replacing(path, kind, _is_vector_file, private=True) as file:
        if path.suffix.lower() == ".npz":
            names, rows = zip(*pairs, strict=True)
            np.savez(file, files=np.array(names), vectors=np.array(rows))
        else:
            file.writelines(line.encode() for line in kaldi_lines(pairs))
    return len(pairs)
