"""What conv, matmul and attention share: the epilogue's arguments, the plan from the cache, and the result."""

import re
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy

from hone import _core
from hone._cache import Shortcut
from hone._context import Context, _defaults, context_or_default
from hone._errors import InvalidError
from hone._libraries import TYPE_BYTES, Torch
from hone._plan import native_plan
from hone._problem import TENSORS, Problem, result_type, vector_type
from hone._progress import Watch
from hone._tensors import Shape, Tensor, View, order_of, view_of
from hone._words import Setting, words

Activation: TypeAlias = str | None  # As in problem text: "relu", "leaky_relu:0.1", "relu,tanh".

_GPU_ALIGNMENT = 16


def torch_signature(settings: tuple[object, ...], *inputs: Any) -> Hashable | None:
    """As `_core.signature`, for a call that reads PyTorch's tensors and writes to none of the caller's."""
    torch = sys.modules.get("torch")
    if torch is None or (of_tensors := Torch(torch).signature(inputs)) is None:
        return None
    of_settings = _core.signature(settings)
    return None if of_settings is None else (of_settings, of_tensors)


def by_shortcut(signature: Hashable | None, context: Context | None, a: Any, b: Any, c: Any, d: Any, *rest: Any) -> Any:
    """The result of a call that repeats an earlier one, or None if it needs the full checks. Arrays come by uid."""
    if context is None:
        context = _defaults.get("cpu")
    if not isinstance(context, Context) or (shortcut := context.cache._shortcuts.get(signature)) is None:
        return None
    key, plan, new_result = shortcut
    if d is None:
        d = new_result()
    try:
        context.cache._plans.move_to_end(key)
        arrays = a, b, c, d, *rest
        if type(signature) is tuple:
            arrays = tuple([None if each is None else each.data_ptr() for each in arrays])
        context._execute(plan, arrays)
    except (KeyError, InvalidError):  # The plan was just evicted, or the full checks will say why it refused.
        return None
    return d


def _address_of(array: Any) -> int:
    return int(array.ctypes.data if isinstance(array, numpy.ndarray) else array.data_ptr())


def _maker_of(array: Any) -> Callable[[], Any]:
    """A function that makes arrays of its shape and type, with its axes in the same order in memory."""
    if not isinstance(array, numpy.ndarray):
        return partial(sys.modules["torch"].empty_strided, array.shape, array.stride(), dtype=array.dtype, device="cpu")
    order = list(range(array.ndim)) if array.flags.c_contiguous else order_of(array.strides)
    empty: Callable[..., Any] = numpy.empty
    make = partial(empty, tuple(array.shape[axis] for axis in order), array.dtype)
    inverse = tuple(map(order.index, range(array.ndim)))
    return make if array.flags.c_contiguous else lambda: make().transpose(inverse)


