"""A tensor of a graph. Each of its operators and methods is a spelling of `Graph.add`."""

from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias, Union

import numpy

from hone import _core
from hone._libraries import TYPE_NAMES
from hone._tensors import Tensor

if TYPE_CHECKING:
    from hone._graph import Graph

Extent: TypeAlias = int | _core.Size
Attribute: TypeAlias = float | str | _core.Size | Sequence[float | str | _core.Size] | None
Input: TypeAlias = Union["GraphTensor", Tensor, float]
_Axes: TypeAlias = int | Sequence[int] | None

_HONE_NAMES = {theirs: own for own, theirs in TYPE_NAMES.items()}


def dtype_name(dtype: Any) -> str:
    """hone's name for a type that hone, NumPy or PyTorch names."""
    name = numpy.dtype(dtype).name if isinstance(dtype, type) else str(dtype).removeprefix("torch.")
    return _HONE_NAMES.get(name, name)


def _unary(keyword: str) -> "Callable[..., GraphTensor]":
    return lambda x, *, name=None: x.graph.add(keyword, x, name=name)


def _binary(keyword: str) -> "Callable[[GraphTensor, Input], GraphTensor]":
    return lambda x, y: x.graph.add(keyword, x, y)


def _reflected(keyword: str) -> "Callable[[GraphTensor, Input], GraphTensor]":
    return lambda y, x: y.graph.add(keyword, x, y)


