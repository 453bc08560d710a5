"""Finds the size at which a plan with ranges is to execute, from the shapes of its tensors.

No axis of a tensor shrinks when a size grows. So the values of a size that fit a tensor are an interval, which
bisection finds. The size is known once the intervals of all tensors have one value in common.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeAlias

from hone._errors import InvalidError
from hone._libraries import TYPE_BYTES
from hone._problem import Operand, Problem, axes_of
from hone._tensors import Shape
from hone._words import keys_of

_Size: TypeAlias = tuple[str, int]  # A key, and an axis among those of its value.


def _values_of(text: str) -> range:
    least, dots, most = text.partition("..")
    # An open end is searched only as far as a problem with large other sizes is still valid.
    return range(int(least), int(most or int(least) + (2**31 if dots else 0)) + 1)


class SizeFinder:
    def __init__(self, problem: Problem, operands: Mapping[str, Operand]) -> None:
        self._operation, self._keys, self._operands = problem.text.split()[0], keys_of(problem.text), operands
        self._ranged = {key: value for key, value in self._keys.items() if ".." in value}
        self._ranges = {
            (key, axis): _values_of(text)
            for key, value in self._ranged.items()
            for axis, text in enumerate(value.split("x"))
        }

    def sizes_for(self, shapes: Mapping[str, Shape]) -> str:
        """The argument of `reshape`. The caller still has to check each tensor against the reshaped plan."""
        fitting = dict(self._ranges)
        for name, shape in shapes.items():
            rank = len(self._operands[name].shape)
            if len(shape) == 2 and rank == 3 and "batch" in self._keys:
                shape = (1, *shape)
            if len(shape) == rank > 1:
                self._narrow(fitting, name, shape, partial(self._shape, name))
            elif len(shape) != 1:
                raise InvalidError(f"{name}: its shape is {shape}, expected {rank} axes")
        # A flat tensor's length depends on all sizes together, so it can settle only the last one that is open.
        for name, shape in shapes.items():
            if len(shape) == 1 and sum(len(values) > 1 for values in fitting.values()) == 1:
                self._narrow(fitting, name, shape, partial(self._flat_shape, name))
        if open_keys := [key for (key, _), values in fitting.items() if len(values) > 1]:
            ranges = " ".join(f"{key}={self._ranged[key]}" for key in dict.fromkeys(open_keys))
            hint = "" if "d" in shapes else "give d too, or "
            raise InvalidError(f"the tensors do not tell which size of {ranges} is meant; {hint}call reshape first")
        return " ".join(f"{key}={value}" for key, value in self._largest_of(fitting).items())

    def _narrow(
        self, fitting: dict[_Size, range], name: str, shape: Shape, shape_at: Callable[[dict[str, str]], Shape]
    ) -> None:
        def extent(size: _Size, axis: int, value: int) -> int:
            return shape_at(self._largest_of(fitting | {size: range(value, value + 1)}))[axis]

        for size, values in fitting.items():
            for axis, given in enumerate(shape if len(values) > 1 else ()):
                of_value = partial(extent, size, axis)
                if of_value(values[0]) == of_value(values[-1]):
                    continue
                values = values[bisect_left(values, given, key=of_value) : bisect_right(values, given, key=of_value)]
                if not values:
                    key = size[0]
                    raise InvalidError(f"{name}: its shape is {shape}, which fits no size of {key}={self._ranged[key]}")
                fitting[size] = values

    def _largest_of(self, fitting: Mapping[_Size, range]) -> dict[str, str]:
        """The values of the keys that have ranges."""
        return {
            key: "x".join(str(each[-1]) for size, each in fitting.items() if size[0] == key) for key in self._ranged
        }

    def _shape(self, name: str, sizes: dict[str, str]) -> Shape:
        return axes_of(self._keys | sizes, name)[0]

    def _flat_shape(self, name: str, sizes: dict[str, str]) -> Shape:
        operand = Problem(self._operation, **self._keys | sizes).operand(name)
        return (operand.nbytes // TYPE_BYTES[operand.dtype],)
