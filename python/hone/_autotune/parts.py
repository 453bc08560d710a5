"""The values within arguments and results, each with a name such as `out`, `state.rows[2]` or `options['x']`."""

import dataclasses
import sys
from collections.abc import Collection, Iterator, Mapping, MutableSequence
from functools import cache
from pathlib import Path
from types import FunctionType, MemberDescriptorType, ModuleType, SimpleNamespace
from typing import Any

import numpy

from hone._autotune.arrays import array_of, is_a
from hone._imports import is_installed


def package_of(module: str | None) -> str:
    return (module or "").partition(".")[0]


@cache
def is_users(module: str | None, home: str) -> bool:
    """Whether the user wrote it. The package of the tuned callable, `home`, counts even where it is installed."""
    if package_of(module) in (home, "__main__", ""):
        return True
    if package_of(module) in ("hone", *sys.stdlib_module_names):
        return False
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    return module not in sys.modules or (file is not None and not is_installed(Path(file)))


def attributes_of(value: object, home: str) -> dict[str, Any] | None:
    """None unless it is a plain holder of data. The attributes of other libraries' objects may be caches."""
    if isinstance(value, type | ModuleType | FunctionType) or is_a(value, "torch.nn", "Module"):
        return None
    is_known = isinstance(value, SimpleNamespace) or is_a(value, "torch.optim", "Optimizer") or is_sparse(value)
    if not (is_known or dataclasses.is_dataclass(value) or is_users(type(value).__module__, home)):
        return None
    members = (each for kind in type(value).__mro__ for each in vars(kind).values())
    slots = [each.__name__ for each in members if isinstance(each, MemberDescriptorType)]
    held = {name: getattr(value, name) for name in slots if not name.startswith("__") and hasattr(value, name)}
    return held | dict(getattr(value, "__dict__", {}))


def is_sparse(value: object) -> bool:
    return type(value).__module__.startswith("scipy.sparse") and hasattr(value, "tocsr")


def is_list_of_numbers(value: object) -> bool:
    """They are all whole or all real, so that one array holds them exactly."""
    kinds = set(map(type, value)) if isinstance(value, list | tuple) else set()
    return bool(kinds) and any(
        all(issubclass(kind, family) for kind in kinds) for family in ((int, numpy.integer), (float, numpy.floating))
    )


def children_of(name: str, value: Any, home: str) -> list[tuple[str, Any]] | None:
    """None for a value that is not taken apart."""
    if isinstance(value, numpy.ndarray) and value.dtype == object:
        return [(f"{name}{list(place)}", each) for place, each in numpy.ndenumerate(value)]
    if array_of(value) or is_list_of_numbers(value):
        return None
    if isinstance(value, MutableSequence | tuple):
        return [(f"{name}[{i}]", each) for i, each in enumerate(value)]
    if isinstance(value, Mapping):  # An optimizer's keys are tensors, whose text changes with their values.
        return [(f"{name}[{id(key) if array_of(key) else key!r}]", each) for key, each in value.items()]
    if is_a(value, "torch.nn", "Module"):
        return [(f"{name}.{key}", each) for key, each in (*value.named_parameters(), *value.named_buffers())]
    attributes = attributes_of(value, home)
    return None if attributes is None else [(f"{name}.{key}", each) for key, each in attributes.items()]


def parts_of(roots: Mapping[str, Any], home: str, left_out: Collection[str] = ()) -> Iterator[tuple[str, Any]]:
    """A value comes before those within it. One that holds itself is not followed again."""
    waiting = [(name, value, frozenset[int]()) for name, value in reversed(list(roots.items()))]
    while waiting:
        name, value, above = waiting.pop()
        if name in left_out or id(value) in above:
            continue
        yield name, value
        if children := children_of(name, value, home):
            above |= {id(value)}
            waiting += [(*child, above) for child in reversed(children)]
