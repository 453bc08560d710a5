"""Norms, reductions, pooling and resizing."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy

from hone._graph_tensor import Extent, GraphTensor
from hone.torch._translation import Translation, refuse, translates

_Optional = GraphTensor | None


def _norm_operands(g: Translation, x: GraphTensor, scale: _Optional, bias: _Optional) -> list[_Optional]:
    """In one type, as a tensor of 16 bits may have weights in f32."""
    dtype = next(each.dtype for each in (scale, bias, x) if each is not None)
    if scale is None and bias is not None:
        scale = g.operand(1, dtype).broadcast(bias.shape)
    return [g.operand(x, dtype), scale, bias]


@translates("native_layer_norm")
def layer_norm(
    g: Translation, x: GraphTensor, shape: Sequence[Extent], scale: _Optional, bias: _Optional, epsilon: float
) -> list[GraphTensor]:
    return [g.add("layer_norm", *_norm_operands(g, x, scale, bias), axis=-len(shape), epsilon=epsilon)]


@translates("native_group_norm")
def group_norm(g: Translation, x: GraphTensor, scale: _Optional, bias: _Optional, *rest: Any) -> list[GraphTensor]:
    *_, groups, epsilon = rest
    return [g.add("group_norm", *_norm_operands(g, x, scale, bias), groups=groups, epsilon=epsilon)]


@translates("_native_batch_norm_legit.no_stats")
def instance_norm(g: Translation, x: GraphTensor, scale: _Optional, bias: _Optional, *rest: Any) -> list[GraphTensor]:
    """PyTorch takes the images for further channels of one, and normalises that batch."""
    if x.shape[0] != 1:
        refuse("hone takes no statistics over a batch")
    return group_norm(g, x, scale, bias, x.shape[1], rest[-1])


@translates("_native_batch_norm_legit_no_training")
def batch_norm(
    g: Translation,
    x: GraphTensor,
    scale: _Optional,
    bias: _Optional,
    mean: GraphTensor,
    variance: GraphTensor,
    _momentum: float,
    epsilon: float,
) -> list[GraphTensor]:
    scale = g.operand(1, mean.dtype).broadcast(mean.shape) if scale is None else scale
    bias = g.operand(0, mean.dtype).broadcast(mean.shape) if bias is None else bias
    return [x.batch_norm(scale, bias, mean, variance, epsilon=epsilon)]


@translates("_softmax")
def softmax(g: Translation, x: GraphTensor, axis: int, _widens: bool) -> GraphTensor:
    return g.operand(x, g.dtype).softmax(axis)


@translates("_safe_softmax")
def softmax_or_zeros(g: Translation, x: GraphTensor, axis: int, _dtype: Any) -> GraphTensor:
    x = g.operand(x, g.dtype)
    return g.where(x.max(axis, keep=True).equal(-float("inf")), 0, x.softmax(axis))


@translates("_log_softmax")
def log_softmax(g: Translation, x: GraphTensor, axis: int, _widens: bool) -> GraphTensor:
    return g.add("log_softmax", g.operand(x, g.dtype), axis=axis)


def _reduced(
    keyword: str, g: Translation, x: GraphTensor, axes: Sequence[int] | None = None, keep: bool = False, **_: Any
) -> GraphTensor:
    """For PyTorch as for hone's text, an empty list means all axes."""
    return g.add(keyword, g.operand(x, g.dtype), axes=axes or None, keep=keep)


translates("sum", "sum.dim_IntList")(partial(_reduced, "reduce_sum"))
translates("mean", "mean.dim")(partial(_reduced, "reduce_mean"))
translates("amax", "max")(partial(_reduced, "reduce_max"))
translates("amin", "min")(partial(_reduced, "reduce_min"))


def _widened(g: Translation, x: GraphTensor) -> GraphTensor:
    """Squares would overflow in f16."""
    return g.operand(x, "f64" if g.dtype == "f64" else "f32")