class Call:
    """One call. `a` and `b` are the operands, as (argument's name, tensor); the first decides device and library."""

    def __init__(
        self, a: tuple[str, Tensor], b: tuple[str, Tensor], context: Context | None, options: Mapping[str, Setting]
    ) -> None:
        self._given = a[1]
        self.a = view_of(*a)
        self._context = context_or_default(context, self.a.device)
        self.a.require_device(self._context.device)
        self._stream = self.a.library.stream(self.a.device)
        self.b = self.view(*b)
        for operand in self.a, self.b:
            operand.require_dtype(*(dtype for dtype in TYPE_BYTES if dtype not in ("s32", "s64", "bool")))
        # Among floating-point operands, a difference is nearly always a slip, and would cost a conversion each time.
        self.b.require_dtype(*(("s8", "u8") if self.a.dtype in ("s8", "u8") else (self.a.dtype,)))
        self._options = words(options)
        self._result_type = result_type(self.a.dtype, self.b.dtype)
        self._executed: tuple[Hashable, _core.Plan, Sequence[View | None]] | None = None

    def view(self, name: str, tensor: Tensor, written: bool = False) -> View:
        view = view_of(name, tensor, written=written, stream=self._stream)
        view.require_device(self.a.device)
        return view

    def like_result(self, name: str, tensor: Tensor | None, shape: Shape) -> View | None:
        """Checks `out` or `residual`."""
        if tensor is None:
            return None
        view = self.view(name, tensor, written=name == "out")
        view.require_dtype(self._result_type)
        view.require_shape(shape)
        return view

    def new_result(self, shape: Shape, order: Sequence[int]) -> View:
        return self.a.empty("out", shape, self._result_type, order)

    def bias(self, tensor: Tensor | None, channels: int) -> View | None:
        if tensor is None:
            return None
        view, dtype = self.view("bias", tensor), vector_type(self.a.dtype, self.b.dtype)
        view.require_dtype(dtype, self._result_type)
        view.require_shape((channels,))
        return view if view.dtype == dtype and view.is_dense() else view.copy(dtype=dtype)

    def run(
        self,
        operation: str,
        keys: Mapping[str, object],
        operands: tuple[View, View, View],
        residual: View | None,
        bias: View | None,
        act: Activation,
    ) -> None:
        """`keys` describe the memory of A, B and D. The residual has D's shape, and any strides."""
        a, b, d = operands
        c = residual
        if residual is not None and not residual.has_strides(d.strides):
            c = residual.empty("residual", d.shape, d.dtype, order_of(d.strides))
            c.assign(residual)
            if not c.has_strides(d.strides):  # D has gaps, so it must hold the residual itself.
                d.assign(c)
                c = d
        views = a, b, c, d, bias
        epilogue = {"beta": None if c is None else 1, "bias": None if bias is None else 1, "act": act}
        text = f"{operation} {words({**keys, **epilogue})} dtype={a.dtype}:{b.dtype}"
        if a.device != "cpu" and any(view and view.address % _GPU_ALIGNMENT for view in views):
            text += f" align={TYPE_BYTES[a.dtype]}"
        self.run_text(text, views)
        if c is not residual:
            self._executed = None

    def run_text(self, text: str, views: Sequence[View | None]) -> None:
        """Runs a problem on its tensors, which come by uid."""
        key, cache = (text, self._options), self._context.cache
        cached = cache._get(key)
        plan = cached or native_plan(self._context, Problem(text), self._options, Watch(None))
        self._execute(plan, views)
        if cached is None:
            cache._put(key, plan)
        self._executed = key, plan, views

    def leave_shortcut(self, signature: Hashable | None, *arrays: Any) -> None:
        """`arrays` are the caller's, by uid. There is no shortcut if a copy of one was used."""
        if signature is None or self._executed is None:
            return
        key, plan, views = self._executed
        if all(not view or view.address == _address_of(array) for view, array in zip(views, arrays, strict=True)):
            self._context.cache._add_shortcut(signature, Shortcut(key, plan, _maker_of(arrays[3])))

    def _execute(self, plan: _core.Plan, views: Sequence[View | None]) -> None:
        if self._stream:  # Copies were made on the streams of their own libraries.
            views = [view and view_of(view.name, view.tensor, stream=self._stream) for view in views]
        try:
            addresses = tuple(view.address if view else None for view in views)
            self._context._execute_beside(self.a, plan, addresses, self._stream)
        except InvalidError as error:
            names = {tensor.upper(): view.name for tensor, view in zip(TENSORS, views, strict=False) if view}
            raise InvalidError(re.sub(r"(\w+) \(uid \d+\)", lambda found: names[found[1]], str(error))) from None

    def result(self, tensor: Any) -> Any:
        """In the library of the first operand, if that one had to be adopted by another."""
        if self.a.tensor is not self._given and hasattr(self._given, "__array_namespace__"):
            return self._given.__array_namespace__().from_dlpack(tensor)
        return tensor
