"""What `optimize` learns from the regions of a model as it runs on the example."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from torch import Tensor, nn
from torch.utils._python_dispatch import _disable_current_modes

from hone._errors import Error
from hone._graph_plan import GraphPlan
from hone._measurer import measure
from hone._problem import Problem
from hone._results import fastest
from hone.torch._packing import Draft
from hone.torch._region import Region
from hone.torch._seal import seal_of


@dataclass(frozen=True)
class LayerReport:
    """A convolution, a product or attention in the example's run, with what is fused into it.

    The times are those of the whole region that holds it, and are None unless there was a race.
    """

    name: str
    problem: str
    tag: str
    used: bool
    seconds: float | None
    pytorch_seconds: float | None


class Census:
    """As an interceptor, it counts the problems of the regions, and leaves them to PyTorch."""

    def __init__(self) -> None:
        self._counts = Counter[str]()

    @property
    def problems(self) -> list[Problem]:
        return [Problem(text, count=count) for text, count in self._counts.items()]

    def __call__(
        self, region: Region, sizes: Sequence[int], inputs: Sequence[Tensor], weights: Sequence[Tensor]
    ) -> Any:
        settings = region.settings
        names = {i: str(i) for i, weight in enumerate(weights) if seal_of(weight, settings.is_frozen) is not None}
        try:
            graph = Draft(region.body, inputs, names).graph
            plan = GraphPlan(graph, settings.context, progress=False, **settings.options | {"mode": "heuristic"})
            self._counts.update(step.problem for step in plan.steps if step.problem)
        except Error:
            pass  # The trial meets the same error, and deals with it.
        # Its problems are tuned together with all the others, so it must not search by itself.
        region.is_planned = settings.options.get("mode") in ("tune", "retune")
        return region.body.in_pytorch(sizes, inputs, weights)


class Trial:
    """As an interceptor, it runs each region on hone, races it against PyTorch if it `races`, and writes the report."""

    def __init__(self, model: nn.Module, races: bool) -> None:
        self._races = races
        self._times: dict[Region, tuple[float, float]] = {}
        self._layers: list[tuple[Region, LayerReport]] = []
        # A table that is tied to a layer's weight takes part in no product.
        layers = [(name, each) for name, each in model.named_modules() if not isinstance(each, nn.Embedding)]
        self._owners = {id(weight): name for name, each in layers[::-1] for weight in each.parameters(recurse=False)}

    @property
    def report(self) -> list[LayerReport]:
        return [replace(layer, used=region.is_used) for region, layer in self._layers]

    def __call__(
        self, region: Region, sizes: tuple[int, ...], inputs: Sequence[Tensor], weights: Sequence[Tensor]
    ) -> Any:
        if self._races and region not in self._times:
            region.is_used = True
        outputs = region.run(sizes, inputs, weights)
        if region.is_used:
            plan = region.packing_for(inputs, weights).plan
            body, steps = region.body, [step for step in plan.steps if step.problem and step.tag]
            if self._races and region not in self._times:
                self._race(region, sizes, inputs, weights)
            for step, node in zip(steps, body.products_of(step.name for step in steps), strict=True):
                read = sorted((weights[place] for place in body.weights_of(node)), key=lambda weight: -weight.ndim)
                name = self._owners.get(id(read[0]), node.name) if read else node.name
                times = self._times.get(region, (None, None))
                self._layers.append((region, LayerReport(name, step.problem or "", step.tag or "", True, *times)))
        return outputs

    def _race(self, region: Region, *arguments: Any) -> None:
        runs = partial(region.run, *arguments), partial(region.body.in_pytorch, *arguments)
        with _disable_current_modes():  # A compiled graph's first call runs under a mode of PyTorch's own.
            ours, theirs = self._times[region] = times_of(*runs)
        if theirs < ours:
            region.leave("PyTorch was faster on the example")


def times_of(ours: Any, theirs: Any) -> tuple[float, float]:
    runs = {"hone": ours, "PyTorch": theirs}
    results = measure([{"on": name} for name in runs], lambda on: runs[on], threads=1, progress=False)
    first, second = (fastest([result]).seconds or 0 for result in results)
    return first, second
