"""PyTorch's convolutions and linear layers as hone's problems."""

import math
from collections.abc import Callable, Container, Hashable
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from hone._libraries import TYPE_NAMES
from hone._problem import Problem
from hone._tensors import Shape, dense_strides
from hone._words import words

_FUNCTIONS: dict[type[nn.Module], Callable[..., Tensor]] = {
    nn.Linear: functional.linear,
    nn.Conv1d: functional.conv1d,
    nn.Conv2d: functional.conv2d,
    nn.Conv3d: functional.conv3d,
    nn.ConvTranspose1d: functional.conv_transpose1d,
    nn.ConvTranspose2d: functional.conv_transpose2d,
    nn.ConvTranspose3d: functional.conv_transpose3d,
}
_FORWARDS = {kind: kind.forward for kind in _FUNCTIONS}
_DTYPES = {getattr(torch, TYPE_NAMES[name]): name for name in ("f64", "f32", "f16", "bf16")}
# A packed format that serves batches up to these, which fill any machine, serves larger ones too.
_MANY_ROWS, _MANY_IMAGES = 4096, 64
_WINDOW = ("stride", "padding", "dilation", "groups", "output_padding", "padding_mode")


def is_operator(module: nn.Module) -> bool:
    """A subclass or a patched method may compute anything, so only the classes themselves count."""
    kind = type(module)
    return kind in _FORWARDS and kind.forward is _FORWARDS[kind] and "_conv_forward" not in vars(module)


def window_of(module: nn.Module) -> tuple[Hashable, ...]:
    """The attributes that decide what an operator computes. A program may set them at any time."""
    if type(module) is nn.Linear:
        return ()
    return tuple([tuple(value) if type(value) is list else value for value in map(vars(module).get, _WINDOW)])


def has_strides(x: Tensor, strides: Shape) -> bool:
    own = x.stride()
    return own == strides or all(size == 1 or a == b for size, a, b in zip(x.shape, own, strides, strict=True))


@dataclass(frozen=True)
class Operation:
    """What an operator computes for one kind of input, and how its tensors must lie in memory."""

    problem: Problem
    kind: str  # It is equal where only the sizes of the input differ.
    rows: int  # Or pixels.
    ranged: str  # The problem for all numbers of rows or images that its packed weight should serve.
    x_strides: Shape
    weight_order: list[int]
    y_shape: Shape
    y_strides: Shape
    in_pytorch: Callable[..., Tensor]  # Of the input, the weight and the bias.


def operation_of(
    module: nn.Module, x: Tensor, weight: Tensor, bias: Tensor | None, preferred: Container[str] = ()
) -> Operation | None:
    """None for what is left to PyTorch, which also has the words for an input that is wrong.

    A single pixel lies in either layout. Such an input gets a `preferred` kind of operation, if it can.
    """
    if x.dtype not in _DTYPES or x.numel() == 0 or weight.numel() == 0:
        return None
    if any(each is not None and each.dtype != x.dtype for each in (weight, bias)):
        return None
    common = {"dtype": _DTYPES[x.dtype], "bias": bias is not None, "const": "b"}
    if type(module) is nn.Linear:
        fits = (
            weight.ndim == 2 and x.shape[-1:] == weight.shape[1:] and (bias is None or bias.shape == weight.shape[:1])
        )
        return _product(x, weight, common) if fits else None
    found = _convolutions(module, x, weight, bias, common)
    return max(found, key=lambda each: each.kind in preferred) if found else None


def _product(x: Tensor, weight: Tensor, common: dict[str, Any]) -> Operation:
    (n, k), order = weight.shape, range(x.ndim)
    rows, y_shape, kind = x.numel() // k, (*x.shape[:-1], n), words({"n": n, "k": k, "b": "col", **common})
    return Operation(
        problem=Problem(f"gemm m={rows} {kind}"),
        kind=kind,
        rows=rows,
        ranged=f"gemm m=1..{max(rows, _MANY_ROWS)} {kind}",
        x_strides=dense_strides(x.shape, order),
        weight_order=[0, 1],
        y_shape=y_shape,
        y_strides=dense_strides(y_shape, order),
        in_pytorch=functional.linear,
    )


def _for_each_axis(value: Any, rank: int) -> Shape | None:
    values = value if isinstance(value, tuple) else (value,)
    is_known = len(values) in (1, rank) and all(isinstance(each, Integral) for each in values)
    return tuple(map(int, values)) * (rank // len(values)) if is_known else None


def _window_keys(window: dict[str, Any], taps: Shape) -> dict[str, Any] | None:
    padding = 0 if window["padding"] in ("valid", "same") else window["padding"]
    given = window["stride"], window["dilation"], padding, window.get("output_padding", 0)
    stride, dilation, pad, extra = (_for_each_axis(value, len(taps)) for value in given)
    if stride is None or dilation is None or pad is None or extra is None:
        return None
    pad_end = tuple(before - more for before, more in zip(pad, extra, strict=True))
    if window["padding"] == "same":
        totals = [gap * (size - 1) for gap, size in zip(dilation, taps, strict=True)]
        pad, pad_end = tuple(total // 2 for total in totals), tuple(total - total // 2 for total in totals)
    return {"filter": taps, "stride": stride, "dilation": dilation, "pad": pad, "pad_end": pad_end}


def _convolutions(
    module: nn.Module, x: Tensor, weight: Tensor, bias: Tensor | None, common: dict[str, Any]
) -> list[Operation]:
    """One for each layout in which PyTorch's result lies."""
    window: dict[str, Any] = dict(zip(_WINDOW, window_of(module), strict=True))
    if window.pop("padding_mode") != "zeros" or x.ndim != weight.ndim or not isinstance(window["groups"], Integral):
        return []
    transposed = isinstance(module, nn.modules.conv._ConvTransposeNd)
    if not transposed:
        del window["output_padding"]
    # A model may view the result, so it must lie as PyTorch's does. That depends on the back end that PyTorch picks.
    in_pytorch = partial(_FUNCTIONS[type(module)], **window)
    with torch.no_grad():
        y = in_pytorch(x, weight, bias)
    orders = {"nhwc": [0, *range(2, x.ndim), 1], "nchw": list(range(x.ndim))}
    keys = _window_keys(window, tuple(weight.shape[2:]))
    if keys is None or y.numel() == 0:
        return []
    # A transposed convolution is the data gradient of the convolution from its output to its input.
    image, features = (y, x) if transposed else (x, y)
    keys |= {"dir": "dgrad" if transposed else "fprop", "c": image.shape[1], "k": features.shape[1]}
    keys |= {"groups": window["groups"], **common}
    sizes = words({"in": tuple(image.shape[2:])})
    kinds = {
        words(keys | {"layout": layout}): order
        for layout, order in orders.items()
        if has_strides(y, dense_strides(y.shape, order))
    }
    return [
        Operation(
            problem=Problem(f"conv n={len(x)} {sizes} {kind}"),
            kind=kind,
            rows=len(x) * math.prod(x.shape[2:]),
            ranged=f"conv n=1..{max(len(x), _MANY_IMAGES)} {sizes} {kind}",
            x_strides=dense_strides(x.shape, order),
            weight_order=order,
            y_shape=y.shape,
            y_strides=y.stride(),
            in_pytorch=in_pytorch,
        )
        for kind, order in kinds.items()
    ]
