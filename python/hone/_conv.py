"""Convolutions of tensors, and their gradients."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from hone._call import Activation, Call, by_shortcut
from hone._context import Context
from hone._core import signature
from hone._errors import InvalidError
from hone._problem import output_size
from hone._tensors import Shape, Tensor, View, dense_strides
from hone._words import Setting

Extents: TypeAlias = int | Sequence[int]
Layout: TypeAlias = Literal["nchw", "nhwc"]


def _extents(name: str, value: Extents, rank: int, least: int | None = None) -> Shape:
    try:
        values = tuple(map(operator.index, value if isinstance(value, Sequence) else [value]))
    except TypeError:
        raise TypeError(f"{name}: expected a whole number, or one for each axis, not {value!r}") from None
    if len(values) not in (1, rank):
        raise InvalidError(f"{name}: {value} has {len(values)} numbers, expected 1 or {rank}")
    if least is not None and min(values) < least:
        raise InvalidError(f"{name}: {value}, expected at least {least}")
    return values * (rank // len(values))


@dataclass(frozen=True)
class _Axes:
    """Where the channels are among a caller's axes, and the two orders in which memory may hold those."""

    rank: int
    channel: int

    @staticmethod
    def of(call: Call, layout: Layout) -> "_Axes":
        if layout not in ("nchw", "nhwc"):
            raise InvalidError(f"layout: {layout!r}, expected 'nchw' or 'nhwc'")
        count = len(call.a.shape)
        if not 3 <= count <= 5:
            raise InvalidError(
                f"{call.a.name}: its shape is {call.a.shape}, expected a batch, channels and 1 to 3 axes"
            )
        if len(call.b.shape) != count:
            raise InvalidError(
                f"{call.b.name}: its shape is {call.b.shape}, expected {count} axes as {call.a.name} has"
            )
        axes = _Axes(count - 2, 1 if layout == "nchw" else count - 1)
        for view in call.a, call.b:
            if 0 in view.shape[0 if view.name == "w" else 1 :]:
                raise InvalidError(f"{view.name}: its shape is {view.shape}, and only a batch may be empty")
        return axes

    @property
    def spatial(self) -> list[int]:
        return [axis for axis in range(1, self.rank + 2) if axis != self.channel]

    def split(self, view: View) -> tuple[int, int, Shape]:
        return view.shape[0], view.shape[self.channel], tuple(view.shape[axis] for axis in self.spatial)

    def join(self, outer: int, channels: int, sizes: Shape) -> Shape:
        return (outer, channels, *sizes) if self.channel == 1 else (outer, *sizes, channels)

    def order(self, memory: Layout) -> list[int]:
        return [0, self.channel, *self.spatial] if memory == "nchw" else [0, *self.spatial, self.channel]

    def pitch(self, view: View, memory: Layout, is_filter: bool) -> int | None:
        """The elements from pixel to pixel, or 0 if there are no gaps. None if the view does not lie that way."""
        order = self.order(memory)
        if view.is_dense(order):
            return 0
        if memory == "nchw" or is_filter:
            return None
        outer, channels, sizes = self.split(view)
        pitch = next((view.strides[axis] for axis in order[-2::-1] if view.shape[axis] > 1), 0)
        fits = pitch > channels and view.has_strides(dense_strides(self.join(outer, pitch, sizes), order))
        return pitch if fits else None


class Window:
    """How the filter moves over the input."""

    def __init__(
        self, rank: int, stride: Extents, pad: Extents, pad_end: Extents | None, dilation: Extents, groups: int
    ) -> None:
        self.stride, self.dilation = _extents("stride", stride, rank, 1), _extents("dilation", dilation, rank, 1)
        self.pad = _extents("pad", pad, rank)
        self.pad_end = self.pad if pad_end is None else _extents("pad_end", pad_end, rank)
        (self.groups,) = _extents("groups", groups, 1, 1)

    def outputs(self, name: str, sizes: Shape, taps: Shape) -> Shape:
        padding = map(operator.add, self.pad, self.pad_end)
        outputs = tuple(map(output_size, sizes, taps, self.stride, self.dilation, padding))
        if min(outputs) < 1:
            raise InvalidError(f"{name}: a filter of {taps} does not fit into the padded input of {sizes}")
        return outputs

    def require_groups(self, view: View, channels: int) -> None:
        if channels % self.groups != 0:
            raise InvalidError(f"{view.name}: groups={self.groups} does not divide {channels}, in {view.shape}")


def _convolve(
    key: bytes | None,
    call: Call,
    axes: _Axes,
    keys: dict[str, object],
    shape: Shape,
    out: Tensor | None,
    residual: Tensor | None = None,
    bias: Tensor | None = None,
    act: Activation = None,
) -> Any:
    given = call.like_result("out", out, shape)
    added, bias_view = call.like_result("residual", residual, shape), call.bias(bias, shape[axes.channel])
    filter_role = "d" if keys["dir"] == "wgrad" else "b"
    views = {"a": call.a, "b": call.b} | ({"d": given} if given else {})

    def pitches(memory: Layout) -> dict[str, int | None]:
        return {role: axes.pitch(view, memory, role == filter_role) for role, view in views.items()}

    # The first operand decides, then the others. On a tie the kernels' own order wins.
    choices: dict[Layout, dict[str, int | None]] = {"nhwc": pitches("nhwc"), "nchw": pitches("nchw")}
    memory = min(choices, key=lambda each: [pitch is None for pitch in choices[each].values()])
    order, pitch_of = axes.order(memory), choices[memory]
    a, b = (views[role] if pitch_of[role] is not None else views[role].copy(order) for role in "ab")
    d = given if given and pitch_of["d"] is not None else call.new_result(shape, order)
    storage = {"ld" + role: pitch or None for role, pitch in pitch_of.items()}
    call.run("conv", keys | storage | {"layout": memory}, (a, b, d), added, bias_view, act)
    if given:
        given.commit(d)
    result = out if given else call.result(d.tensor)
    call.leave_shortcut(key, call.a.given, call.b.given, residual, result, bias)
    return result


