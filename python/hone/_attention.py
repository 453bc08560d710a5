"""Scaled dot-product attention on tensors."""

import math
from numbers import Real
from typing import Any

import numpy

from hone._call import Call, by_shortcut, torch_signature
from hone._context import Context
from hone._core import signature
from hone._errors import InvalidError
from hone._tensors import Shape, Tensor, View, one_stride
from hone._words import Setting, words


def _with_axes(view: View, rank: int) -> View:
    """With leading axes of one for those that it lacks."""
    missing = rank - len(view.shape)
    return view.with_tensor(view.tensor[(None,) * missing]) if missing > 0 else view


def _storage(role: str, view: View, batch: Shape) -> dict[str, int | None] | None:
    """The keys that describe its memory, with its batch broadcast. None if no keys do."""
    if 0 in view.shape or 0 in batch:
        return {}
    (heads, tokens, features), (head, token, feature) = view.shape[-3:], view.strides[-3:]
    own = tuple(stride if size != 1 else 0 for size, stride in zip(view.shape[:-3], view.strides, strict=False))
    between = one_stride(batch, own)
    is_regular = (features == 1 or feature == 1) and (tokens == 1 or token >= features) and (heads == 1 or head >= 0)
    if between is None or not is_regular or not view.has_strides(view.strides):
        return None
    strides = {"batch": (math.prod(batch), between), "head": (heads, head), "token": (tokens, token)}
    return {f"stride_{role}_{axis}": stride for axis, (size, stride) in strides.items() if size > 1}


def _copy_as(view: View, shape: Shape) -> View:
    copy = view.empty(view.name, shape, view.dtype)
    copy.assign(view)
    return copy


def _readable(role: str, view: View, batch: Shape) -> tuple[View, dict[str, int | None]]:
    """The view, or else a copy, with its keys."""
    keys = _storage(role, view, batch)
    if keys is None:
        is_shared = math.prod(view.shape[:-3]) == 1
        return _readable(role, _copy_as(view, view.shape if is_shared else batch + view.shape[-3:]), batch)
    return view, keys


def _dense_mask(given: View, scores: Shape) -> tuple[View, dict[str, str | None]]:
    """A mask for scores of this shape, without the axes along which it only repeats, and its keys."""
    mask = _with_axes(given, len(scores))
    if len(mask.shape) > len(scores) or any(own not in (1, size) for own, size in zip(mask.shape, scores, strict=True)):
        raise InvalidError(f"mask: its shape is {given.shape}, which does not broadcast to the scores' {scores}")
    repeats = [size > 1 and stride == 0 for size, stride in zip(mask.shape[:-1], mask.strides, strict=False)]
    if any(repeats) and 0 not in mask.shape:
        mask = mask.with_tensor(mask.tensor[tuple(slice(1 if each else None) for each in repeats)])
    has_batch = math.prod(mask.shape[:-3]) != 1
    shape = (*(scores if has_batch else mask.shape)[:-3], *mask.shape[-3:-1], scores[-1])
    if mask.shape != shape or not mask.is_dense():
        mask = _copy_as(mask, shape)
    axes = {"batch": has_batch, "heads": shape[-3] != 1, "queries": shape[-2] != 1}
    kind = "boolean" if mask.dtype == "bool" else "additive"
    return mask, {"mask": kind, "mask_axes": ",".join(axis for axis, has in axes.items() if has) or None}