class GraphTensor:
    """A tensor of a graph. Its axes are in the order of PyTorch, however they lie in memory.

    It has NumPy's arithmetic, comparisons and basic indexing, and `& | ^ ~` on booleans. Types are never promoted, so
    `/` on integers rounds toward zero. The keywords of a method are the operation's attributes.
    """

    __array_ufunc__ = None  # So that NumPy leaves `array + tensor` to this class.

    def __init__(self, graph: "Graph", native: _core.GraphTensor) -> None:
        self.graph, self._native = graph, native

    @property
    def name(self) -> str:
        return self._native.name

    @property
    def dtype(self) -> str:
        """hone's name for its type, such as "f32"."""
        return self._native.dtype

    @property
    def shape(self) -> tuple[Extent, ...]:
        return tuple(self._native.shape)

    @property
    def ndim(self) -> int:
        return len(self._native.shape)

    @property
    def uid(self) -> int | None:
        """The number by which it is bound or set, unless it is virtual."""
        return self._native.uid or None

    def __repr__(self) -> str:
        return f"<hone.GraphTensor {self.name!r} {self.dtype} {self.shape}>"

    def __bool__(self) -> NoReturn:
        raise TypeError(f"{self.name}: a graph's tensor has no value yet; choose with Graph.where")

    def __iter__(self) -> NoReturn:
        raise TypeError(f"{self.name}: a graph's tensor cannot be iterated over; use split")

    __neg__, __abs__, __invert__ = _unary("neg"), _unary("abs"), _unary("logical_not")
    __add__, __radd__ = _binary("add"), _reflected("add")
    __sub__, __rsub__ = _binary("sub"), _reflected("sub")
    __mul__, __rmul__ = _binary("mul"), _reflected("mul")
    __truediv__, __rtruediv__ = _binary("div"), _reflected("div")
    __mod__, __rmod__ = _binary("mod"), _reflected("mod")
    __pow__, __rpow__ = _binary("pow"), _reflected("pow")
    __matmul__, __rmatmul__ = _binary("matmul"), _reflected("matmul")
    __and__, __rand__ = _binary("logical_and"), _reflected("logical_and")
    __or__, __ror__ = _binary("logical_or"), _reflected("logical_or")
    __xor__, __rxor__ = _binary("logical_xor"), _reflected("logical_xor")
    __lt__, __le__ = _binary("less"), _binary("less_equal")
    __gt__, __ge__ = _binary("greater"), _binary("greater_equal")
    equal, minimum, maximum = _binary("equal"), _binary("min"), _binary("max")
    exp, log, sqrt, rsqrt, erf = _unary("exp"), _unary("log"), _unary("sqrt"), _unary("rsqrt"), _unary("erf")
    sin, cos, tanh, sigmoid = _unary("sin"), _unary("cos"), _unary("tanh"), _unary("sigmoid")
    relu, relu6, silu, gelu = _unary("relu"), _unary("relu6"), _unary("silu"), _unary("gelu")
    hard_sigmoid, hard_swish = _unary("hard_sigmoid"), _unary("hard_swish")
    global_max_pool, global_average_pool = _unary("global_max_pool"), _unary("global_average_pool")

    def __eq__(self, other: Any) -> Any:
        return NotImplemented if other is None or isinstance(other, str) else self.graph.add("equal", self, other)

    def __ne__(self, other: Any) -> Any:
        return NotImplemented if other is None or isinstance(other, str) else ~self.graph.add("equal", self, other)

    __hash__ = object.__hash__

    def _reduced(self, keyword: str, axes: _Axes, keep: bool, keys: dict[str, Any]) -> "GraphTensor":
        """In a graph's text an empty list means all axes, and in NumPy none."""
        if isinstance(axes, Sequence) and not axes:
            return self.graph.add("reshape", self, shape=self.shape, **keys)
        return self.graph.add(keyword, self, axes=axes, keep=keep, **keys)

    def clip(self, low: float, high: float, **keys: Any) -> "GraphTensor":
        return self.graph.add(f"clip:{float(low)}:{float(high)}", self, **keys)

    def leaky_relu(self, slope: float = 0.01, **keys: Any) -> "GraphTensor":
        return self.graph.add(f"leaky_relu:{float(slope)}", self, **keys)

    def cast(self, dtype: Any, **keys: Any) -> "GraphTensor":
        return self.graph.add("cast", self, dtype=dtype_name(dtype), **keys)

    def conv(self, w: Input, bias: Input | None = None, **keys: Any) -> "GraphTensor":
        """It takes `stride`, `pad`, `pad_end`, `dilation` and `groups`."""
        return self.graph.add("conv", self, w, bias, **keys)

    def conv_transpose(self, w: Input, bias: Input | None = None, **keys: Any) -> "GraphTensor":
        return self.graph.add("conv_transpose", self, w, bias, **keys)

    def attention(self, k: Input, v: Input, mask: Input | None = None, **keys: Any) -> "GraphTensor":
        """With this tensor as the queries. It takes `causal` and `scale`."""
        return self.graph.add("attention", self, k, v, mask, **keys)

    def max_pool(self, filter: int | Sequence[int], **keys: Any) -> "GraphTensor":
        """The stride is 1 unless it is given."""
        return self.graph.add("max_pool", self, filter=filter, **keys)

    def average_pool(self, filter: int | Sequence[int], **keys: Any) -> "GraphTensor":
        return self.graph.add("average_pool", self, filter=filter, **keys)

    def resize(self, sizes: Sequence[Extent], **keys: Any) -> "GraphTensor":
        return self.graph.add("resize", self, sizes=sizes, **keys)

    def sum(self, axes: _Axes = None, keep: bool = False, **keys: Any) -> "GraphTensor":
        return self._reduced("reduce_sum", axes, keep, keys)

    def mean(self, axes: _Axes = None, keep: bool = False, **keys: Any) -> "GraphTensor":
        return self._reduced("reduce_mean", axes, keep, keys)

    def max(self, axes: _Axes = None, keep: bool = False, **keys: Any) -> "GraphTensor":
        return self._reduced("reduce_max", axes, keep, keys)

    def min(self, axes: _Axes = None, keep: bool = False, **keys: Any) -> "GraphTensor":
        return self._reduced("reduce_min", axes, keep, keys)

    def softmax(self, axis: int = -1, **keys: Any) -> "GraphTensor":
        return self.graph.add("softmax", self, axis=axis, **keys)

    def layer_norm(self, scale: Input | None = None, bias: Input | None = None, **keys: Any) -> "GraphTensor":
        return self.graph.add("layer_norm", self, scale, bias, **keys)

    def rms_norm(self, scale: Input | None = None, **keys: Any) -> "GraphTensor":
        return self.graph.add("rms_norm", self, scale, **keys)

    def group_norm(
        self, groups: int, scale: Input | None = None, bias: Input | None = None, **keys: Any
    ) -> "GraphTensor":
        return self.graph.add("group_norm", self, scale, bias, groups=groups, **keys)

    def batch_norm(self, scale: Input, bias: Input, mean: Input, variance: Input, **keys: Any) -> "GraphTensor":
        return self.graph.add("batch_norm", self, scale, bias, mean, variance, **keys)

    def quantize(self, scale: Input, zero: Input = 0, dtype: Any = "u8", **keys: Any) -> "GraphTensor":
        """`dtype` is that of the result if the zero point is a number."""
        return self.graph.add("quantize", self, scale, self._typed(zero, dtype), **keys)

    def dequantize(self, scale: Input, zero: Input = 0, **keys: Any) -> "GraphTensor":
        return self.graph.add("dequantize", self, self._typed(scale, "f32"), self._typed(zero, self.dtype), **keys)

    def grouped_matmul(
        self, codes: Input, scales: Input, offsets: Input | None = None, *, group: int, **keys: Any
    ) -> "GraphTensor":
        """The keywords are `bits`, `zero` and `int8`."""
        return self.graph.add("grouped_matmul", self, codes, scales, offsets, group=group, **keys)

    def _typed(self, value: Input, dtype: Any) -> Input:
        number: Any = value
        return self.graph.literal(number, dtype) if isinstance(value, Real) else value

    def reshape(self, *shape: Any, **keys: Any) -> "GraphTensor":
        """It takes sizes, or one sequence of them, as do `permute` and `broadcast`. One size may be -1."""
        return self.graph.add("reshape", self, shape=_listed(shape), **keys)

    def permute(self, *order: Any, **keys: Any) -> "GraphTensor":
        return self.graph.add("transpose", self, order=_listed(order), **keys)

    def swapaxes(self, one: int, other: int, **keys: Any) -> "GraphTensor":
        order = list(range(self.ndim))
        if not (-self.ndim <= one < self.ndim and -self.ndim <= other < self.ndim):
            raise IndexError(f"{self.name}: it has {self.ndim} axes, so {one} and {other} cannot be swapped")
        order[one], order[other] = order[other], order[one]
        return self.permute(order, **keys)

    def broadcast(self, *shape: Any, **keys: Any) -> "GraphTensor":
        return self.graph.add("broadcast", self, shape=_listed(shape), **keys)

    def split(self, sizes: Sequence[Extent], axis: int = 0, **keys: Any) -> tuple["GraphTensor", ...]:
        return self.graph.add_node("split", self, sizes=sizes, axis=axis, **keys)

    def pad(self, before: Sequence[Extent], after: Sequence[Extent], **keys: Any) -> "GraphTensor":
        return self.graph.add("pad", self, before=before, after=after, **keys)

    def gather(self, indices: Input, axis: int = 0, **keys: Any) -> "GraphTensor":
        if isinstance(indices, Integral):
            indices = self.graph.literal(int(indices), "s64")
        return self.graph.add("gather", self, indices, axis=axis, **keys)

    def __getitem__(self, key: Any) -> "GraphTensor":
        """As NumPy's basic indexing: by numbers, slices, None and an ellipsis."""
        parts = list(key) if isinstance(key, tuple) else [key]
        spare = self.ndim - len([part for part in parts if part is not None and part is not Ellipsis])
        ellipses = [place for place, part in enumerate(parts) if part is Ellipsis] or [len(parts)]
        if spare < 0 or len(ellipses) > 1:
            raise IndexError(f"{self.name}: {key!r} does not index its {self.ndim} axes")
        parts[ellipses[0] : ellipses[0] + 1] = [slice(None)] * spare
        result, axis, shape = self, 0, list[Extent]()
        for part in parts:
            if part is None:
                shape.append(1)
                continue
            bounds = part if isinstance(part, slice) else self._slice_at(axis, part)
            if bounds != slice(None):
                result = self.graph.add(
                    "slice", result, axis=axis, begin=bounds.start, end=bounds.stop, step=bounds.step
                )
            if isinstance(part, slice):
                shape.append(result.shape[axis])
            axis += 1
        return result if result.shape == tuple(shape) else result.reshape(shape)

    def _slice_at(self, axis: int, index: object) -> slice:
        if isinstance(index, bool) or not isinstance(index, Integral):
            raise TypeError(f"{self.name}: expected numbers and slices as indices, not {index!r}; use gather")
        place, extent = int(index), self.shape[axis]
        if isinstance(extent, int) and not -extent <= place < extent:
            raise IndexError(f"{self.name}: the index {place} lies outside axis {axis}, whose size is {extent}")
        return slice(place, place + 1 or None)


def _listed(arguments: tuple[Any, ...]) -> Sequence[Any]:
    return arguments[0] if len(arguments) == 1 and isinstance(arguments[0], list | tuple) else arguments
