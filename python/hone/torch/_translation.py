"""A hone graph that grows by the nodes of an ATen graph. The rules in `_rules/` say what each node becomes."""

import itertools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn, TypeAlias, TypeVar

import torch
from torch import fx

from hone import _core
from hone._errors import UnsupportedError
from hone._graph import Graph
from hone._graph_tensor import Attribute, Extent, GraphTensor, Input
from hone.torch._traced import TYPES, Formula, Symbol, TracedTensor, traced

Operand: TypeAlias = GraphTensor | _core.Size | float
# It takes the translation and the operator's arguments. A result that it cannot give is None.
Rule = TypeVar("Rule", bound=Callable[..., GraphTensor | Sequence[GraphTensor | None]])

_REALS = {name: dtype for dtype, name in TYPES.items() if dtype.is_floating_point}
_rules: dict[str, Callable[..., Any]] = {}
_serials = itertools.count()


def translates(*operators: str) -> Callable[[Rule], Rule]:
    """Registers the rule of ATen's operators, which are named as in "add.Tensor" or "relu"."""

    def register(rule: Rule) -> Rule:
        _rules.update(dict.fromkeys(operators, rule))
        return rule

    return register


def operator_of(node: fx.Node) -> str:
    """It is "" unless the node calls an operator of PyTorch's or of hone's own. Another may do anything."""
    is_known = isinstance(node.target, torch._ops.OpOverload) and node.target.namespace in ("aten", "prims", "hone")
    return str(node.target).removeprefix("aten.").removesuffix(".default") if is_known else ""


def refuse(cause: str) -> NoReturn:
    raise UnsupportedError(cause)


def is_real(dtype: str) -> bool:
    return dtype in _REALS


def node_name_of(tensor_name: str) -> str:
    return tensor_name.partition(":")[0]


class Translation(Graph):
    """`port_of` gives the tensor of a node that has not been translated, when one that is reads it."""

    def __init__(self, symbols: Mapping[str, Symbol], port_of: Callable[[fx.Node], GraphTensor]) -> None:
        super().__init__()
        for name, symbol in symbols.items():
            self.size(name, f"{symbol.least}..")
        self._port_of = port_of
        self.values: dict[fx.Node, Any] = {}
        self._node: Any = None

    def add(self, keyword: str, /, *inputs: Input | None, name: str | None = None, **keys: Attribute) -> GraphTensor:
        # Plans that share constants take equal names for equal operations, so no two translations may use the same.
        return super().add(keyword, *inputs, name=name or f"{self._node.name}:{next(_serials)}", **keys)

    def extent(self, formula: Formula) -> Extent:
        return formula if isinstance(formula, int) else self.size(formula.replace("//", "/"))

    def shape_of(self, tensor: TracedTensor) -> list[Extent]:
        return [self.extent(size) for size in tensor.shape]

    def value_of(self, node: fx.Node) -> Any:
        if node not in self.values:
            known = traced(node)
            if not isinstance(known, TracedTensor | Formula):
                refuse("hone cannot hold one of its arguments")
            self.values[node] = self._port_of(node) if isinstance(known, TracedTensor) else self.extent(known)
        return self.values[node]

    def translate(self, node: fx.Node) -> None:
        """Raises one of hone's errors if it cannot."""
        if node.target is operator.getitem:
            whole, index = node.args
            self.values[node] = self.values[whole][index]  # type: ignore[index]
            return
        rule = _rules.get(operator_of(node)) or refuse("hone has no such operation")
        arguments, keywords = self._arguments_of(node)
        self._node, known = node, traced(node)
        if not isinstance(known, tuple):
            self.values[node] = self._as_traced(_held(known), rule(self, *arguments, **keywords))
            return
        if any(user.target is not operator.getitem for user in node.users):
            refuse("its results are read as a whole")
        places: Any = (user.args[1] for user in node.users)
        wanted = {place: _held(known[place]) for place in places}
        parts = dict(enumerate(rule(self, *arguments, **keywords)))
        self.values[node] = {place: self._as_traced(each, parts.get(place)) for place, each in wanted.items()}

    def _arguments_of(self, node: Any) -> tuple[list[Any], dict[str, Any]]:
        """All that the operator's schema names, with their defaults."""
        arguments, keywords = [], {}
        for place, parameter in enumerate(node.target._schema.arguments):
            is_placed = place < len(node.args)
            given = node.args[place] if is_placed else node.kwargs.get(parameter.name, parameter.default_value)
            value = fx.map_arg(given, self.value_of)
            if parameter.kwarg_only:
                keywords[parameter.name] = value
            else:
                arguments.append(value)
        return arguments, keywords

    def _as_traced(self, known: TracedTensor, result: GraphTensor | None) -> GraphTensor:
        if result is None:
            refuse("hone gives only its first result")
        shape = self.shape_of(known)
        fixed = [(a, b) for a, b in zip(shape, result.shape, strict=False) if type(a) is type(b) is int]
        if len(shape) != result.ndim or any(a != b for a, b in fixed):
            refuse(f"hone's result has the shape {result.shape}, and PyTorch's {known.shape}")
        # Equal sizes may be written in two ways, and the readers expect PyTorch's.
        return self.operand(self.shaped(result, shape), TYPES[known.dtype])

    # What follows is for the rules.

    @property
    def results(self) -> tuple[TracedTensor, ...]:
        """Those of the node in hand."""
        known = traced(self._node)
        return known if isinstance(known, tuple) else (known,)

    @property
    def shape(self) -> list[Extent]:
        return self.shape_of(_held(self.results[0]))

    @property
    def dtype(self) -> str:
        return TYPES[_held(self.results[0]).dtype]

    @property
    def first_argument(self) -> TracedTensor:
        known: TracedTensor = traced(self._node.args[0])
        return known

    def shaped(self, x: GraphTensor, shape: Sequence[Extent]) -> GraphTensor:
        return x if x.shape == tuple(shape) else x.reshape(shape)

    def operand(self, value: Operand, dtype: str) -> GraphTensor:
        if isinstance(value, _core.Size):
            value = self.add("iota", count=1, start=value).reshape(())
        if isinstance(value, GraphTensor):
            if is_real(value.dtype) and not is_real(dtype) and dtype != "bool":
                refuse("hone's cast to an integer saturates, and PyTorch's does not")
            return value if value.dtype == dtype else value.cast(dtype)
        if isinstance(value, complex):
            refuse("hone's graphs have no complex numbers")
        return self.literal(float(value) if is_real(dtype) else bool(value) if dtype == "bool" else value, dtype)

    def apply(self, keyword: str, *values: Operand) -> GraphTensor:
        """A pointwise operation in the type of the node's result, or in f32 if that type would round an operand."""
        dtype = self.dtype
        if dtype in ("f16", "bf16") and not all(_is_exact(value, dtype) for value in values):
            dtype = "f32"
        return self.add(keyword, *(self.operand(value, dtype) for value in values))


def _held(known: Any) -> TracedTensor:
    if not isinstance(known, TracedTensor) or 0 in known.shape:
        refuse("hone cannot hold its result")
    return known


def _is_exact(value: Operand, dtype: str) -> bool:
    """Whether a type of 16 bits holds it."""
    if isinstance(value, GraphTensor):
        return value.dtype == dtype or not is_real(value.dtype)
    if not isinstance(value, int | float):
        return False
    digits, least, most = (8, 2.0**-126, 2.0**127) if dtype == "bf16" else (11, 2.0**-14, 65504)
    return value == 0 or (least <= abs(value) <= most and (math.frexp(value)[0] * 2**digits).is_integer())
