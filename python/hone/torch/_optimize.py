"""Copies a model, tunes its layers on an example, and gives those on which it beats PyTorch to hone."""

import copy
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from hone._context import Context, context_or_default
from hone._errors import InvalidError, UnsupportedError
from hone._measurer import fastest, measure
from hone._plan import tune
from hone._problem import Problem
from hone._progress import ShowProgress
from hone._tensors import Shape
from hone._words import Setting
from hone.torch._context import default_context, plan_options
from hone.torch._example import agree, results_of, tensors_in
from hone.torch._layer import Layer, StandIn
from hone.torch._operators import Operation, is_operator, operation_of
from hone.torch._planner import Planner
from hone.torch._snapshot import snapshot

Model = TypeVar("Model", bound=nn.Module)
_Anchors = dict[str, dict[str, Operation]]  # By the name of the layer, and by the kind of operation.


@dataclass(frozen=True)
class LayerReport:
    """One call of a layer on the example. The times are None unless there was a race."""

    name: str
    problem: str
    tag: str
    used: bool
    seconds: float | None
    pytorch_seconds: float | None


class _Report(list[LayerReport]):
    """Its class tells it from an attribute of the model's own that has the same name."""


@dataclass(frozen=True)
class _Call:
    """A layer's call on the example. Its input is not kept, as all of a model's together are large."""

    name: str = field(compare=False)
    module: nn.Module = field(compare=False)  # As it was at the time.
    operation: Operation = field(compare=False)
    problem: Problem
    shape: Shape
    strides: Shape
    dtype: torch.dtype

    def race(self, planner: Planner, anchors: dict[str, Operation]) -> tuple[float, float]:
        """The times of hone and of PyTorch."""
        x = torch.empty_like(torch.empty_strided(self.shape, self.strides, dtype=self.dtype, device="cpu")).fill_(0.5)
        runs = {"hone": partial(Layer(self.module, planner, anchors), x), "PyTorch": partial(self.module.forward, x)}
        runs["hone"]()  # It packs the weight here, where an error reaches the caller as it is.
        results = measure([{"on": name} for name in runs], lambda on: runs[on], threads=1, progress=False)
        ours, theirs = (fastest([result]).seconds or 0 for result in results)
        return ours, theirs


