"""One operation of a layer, with its plan and its packed weight."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from hone import _core
from hone._context import Context
from hone.torch._operators import Operation, has_strides


@dataclass(frozen=True, slots=True)
class Step:
    operation: Operation
    context: Context
    plan: _core.Plan

    def run(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
        wants_gradient = x.requires_grad or weight.requires_grad or (bias is not None and bias.requires_grad)
        if wants_gradient and torch.is_grad_enabled():
            return _with_gradient(self, x, weight, bias)
        operation = self.operation
        if not has_strides(x, operation.x_strides):
            x = x.new_empty_strided(x.shape, operation.x_strides).copy_(x)
        if bias is not None:
            bias = (bias.float() if bias.itemsize < 4 else bias).contiguous()
        y = x.new_empty_strided(operation.y_shape, operation.y_strides)
        addresses = x.data_ptr(), None, None, y.data_ptr(), None if bias is None else bias.data_ptr()
        self.context._execute(self.plan, addresses)
        return y


class _WithGradient(torch.autograd.Function):
    """hone computes the result. If its gradient is ever asked for, PyTorch repeats the operation to find it."""

    @staticmethod
    def forward(ctx: Any, step: Step, x: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
        ctx.in_pytorch = step.operation.in_pytorch
        # Each of x and the weight is needed only for the other's gradient. What is not saved may be written in place.
        _, for_x, for_weight, _ = ctx.needs_input_grad
        ctx.save_for_backward(x if for_weight else None, weight if for_x else None, None)
        ctx.shapes, ctx.dtype = [None if each is None else each.shape for each in (x, weight, bias)], x.dtype
        return step.run(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        is_differentiated, needs = torch.is_grad_enabled(), ctx.needs_input_grad[1:]
        with torch.enable_grad(), torch.autocast("cpu", enabled=False):
            operands: list[Tensor | None] = []
            for saved, shape, is_needed in zip(ctx.saved_tensors, ctx.shapes, needs, strict=True):
                if saved is not None:
                    # The view ends the search here: x may itself depend on the weight, and a tensor may have hooks.
                    operands.append(saved.view_as(saved))
                elif shape is not None:
                    operands.append(torch.zeros(shape, dtype=ctx.dtype, device="cpu", requires_grad=is_needed))
                else:
                    operands.append(None)
            y = ctx.in_pytorch(*operands)
        wanted: Any = [each for each, is_needed in zip(operands, needs, strict=True) if is_needed]
        found = iter(torch.autograd.grad(y, wanted, gradients, create_graph=is_differentiated))
        return None, *(next(found) if is_needed else None for is_needed in needs)


_with_gradient: Any = _WithGradient.apply
