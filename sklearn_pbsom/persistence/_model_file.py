"""Save, load, and change a model under a lock."""

import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self
from zipfile import ZipFile

from sklearn.base import BaseEstimator

from .. import __version__
from .._files import check_replaceable, draft_of, locked
from . import _format1
from ._archive import (
    DOCUMENT,
    Array,
    ModelFileError,
    foreign,
    looks_like_model,
    open_archive,
    read_array,
    read_document,
    read_stacks,
    write_archive,
)
from ._classes import class_named, rebuild
from ._codec import Decoder, Encoder, UnsupportedValueError
from ._shapes import check_arrays

FORMAT_NAME = "sklearn_pbsom model"
FORMAT_VERSION = 2


@dataclass
class ModelFile:
    """All that a model file holds.

    Attributes
    ----------
    model : estimator or None
        What :func:`load` returns. None while :meth:`edit` makes a new file.
    notes : dict
        Plain data that a program keeps beside the model. :func:`save` writes none.
    format_version : int
        The format in which the file was found.
    written_by : str
        The release that wrote it.

    Examples
    --------
    >>> import tempfile
    >>> from sklearn_pbsom import EMMixture
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = Path(folder, "density.pbsom")
    ...     for batch in ([[0.0], [2.0]], [[4.0]]):
    ...         with ModelFile.edit(path, create=True) as file:
    ...             file.model = (file.model or EMMixture()).partial_fit(batch)
    ...     float(ModelFile.read(path).model.counts_.sum().round())
    3.0
    """

    model: Any = None
    notes: dict[str, Any] = field(default_factory=dict)
    format_version: int = FORMAT_VERSION
    written_by: str = __version__

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        """Read the file at `path`, with the errors of :func:`load`."""
        path = Path(path).expanduser()
        with open_archive(path) as archive:
            if DOCUMENT not in archive.namelist():
                return cls(_old_background(archive), {}, 1, "0.1.0")
            document = read_document(archive)
            if not isinstance(document, dict) or document.get("format") != FORMAT_NAME:
                raise foreign(path)
            version, release = document["format_version"], document["written_by"]
            if version > FORMAT_VERSION:
                raise ModelFileError(
                    f"{str(path)!r} has format version {version}, from the newer "
                    f"sklearn_pbsom {release!s:.20}; release {__version__} reads up "
                    f"to version {FORMAT_VERSION}. Upgrade sklearn_pbsom."
                )
            stacks = read_stacks(archive, document["n_stacks"])
            upgrade = _from_format_1(document, stacks) if version == 1 else None
            decode = Decoder(document["objects"], stacks, upgrade).decode
            model, notes = decode(document["model"]), decode(document["notes"])
            if not (_is_model(model) and isinstance(notes, dict)):
                raise ValueError("it holds no estimator")
        return cls(model, notes, version, str(release))

    @classmethod
    @contextmanager
    def edit(
        cls,
        path: str | os.PathLike[str],
        *,
        create: bool = False,
        keep_notes: bool = False,
        on_wait: Callable[[], object] | None = None,
    ) -> Iterator[Self]:
        """Lock and read a file, and write it back when the block ends without error.

        Other edits and saves of the file wait, in any process, so none is lost.

        Parameters
        ----------
        path : str or path-like
            The model file. A file of any other kind is refused, and stays.
        create : bool, default=False
            Whether a missing or empty file is allowed; its `model` is then None.
        keep_notes : bool, default=False
            Whether the caller keeps `notes` true to the model. If not, they start
            empty, since they may tell of a speaker who is about to be forgotten.
        on_wait : callable, default=None
            Called once if another writer keeps the file for more than a moment.

        Yields
        ------
        ModelFile
            Change or replace its `model` and `notes`.
        """
        path = Path(path).expanduser()
        with locked(path, on_wait) as target:
            new = create and not (target.exists() and target.stat().st_size)
            content = cls() if new else cls.read(path)
            if not keep_notes:
                content.notes = {}
            yield content
            _write(content, path, target)


def _is_model(value: Any) -> bool:
    return isinstance(value, BaseEstimator) or type(value) is class_named("Background")


