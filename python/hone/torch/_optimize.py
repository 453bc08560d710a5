"""Copies a model, compiles it, tunes it on an example, and checks it there."""

import warnings
import weakref
from dataclasses import replace
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.modules.conv import _ConvNd

from hone._context import Context
from hone._errors import Error, InvalidError
from hone._log import inform
from hone._plan import tune
from hone._progress import ShowProgress
from hone._words import Setting
from hone.torch._backend import require_recent_pytorch
from hone.torch._entries import Entries
from hone.torch._example import agree, results_of, tensors_in
from hone.torch._seal import has_other_holders
from hone.torch._settings import ByteCount, settings_of
from hone.torch._snapshot import snapshot
from hone.torch._stand_in import Forward, install
from hone.torch._trial import Census, LayerReport, Trial

Model = TypeVar("Model", bound=nn.Module)


class _Report(list[LayerReport]):
    """Its class tells it from an attribute of the model's own that has the same name."""


def _copy_of(model: Model) -> Model:
    """Without what an earlier `optimize` has put in."""
    twin = snapshot("model", model)
    for attributes in map(vars, twin.modules()):
        if isinstance(attributes.get("forward"), Forward):
            attributes["forward"].remove()
        if isinstance(attributes.get("report"), _Report):
            del attributes["report"], attributes["packed_bytes"]
    return twin


def _compiled_results_of(model: nn.Module, example: Any, entries: Entries, interceptor: Any) -> list[Tensor] | None:
    """None if it fails, as a model may that expects to catch one of PyTorch's errors."""
    forward, entries.settings.shared.interceptor = install(entries, model), interceptor
    try:
        return results_of(model, example)
    except Error:
        raise
    except Exception as error:
        inform(f"the compiled model has failed on the example: {error}")
        return None
    finally:
        entries.settings.shared.interceptor = None
        forward.remove()  # The two refer to each other, which would keep a spent copy's weights for a while.


def _take_packed_weights(model: nn.Module, tried: nn.Module) -> None:
    """What is packed belongs to a weight's memory, so the model takes that of each weight which has not changed."""
    theirs = dict((*tried.named_parameters(), *tried.named_buffers()))
    for name, own in *model.named_parameters(), *model.named_buffers():
        other: Any = theirs.get(name)
        if not all(type(each) in (Tensor, nn.Parameter) and each.layout == torch.strided for each in (own, other)):
            continue
        is_alike = (own.dtype, own.stride()) == (other.dtype, other.stride()) and own.is_cpu and not own.is_quantized
        if is_alike and not has_other_holders(own) and not has_other_holders(other) and torch.equal(own, other):
            own.data = other.data


def _require_usable(model: object, example: object) -> None:
    require_recent_pytorch()
    if not isinstance(model, nn.Module):
        raise TypeError(f"model: expected a torch.nn.Module, not {type(model).__name__}")
    if any(isinstance(module, nn.Linear | _ConvNd) and module.training for module in model.modules()):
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
    """A copy of the model that is compiled for hone, and tuned. It shares nothing with `model`.

    `example` is its argument, or a tuple or dict of them. Tuning takes at most about `budget` seconds. Without `race`,
    hone also takes the regions on which PyTorch is faster. Further keywords are a plan's options, and also hold for the
    shapes that come later. Those are tuned only if `mode` says so.

    `model` must be in `eval()` mode, and is left as it is. `mode="frozen"` implies `race=False`. If the result on the
    example differs from the model's by more than 0.1% of its norm, or by eight roundings in a narrow type, it warns and
    leaves everything to PyTorch. It also warns if hone can take nothing, as in a scripted or a quantised model.

    The result has the model's class. Its `report` is a list of `LayerReport`, and `packed_bytes` is the size of its
    packed weights, unless the model already uses one of those names. It can be deep-copied and saved with `torch.save`;
    such a copy keeps the options, and compiles in its first call. A shallow copy is a plain model.

    The copy is that of `copy.deepcopy`, but hooks and other functions that close over the model close over the copy,
    and a view of a parameter stays a view. What lies outside the model, such as a list to which a hook appends, is not
    copied, and sees the three runs on the example. A model that cannot be copied, or whose copy would still refer to
    it, is refused with the cause. Up to two copies exist while this function works.

    A change to the result counts from its next call. A changed attribute, hook or submodule makes PyTorch compile
    again, as does the first call of a submodule by itself. After 32 compilations, PyTorch runs the calls that would
    need another. A module that needs one in every call is soon left to Python, and its parts are compiled by
    themselves. As under any `torch.compile`, the cache of a function with `lru_cache` is bypassed.

    PyTorch runs the calls under `torch.func`, forward-mode gradients, a tracer, a dispatch mode or a hook for all
    modules, and those on a tensor that is sparse, nested or of a subclass. Under `torch.compile` with another backend
    the result still runs on hone, unless `fullgraph=True` is given.

    Gradients are those of the model, to any order, but PyTorch repeats the graph to find them, and no parameter may be
    edited between a call and its gradients. With gradients on, PyTorch alone runs a graph that draws random numbers,
    writes to its inputs, or has several results with gradients. So call the result under `torch.no_grad()`, and use
    `torch.compile` to train.
    """
    _require_usable(model, example)
    model = getattr(model, "_orig_mod", model)  # What torch.compile has wrapped.
    races = race and options.get("mode") != "frozen"
    # Without a mode, later shapes have that of the context, so by default they are not tuned.
    settings = settings_of({"claim": None if races else "all", "context": context, "budget": budget, **options})
    entries, census = Entries(settings), Census()
    # A run may change a model's state, so each has a copy of its own, and the one that is returned has had none.
    expected = results_of(_copy_of(model), example)
    _compiled_results_of(_copy_of(model), example, entries, census)
    if options.get("mode") not in ("frozen", "cached", "heuristic"):
        tune(census.problems, settings.context, progress=progress, **settings.options)

    tried = _copy_of(model)
    trial = Trial(tried, races)
    results = _compiled_results_of(tried, example, entries, trial)
    is_right = results is not None and agree(results, expected)
    report = trial.report if is_right else [replace(each, used=False) for each in trial.report]
    if not is_right:
        warnings.warn("with hone the model gives another result for the example, so PyTorch runs it all", stacklevel=3)
    elif not report:
        warnings.warn("the example reaches no convolution or product that hone can take", stacklevel=3)

    optimized = _copy_of(model)
    if not hasattr(optimized, "report") and not hasattr(optimized, "packed_bytes"):
        vars(optimized).update(report=_Report(report), packed_bytes=ByteCount())
    if is_right and report:
        _take_packed_weights(optimized, tried)
        install(entries, optimized)
        settings.shared.owner = weakref.ref(optimized)
        settings.shared.count_packed_bytes()
    return optimized
