"""What a callable's arguments held, so that each trial can start from that."""

import io
import operator
import pickle
import random
from collections.abc import Collection, Iterable, Iterator, Mapping, MutableMapping, MutableSequence, MutableSet
from typing import Any, Protocol

import numpy

from hone._autotune.arrays import Array, array_of, is_a
from hone._autotune.parts import attributes_of, parts_of


class Saved(Protocol):
    def has_changed(self) -> bool: ...
    def restore(self) -> None: ...


class SavedArray:
    def __init__(self, array: Array) -> None:
        self.array, self._copy = array, array.copy()

    def has_changed(self) -> bool:
        return not self.array.equals(self._copy)

    def restore(self) -> None:
        self.array.assign(self._copy)


def _is_same(a: object, b: object) -> bool:
    """Numba's containers make a new object of a number each time that it is read."""
    return a is b or (type(a) is type(b) and isinstance(a, int | float | str) and a == b)


class _SavedItems:
    """Of a sequence, a set or a mapping."""

    def __init__(self, container: Any) -> None:
        self._container = container
        self._items = self._present()

    def _present(self) -> list[Any]:
        held = self._container
        return [*held, *held.values()] if isinstance(held, Mapping) else list(held)

    def has_changed(self) -> bool:
        present = self._present()
        return len(present) != len(self._items) or not all(map(_is_same, present, self._items))

    def restore(self) -> None:
        held, items = self._container, self._items
        held.clear()
        if isinstance(held, MutableMapping):
            for key, value in zip(items, items[len(items) // 2 :], strict=False):
                held[key] = value
        else:
            held.extend(items) if isinstance(held, MutableSequence) else operator.ior(held, set(items))


class _SavedAttributes:
    def __init__(self, owner: object, home: str, left_out: Collection[str]) -> None:
        self._owner, self._home, self._left_out = owner, home, left_out
        self._copy = self._present()

    def _present(self) -> dict[str, Any]:
        attributes = attributes_of(self._owner, self._home) or {}
        return {name: value for name, value in attributes.items() if name not in self._left_out}

    def has_changed(self) -> bool:
        present = self._present()
        return present.keys() != self._copy.keys() or any(present[name] is not self._copy[name] for name in present)

    def restore(self) -> None:
        for name in self._present().keys() - self._copy.keys():
            object.__delattr__(self._owner, name)
        for name, value in self._copy.items():
            object.__setattr__(self._owner, name, value)


class _SavedState:
    """Of an object whose contents only pickling shows."""

    def __init__(self, owner: Any) -> None:
        self._owner: Any = owner.bit_generator if isinstance(owner, numpy.random.Generator) else owner
        self._state = self._present = pickle.dumps(self._owner.__getstate__())

    def has_changed(self) -> bool:
        return pickle.dumps(self._owner.__getstate__()) not in (self._state, self._present)

    def restore(self) -> None:
        self._owner.__setstate__(pickle.loads(self._state))
        self._present = pickle.dumps(self._owner.__getstate__())  # Equal states need not pickle alike.


def _has_only_a_state(value: object) -> bool:
    generators = numpy.random.Generator | numpy.random.RandomState
    is_of_pandas = is_a(value, "pandas", "DataFrame") or is_a(value, "pandas", "Series")
    return is_of_pandas or type(value) is random.Random or isinstance(value, generators | io.BytesIO | io.StringIO)


class _SavedGradient:
    def __init__(self, tensor: Any) -> None:
        self._tensor, self._gradient = tensor, tensor.grad
        self._values = [SavedArray(array) for array in [array_of(tensor.grad)] if array and array.is_writable]

    def has_changed(self) -> bool:
        return self._tensor.grad is not self._gradient or any(each.has_changed() for each in self._values)

    def restore(self) -> None:
        self._tensor.grad = self._gradient
        restore(self._values)


def restore(saved: Iterable[Saved]) -> None:
    for each in saved:
        each.restore()


class Snapshot:
    """It writes only to what has changed. Arrays are restored in place, so those that overlap go on doing so."""

    def __init__(self, arguments: Mapping[str, Any], home: str, scratch: Collection[str]) -> None:
        self.saved: list[tuple[str, Saved]] = []
        for name, value in parts_of(arguments, home, scratch):
            if _has_only_a_state(value):
                self.saved.append((name, _SavedState(value)))
            elif array := array_of(value):
                self.saved += [(name, SavedArray(array))] if array.is_writable else []
            elif isinstance(value, MutableSequence | MutableSet | MutableMapping):
                self.saved.append((name, _SavedItems(value)))
            elif isinstance(value, Iterator):
                raise TypeError(f"{name}: an iterator or a file cannot be restored between trials; see `scratch`")
            elif attributes_of(value, home) is not None:
                left_out = [each.removeprefix(name + ".") for each in scratch]
                self.saved.append((name, _SavedAttributes(value, home, left_out)))
            if is_a(value, "torch", "Tensor") and value.is_leaf and value.requires_grad:
                self.saved.append((name + ".grad", _SavedGradient(value)))

    def changed(self) -> list[tuple[str, Saved]]:
        return [(name, saved) for name, saved in self.saved if saved.has_changed()]

    def restore(self) -> None:
        restore(saved for _, saved in self.changed())
