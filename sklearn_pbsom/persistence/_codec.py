"""Estimators to JSON values and stacks of arrays, and back."""

import math
from collections.abc import Callable, Iterable
from dataclasses import is_dataclass
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from ._archive import PLAIN_KINDS, Array
from ._classes import class_named, rebuild, take_apart
from ._records import Record, is_ours, saved_fields
from ._shapes import check_arrays

_AS_THEY_ARE = frozenset({type(None), bool, int, str})


class UnsupportedValueError(Exception):
    """A value that the format cannot hold, and the attributes that lead to it."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self.trail: list[str] = []


class Encoder:
    """Turn values into JSON, setting their objects and arrays aside, once each.

    Attributes
    ----------
    objects : list of dict
        Each refers only to earlier ones.
    stacks : list of list of ndarray
        Arrays of one dtype and shape, so that thousands of speakers make few files.
    """

    def __init__(self) -> None:
        self.objects: list[dict[str, Any]] = []
        self.stacks: list[list[Array]] = []
        self._stack_numbers: dict[tuple[Any, ...], int] = {}
        # The value is held beside its reference, so that its id is not used again.
        self._seen: dict[int, tuple[Any, dict[str, Any]]] = {}

    def encode(self, value: Any) -> Any:
        """Return the JSON form of `value`."""
        kind = type(value)
        if kind in _AS_THEY_ARE:
            return value
        if kind is float:
            return value if math.isfinite(value) else {"float": str(value)}
        if kind is list:
            return self._each(value)
        if kind is tuple or (isinstance(value, tuple) and is_ours(value)):
            return {"tuple": self._each(value)}
        if kind is set:
            return {"set": self._each(sorted(value, key=repr))}
        if isinstance(value, PurePath):
            return {"path": str(value)}
        if kind is range:
            return {"range": [value.start, value.stop, value.step]}
        if kind is dict:
            return {"dict": [self._each(pair) for pair in value.items()]}
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            return {"scalar": [value.dtype.str[1:], self.encode(value.item())]}
        if id(value) not in self._seen:
            self._seen[id(value)] = value, self._reference(value)
        return self._seen[id(value)][1]

    def _each(self, values: Iterable[Any]) -> list[Any]:
        return [self.encode(value) for value in values]

    def _reference(self, value: Any) -> dict[str, Any]:
        kind = type(value)
        if kind is np.ma.MaskedArray:
            # What lies under the mask is uninitialized memory.
            return {"masked": self._each((value.filled(0), np.ma.getmaskarray(value)))}
        if kind in (np.ndarray, np.memmap):
            return self._array(value)
        if kind is np.random.RandomState:
            record = {"class": "RandomState", "params": {}}
            record["state"] = self._fields(value.get_state(legacy=False))
        elif class_named(kind.__name__) is kind:
            params, state = map(self._fields, take_apart(value))
            check_arrays(value)  # Or a file that opens gives way to one that does not.
            record = {"class": kind.__name__, "params": params, "state": state}
        elif is_dataclass(kind) and is_ours(value):
            own = {name: getattr(value, name) for name in saved_fields(kind)}
            return {"record": self._fields(own)}
        else:
            raise UnsupportedValueError(value)
        self.objects.append(record)
        return {"object": len(self.objects) - 1}

    def _fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        encoded = {}
        for name, value in fields.items():
            try:
                encoded[name] = self.encode(value)
            except UnsupportedValueError as error:
                error.trail.insert(0, name)
                raise
        return encoded

    def _array(self, array: Array) -> dict[str, Any]:
        if array.dtype.kind == "O":
            return {"object_array": [list(array.shape), self._each(array.flat)]}
        if array.dtype.kind not in PLAIN_KINDS:
            raise UnsupportedValueError(array.dtype)
        if array.dtype.kind == "U":  # Or it keeps the length of a forgotten name.
            array = array.astype(f"U{np.strings.str_len(array).max(initial=1)}")
        # The layout in memory decides the last bits of a matrix product.
        tag, array = (
            ("transposed", array.T) if np.isfortran(array) else ("array", array)
        )
        key = array.dtype, array.shape
        number = self._stack_numbers.setdefault(key, len(self.stacks))
        if number == len(self.stacks):
            self.stacks.append([])
        self.stacks[number].append(array)
        return {tag: [number, len(self.stacks[number]) - 1]}


class Decoder:
    """Undo `Encoder`. Malformed input raises one of Python's ordinary errors.

    `upgrade` gets each object's class name, parameters and state, to change them in
    place or to return what stands for the object.
    """

    def __init__(
        self, objects: list[Any], stacks: list[Array], upgrade: Any = None
    ) -> None:
        self._stacks, self._upgrade = stacks, upgrade
        self._arrays: dict[tuple[int, int, bool], Array] = {}
        self._objects: list[Any] = []
        self._readers: dict[str, Callable[[Any], Any]] = {
            "object": self._objects.__getitem__,
            "array": lambda place: self._array(*place),
            "transposed": lambda place: self._array(place[0], place[1], True),
            "record": lambda own: Record({k: self.decode(v) for k, v in own.items()}),
            "float": float,
            "path": Path,
            "tuple": lambda items: tuple(self._each(items)),
            "set": lambda items: set(self._each(items)),
            "range": lambda limits: range(*limits),
            "dict": lambda pairs: dict(self._each(pairs)),
            "scalar": lambda parts: _scalar(*self._each(parts)),
            "masked": lambda parts: _masked(*self._each(parts)),
            "object_array": lambda parts: _object_array(*self._each(parts)),
        }
        for record in objects:
            self._objects.append(self._object(record))

    def decode(self, node: Any) -> Any:
        """Return the value that `node` stands for."""
        if type(node) is list:
            return self._each(node)
        if type(node) is not dict:
            return node
        ((tag, content),) = node.items()
        return self._readers[tag](content)

    def _each(self, nodes: list[Any]) -> list[Any]:
        return [self.decode(node) for node in nodes]

    def _array(self, stack: int, row: int, transposed: bool = False) -> Array:
        if (key := (stack, row, transposed)) not in self._arrays:
            array = self._stacks[stack][int(row), ...]
            self._arrays[key] = array.T if transposed else array
        return self._arrays[key]

    def _object(self, record: dict[str, Any]) -> Any:
        params, state = (
            {name: self.decode(node) for name, node in record[part].items()}
            for part in ("params", "state")
        )
        if record["class"] == "RandomState":
            if not 0 <= state["state"]["pos"] <= len(state["state"]["key"]) == 624:
                raise ValueError("a random state is out of its range")
            generator = np.random.RandomState()
            generator.set_state(state)
            return generator
        if self._upgrade and (other := self._upgrade(record["class"], params, state)):
            return other
        cls = class_named(record["class"])
        if cls is None:
            raise ValueError(f"the class {record['class']!r:.80} is not allowed")
        instance = rebuild(cls, params, state)
        check_arrays(instance)
        return instance


def _scalar(dtype: str, value: bool | int | float | str) -> Any:
    if np.dtype(dtype).kind not in "biufU" or not np.isscalar(value):
        raise ValueError(f"there is no scalar of type {dtype!r:.80}")
    return np.dtype(dtype).type(value)


def _masked(values: Array, mask: Array) -> Any:
    return np.ma.MaskedArray(values.view(), mask.view())


def _object_array(shape: list[int], items: list[Any]) -> Array:
    return np.fromiter(items, object, len(items)).reshape(shape)
