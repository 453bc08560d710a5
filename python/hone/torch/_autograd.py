"""A differentiable convolution.

The convolution and its two gradients each give one of x, w and y from the other two, and are linear in both. So the
gradient of any of the three is again one of the three, to any order.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch.nn import functional

import hone
from hone._context import Context
from hone._conv import Extents, Window
from hone._words import Setting
from hone.torch._context import plan_options, shared_context
from hone.torch._plain import are_plain


@dataclass(frozen=True)
class _Convolution:
    x_size: tuple[int, ...]
    w_size: tuple[int, ...]
    keywords: dict[str, Any]

    def compute(self, role: str, known: dict[str, torch.Tensor], bias: torch.Tensor | None) -> Any:
        if role == "y":
            return hone.conv(known["x"], known["w"], bias, **self.keywords)
        if role == "x":
            return hone.conv_dgrad(known["y"], known["w"], self.x_size, **self.keywords)
        return hone.conv_wgrad(known["y"], known["x"], self.w_size, **self.keywords)


class _Compute(torch.autograd.Function):
    """`roles` names the result and then the two operands, as in "yxw"."""

    @staticmethod
    def forward(
        ctx: Any, convolution: _Convolution, roles: str, a: torch.Tensor, b: torch.Tensor, bias: torch.Tensor | None
    ) -> Any:
        ctx.convolution, ctx.roles = convolution, roles
        ctx.save_for_backward(a, b)
        return convolution.compute(roles[0], {roles[1]: a.detach(), roles[2]: b.detach()}, bias)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> Any:
        (gradient,), (a, b), (result, first, second) = gradients, ctx.saved_tensors, ctx.roles
        wants_a, wants_b, wants_bias = ctx.needs_input_grad[2:]
        return (
            None,
            None,
            _apply(ctx.convolution, first + result + second, gradient, b, None) if wants_a else None,
            _apply(ctx.convolution, second + result + first, gradient, a, None) if wants_b else None,
            gradient.sum([0, *range(2, gradient.ndim)]) if wants_bias else None,
        )


_apply: Any = _Compute.apply


def _autocast(tensor: torch.Tensor) -> torch.Tensor:
    return tensor if tensor.dtype == torch.float64 else tensor.to(torch.get_autocast_dtype(tensor.device.type))


def _in_pytorch(x: torch.Tensor, w: torch.Tensor, bias: torch.Tensor | None, window: Window) -> torch.Tensor:
    """For the transforms, tracers and subclasses that must see each operation."""
    padded = functional.pad(
        x, [each for pair in zip(window.pad, window.pad_end, strict=True) for each in pair[::-1]][::-1]
    )
    zeros = [0] * len(window.stride)
    return torch.convolution(padded, w, bias, window.stride, zeros, window.dilation, False, zeros, window.groups)


def conv(
    x: torch.Tensor,
    w: torch.Tensor,
    bias: torch.Tensor | None = None,
    *,
    stride: Extents = 1,
    pad: Extents = 0,
    pad_end: Extents | None = None,
    dilation: Extents = 1,
    groups: int = 1,
    context: Context | None = None,
    **options: Setting,
) -> torch.Tensor:
    """As `torch.nn.functional.conv1d`, `conv2d` or `conv3d`. Further keywords are a plan's options.

    It takes the window as `hone.conv` does, follows autocast, and by default may treat subnormal numbers as zero. Its
    gradients are hone's `dgrad` and `wgrad` plans, and are differentiable in turn. Under `torch.func`, forward-mode
    gradients, `torch.compile` or a tracer, it calls PyTorch's convolution.
    """
    for name, tensor in {"x": x, "w": w, **({} if bias is None else {"bias": bias})}.items():
        if not isinstance(tensor, torch.Tensor) or not tensor.is_floating_point():
            kind = tensor.dtype if isinstance(tensor, torch.Tensor) else type(tensor).__name__
            raise TypeError(f"{name}: expected a PyTorch tensor of real numbers, not {kind}")
    if taken := options.keys() & {"act", "residual", "out", "layout"}:
        raise TypeError(f"{min(taken)}: only hone.conv takes it")
    if not are_plain(x, w, bias):
        return _in_pytorch(x, w, bias, Window(max(x.ndim - 2, 1), stride, pad, pad_end, dilation, groups))
    if torch.is_autocast_enabled(x.device.type):
        x, w, bias = _autocast(x), _autocast(w), None if bias is None else _autocast(bias)
    context = context or (shared_context() if x.is_cpu else None)
    window = {"stride": stride, "pad": pad, "pad_end": pad_end, "dilation": dilation, "groups": groups}
    keywords = {**window, "context": context, **plan_options(context, options)}
    convolution = _Convolution(x.shape[2:], w.shape[2:], keywords)
    result: torch.Tensor = _apply(convolution, "yxw", x, w, bias)
    return result
