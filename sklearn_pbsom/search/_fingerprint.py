"""A digest of data and estimators that is the same in every process."""

import hashlib
import os
import pickle
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.metadata_routing import MetadataRequest

_CHANGING = list, dict, set, Iterator


class _Describer(pickle.Pickler):
    """Writes equal objects alike, whatever their identity or layout in memory."""

    def persistent_id(self, obj: Any) -> str | None:
        """Write a digest in place of the objects that `pickle` writes unsteadily."""
        parts = _parts(obj)
        return None if parts is None else _digest(parts)


def _parts(obj: Any) -> tuple[Any, ...] | None:
    if isinstance(obj, str | int | float | list | tuple | bytes | None):
        return None
    if isinstance(obj, ModuleType):
        return (obj.__name__,)
    if isinstance(obj, type):
        return obj.__module__, obj.__qualname__
    if isinstance(obj, np.ndarray) and not np.ma.isMaskedArray(obj):
        if obj.dtype.kind in "OTV":
            return obj.shape, obj.tolist()
        content = np.ascontiguousarray(obj).reshape(-1).view(np.uint8)
        return obj.shape, obj.dtype.str, hashlib.sha256(content.data).digest()
    if sparse.issparse(obj):
        rows = obj.tocsr().sorted_indices()
        return rows.shape, rows.data, rows.indices, rows.indptr
    if isinstance(obj, set | frozenset):
        return tuple(sorted(map(_digest, obj)))
    if isinstance(obj, FunctionType):
        # What it has captured counts, except for containers that may fill as it runs.
        captured = [cell.cell_contents for cell in obj.__closure__ or ()]
        constants = [
            c for c in captured if not isinstance(c, _CHANGING) and c is not obj
        ]
        defaults = obj.__defaults__, obj.__kwdefaults__
        return obj.__module__, obj.__qualname__, obj.__code__, defaults, constants
    if isinstance(obj, CodeType):
        return obj.co_code, obj.co_consts, obj.co_names
    if isinstance(obj, MetadataRequest):  # It points back at its scorer.
        return (repr(obj),)
    if hasattr(type(obj), "iloc"):  # A table or a column of pandas.
        columns = obj.items() if obj.ndim == 2 else [(obj.name, obj)]
        return tuple((name, str(c.dtype), c.to_numpy()) for name, c in columns)
    if hasattr(type(obj), "get_params"):
        fitted = {name: v for name, v in vars(obj).items() if name.endswith("_")}
        return type(obj), obj.get_params(deep=False), fitted
    return None


def _digest(obj: Any) -> str:
    sha = hashlib.sha256()
    describer = _Describer(SimpleNamespace(write=sha.update), protocol=5)
    describer.fast = True  # No memo, which would tell a shared string from a copy.
    describer.dump(obj)
    return sha.hexdigest()


def fingerprint(obj: Any) -> str | None:
    """Return a digest of `obj`; None if it holds something opaque, such as a lock."""
    try:
        return _digest(obj)
    except Exception:  # An object's `__reduce__` may raise anything.
        return None


def contents(samples: Any) -> list[bytes]:
    """Return a digest of each sample's file, where samples are paths or have one."""
    kind = getattr(getattr(samples, "dtype", None), "kind", "O")
    is_column = getattr(samples, "ndim", 0) == 1 and kind in "OUT"
    if not is_column and not isinstance(samples, list | tuple):
        return []
    names = (getattr(sample, "path", sample) for sample in samples)
    digests = []
    # Many clips may be of one long recording, which is read once.
    for name in dict.fromkeys(n for n in names if isinstance(n, str | os.PathLike)):
        with suppress(OSError, RuntimeError, ValueError):
            if (path := Path(name).expanduser()).is_file():
                with path.open("rb") as file:
                    digests.append(hashlib.file_digest(file, "sha256").digest())
    return digests