def _batch_of(q: View, k: View, v: View, shapes: str) -> Shape:
    """Checks that the three go together. They have one rank."""
    if k.shape[-1] != q.shape[-1]:
        raise InvalidError(f"k: expected {q.shape[-1]} features, as q has; {shapes}")
    if v.shape[-3:-1] != k.shape[-3:-1]:
        raise InvalidError(f"v: expected as many heads and tokens as k has; {shapes}")
    if 0 in (q.shape[-3], k.shape[-3], q.shape[-1], v.shape[-1]):
        raise InvalidError(f"q, k and v: only a batch or the tokens may be empty; {shapes}")
    if q.shape[-3] % k.shape[-3] != 0:
        raise InvalidError(f"k: expected a number of heads that divides q's {q.shape[-3]}; {shapes}")
    if q.shape[:-3] == k.shape[:-3] == v.shape[:-3]:
        return q.shape[:-3]
    try:
        return numpy.broadcast_shapes(q.shape[:-3], k.shape[:-3], v.shape[:-3])
    except ValueError:
        raise InvalidError(f"q, k and v: their batches do not broadcast; {shapes}") from None


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    mask: Tensor | None = None,
    *,
    causal: bool = False,
    scale: float | None = None,
    context: Context | None = None,
    **options: Setting,
) -> Any:
    """softmax(scale * q @ k^T + mask) @ v, as a tensor of q's library. The axes are batch, heads, tokens and features.

    It is PyTorch's `scaled_dot_product_attention` on the CPU, without dropout or a gradient. There may be any number of
    batch axes, which broadcast, and a single head needs no axis. `k` and `v` may have fewer heads than `q`. A mask is
    added, or is boolean and true where a key takes part. With `causal`, query i sees the keys 0 to i, and a mask may be
    given as well. Further keywords are a plan's options, such as `mode="tune"`.

    `q`, `k` and `v` are read in place if their features are adjacent, as in a fused QKV product or in the used part of
    a cache. A mask is read in place if it is dense, apart from axes along which it only repeats. If `q` has its heads
    inside its tokens in memory, so has the result.

    Each new length gets a plan of its own. To tune all lengths at once, give `hone.tune` a problem with a range and
    with the strides of your tensors.
    """
    settings = "attention", causal, scale, options
    key = signature((*settings, q, k, v, mask)) or torch_signature(settings, q, k, v, mask)
    if (result := by_shortcut(key, context, q, k, None, None, None, None, None, None, v, mask)) is not None:
        return result
    if not isinstance(causal, bool | numpy.bool_):
        raise TypeError(f"causal: expected True or False, not {causal!r}")
    if not isinstance(scale, Real | None):
        raise TypeError(f"scale: expected a number, not {type(scale).__name__}")
    call = Call(("q", q), ("k", k), context, options)
    call.a.require_dtype("f32", "f16", "bf16", "f64")
    given = call.a, call.b, call.view("v", v)
    for view in given:
        view.require_dtype(call.a.dtype)
        if len(view.shape) < 2:
            raise InvalidError(f"{view.name}: its shape is {view.shape}, expected at least tokens and features")
    rank = max(len(view.shape) for view in given)
    left, right, values = (_with_axes(view, max(rank, 3)) for view in given)
    batch = _batch_of(left, right, values, f"q is {call.a.shape}, k is {call.b.shape} and v is {given[2].shape}")
    (heads, queries, features), (kv_heads, tokens, value_features) = left.shape[-3:], values.shape[-3:]

    # Where q has its heads inside its tokens, so has the result, which a model can then reshape without a copy.
    shape, order = (*batch, heads, queries, value_features)[-rank:], list(range(rank))
    if heads > 1 and queries > 1 and left.strides[-3] < left.strides[-2]:
        order[-3], order[-2] = order[-2], order[-3]
    made = call.new_result(shape, order)
    keys: dict[str, object] = {
        "batch": math.prod(batch), "heads": heads, "kv_heads": kv_heads, "tokens": f"{queries}x{tokens}",
        "features": features, "value_features": value_features, "scale": scale, "causal": int(causal),
    }  # fmt: skip
    views: list[View | None] = [None] * 10
    for uid, role, view in (1, "q", left), (2, "k", right), (9, "v", values), (4, "d", _with_axes(made, 3)):
        views[uid - 1], storage = _readable(role, view, batch)
        keys.update(storage)
    if mask is not None:
        view = call.view("mask", mask)
        view.require_dtype("bool", call.a.dtype)
        views[-1], kind = _dense_mask(view, (*batch, heads, queries, tokens))
        keys.update(kind)
    call.run_text(f"attention {words(keys)} dtype={call.a.dtype}", views)
    result = call.result(made.tensor)
    call.leave_shortcut(key, q, k, None, result, None, None, None, None, v, mask)
    return result
