"""Matrix products of tensors."""

import math
from typing import Any

import numpy

from hone._call import Activation, Call, by_shortcut
from hone._context import Context
from hone._core import signature
from hone._errors import InvalidError
from hone._tensors import Shape, Tensor, View, one_stride
from hone._words import Setting


def _storage(role: str, view: View, batch: Shape) -> dict[str, object] | None:
    """The keys that describe its memory, with its batch broadcast. None if no keys do."""
    if 0 in view.shape or 0 in batch:
        return {}
    (rows, columns), (row_stride, column_stride) = view.shape[-2:], view.strides[-2:]
    own = [stride if size != 1 else 0 for size, stride in zip(view.shape[:-2], view.strides, strict=False)]
    batch_stride = one_stride(batch, (*[0] * (len(batch) - len(own)), *own))
    if batch_stride is None or not view.has_strides(view.strides):
        return None
    between: dict[str, object] = {"stride_" + role: batch_stride if math.prod(batch) > 1 else None}
    if (columns == 1 or column_stride == 1) and (rows == 1 or row_stride >= columns):
        return between | {"ld" + role: row_stride if rows > 1 else None}
    if (rows == 1 or row_stride == 1) and (columns == 1 or column_stride >= rows):
        return between | {"ld" + role: column_stride if columns > 1 else None, role: "col"}
    return None


def _readable(role: str, view: View, batch: Shape) -> tuple[View, dict[str, object]]:
    """The view, or else a copy, with its keys."""
    keys = _storage(role, view, batch)
    if keys is None:
        is_shared = math.prod(view.shape[:-2]) == 1
        copy = view.empty(view.name, view.shape if is_shared else batch + view.shape[-2:], view.dtype)
        copy.assign(view)
        return _readable(role, copy, batch)
    return view, keys


def _as_matrices(view: View, lacks_rows: bool, lacks_columns: bool) -> View:
    """With an axis of one for what a vector lacks."""
    if not (lacks_rows or lacks_columns):
        return view
    whole = slice(None)
    return view.with_tensor(view.tensor[..., None if lacks_rows else whole, None if lacks_columns else whole])


def _stack_rows(keys: dict[str, Any]) -> None:
    """Matrices that share B and follow each other are one taller matrix, which is faster."""
    follow = all(
        role not in keys and keys.get("stride_" + role) == keys["m"] * (keys.get("ld" + role) or keys[width])
        for role, width in (("a", "k"), ("d", "n"))
    )
    if follow and keys.get("stride_b") == 0:
        keys.update(m=keys["m"] * keys["batch"], batch=1, stride_a=None, stride_b=None, stride_d=None)


def matmul(
    a: Tensor,
    b: Tensor,
    bias: Tensor | None = None,
    *,
    residual: Tensor | None = None,
    act: Activation = None,
    out: Tensor | None = None,
    context: Context | None = None,
    **options: Setting,
) -> Any:
    """act(a @ b + residual + bias), as a tensor of a's library. Vectors and batches are as in `numpy.matmul`.

    Further keywords are a plan's options, such as `mode="tune"`. Each new size gets a plan of its own, and a size
    within a tuned range gets the choice of the nearest measured size.

    Both operands have one floating-point or complex type. Or each is int8 or uint8, and the result is int32. `out` may
    be the residual, but must overlap no other input. A matrix is used in place if it is row or column major, with any
    leading dimension, and a batch if one stride from 0 up walks all its axes. Anything else is copied.

    - If hone knows a's library only through DLPack, the result may be NumPy's. NumPy has no bfloat16, so such a result
      is an array for the library's `from_dlpack`, whose values `numpy.asarray` gives in float32.
    - A PyTorch tensor with a pending negation or conjugation is copied, and copied back if it is an output. A write
      raises the tensor's version. A call that would lose a gradient or a tangent, or be missing from a trace, is
      refused.
    - On CUDA, the tensors' GPU need not be the current one. A call can be captured in a CUDA graph if the same call has
      been made before. Keep the context for as long as that graph.
    """
    key = signature(("matmul", a, b, bias, residual, act, out, options))
    if (product := by_shortcut(key, context, a, b, residual, out, bias)) is not None:
        return product
    call = Call(("a", a), ("b", b), context, options)
    for view in call.a, call.b:
        if not view.shape:
            raise InvalidError(f"{view.name}: it is a scalar, expected a vector, a matrix or a batch of matrices")
    lacks_rows, lacks_columns = len(call.a.shape) == 1, len(call.b.shape) == 1
    left, right = _as_matrices(call.a, lacks_rows, False), _as_matrices(call.b, False, lacks_columns)
    (m, k), (depth, n) = left.shape[-2:], right.shape[-2:]
    if depth != k:
        raise InvalidError(f"b: its shape is {call.b.shape}, expected {k} rows, as a has the shape {call.a.shape}")
    if k == 0 or n == 0:
        raise InvalidError(f"b: its shape is {call.b.shape}, and only a batch or the rows of a may be empty")
    try:
        batch = numpy.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    except ValueError:
        raise InvalidError(f"b: its batch {right.shape[:-2]} does not broadcast with a's {left.shape[:-2]}") from None
    shape = batch + (() if lacks_rows else (m,)) + (() if lacks_columns else (n,))
    given, added = call.like_result("out", out, shape), call.like_result("residual", residual, shape)

    result = given
    if result is None or _storage("d", _as_matrices(result, lacks_rows, lacks_columns), batch) is None:
        result = call.new_result(shape, range(len(shape)))
    (left, a_keys), (right, b_keys) = _readable("a", left, batch), _readable("b", right, batch)
    d, d_keys = _readable("d", _as_matrices(result, lacks_rows, lacks_columns), batch)
    keys = {"batch": math.prod(batch), "m": m, "n": n, "k": k, **a_keys, **b_keys, **d_keys}
    _stack_rows(keys)
    added = added and _as_matrices(added, lacks_rows, lacks_columns)
    call.run("gemm", keys, (left, right, d), added, call.bias(bias, n), act)
    if given:
        given.commit(result)
    product = out if given else call.result(result.tensor)
    call.leave_shortcut(key, a, b, residual, product, bias)
    return product
