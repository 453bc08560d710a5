"""The nodes of one region, as a graph that PyTorch can run and hone can translate."""

import hashlib
import itertools
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any

from torch import Tensor, fx

from hone._graph_tensor import GraphTensor
from hone._tensors import Shape, dense_strides
from hone.torch._copier import Copier, with_strides
from hone.torch._survey import Role, role_of
from hone.torch._traced import TYPES, Symbol, TracedTensor, evaluate_all, symbols_in, traced
from hone.torch._translation import Translation, node_name_of

_serials = itertools.count()


def _with_ancestors(nodes: Iterable[fx.Node], roles: Container[Role]) -> dict[fx.Node, None]:
    """It follows only nodes that have these roles. A size follows from the symbols, and reads nothing."""
    found, pending = dict[fx.Node, None](), list(nodes)[::-1]
    while pending:
        if (node := pending.pop()) not in found:
            found[node] = None
            if role_of(node) is not Role.SIZE:
                pending += [each for each in node.all_input_nodes if role_of(each) in roles]
    return found


def _weights_among(nodes: Iterable[fx.Node]) -> list[fx.Node]:
    return [node for node in nodes if node.op == "placeholder" and role_of(node) is Role.CONSTANT]


class Body:
    """Its arguments are the values of its symbols, its inputs and its weights.

    A *constant* is a weight, or what PyTorch computes from weights alone, as hone's graph reads it.
    """

    def __init__(
        self,
        module: fx.GraphModule,
        symbols: Mapping[str, Symbol],
        members: Sequence[fx.Node],
        inputs: Sequence[fx.Node],
        outputs: Sequence[fx.Node],
        loose: Container[fx.Node],
        products: Iterable[fx.Node],
    ) -> None:
        nodes = _with_ancestors(members, (Role.SIZE, Role.FREE, Role.CONSTANT))
        names = symbols_in(tuple(traced(node) for node in (*nodes, *inputs)))
        self.symbols = {name: symbol for name, symbol in symbols.items() if name in names}
        self.given_weights = _weights_among(nodes)  # These are the module's nodes, and all that follow are the copies.

        copier = Copier(module)
        copier.symbols = {name: copier.graph.placeholder(name) for name in self.symbols}
        copier.add_inputs([*inputs, *self.given_weights])
        for node in members:
            copier.copy(node)
        self.inputs, self.weights, self.outputs, self.products = (
            [copier.values[node] for node in each] for each in (inputs, self.given_weights, outputs, products)
        )
        self._loose = {copier.values[node] for node in (*inputs, *outputs) if node in loose}
        self._module = copier.finish(tuple(self.outputs))

        read = _with_ancestors((copier.values[node] for node in members), (Role.FREE,))
        self._translated = [node for node in self._module.graph.nodes if node in read]
        direct = (each for node in self._translated for each in node.all_input_nodes)
        self.constants = [*{each: None for each in direct if role_of(each) is Role.CONSTANT}]
        self._places = {weight: place for place, weight in enumerate(self.weights)}

    def in_pytorch(self, sizes: Sequence[int], inputs: Sequence[Tensor], weights: Sequence[Tensor]) -> Any:
        if self._loose:
            values = dict(zip(self.symbols, sizes, strict=True))
            inputs = [
                with_strides(x, evaluate_all(traced(node).strides, values)) if node in self._loose else x
                for node, x in zip(self.inputs, inputs, strict=True)
            ]
        return self._module.forward(*sizes, *inputs, *weights)

    def weights_of(self, node: fx.Node) -> list[int]:
        """The places of those that it reads, directly or through views and constants."""
        return [self._places[each] for each in _weights_among(_with_ancestors([node], (Role.FREE, Role.CONSTANT)))]

    def computing(self, constants: Sequence[fx.Node]) -> Any:
        """A function of the weights that gives these."""
        if all(node in self._places for node in constants):  # As is usual. Building a graph would take longer.
            places = [self._places[node] for node in constants]
            return lambda *weights: [weights[place] for place in places]
        copier = Copier(self._module)
        copier.add_inputs(self.weights)
        return copier.finish([copier.value_of(node) for node in constants]).forward

    def names_of(self, constants: Sequence[fx.Node], of_weights: Mapping[int, str]) -> dict[fx.Node, str]:
        """Names that are equal only for constants with equal elements, if those of the weights are such names too."""
        needed, names = _with_ancestors(constants, set(Role)), dict[fx.Node, str]()
        for node in filter(needed.__contains__, self._module.graph.nodes):
            if node.op == "call_function":
                recipe = repr((node.target, fx.map_arg((node.args, node.kwargs), names.__getitem__), traced(node)))
            else:
                recipe = of_weights[self._places[node]] if node in self._places else f"tensor {next(_serials)}"
            names[node] = hashlib.sha256(recipe.encode()).hexdigest()[:32]
        return {node: names[node] for node in constants}

    def translate(self, bound: Mapping[fx.Node, Sequence[int]], packed: Mapping[fx.Node, str]) -> Translation:
        """`bound` has the order of each input's axes, and `packed` the name of each constant that is not among them.

        The uids count from 1 through `bound` and then the outputs.
        """
        graph = Translation(self.symbols, lambda node: ports[packed.get(node, node)])
        ports: dict[Any, GraphTensor] = {}

        def strides_of(known: TracedTensor, order: Sequence[int]) -> list[Any]:
            strides: list[Any] = [1] * len(order)
            for inner, outer in itertools.pairwise(order[::-1]):
                strides[outer] = strides[inner] * (graph.extent(known.shape[inner]) or 1)
            return strides

        for uid, (node, order) in enumerate(bound.items(), 1):
            known = traced(node)
            # An input with gaps or repetitions is read where it lies, as it may be far larger than what is read of it.
            strides = strides_of(known, order) if known.is_dense else [graph.extent(each) for each in known.strides]
            port: dict[str, Any] = {"uid": uid, "strides": strides or None}
            ports[node] = graph.input(node.name, graph.shape_of(known), TYPES[known.dtype], **port)
        for uid, (node, name) in enumerate(packed.items(), len(bound) + len(self.outputs) + 1):
            if name not in ports:
                known = traced(node)
                port = {"uid": uid, "strides": strides_of(known, known.order) or None}
                ports[name] = graph.constant(name=name, shape=known.shape, dtype=TYPES[known.dtype], **port)
        for node in self._translated:
            graph.translate(node)
        for uid, node in enumerate(self.outputs, len(bound) + 1):
            strides = strides_of(traced(node), self._order_of(node))
            graph.output(graph.values[node], f"{node.name}:", uid=uid, strides=strides or None)
        return graph

    def _order_of(self, output: fx.Node) -> Sequence[int]:
        known: TracedTensor = traced(output)
        return [0, *range(2, len(known.shape)), 1] if output in self._loose else known.order

    def layout_of(self, output: fx.Node, sizes: Mapping[str, int]) -> tuple[Shape, Shape]:
        """The shape and the strides that its readers expect."""
        known = traced(output)
        shape = evaluate_all(known.shape, sizes)
        is_loose = output in self._loose
        return shape, dense_strides(shape, self._order_of(output)) if is_loose else evaluate_all(known.strides, sizes)

    def products_of(self, step_names: Iterable[str]) -> list[fx.Node]:
        """The node of each step that has a problem.

        A step is named after the last tensor that it computes, unless hone has made that up in rewriting the graph.
        """
        by_name = {node.name: node for node in self._translated}
        found: list[fx.Node] = []
        for name in step_names:
            seen, pending = set(), [by_name[node_name_of(name)]] if ":" in name else []
            while pending:
                if (node := pending.pop()) not in seen and node.name in by_name:
                    seen.add(node)
                    pending += [] if node in self.products else node.all_input_nodes
            # A residual comes from a product that has had a step of its own.
            nearest = max(seen.intersection(self.products), key=lambda node: (node not in found, node), default=None)
            found.append(nearest or min(self.products, key=lambda node: (node in found, node)))
        return found
