"""Builds a new fx graph from some of the nodes of an old one."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, fx

from hone._tensors import Shape, lie_alike
from hone.torch._survey import Role, role_of
from hone.torch._traced import evaluate, symbols_in, traced


def with_strides(x: Tensor, strides: Shape) -> Tensor:
    """It is a copy only if it must be. The strides must keep the elements apart."""
    if x.stride() == strides:
        return x
    if lie_alike(x.shape, x.stride(), strides):  # Even the stride of a single element can decide a result's layout.
        return x.as_strided(x.shape, strides)
    return torch.empty_strided(x.shape, strides, dtype=x.dtype, device=x.device).copy_(x)


class Copier:
    """Sizes, views and constants are copied when they are first read. Other nodes must be given a value first."""

    def __init__(self, module: fx.GraphModule) -> None:
        self._module, self.graph = module, fx.Graph()
        self.values: dict[fx.Node, Any] = {}
        self.symbols: dict[str, fx.Node] = {}

    def add_inputs(self, nodes: Iterable[fx.Node]) -> None:
        for node in nodes:
            self.values[node] = self.graph.placeholder(node.name)
            self.values[node].meta = dict(node.meta)

    def size(self, formula: int | str) -> Any:
        if isinstance(formula, int) or formula in self.symbols:
            return self.symbols.get(formula, formula)  # type: ignore[arg-type]
        return self.graph.call_function(evaluate, (formula, {name: self.symbols[name] for name in symbols_in(formula)}))

    def value_of(self, node: fx.Node) -> Any:
        if node not in self.values:
            if role_of(node) is not Role.SIZE:
                return self.copy(node)
            # The tensor whose size it is may never exist outside hone.
            self.values[node] = value = self.size(traced(node))
            if isinstance(value, fx.Node):
                value.meta = dict(node.meta)
        return self.values[node]

    def copy(self, node: fx.Node, value_of: Any = None) -> fx.Node:
        self.values[node] = copied = self.graph.node_copy(node, value_of or self.value_of)
        return copied

    def finish(self, outputs: Any) -> fx.GraphModule:
        self.graph.output(outputs)
        return fx.GraphModule(self._module, self.graph)
