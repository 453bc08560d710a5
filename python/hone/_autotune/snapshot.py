"""What a callable's arguments held, so that each trial can start from that."""

import operator
from collections import deque
from collections.abc import Collection, Iterable, Mapping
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


def _are_identical(a: Collection[object], b: Collection[object]) -> bool:
    return len(a) == len(b) and all(map(operator.is_, a, b))


class _SavedItems:
    """Of a list, a deque, a set or a dictionary."""

    def __init__(self, container: Any) -> None:
        self._container, self._copy = container, container.copy()

    def has_changed(self) -> bool:
        if isinstance(self._copy, dict) and not _are_identical(self._container.values(), self._copy.values()):
            return True
        return (
            self._container != self._copy
            if isinstance(self._copy, set)
            else not _are_identical(self._container, self._copy)
        )

    def restore(self) -> None:
        self._container.clear()
        (getattr(self._container, "extend", None) or self._container.update)(self._copy)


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


class _SavedGenerator:
    def __init__(self, generator: numpy.random.Generator) -> None:
        self._bits, self._state = generator.bit_generator, generator.bit_generator.state

    def has_changed(self) -> bool:
        return repr(self._bits.state) != repr(self._state)

    def restore(self) -> None:
        self._bits.state = self._state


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
            if array := array_of(value):
                self.saved += [(name, SavedArray(array))] if array.is_writable else []
            elif isinstance(value, list | deque | set | dict):
                self.saved.append((name, _SavedItems(value)))
            elif isinstance(value, numpy.random.Generator):
                self.saved.append((name, _SavedGenerator(value)))
            elif attributes_of(value, home) is not None:
                left_out = [each.removeprefix(name + ".") for each in scratch]
                self.saved.append((name, _SavedAttributes(value, home, left_out)))
            if is_a(value, "torch", "Tensor") and value.is_leaf and value.requires_grad:
                self.saved.append((name + ".grad", _SavedGradient(value)))

    def changed(self) -> list[tuple[str, Saved]]:
        return [(name, saved) for name, saved in self.saved if saved.has_changed()]

    def restore(self) -> None:
        restore(saved for _, saved in self.changed())