def _keys(direction: str, n: int, c: int, k: int, sizes: Shape, taps: Shape, window: Window) -> dict[str, object]:
    return {"dir": direction, "n": n, "c": c, "k": k, "in": sizes, "filter": taps, **vars(window)}


def conv(
    x: Tensor,
    w: Tensor,
    bias: Tensor | None = None,
    *,
    stride: Extents = 1,
    pad: Extents = 0,
    pad_end: Extents | None = None,
    dilation: Extents = 1,
    groups: int = 1,
    layout: Layout = "nchw",
    residual: Tensor | None = None,
    act: Activation = None,
    out: Tensor | None = None,
    context: Context | None = None,
    **options: Setting,
) -> Any:
    """act(x ⋆ w + residual + bias), as a tensor of x's library that lies in memory as x does.

    `layout` names the order of the axes, whatever the strides: x is (N, C, …) and w is (K, C/groups, …) for "nchw";
    they are (N, …, C) and (K, …, C/groups) for "nhwc". There are one to three spatial axes. The window's keywords and
    `act` are those of problem text. Further keywords are a plan's options, such as `mode="tune"`.

    An image is used in place if it is dense with its channels first or last, or has them last with gaps, as a slice of
    channels does. A filter is used in place if it is dense and in the same order as x. Anything else is copied. Types,
    `out` and other libraries' tensors are as `matmul` describes.
    """
    key = signature(("conv", x, w, bias, stride, pad, pad_end, dilation, groups, layout, residual, act, out, options))
    if (result := by_shortcut(key, context, x, w, residual, out, bias)) is not None:
        return result
    call = Call(("x", x), ("w", w), context, options)
    axes = _Axes.of(call, layout)
    window = Window(axes.rank, stride, pad, pad_end, dilation, groups)
    (n, c, sizes), (k, _, taps) = axes.split(call.a), axes.split(call.b)
    window.require_groups(call.a, c)
    window.require_groups(call.b, k)
    call.b.require_shape(axes.join(k, c // window.groups, taps))
    shape = axes.join(n, k, window.outputs("w", sizes, taps))
    return _convolve(key, call, axes, _keys("fprop", n, c, k, sizes, taps, window), shape, out, residual, bias, act)


def conv_dgrad(
    dy: Tensor,
    w: Tensor,
    size: Extents,
    *,
    stride: Extents = 1,
    pad: Extents = 0,
    pad_end: Extents | None = None,
    dilation: Extents = 1,
    groups: int = 1,
    layout: Layout = "nchw",
    out: Tensor | None = None,
    context: Context | None = None,
    **options: Setting,
) -> Any:
    """The gradient of `conv` for an x of spatial `size`, which is also a transposed convolution."""
    key = signature(("dgrad", dy, w, size, stride, pad, pad_end, dilation, groups, layout, out, options))
    if (result := by_shortcut(key, context, dy, w, None, out, None)) is not None:
        return result
    call = Call(("dy", dy), ("w", w), context, options)
    axes = _Axes.of(call, layout)
    window = Window(axes.rank, stride, pad, pad_end, dilation, groups)
    n, (k, width, taps), sizes = call.a.shape[0], axes.split(call.b), _extents("size", size, axes.rank, 1)
    window.require_groups(call.b, k)
    call.a.require_shape(axes.join(n, k, window.outputs("w", sizes, taps)))
    c = width * window.groups
    return _convolve(key, call, axes, _keys("dgrad", n, c, k, sizes, taps, window), axes.join(n, c, sizes), out)


def conv_wgrad(
    dy: Tensor,
    x: Tensor,
    size: Extents,
    *,
    stride: Extents = 1,
    pad: Extents = 0,
    pad_end: Extents | None = None,
    dilation: Extents = 1,
    groups: int = 1,
    layout: Layout = "nchw",
    out: Tensor | None = None,
    context: Context | None = None,
    **options: Setting,
) -> Any:
    """The gradient of `conv` for a w of spatial `size`."""
    key = signature(("wgrad", dy, x, size, stride, pad, pad_end, dilation, groups, layout, out, options))
    if (result := by_shortcut(key, context, dy, x, None, out, None)) is not None:
        return result
    call = Call(("dy", dy), ("x", x), context, options)
    axes = _Axes.of(call, layout)
    window = Window(axes.rank, stride, pad, pad_end, dilation, groups)
    k, (n, c, sizes), taps = call.a.shape[axes.channel], axes.split(call.b), _extents("size", size, axes.rank, 1)
    window.require_groups(call.a, k)
    window.require_groups(call.b, c)
    call.a.require_shape(axes.join(n, k, window.outputs("size", sizes, taps)))
    shape = axes.join(k, c // window.groups, taps)
    return _convolve(key, call, axes, _keys("wgrad", n, c, k, sizes, taps, window), shape, out)
