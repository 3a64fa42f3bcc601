"""Our frozen dataclasses as plain records of their fields, and back.

A file names no class for them. The annotations of whatever holds a record say what it
is, and among alternatives its fields do.
"""

from dataclasses import fields, is_dataclass
from functools import cache
from inspect import get_annotations
from types import UnionType
from typing import Any, Union, get_args, get_origin


class Record(dict[str, Any]):
    """The fields of a dataclass, as read from a file."""


def is_ours(value: Any) -> bool:
    """Tell whether the class of `value` belongs to this package."""
    return type(value).__module__.partition(".")[0] == __name__.partition(".")[0]


@cache
def saved_fields(cls: type) -> tuple[str, ...]:
    """Return the names of the fields of a dataclass that a file keeps."""
    own = fields(cls) if is_dataclass(cls) else ()
    return tuple(one.name for one in own if one.metadata.get("saved", True))


@cache
def hints_of(cls: type) -> dict[str, Any]:
    """Return the annotations that our own classes among the bases of `cls` make."""
    hints: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        if base.__module__.startswith("sklearn_pbsom."):
            hints |= get_annotations(base)
    return hints


@cache
def _options(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


def typed(value: Any, hint: Any) -> Any:
    """Return `value` with its records and rows as the classes that `hint` names."""
    if type(value) is Record:
        for cls in _options(hint):
            if value and value.keys() == {*saved_fields(cls)}:
                hints = hints_of(cls)
                return cls(**{k: typed(one, hints[k]) for k, one in value.items()})
        raise ValueError(f"a record of {', '.join(value):.80} is out of place")
    if type(value) is tuple:
        for option in _options(hint):
            if hasattr(option, "_fields"):
                return option(*value)
            if get_origin(option) is tuple and get_args(option)[-1] is ...:
                return tuple(typed(one, get_args(option)[0]) for one in value)
    return value