class _Observer(StandIn):
    """It notes the calls that hone could take, and leaves them to PyTorch."""

    def __init__(self, name: str, module: nn.Module, calls: Counter[tuple[str, _Call]]) -> None:
        super().__init__(module)
        self._name, self._calls = name, calls

    def _step_for(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> None:
        operation = operation_of(self.module, x, weight, bias)
        if operation is not None:
            module = copy.copy(self.module)
            module._parameters = dict(module._parameters)
            call = _Call(self._name, module, operation, operation.problem, x.shape, x.stride(), x.dtype)
            self._calls[self._name, call] += 1


def _copy_of(model: Model) -> Model:
    """Without what an earlier `optimize` has put in."""
    twin = snapshot("model", model)
    for attributes in map(vars, twin.modules()):
        if isinstance(attributes.get("forward"), Layer):
            attributes["forward"].remove()
        if isinstance(attributes.get("report"), _Report):
            del attributes["report"], attributes["packed_bytes"]
    return twin


def _observe(model: nn.Module, example: Any) -> tuple[list[Tensor], list[_Call], list[Problem]]:
    """The results, the distinct calls of each layer, and the distinct problems with their counts."""
    twin, calls = _copy_of(model), Counter[tuple[str, _Call]]()
    operators = {name: each for name, each in twin.named_modules() if is_operator(each) and "forward" not in vars(each)}
    observers = [_Observer(name, module, calls) for name, module in operators.items()]
    for observer in observers:
        observer.install()
    results = results_of(twin, example)
    _release(observers)
    counts = Counter(call.problem for _, call in calls.elements())
    return results, [call for _, call in calls], [Problem(problem, count=count) for problem, count in counts.items()]


def _anchors_of(calls: list[_Call]) -> _Anchors:
    """Of a layer's calls of one kind, the largest decides how the weight is packed."""
    anchors: _Anchors = defaultdict(dict)
    for call in sorted(calls, key=lambda call: call.operation.rows):
        anchors[call.name][call.operation.kind] = call.operation
    return anchors


def _release(stand_ins: Iterable[StandIn]) -> None:
    """A module and its stand-in refer to each other, which would keep a spent copy's weights for a while."""
    for stand_in in stand_ins:
        stand_in.remove()


def _report(calls: list[_Call], planner: Planner, anchors: _Anchors, race: bool) -> list[LayerReport]:
    """A layer is used if hone wins on the sum of its calls."""
    times = {call: call.race(planner, anchors[call.name]) for call in dict.fromkeys(calls)} if race else {}
    lead = dict.fromkeys((call.name for call in calls), 0.0)
    for call in calls if race else ():
        lead[call.name] += times[call][1] - times[call][0]
    report = []
    for call in calls:
        tag = planner.tag(call.operation, anchors[call.name][call.operation.kind])
        report.append(
            LayerReport(call.name, call.problem.text, tag, lead[call.name] >= 0, *times.get(call, (None, None)))
        )
    return report


def _install(model: nn.Module, anchors: _Anchors, planner: Planner, owner: nn.Module | None) -> list[Layer]:
    modules = dict(model.named_modules())
    layers = [Layer(modules[name], planner, own, owner) for name, own in anchors.items()]
    for layer in layers:
        layer.install()
    return layers


def _require_usable(model: object, example: object) -> None:
    if torch.__version__ < "2.8":
        raise UnsupportedError(f"optimize needs PyTorch 2.8 or later to see edits of weights, not {torch.__version__}")
    if not isinstance(model, nn.Module):
        raise TypeError(f"model: expected a torch.nn.Module, not {type(model).__name__}")
    if any(is_operator(module) and module.training for module in model.modules()):
        raise InvalidError("model: it is in training mode; call model.eval() first")
    if any(map(nn.parameter.is_lazy, model.parameters())):
        raise InvalidError("model: it has lazy modules that have no weights yet; call it once first")
    tensors = tensors_in(example)
    if not tensors:
        raise TypeError("example: expected a PyTorch tensor, or a tuple or dict of arguments that has one")
    for name, tensor in [*(("model", each) for each in model.parameters()), *(("example", each) for each in tensors)]:
        if not tensor.is_cpu:
            raise InvalidError(f"{name}: it is on the device {tensor.device}, expected cpu")


@torch.no_grad()
def optimize(
    model: Model,
    example: Any,
    *,
    budget: float | None = None,
    race: bool = True,
    context: Context | None = None,
    progress: ShowProgress = None,
    **options: Setting,
) -> Model:
    """A copy of the model whose convolutions and linear layers run on tuned plans. It shares nothing with `model`.

    `example` is its argument, or a tuple or dict of them. Tuning takes at most about `budget` seconds. Without `race`,
    hone also takes the layers on which PyTorch is faster. Further keywords are a plan's options, and also hold for the
    shapes that come later. Those are tuned only if `mode` says so.
    """
    _require_usable(model, example)
    model = getattr(model, "_orig_mod", model)  # Under torch.compile, no layer would run on hone.
    context = context_or_default(context or default_context())
    if context.device != "cpu":
        raise InvalidError(f"context: it is on the device {context.device}, expected cpu")
    options = plan_options(context, options)
    # A run may change a model's state, so each has a copy of its own, and the one that is returned has had none.
    expected, calls, problems = _observe(model, example)
    examples = tune(problems, context, budget=budget, dims=None, whole=False, progress=progress, **options)
    # Without a mode, later shapes have that of the context, so by default a call never stalls.
    planner, anchors = Planner(context, options | {"budget": budget}, examples), _anchors_of(calls)
    report = _report(calls, planner, anchors, race and options.get("mode") != "frozen")
    del calls  # They hold the first copy's weights.
    if not report:
        warnings.warn("the example reaches no Conv or Linear module that hone can take", stacklevel=3)

    trial, taken = _copy_of(model), {each.name: anchors[each.name] for each in report if each.used}
    tried = _install(trial, taken, planner, None)
    if taken and not agree(results_of(trial, example), expected):
        warnings.warn("with hone the model gives another result for the example, so PyTorch runs it all", stacklevel=3)
        report, taken, tried = [replace(each, used=False) for each in report], {}, []

    optimized = _copy_of(model)
    has_room = not hasattr(optimized, "report") and not hasattr(optimized, "packed_bytes")
    if has_room:
        vars(optimized).update(report=_Report(report), packed_bytes=0)
    for layer, checked in zip(_install(optimized, taken, planner, optimized if has_room else None), tried, strict=True):
        layer.take_steps_of(checked)
    _release(tried)
    return optimized