@translates("linalg_vector_norm")
def vector_norm(
    g: Translation, x: GraphTensor, order: float, axes: Sequence[int] | None, keep: bool, **_: Any
) -> GraphTensor:
    if order != 2:
        refuse("hone has only the Euclidean norm")
    x = _widened(g, x)
    return (x * x).sum(axes or None, keep).sqrt()


@translates("var_mean.correction")
def variance_and_mean(
    g: Translation, x: GraphTensor, axes: Sequence[int] | None, *, correction: float | None, keepdim: bool
) -> list[GraphTensor]:
    if correction != 0:
        refuse("hone has only the variance without a correction")
    x = _widened(g, x)
    mean = x.mean(axes or None, keep=True)
    centred = x - mean
    return [(centred * centred).mean(axes or None, keepdim), g.shaped(mean, g.shape)]


@translates("var.correction")
def variance(g: Translation, *arguments: Any, **keywords: Any) -> GraphTensor:
    return variance_and_mean(g, *arguments, **keywords)[0]


def _window(axes: int, x: GraphTensor, taps: Sequence[int], stride: Sequence[int], pad: Sequence[int]) -> Any:
    if x.ndim != 2 + axes:
        refuse("hone pools only a batch of images")
    return {"filter": taps, "stride": stride or taps, "pad": pad}


def _max_pool(axes: int, _: Translation, x: GraphTensor, *arguments: Any) -> list[GraphTensor]:
    *window, dilation, ceil = arguments
    return [x.max_pool(**_window(axes, x, *window), dilation=dilation, ceil=ceil)]


def _average_pool(axes: int, _: Translation, x: GraphTensor, *arguments: Any) -> GraphTensor:
    *window, ceil, count_pad, divisor = arguments
    if divisor is not None:
        refuse("hone takes no divisor")
    return x.average_pool(**_window(axes, x, *window), ceil=ceil, count_pad=count_pad)


for _axes in 2, 3:
    translates(f"max_pool{_axes}d_with_indices")(partial(_max_pool, _axes))
    translates(f"avg_pool{_axes}d")(partial(_average_pool, _axes))


def _ratios(larger: Sequence[Extent], smaller: Sequence[Extent]) -> list[int]:
    ratios = [a // b for a, b in zip(larger, smaller, strict=True)]
    if any(not isinstance(ratio, int) or ratio * b != a for ratio, a, b in zip(ratios, larger, smaller, strict=True)):
        refuse("hone takes it only where one size is a fixed multiple of the other")
    return ratios  # type: ignore[return-value]


@translates("_adaptive_avg_pool2d")
def adaptive_average_pool(_: Translation, x: GraphTensor, sizes: Sequence[Extent]) -> GraphTensor:
    return x.average_pool(**_window(2, x, _ratios(x.shape[-2:], sizes), [], [0]))


@translates("adaptive_max_pool2d")
def adaptive_max_pool(_: Translation, x: GraphTensor, sizes: Sequence[Extent]) -> list[GraphTensor]:
    return [x.max_pool(**_window(2, x, _ratios(x.shape[-2:], sizes), [], [0]))]


@translates("hone.interpolate")
def interpolate(
    _: Translation, x: GraphTensor, sizes: Sequence[Extent], scales: Sequence[float] | None, mode: str, aligns: bool
) -> GraphTensor:
    if any(scale != int(scale) for scale in scales or ()):
        refuse("hone takes it only with whole scales")
    if mode == "nearest":
        # PyTorch multiplies by the inverse ratio in f32, and where that is too small it may pick the pixel before.
        if any(float(numpy.float32(1 / ratio)) < 1 / ratio for ratio in _ratios(sizes, x.shape[2:])):
            refuse("PyTorch's roundings decide which pixel is the nearest")
        return x.resize(sizes, coordinates="asymmetric", rounding="floor")
    coordinates = "align_corners" if aligns else "half_pixel"
    return x.resize(sizes, mode="cubic" if mode == "bicubic" else "linear", coordinates=coordinates)
