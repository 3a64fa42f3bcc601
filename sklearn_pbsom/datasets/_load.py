"""The loader for folders and manifests."""

import os
from pathlib import Path
from typing import Any

from sklearn.utils import Bunch

from ._common import as_bunch
from ._folders import read_folders
from ._manifest import parse_manifest, read_manifest


def _frame_as_csv(frame: Any) -> str:
    """Write a pandas table as a manifest, with its index if that has a name."""
    frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
    for column in frame.select_dtypes("timedelta"):
        frame[column] = frame[column].dt.total_seconds()
    return str(frame.to_csv(index=False, lineterminator="\n"))


def load_speakers(path: str | os.PathLike[str] | Any) -> Bunch:
    r"""List labelled recordings from a folder or a CSV manifest, without decoding them.

    Parameters
    ----------
    path : str, path-like or DataFrame
        A folder laid out as ``<speaker>/[<recording>/]<clip>``, in which hidden
        files and files that are not audio are passed over. Or a manifest with the
        columns ``path`` and ``speaker``, and optionally ``group``, ``start`` and
        ``end``. Its paths are relative to its own folder, and its times are
        seconds, m:ss or h:mm:ss. A DataFrame is read as a manifest in the working
        directory.

    Returns
    -------
    Bunch
        data : list of length n_clips
            Paths as strings, and a :class:`~sklearn_pbsom.Clip` for each manifest
            row that has times.
        target : ndarray of shape (n_clips,)
            Names of the speakers, always as strings.
        groups : ndarray of shape (n_clips,)
            The recording that each clip is from, for cross-validation: its folder
            or its ``group`` cell, or else its file.
        DESCR : str
            Where the clips are from.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     manifest = Path(folder, "clips.csv")
    ...     _ = manifest.write_text("path,speaker,start,end\ncall.wav,007,0:05,1:10")
    ...     data = load_speakers(manifest)
    >>> data.target.tolist(), data.data[0].start, data.data[0].end
    (['007'], 5.0, 70.0)
    """
    if hasattr(path, "columns") and hasattr(path, "to_csv"):
        text = _frame_as_csv(path)
        return as_bunch(
            parse_manifest(text, "the table", Path()), "Recordings from a table."
        )
    if not isinstance(path, (str, os.PathLike)):
        raise TypeError(
            "load_speakers takes a folder, a manifest or a DataFrame, got "
            f"{type(path).__name__}. Lists of audio and names go to `fit` as they are."
        )
    source = Path(path).expanduser()
    if not source.exists():
        raise FileNotFoundError(
            f"There is no folder or manifest {str(source)!r}. Check the path; a "
            "relative one starts at the working directory."
        )
    samples = read_folders(source) if source.is_dir() else read_manifest(source)
    return as_bunch(samples, f"Recordings from {source}.")
