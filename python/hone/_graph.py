"""Graphs of operations. docs/api.md introduces them, and docs/operations.md lists the keywords and attributes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy

from hone import _core
from hone._errors import InvalidError
from hone._graph_tensor import Attribute, Extent, GraphTensor, Input, dtype_name
from hone._tensors import Tensor, view_of
from hone._words import value_text, words

_OPEN_END = 2**48  # As HONE_OPEN_END.


class Graph:
    """A graph of operations. It grows by one operation at a time, and an error leaves it as it was.

    Wherever an operation takes a tensor, an array becomes a constant, and a number becomes a literal of the other
    operand's type. `Graph(text)` reads the text of a graph that has an output, and `graph["name"]` finds a tensor. One
    thread at a time may add to a graph.
    """

    def __init__(self, text: str | None = None) -> None:
        if not isinstance(text, str | None):
            raise TypeError(f"text: expected a graph's text, not {type(text).__name__}")
        self._native = _core.Graph() if text is None else _core.Graph(text)
        self._arrays: dict[int, Tensor] = {}  # Of the constants, by uid.

    @property
    def text(self) -> str:
        """Parsing it gives the same graph, but for the arrays of its constants."""
        return self._native.text()

    def __str__(self) -> str:
        return self.text

    def __getitem__(self, name: str) -> GraphTensor:
        return GraphTensor(self, self._native.tensor(name))

    def size(self, name: str, values: int | range | str | None = None) -> Extent:
        """Adds a size that is given at run time: `range(1, 513)`, "1..512" or "1..". Without `values`, it finds one."""
        if values is None:
            return self._native.size(name)
        ends = re.fullmatch(r"(\d{1,18})(\.\.(\d{1,18})?)?", value_text(name, values))
        if ends is None:
            raise InvalidError(f"{name}: expected sizes such as range(1, 513) or '1..512', not {values!r}")
        return self._native.add_size(name, int(ends[1]), int(ends[3] or (_OPEN_END if ends[2] else ends[1])))

    def input(self, name: str, shape: Sequence[Extent | str], dtype: Any = "f32", **port: Attribute) -> GraphTensor:
        """`dtype` is hone's name, NumPy's type or PyTorch's. The keywords are `layout`, `strides` and `uid`."""
        return self.add("input", name=name, shape=shape, dtype=dtype_name(dtype), **port)

    def constant(
        self,
        array: Tensor | None = None,
        name: str | None = None,
        *,
        shape: Sequence[int] | None = None,
        dtype: Any = None,
        **port: Attribute,
    ) -> GraphTensor:
        """The array is not copied until a plan is made. With a `shape` instead, it is left to `set_constant`."""
        if array is None:
            if shape is None:
                raise TypeError("constant: expected an array or a shape")
            return self.add("constant", name=name, shape=shape, dtype=dtype_name(dtype or "f32"), **port)
        if shape is not None or dtype is not None:
            raise TypeError("constant: an array has its own shape and dtype")
        view = view_of(name or "constant", array)
        view.require_device("cpu")
        added = self.add("constant", name=name, shape=view.shape, dtype=view.dtype, **port)
        self._arrays[added._native.uid] = view.tensor
        return added

    def literal(self, value: float | Sequence[Any], dtype: Any = "f32", name: str | None = None) -> GraphTensor:
        """A number, or nested lists of a few, which are part of the graph and of its text."""
        values = numpy.asarray(value, dtype=object)
        shape = values.shape or None
        return self.add("literal", name=name, shape=shape, dtype=dtype_name(dtype), value=list(values.flat))

    def output(self, tensor: GraphTensor, name: str | None = None, **port: Attribute) -> int:
        """Returns the uid. The name is the tensor's by default. The keywords are `layout`, `strides` and `uid`."""
        if not isinstance(tensor, GraphTensor):
            raise TypeError(f"output: expected a tensor of the graph, not {type(tensor).__name__}")
        return self._native.add_output(tensor._native, _attributes({"name": name, **port}))

    def add(self, keyword: str, /, *inputs: Input | None, name: str | None = None, **keys: Attribute) -> GraphTensor:
        """Any operation, as in a line of text: `add("conv", x, w, stride=2)`. Returns its first output."""
        return self.add_node(keyword, *inputs, names=[name] if name else [], **keys)[0]

    def add_node(
        self, keyword: str, /, *inputs: Input | None, names: Sequence[str] = (), **keys: Attribute
    ) -> tuple[GraphTensor, ...]:
        """The same, with all its outputs. Optional inputs at the end may be None."""
        if isinstance(names, str) or not all(isinstance(name, str) for name in names):
            raise TypeError(f"{keyword}: expected a text as the name of each output, not {names!r}")
        given = list(inputs)
        while given and given[-1] is None:
            given.pop()
        attributes = _attributes(keys)
        natives = [each._native for each in self._tensors_of(keyword, given)]
        return tuple(GraphTensor(self, each) for each in self._native.add_node(keyword, natives, attributes, [*names]))

    def concat(self, parts: Iterable[Input], axis: int = 0, name: str | None = None) -> GraphTensor:
        return self.add("concat", *parts, name=name, axis=axis)

    def where(self, condition: Input, if_true: Input, if_false: Input, name: str | None = None) -> GraphTensor:
        return self.add("select", condition, if_true, if_false, name=name)

    def _tensors_of(self, keyword: str, inputs: Sequence[Any]) -> list[GraphTensor]:
        for place, each in enumerate(inputs, 1):
            if not isinstance(each, GraphTensor | Real) and not hasattr(each, "__dlpack__"):
                raise TypeError(f"{keyword}: input {place} is {each!r}, expected a tensor, an array or a number")
        mixed: list[Any] = [each if isinstance(each, GraphTensor | Real) else self.constant(each) for each in inputs]
        # A number takes the type of the first tensor among the values, of which a condition is none.
        values = mixed[1:] if keyword == "select" else mixed
        dtype = next((each.dtype for each in values if isinstance(each, GraphTensor)), "f32")
        return [each if isinstance(each, GraphTensor) else self.literal(each, dtype) for each in mixed]


def _attribute_text(key: str, value: object) -> str:
    if isinstance(value, Sequence) and not isinstance(value, str):
        return ",".join(_attribute_text(key, each) for each in value)
    return str(value) if isinstance(value, _core.Size) else value_text(key, value)


def _attributes(keys: Mapping[str, Attribute]) -> str:
    return words({key: _attribute_text(key, value) for key, value in keys.items() if value is not None})
