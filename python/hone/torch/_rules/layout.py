"""Operators that move elements, or make tensors from sizes alone."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from hone._graph_tensor import Extent, GraphTensor
from hone.torch._translation import Operand, Translation, is_real, refuse, translates

_FAR = 2**48  # PyTorch ends a slice that has no end at the largest integer.


@translates("alias", "detach", "clone", "_to_copy", "prims.convert_element_type")
def same(_: Translation, x: GraphTensor, *_dtype: Any, **_settings: Any) -> GraphTensor:
    return x


@translates("view", "_unsafe_view", "unsqueeze", "squeeze", "squeeze.dim", "squeeze.dims")
def reshape(g: Translation, x: GraphTensor, *_: Any) -> GraphTensor:
    return g.shaped(x, g.shape)


@translates("as_strided")
def as_strided(g: Translation, x: GraphTensor, _size: Any, _stride: Any, offset: Extent | None) -> GraphTensor:
    """Global pooling calls it only to choose the strides of the axes that have one element."""
    before, after = g.first_argument, g.results[0]
    axes = zip(before.shape, before.strides, after.strides, strict=False)
    if offset is not None or before.shape != after.shape or any(size != 1 and a != b for size, a, b in axes):
        refuse("it depends on how its input lies in memory")
    return x


@translates("expand")
def expand(g: Translation, x: GraphTensor, *_: Any, **_settings: Any) -> GraphTensor:
    return x if x.shape == tuple(g.shape) else x.broadcast(g.shape)


@translates("copy")
def copy(g: Translation, _target: GraphTensor, source: Operand, _non_blocking: bool) -> GraphTensor:
    return expand(g, g.operand(source, g.dtype))


@translates("permute")
def permute(_: Translation, x: GraphTensor, order: Sequence[int]) -> GraphTensor:
    return x.permute([axis % x.ndim for axis in order]) if order else x


@translates("t", "transpose.int")
def transpose(_: Translation, x: GraphTensor, one: int = 0, other: int = -1) -> GraphTensor:
    return x.swapaxes(one, other) if x.ndim > 1 else x


@translates("slice.Tensor")
def sliced(
    g: Translation, x: GraphTensor, axis: int, begin: Extent | None, end: Extent | None, step: Extent = 1
) -> GraphTensor:
    is_open = isinstance(end, int) and end >= _FAR
    return g.add("slice", x, axis=axis, begin=begin, end=None if is_open else end, step=step)


@translates("select.int")
def select(g: Translation, x: GraphTensor, axis: int, index: Extent) -> GraphTensor:
    return sliced(g, x, axis, index, None if index == -1 else index + 1).reshape(g.shape)


@translates("split.Tensor", "split_with_sizes", "unsafe_split.Tensor")
def split(g: Translation, x: GraphTensor, _sizes: Any, axis: int) -> list[GraphTensor]:
    ends = list(accumulate(g.extent(part.shape[axis]) for part in g.results))
    return [sliced(g, x, axis, begin, end) for begin, end in zip([0, *ends], ends, strict=False)]


@translates("unbind.int")
def unbind(g: Translation, x: GraphTensor, axis: int) -> list[GraphTensor]:
    return [select(g, x, axis, index) for index in range(len(g.results))]


@translates("cat")
def concatenate(g: Translation, parts: Sequence[GraphTensor], axis: int) -> GraphTensor:
    # An empty vector, such as a cache starts with, may be joined to anything.
    return g.concat([g.operand(part, g.dtype) for part in parts if 0 not in part.shape], axis)


@translates("stack")
def stack(g: Translation, parts: Sequence[GraphTensor], axis: int) -> GraphTensor:
    shape = g.shape
    shape[axis] = 1
    return concatenate(g, [part.reshape(shape) for part in parts], axis)


@translates("roll")
def roll(g: Translation, x: GraphTensor, shifts: Sequence[Extent], axes: Sequence[int]) -> GraphTensor:
    if not axes:
        refuse("hone rolls only along given axes")
    for shift, axis in zip(shifts, axes, strict=True):
        size = x.shape[axis]
        if not isinstance(shift, int) or not isinstance(size, int):
            refuse("hone rolls only fixed sizes")
        if cut := -shift % size:
            x = g.concat([sliced(g, x, axis, cut, None), sliced(g, x, axis, 0, cut)], axis)
    return x


@translates("flip")
def flip(g: Translation, x: GraphTensor, axes: Sequence[int]) -> GraphTensor:
    for axis in axes:
        x = sliced(g, x, axis, None, None, -1)
    return x


@translates("repeat")
def repeat(g: Translation, x: GraphTensor, counts: Sequence[Extent]) -> GraphTensor:
    shape: list[Extent] = [*[1] * (len(counts) - x.ndim), *x.shape]
    apart: list[Extent] = []
    repeated: list[Extent] = []
    for count, size in zip(counts, shape, strict=True):
        apart += [size] if count == 1 else [1, size]
        repeated += [size] if count == 1 else [count, size]
    return x.reshape(apart).broadcast(repeated).reshape(g.shape)


@translates("pixel_shuffle")
def pixel_shuffle(g: Translation, x: GraphTensor, factor: int) -> GraphTensor:
    return x.reshape(-1, g.shape[-3], factor, factor, *x.shape[-2:]).permute(0, 1, 4, 2, 5, 3).reshape(g.shape)


def _padded(x: GraphTensor, padding: Sequence[Extent], **keys: Any) -> GraphTensor:
    """PyTorch lists the padding in pairs, from the last axis."""
    pairs = [*padding, *[0] * (2 * x.ndim - len(padding))]
    return x.pad(pairs[-2::-2], pairs[::-2], **keys)


@translates("constant_pad_nd")
def pad(_: Translation, x: GraphTensor, padding: Sequence[Extent], value: float) -> GraphTensor:
    return _padded(x, padding, value=value)


@translates("reflection_pad1d", "reflection_pad2d", "reflection_pad3d")
def pad_by_reflection(_: Translation, x: GraphTensor, padding: Sequence[Extent]) -> GraphTensor:
    return _padded(x, padding, mode="reflect")


@translates("replication_pad1d", "replication_pad2d", "replication_pad3d")
def pad_with_the_edge(_: Translation, x: GraphTensor, padding: Sequence[Extent]) -> GraphTensor:
    return _padded(x, padding, mode="edge")


@translates("scalar_tensor", "full", "full_like", "new_full", "fill.Scalar")
def full(g: Translation, *arguments: Operand, **_settings: Any) -> GraphTensor:
    return expand(g, g.operand(arguments[-1], g.dtype))


@translates("zeros", "zeros_like", "new_zeros")
def zeros(g: Translation, *_: Any, **_settings: Any) -> GraphTensor:
    return full(g, 0)


@translates("ones", "ones_like", "new_ones")
def ones(g: Translation, *_: Any, **_settings: Any) -> GraphTensor:
    return full(g, 1)


@translates("arange", "arange.start", "arange.start_step")
def arange(g: Translation, *bounds: Any, **_settings: Any) -> GraphTensor:
    start, _, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    if any(isinstance(each, float) for each in (start, step)) or (is_real(g.dtype) and g.dtype not in ("f32", "f64")):
        refuse("hone counts only in whole numbers")
    if step == 1:
        return g.add("iota", count=g.shape[0], start=start)
    return g.add("iota", count=g.shape[0]) * g.operand(step, "s64") + g.operand(start, "s64")
