"""Turns an ATen graph into a function in which PyTorch's nodes and hone's regions take turns."""

import operator
from collections.abc import Callable, Container
from typing import Any

import torch
from torch import fx

from hone._log import inform
from hone.torch._body import Body
from hone.torch._gains import pytorchs_advantage
from hone.torch._layouts import HostCopier, drop_aliases, is_image, is_indifferent
from hone.torch._partition import Stage, partition, sources_of
from hone.torch._region import Region
from hone.torch._settings import Settings
from hone.torch._survey import Role, Survey, is_repeatable, role_of
from hone.torch._traced import read_values, traced
from hone.torch._translation import operator_of


class Assembly:
    """`weights` are the inputs that seldom change, and `loose_inputs` those that may come in any layout.

    The outputs from `first_saved` on are only kept for the gradients, and may be loose.
    """

    def __init__(
        self,
        module: fx.GraphModule,
        settings: Settings,
        weights: set[fx.Node],
        loose_inputs: Container[fx.Node] = (),
        first_saved: int | None = None,
    ) -> None:
        self._module, self._settings, graph = module, settings, module.graph
        (self._output,) = graph.find_nodes(op="output")
        self._returned = set(self._output.args[0][:first_saved])
        drop_aliases(graph, self._returned)
        self._symbols = read_values(graph)
        self._survey = Survey(graph, self._symbols, weights)
        self._sources = sources_of(graph)
        self._stages = partition(self._sources, self._survey.work)
        self._in_hone = {node for stage in self._stages for node in stage.region}
        self._work = sum(self._survey.work.get(node, 0) for node in self._in_hone)
        self._inputs = graph.find_nodes(op="placeholder")
        self._loose = {node for node in self._inputs if node in loose_inputs and is_image(node)}
        self._readers: dict[fx.Node, list[fx.Node]] = {}
        for reader, sources in self._sources.items():
            for source in sources if role_of(reader) in (Role.CANDIDATE, Role.HOST) else ():
                self._readers.setdefault(source, []).append(reader)
        self._host = HostCopier(module, self._loose)

    @property
    def is_repeatable(self) -> bool:
        return all(is_repeatable(node) for stage in self._stages for node in stage.host if node.op == "call_function")

    def function(self) -> Callable[[list[Any]], Any]:
        """It empties its list of arguments, so that each is freed after its last use."""
        host, graph = self._host, self._host.graph
        arguments = graph.placeholder("arguments")
        for node in reversed(self._inputs):
            host.values[node] = graph.call_method("pop", (arguments,))
        for name, symbol in self._symbols.items():
            source = host.values[symbol.source]
            host.symbols[name] = source if symbol.axis is None else graph.call_method("size", (source, symbol.axis))
        for stage in self._stages:
            for node in stage.host:
                host.copy(node)
            if stage.region:
                self._add_region(stage)
        self._log()
        forward = host.finish(fx.map_arg(self._output.args[0], self._as_output)).forward

        def run(arguments: list[Any]) -> Any:
            return forward(arguments)

        run._boxed_call = True  # type: ignore[attr-defined]
        return run

    def _as_output(self, node: fx.Node) -> Any:
        return self._host.as_traced(node) if node in self._returned else self._host.value_of(node)

    def _may_be_loose(self, node: fx.Node) -> bool:
        def accepts(reader: fx.Node) -> bool:
            is_direct = not any(
                role_of(each) is Role.FREE and node in self._sources[each] for each in reader.all_input_nodes
            )
            return reader in self._in_hone or (is_direct and (reader is self._output or is_indifferent(reader)))

        return is_image(node) and node not in self._returned and all(map(accepts, self._readers[node]))

    def _add_region(self, stage: Stage) -> None:
        members = set(stage.region)
        inputs = [*{source: None for node in stage.region for source in self._sources[node] if source not in members}]
        outputs = [node for node in stage.region if not members.issuperset(self._readers.get(node, ()))]
        work = {node: self._survey.work[node] for node in stage.region if node in self._survey.work}
        has_images = any(operator_of(node).startswith("convolution") for node in work)
        loose = {node for node in outputs if has_images and self._may_be_loose(node)}
        body = Body(self._module, self._symbols, stage.region, inputs, outputs, self._loose | loose, work)
        region = Region(body, self._settings.with_share(sum(work.values()) / self._work))
        if self._settings.claim != "all":
            border = [node for node in inputs if node.op != "placeholder"]
            border += [node for node in outputs if self._readers[node] != [self._output]]
            has_bf16 = any(_dtype_of(node) == torch.bfloat16 for node in work)
            if cause := pytorchs_advantage(sum(work.values()), [*map(traced, border)], has_bf16, self._symbols):
                region.leave(cause)
        host = self._host
        sizes = tuple(host.symbols[name] for name in body.symbols)
        tensors = (tuple(map(host.value_of, each)) for each in (inputs, body.given_weights))
        results = host.graph.call_function(region, (sizes, *tensors))
        for place, node in enumerate(outputs):
            host.values[node] = host.graph.call_function(operator.getitem, (results, place))
        self._loose |= loose

    def _log(self) -> None:
        left = [node for stage in self._stages for node in stage.host if node.op == "call_function"]
        regions = sum(bool(stage.region) for stage in self._stages)
        taken, where = len(self._in_hone), "1 region" if regions == 1 else f"{regions} regions"
        inform(f"the backend takes {taken} of {taken + len(left)} nodes, in {where}")
        for node in left:
            if node.target is not operator.getitem:
                cause = self._survey.refusals.get(node, "without a product beside it, hone would gain nothing")
                inform(f"left to PyTorch: {node.name}: {cause}")


def _dtype_of(node: fx.Node) -> Any:
    known = traced(node)
    return next(each.dtype for each in (known if isinstance(known, tuple) else [known]) if each is not None)
