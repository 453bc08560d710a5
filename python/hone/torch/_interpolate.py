"""Keeps `interpolate` in one piece. PyTorch's tracer would spell it out in gathers, which are many times slower."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, fx
from torch._prims_common import suggest_memory_format
from torch.autograd import forward_ad
from torch.nn import functional

_MODES = {3: ("nearest", "linear"), 4: ("nearest", "bilinear", "bicubic"), 5: ("nearest", "trilinear")}  # By rank.


def _call_aten(suffix: str, x: Tensor, shapes: Any, scales: Sequence[float] | None, mode: str, aligns: bool) -> Tensor:
    operator = getattr(torch.ops.aten, f"upsample_{mode}{x.ndim - 2}d{suffix}").default
    result: Tensor = operator(x, *shapes, *([] if mode == "nearest" else [aligns]), *scales or ())
    return result


@torch.library.custom_op("hone::interpolate", mutates_args=())
def _whole(x: Tensor, sizes: Sequence[int], scales: Sequence[float] | None, mode: str, aligns: bool) -> Tensor:
    return _call_aten("", x, [sizes], scales, mode, aligns)


@torch.library.custom_op("hone::interpolate_backward", mutates_args=())
def _backward(x: Tensor, sizes: Sequence[int], scales: Sequence[float] | None, mode: str, aligns: bool) -> Tensor:
    """It takes the gradient of the result, and the sizes of the input."""
    gradient = _call_aten("_backward", x, [x.shape[2:], [*x.shape[:2], *sizes]], scales, mode, aligns)
    return gradient.contiguous(memory_format=suggest_memory_format(x))


@_whole.register_fake
@_backward.register_fake
def _result_of(x: Tensor, sizes: Sequence[int], *_: Any) -> Tensor:
    return torch.empty((*x.shape[:2], *sizes), dtype=x.dtype, device=x.device, memory_format=suggest_memory_format(x))


def _remember(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.arguments = inputs[0].shape[2:], *inputs[2:]


def _gradients(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    return _backward(gradient, *ctx.arguments), None, None, None, None


_whole.register_autograd(_gradients, setup_context=_remember)


def _interpolate(
    input: Tensor,  # The parameters are PyTorch's, which has already found the call to be valid.
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Any:
    given = size if scale_factor is None else scale_factor
    listed = list(given) if isinstance(given, list | tuple) else [given] * (input.ndim - 2)
    is_usual = mode in _MODES.get(input.ndim, ()) and not recompute_scale_factor and not antialias
    is_transformed = torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0
    is_usual = is_usual and not is_transformed  # Those know no rule for a custom operator.
    kinds = int | torch.SymInt if scale_factor is None else int | float
    if not (is_usual and input.is_cpu and input.is_floating_point() and all(isinstance(n, kinds) for n in listed)):
        return functional.interpolate(input, size, scale_factor, mode, align_corners, recompute_scale_factor, antialias)
    if scale_factor is None:
        return _whole(input, listed, None, mode, bool(align_corners))
    pairs = zip(input.shape[2:], listed, strict=True)
    sizes = [n * int(scale) if scale == int(scale) else math.trunc(n * scale) for n, scale in pairs]
    return _whole(input, sizes, [float(scale) for scale in listed], mode, bool(align_corners))


def keep_interpolations_whole(module: fx.GraphModule) -> None:
    """It takes a graph as Dynamo gives it."""
    nodes = module.graph.find_nodes(op="call_function", target=functional.interpolate)
    for node in nodes:
        node.target = _interpolate
    if nodes:
        module.recompile()
