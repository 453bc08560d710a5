"""Which images may lie in memory otherwise than PyTorch has traced.

A tensor has its traced strides, on which its views and the caller may rely. The exception is a *loose* image. It may
have its channels last, as hone likes them, and is copied if anything then needs it as it was traced.
"""

import operator
from typing import Any

import torch
from torch import fx

from hone.torch._copier import Copier, with_strides
from hone.torch._traced import TracedTensor, traced
from hone.torch._translation import operator_of

# Like the pointwise operators, these take any layout, and give their results that of their inputs.
_INDIFFERENT = {
    "_native_batch_norm_legit_functional",
    "_native_batch_norm_legit_no_training",
    "native_batch_norm_backward",
    "max_pool2d_with_indices",
    "max_pool2d_with_indices_backward",
    "avg_pool2d_backward",
}


def is_image(node: fx.Node) -> bool:
    """One whose elements lie without gaps, so that it can be given its traced strides again."""
    known = traced(node)
    return isinstance(known, TracedTensor) and len(known.shape) in (4, 5) and known.is_dense


def is_indifferent(node: Any) -> bool:
    name = operator_of(node)
    return (
        node.target is operator.getitem
        or name in _INDIFFERENT
        or (bool(name) and torch.Tag.pointwise in node.target.tags)
    )


def drop_aliases(graph: fx.Graph, returned: set[fx.Node]) -> None:
    """Autograd leaves many on what it saves. They do nothing, but would count as views."""
    for node in list(graph.nodes):
        if operator_of(node) in ("alias", "detach") and node not in returned:
            node.replace_all_uses_with(node.args[0])
            graph.erase_node(node)


class HostCopier(Copier):
    """It gives a loose image its traced strides before anything reads it that relies on them."""

    def __init__(self, module: fx.GraphModule, loose: set[fx.Node]) -> None:
        super().__init__(module)
        self._loose = loose
        self._restrided: dict[fx.Node, fx.Node] = {}

    def as_traced(self, node: fx.Node) -> Any:
        value = self.value_of(node)
        if node in self._loose and node not in self._restrided:
            strides = tuple(map(self.size, traced(node).strides))
            self._restrided[node] = self.graph.call_function(with_strides, (value, strides))
        return self._restrided.get(node, value)

    def copy(self, node: fx.Node, value_of: Any = None) -> fx.Node:
        passes_on = is_indifferent(node) and (is_image(node) or _has_parts(node))
        if passes_on and not self._loose.isdisjoint(node.all_input_nodes):
            self._loose.add(node)
        return super().copy(node, self.value_of if passes_on or node.target is operator.getitem else self.as_traced)


def _has_parts(node: fx.Node) -> bool:
    return isinstance(traced(node), tuple) and all(user.target is operator.getitem for user in node.users)
