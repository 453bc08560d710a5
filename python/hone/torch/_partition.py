"""Divides an ATen graph into stages. In each, PyTorch runs some nodes, and then hone runs at most one region."""

import operator
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field
from typing import TypeAlias

from torch import fx

from hone.torch._survey import Role, role_of

Sources: TypeAlias = dict[fx.Node, dict[fx.Node, None]]


@dataclass
class Stage:
    host: list[fx.Node] = field(default_factory=list)
    region: list[fx.Node] = field(default_factory=list)


def sources_of(graph: fx.Graph) -> Sources:
    """For each node, the candidates and PyTorch's nodes that it reads, directly or through views, in their order."""
    sources: Sources = {}
    for node in graph.nodes:
        sources[node] = {}
        for each in node.all_input_nodes:
            if role_of(each) in (Role.CANDIDATE, Role.HOST):
                sources[node][each] = None
            elif role_of(each) is Role.FREE:
                sources[node] |= sources[each]
    return sources


def _connected_to(products: list[fx.Node], neighbours: dict[fx.Node, list[fx.Node]]) -> set[fx.Node]:
    found, pending = set(products), list(products)
    while pending:
        new = set(neighbours[pending.pop()]) - found
        found |= new
        pending += new
    return found


def _wanted(sources: Sources, products: Container[fx.Node]) -> set[fx.Node]:
    """The candidates, but for those that only prepare an argument of PyTorch's, and would cut a region for nothing."""
    candidates = [node for node in sources if role_of(node) is Role.CANDIDATE]
    after_product: set[fx.Node] = set()
    for node in candidates:
        if node in products or not after_product.isdisjoint(sources[node]):
            after_product.add(node)
    wanted = set(candidates)
    for node in reversed(sources):
        if node not in wanted and node.op != "output" and role_of(node) in (Role.CANDIDATE, Role.HOST):
            wanted -= sources[node].keys() - after_product
    # The parts of a result go with the whole.
    return {node for node in wanted if node.target is not operator.getitem or node.args[0] in wanted}


def partition(sources: Sources, products: Container[fx.Node]) -> list[Stage]:
    """A node's stage counts how often a path to it goes from hone to PyTorch, so no two regions can form a cycle.

    PyTorch's own nodes keep their order, and so draw the same random numbers. Candidates that are connected to none of
    the `products` are left to it, as hone would gain nothing.
    """
    numbers, latest = dict[fx.Node, int](), 0
    wanted, neighbours = _wanted(sources, products), defaultdict(list)
    for node in sources:
        if node in wanted:
            numbers[node] = max((numbers[each] for each in sources[node]), default=0)
            for each in sources[node]:
                if each in wanted and numbers[each] == numbers[node]:
                    neighbours[each].append(node)
                    neighbours[node].append(each)
        elif role_of(node) in (Role.CANDIDATE, Role.HOST):
            numbers[node] = latest = max([latest, *(numbers[each] + (each in wanted) for each in sources[node])])
    taken = _connected_to([node for node in wanted if node in products], neighbours)
    stages = [Stage() for _ in range(max(numbers.values()) + 1)]
    for node, number in numbers.items():
        if node.op not in ("placeholder", "output"):
            (stages[number].region if node in taken else stages[number].host).append(node)
    return stages