def _from_format_1(document: dict[str, Any], stacks: list[Array]) -> Any:
    """Take the command's record of clips out of the notes, for the migration."""
    pairs = document["notes"]["dict"]
    ledger: Any = next(
        (node for key, node in pairs if key == "enrolled_clips"), {"dict": []}
    )
    pairs[:] = [pair for pair in pairs if pair[0] != "enrolled_clips"]
    return partial(_format1.upgrade, Decoder([], stacks).decode(ledger))


def _old_background(archive: ZipFile) -> Any:
    """Read the NumPy archive that `Background.write` made in release 0.1.0."""
    arrays = {
        name.removesuffix(".npy"): read_array(archive, name)
        for name in archive.namelist()
    }
    kind, view = (
        class_named(name) or object for name in ("Background", "CepstralView")
    )
    background = rebuild(kind, _format1.background_fields(arrays, view), {})
    check_arrays(background)
    return background


def _refusal(model: Any, error: UnsupportedValueError) -> TypeError:
    value, where = error.value, ".".join([type(model).__name__, *error.trail])
    found = f"a {type(value).__name__}, which is not one of our estimators"
    other_way = ""
    if inspect.isroutine(value):
        found = f"the function {value.__name__}, and a model file holds no code"
        if where.endswith("_schedule"):
            other_way = ", or give the schedule as a list of its values"
    elif hasattr(value, "__array__"):
        found, other_way = f"a {type(value).__name__}", ", or make it a NumPy array"
    if hasattr(model, "best_estimator_") and "estimator" not in error.trail:
        other_way = ", or save only its best_estimator_"
    return TypeError(
        f"Cannot save this model: {where} {'holds' if error.trail else 'is'} {found}. "
        f"Use joblib.dump for it{other_way}."
    )


def _write(content: ModelFile, path: Path, target: Path) -> None:
    if not _is_model(content.model):
        raise TypeError(
            f"Expected an estimator to save, got {type(content.model).__name__}. Call "
            "save(model, path), or use joblib.dump for other objects."
        )
    encoder = Encoder()
    try:
        model, notes = encoder.encode(content.model), encoder.encode(content.notes)
    except UnsupportedValueError as error:
        raise _refusal(content.model, error) from None
    except ValueError as error:
        raise ValueError(
            f"Cannot save this model: {error}. If it was changed after fit, fit it "
            "again."
        ) from error
    document = {
        "format": FORMAT_NAME,
        "format_version": FORMAT_VERSION,
        "written_by": __version__,
        "n_stacks": len(encoder.stacks),
        "model": model,
        "notes": notes,
        "objects": encoder.objects,
    }
    with draft_of(target, private=True) as file:
        write_archive(file, path, document, encoder.stacks)


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model to one file of plain arrays and JSON.

    The file holds all that the model needs, and later releases open it. An earlier
    model at `path` is replaced in one step, or left as it was. A new file is readable
    by its owner alone.

    Parameters
    ----------
    model : estimator
        One of our estimators, fitted or not, or a `Pipeline` or `FrozenEstimator`
        of them. A `Background` can be saved too.
    path : str or path-like
        The file; the usual extension is ``.pbsom``.

    Raises
    ------
    TypeError
        If the model holds a foreign estimator or a function. Use joblib for it.
    FileExistsError
        If `path` holds a file of another kind.

    Examples
    --------
    >>> import tempfile
    >>> from sklearn_pbsom import EMMixture
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(EMMixture().fit([[0.0], [2.0]]), Path(folder, "density.pbsom"))
    ...     load(Path(folder, "density.pbsom")).means_
    array([[1.]])
    """
    if not isinstance(path, str | os.PathLike):
        raise TypeError(
            f"Expected a path to save to, got {type(path).__name__}. Call "
            "save(model, path)."
        )
    path = Path(path).expanduser()
    with locked(path) as target:
        check_replaceable(path, "a model file", looks_like_model)
        _write(ModelFile(model), path, target)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that :func:`save` or the ``pbsom`` command wrote.

    No code in the file is run.

    Parameters
    ----------
    path : str or path-like
        The model file.

    Returns
    -------
    estimator
        It gives the scores that the saved one gave.

    Raises
    ------
    FileNotFoundError
        If there is no such file.
    ModelFileError
        If it is foreign, damaged, too large or newer. This is a `ValueError`.
    """
    return ModelFile.read(path).model
