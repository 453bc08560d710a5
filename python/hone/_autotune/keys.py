"""What selects a configuration, and the text under which that is stored."""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from enum import Enum
from operator import attrgetter
from types import FunctionType, ModuleType
from typing import Any

import numpy

from hone._autotune.arrays import is_a
from hone._autotune.parts import is_users

# Cached by type, so that a call with a known key stays fast. None means that such values are not a part of the key.
_describers: dict[type, Callable[[Any], Hashable] | None] = {}


def _arrays_in_sequence(values: Sequence[Any]) -> Hashable:
    """A long list of numbers or texts is left out of the key, as going through it would slow every call."""
    return () if len(values) > 16 and isinstance(values[0], int | float | str) else shapes_and_types(values)


def _class_and_arrays(holder: object) -> Hashable:
    return type(holder).__name__, shapes_and_types(each for each in vars(holder).values() if hasattr(each, "dtype"))


def _describer(value: Any) -> Callable[[Any], Hashable] | None:
    if isinstance(value, list | tuple):
        return _arrays_in_sequence
    if isinstance(value, Mapping):
        return lambda entries: shapes_and_types(entries.values())
    if isinstance(value, type | numpy.generic | FunctionType | ModuleType):
        return None
    if not hasattr(value, "shape"):
        return _class_and_arrays if is_users(type(value).__module__, "") and hasattr(value, "__dict__") else None
    if not hasattr(value, "dtype"):
        return lambda each: text_of(each.shape)
    if is_a(value, "torch", "Tensor"):
        return attrgetter("shape", "dtype", "device")
    return attrgetter("shape", "dtype", *["device.id"] * is_a(value, "cupy", "ndarray"))


def shapes_and_types(values: Iterable[Any]) -> tuple[Hashable, ...]:
    """Of the arrays among the values, and in their lists, tuples, dictionaries and objects."""
    found = []
    for value in values:
        try:
            describe = _describers[type(value)]
        except KeyError:
            describe = _describers[type(value)] = _describer(value)
        if describe is not None and (description := describe(value)):
            found.append(description)
    return tuple(found)


def text_of(value: Any) -> str:
    """It is the same in every process. Raises TypeError for a value that has no such text."""
    if isinstance(value, numpy.generic):
        return repr(value.item())
    if isinstance(value, numpy.ndarray):
        return text_of(value.tolist())
    if isinstance(value, list | tuple):
        return f"({', '.join(map(text_of, value))})"
    if isinstance(value, set | frozenset | dict):
        return f"{{{', '.join(sorted(map(text_of, value.items() if isinstance(value, dict) else value)))}}}"
    if is_a(value, "torch", "device"):  # The index would tell two GPUs of one model apart.
        return str(value.type)
    if isinstance(value, numpy.dtype | Enum):
        return str(value)
    if callable(value) and hasattr(value, "__name__"):
        return str(value.__name__)
    if not isinstance(value, str | bytes) and re.search(r" at 0x[0-9a-f]+", repr(value)):
        raise TypeError(f"{value!r} cannot be stored, as its text differs between processes")
    return repr(value)
