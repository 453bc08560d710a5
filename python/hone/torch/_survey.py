"""Finds out what hone could do with each node of an ATen graph, by translating all that it can."""

import operator
from collections.abc import Mapping
from enum import Enum, auto
from typing import Any

import torch
from torch import fx

from hone._graph_tensor import Attribute, GraphTensor, Input
from hone.torch import _rules  # noqa: F401
from hone.torch._gains import multiply_adds_of
from hone.torch._traced import TYPES, Formula, Symbol, TracedTensor, traced
from hone.torch._translation import Translation, operator_of


class Role(Enum):
    """Nodes of the first three kinds are not assigned to hone or PyTorch, but repeated on each side that needs them."""

    SIZE = auto()  # A number that follows from the graph's symbols.
    FREE = auto()  # A view, or what hone makes from sizes alone. PyTorch makes its own, so its views alias as ever.
    CONSTANT = auto()  # A weight, or what depends on weights alone. PyTorch computes it when the weights are packed.
    CANDIDATE = auto()  # hone can compute it.
    HOST = auto()  # Only PyTorch can.


def role_of(node: fx.Node) -> Role:
    role: Role = node.meta["hone_role"]
    return role


def is_repeatable(node: Any) -> bool:
    """Whether it changes nothing, and gives the same result for the same arguments."""
    if not operator_of(node):
        return node.target is operator.getitem
    return not node.target._schema.is_mutable and torch.Tag.nondeterministic_seeded not in node.target.tags


def _is_view(node: Any) -> bool:
    return bool(operator_of(node)) and (
        node.target.is_view or operator_of(node) in ("_unsafe_view", "unsafe_split.Tensor")
    )


def _is_fixed(known: Any) -> bool:
    return (
        all(map(_is_fixed, known)) if isinstance(known, tuple) else isinstance(known, TracedTensor) and known.is_fixed
    )


class Survey(Translation):
    """It gives each node its role. `weights` are the inputs that seldom change."""

    def __init__(self, graph: fx.Graph, symbols: Mapping[str, Symbol], weights: set[fx.Node]) -> None:
        super().__init__(symbols, self._stand_in_for)
        self._symbols = symbols
        self.work: dict[fx.Node, float] = {}  # The multiply-adds of each node that has a product.
        self.refusals: dict[fx.Node, str] = {}
        self._constants = {weight for weight in weights if _is_fixed(traced(weight))}
        self._from_sizes: set[fx.Node] = set()
        for node in graph.nodes:
            node.meta["hone_role"] = self._role_for(node)

    def _stand_in_for(self, node: fx.Node) -> GraphTensor:
        return self.input(node.name, self.shape_of(traced(node)), TYPES[traced(node).dtype])

    def add(self, keyword: str, /, *inputs: Input | None, name: str | None = None, **keys: Attribute) -> GraphTensor:
        result = super().add(keyword, *inputs, name=name, **keys)
        if work := multiply_adds_of(keyword, inputs, result, self._symbols):
            self.work[self._node] = self.work.get(self._node, 0) + work
        return result

    def _role_for(self, node: Any) -> Role:
        if isinstance(traced(node), Formula):
            self._from_sizes.add(node)
            return Role.SIZE
        if node.op != "call_function":
            return Role.CONSTANT if node in self._constants else Role.HOST
        inputs = node.all_input_nodes
        # That is how the tracer keeps a tensor which the model makes from a list.
        is_constant = operator_of(node) == "lift_fresh_copy" or all(each in self._constants for each in inputs)
        if is_constant and is_repeatable(node) and _is_fixed(traced(node)):
            self._constants.add(node)
        if node.target is operator.getitem:
            role = role_of(inputs[0])
            is_translated = role in (Role.FREE, Role.CANDIDATE) and self._takes(node)
        else:
            is_translated = self._takes(node)
            role = Role.FREE if _is_view(node) else Role.CANDIDATE
        if is_translated and node not in self.work and all(each in self._from_sizes for each in inputs):
            self._from_sizes.add(node)
            return Role.FREE
        if is_translated and (role is Role.FREE or node not in self._constants):
            return role
        return Role.CONSTANT if node in self._constants else Role.HOST

    def _takes(self, node: fx.Node) -> bool:
        try:
            self.translate(node)
        except Exception as error:  # An operator may also have arguments of a kind that its rule does not expect.
            self.refusals[node] = str(error)
            self.work.pop(node, None)
        return node not in self.refusals
