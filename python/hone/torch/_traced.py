"""What PyTorch's tracer knows of the values in a graph, in hone's terms.

A size is a number, or the text of an expression in the graph's symbols which Python can evaluate. The tracer goes on
simplifying its own expressions after a graph is compiled, so they are read once, and kept on the nodes.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType
from typing import Any, TypeAlias

import torch
from torch import fx

from hone._errors import UnsupportedError
from hone._libraries import TYPE_NAMES
from hone._tensors import Shape, dense_strides, lie_alike, order_of

Formula: TypeAlias = int | str

TYPES = {getattr(torch, TYPE_NAMES[name]): name for name in "f64 f32 f16 bf16 s64 s32 s8 u8 bool".split()}


@dataclass(frozen=True)
class Symbol:
    """A size that the graph is given in each call: by an input of its own, or else as an axis of one."""

    least: int
    example: int
    source: fx.Node
    axis: int | None


@dataclass(frozen=True)
class TracedTensor:
    dtype: torch.dtype
    shape: tuple[Formula, ...]
    strides: tuple[Formula, ...]
    order: tuple[int, ...]  # Of its axes in memory, from the outermost.
    is_dense: bool  # Whether its elements lie apart, and without gaps.
    count: int  # Of its elements, in the example.

    @property
    def is_fixed(self) -> bool:
        return all(isinstance(size, int) for size in self.shape)


# None stands for whatever hone cannot hold, such as a complex tensor or a size that depends on a tensor's elements.
Traced: TypeAlias = "TracedTensor | Formula | tuple[Traced, ...] | None"


def traced(node: fx.Node) -> Any:
    return node.meta.get("hone")


@lru_cache(maxsize=4096)
def _code_of(formula: str) -> CodeType:
    return compile(formula, "<size>", "eval")


def evaluate(formula: Formula, sizes: Mapping[str, int]) -> int:
    return formula if isinstance(formula, int) else int(eval(_code_of(formula), {}, sizes))


def evaluate_all(formulas: Iterable[Formula], sizes: Mapping[str, int]) -> Shape:
    return tuple(evaluate(formula, sizes) for formula in formulas)


def symbols_in(value: Traced) -> set[str]:
    if isinstance(value, TracedTensor):
        return symbols_in(value.shape + value.strides)
    if isinstance(value, tuple):
        return set().union(*map(symbols_in, value))
    return set(_code_of(value).co_names) - {"min", "max"} if isinstance(value, str) else set()


def _text_of(expression: Any, symbols: Mapping[str, Symbol]) -> str:
    if expression.is_Integer:
        return str(expression) if expression >= 0 else f"(0{expression})"
    if expression.is_Symbol and expression.name in symbols:
        return str(expression.name)
    match type(expression).__name__, [_text_of(each, symbols) for each in expression.args]:
        case "Add", terms:
            return f"({'+'.join(terms)})"
        case "Mul", factors:
            return f"({'*'.join(factors)})"
        case "Pow" | "PowByNatural", [base, exponent] if exponent.isdigit():
            return f"({'*'.join([base] * int(exponent))})"
        case "FloorDiv" | "CleanDiv", [dividend, divisor]:
            return f"({dividend}//{divisor})"
        case "Mod" | "PythonMod", [dividend, divisor]:
            return f"({dividend}-{dividend}//{divisor}*{divisor})"
        case "Min" | "Max" as name, [first, *others]:
            return "".join(f"{name.lower()}({each}," for each in others) + first + ")" * len(others)
    raise UnsupportedError(f"hone has no size such as {expression}")


def _formula_of(size: Any, symbols: Mapping[str, Symbol]) -> Formula:
    if isinstance(size, int) or size.node.expr.is_Integer:
        return int(size)
    return _text_of(size.node.expr, symbols)


def _read(value: Any, symbols: Mapping[str, Symbol]) -> Traced:
    if isinstance(value, list | tuple):
        return tuple(_read(each, symbols) for each in value)
    try:
        if isinstance(value, torch.SymInt) or type(value) is int:
            return _formula_of(value, symbols)
        if not isinstance(value, torch.Tensor) or value.dtype not in TYPES or value.device.type != "cpu":
            return None
        if value.layout != torch.strided or value.is_nested or value.is_neg():
            return None
        shape, strides = (tuple(_formula_of(size, symbols) for size in each) for each in (value.shape, value.stride()))
    except UnsupportedError:
        return None
    examples = {name: symbol.example for name, symbol in symbols.items()}
    sizes, steps = evaluate_all(shape, examples), evaluate_all(strides, examples)
    order = tuple(order_of(steps))
    is_dense = lie_alike(sizes, steps, dense_strides(sizes, order))
    return TracedTensor(value.dtype, shape, strides, order, is_dense, math.prod(sizes))


def _symbols_of(inputs: Sequence[fx.Node]) -> dict[str, Symbol]:
    symbols: dict[str, Symbol] = {}
    for source in inputs:
        value = source.meta.get("val")
        is_dense = isinstance(value, torch.Tensor) and not value.is_nested
        sizes: Any = enumerate(value.shape) if is_dense else [(None, value)]  # type: ignore[union-attr]
        for axis, size in sizes:
            if isinstance(size, torch.SymInt) and size.node.expr.is_Symbol and size.node.hint is not None:
                least = size.node.shape_env.bound_sympy(size.node.expr).lower
                symbols.setdefault(size.node.expr.name, Symbol(int(max(least, 0)), size.node.hint, source, axis))
    return symbols


def read_values(graph: fx.Graph) -> dict[str, Symbol]:
    """Makes `traced` answer for the graph's nodes, and for their copies. Returns the graph's symbols."""
    symbols = _symbols_of(graph.find_nodes(op="placeholder"))
    for node in graph.nodes:
        node.meta["hone"] = _read(node.meta.get("val"), symbols)
    return symbols
