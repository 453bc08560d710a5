"""What to compute, and the tensors that it takes."""

import re
from dataclasses import dataclass

from hone import _core
from hone._errors import InvalidError
from hone._libraries import TYPE_BYTES
from hone._tensors import Shape, dense_strides
from hone._words import Setting, keys_of, value_in, with_words

# In the order of their uids, from 1.
TENSORS = ("a", "b", "c", "d", "bias", "pre_act", "reduced", "scale", "value", "mask", "group_scale", "group_offset")
OUTPUTS = ("d", "pre_act", "reduced")
# The types that DLPack lacks, by what holds them.
_HELD_AS = {"tf32": "f32", "ctf32": "cf32", "s4": "u8", "u4": "u8", "cbf16": "bf16", "qf32": "f32"}


@dataclass(frozen=True)
class Operand:
    """How a problem's tensor lies in memory. Strides count elements."""

    shape: Shape
    strides: Shape
    dtype: str
    nbytes: int


def result_type(a: str, b: str) -> str:
    """The type of D, where the problem states none."""
    integers = ("s8", "u8", "s4", "u4")
    if a in integers and b in integers:
        return "s32"
    return {"tf32": "f32", "ctf32": "cf32"}.get(a, a)


def vector_type(a: str, b: str) -> str:
    """The type of the bias and the scale."""
    if a == "qf32":
        return a
    return ("c" if a.startswith("c") else "") + ("f64" if a.endswith("f64") or b.endswith("f64") else "f32")


def output_size(size: int, taps: int, stride: int, dilation: int, padding: int) -> int:
    return (size + padding - dilation * (taps - 1) - 1) // stride + 1


class Problem:
    """A valid problem, from its text and further keys: `Problem("conv c=3 k=8", in_=(32, 32), filter=3)`.

    A size that comes at run time is a range: `m="1..512"` or `m=range(1, 513)`, which are equal. `count` is how often a
    program runs the problem. It weighs the problem's share of a budget, and is no part of its text or its identity.
    """

    def __init__(self, text: "str | Problem", /, **keys: Setting) -> None:
        if not isinstance(text, str | Problem):
            raise TypeError(f"problem: expected a Problem or its text, not {type(text).__name__}")
        given = with_words(str(text), keys) if keys else str(text)
        self._native = _core.Problem(given)
        self.count: int = int(value_in(given, "count") or (text.count if isinstance(text, Problem) else 1))

    @property
    def text(self) -> str:
        """The canonical text: equal problems have equal texts."""
        return self._native.text

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Problem({self.text!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Problem) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Problem, (f"{self.text} count={self.count}",)

    @property
    def tensors(self) -> tuple[str, ...]:
        """The names of those that it uses."""
        keys = keys_of(self.text)
        if "tokens" in keys:
            return ("a", "b", "d", "value", *(["mask"] if "mask" in keys else []))
        switches = {"c": "beta", "bias": "bias", "pre_act": "pre_act", "reduced": "reduce", "scale": "scale"}
        switches |= {"group_scale": "group", "group_offset": "offset"}
        return tuple(name for name in TENSORS if name in ("a", "b", "d") or switches.get(name) in keys)

    @property
    def has_ranges(self) -> bool:
        return ".." in self.text

    def operand(self, name: str) -> Operand:
        """Axes come in the order of the layout. Interleaved layouts, and types that DLPack lacks, are flat.

        With ranges, it is the tensor at their upper ends, and at the lower end of an open one.
        """
        if name not in self.tensors:
            raise InvalidError(f"{name}: the problem has no such tensor, only {', '.join(self.tensors)}")
        closed = re.sub(r"\.\.(?!\d)", "", self.text)
        keys = keys_of(re.sub(r"\d+\.\.", "", closed))
        a, _, b = keys.get("dtype", "f32").partition(":")
        types = {"a": a, "b": b or a, "reduced": "f32"} | dict.fromkeys(("bias", "scale"), vector_type(a, b or a))
        types |= {"group_scale": "f32", "group_offset": "f32"}
        types |= {"value": a, "mask": "bool" if keys.get("mask") == "boolean" else a}
        dtype = types.get(name) or keys.get("out") or result_type(a, b or a)
        held_as = _HELD_AS.get(dtype, dtype)
        nbytes = (self._native if closed == self.text else _core.Problem(closed)).bytes(TENSORS.index(name) + 1)
        is_packed = dtype in _HELD_AS and not dtype.endswith("tf32")
        if name in ("bias", "scale", "reduced") or is_packed or "hw32" in self.text or "hw64" in self.text:
            return Operand((nbytes // TYPE_BYTES[held_as],), (1,), held_as, nbytes)
        return Operand(*axes_of(keys, name), held_as, nbytes)


def axes_of(keys: dict[str, str], name: str) -> tuple[Shape, Shape]:
    """The shape and strides of a tensor that is not flat, from the keys of a problem without ranges."""
    if "tokens" in keys:
        return _attention_axes(keys, name)
    if name.startswith("group_"):
        shape = int(keys["n"]), -(-int(keys["k"]) // int(keys["group"]))
        return shape, dense_strides(shape, range(2))
    role = name if name in ("a", "b") else "d"
    return _conv_axes(keys, role) if "in" in keys else _gemm_axes(keys, role)


def _conv_axes(keys: dict[str, str], role: str) -> tuple[Shape, Shape]:
    sizes = [int(each) for each in keys["in"].split("x")]

    def extents(key: str, default: str) -> list[int]:
        values = [int(each) for each in keys.get(key, default).split("x")]
        return values * (len(sizes) // len(values))

    taps, before, after = extents("filter", "1"), extents("pad", "0"), extents("pad_end", keys.get("pad", "0"))
    padding = [first + last for first, last in zip(before, after, strict=True)]
    outputs = list(map(output_size, sizes, taps, extents("stride", "1"), extents("dilation", "1"), padding))
    n, c, k = int(keys.get("n", 1)), int(keys["c"]), int(keys["k"])
    tensors = {"x": (n, c, sizes), "w": (k, c // int(keys.get("groups", 1)), taps), "y": (n, k, outputs)}
    roles = {"fprop": "xwy", "dgrad": "ywx", "wgrad": "yxw"}[keys.get("dir", "fprop")]
    outer, channels, axes = tensors[roles["abd".index(role)]]
    if keys.get("layout") == "nchw":
        return (outer, channels, *axes), dense_strides((outer, channels, *axes), range(len(axes) + 2))
    pitch = int(keys.get("ld" + role, channels))
    return (outer, *axes, channels), dense_strides((outer, *axes, pitch), range(len(axes) + 2))


def _gemm_axes(keys: dict[str, str], role: str) -> tuple[Shape, Shape]:
    rows, columns = (int(keys[key]) for key in {"a": "mk", "b": "kn", "d": "mn"}[role])
    by_column = keys.get(role) == "col"
    pitch = int(keys.get("ld" + role, rows if by_column else columns))
    strides = (1, pitch) if by_column else (pitch, 1)
    if "batch" not in keys:
        return (rows, columns), strides
    batch_stride = int(keys.get("stride_" + role, pitch * (columns if by_column else rows)))
    return (int(keys["batch"]), rows, columns), (batch_stride, *strides)


def _attention_axes(keys: dict[str, str], name: str) -> tuple[Shape, Shape]:
    queries, key_count = map(int, keys["tokens"].split("x"))
    batch, heads, features = int(keys.get("batch", 1)), int(keys.get("heads", 1)), int(keys["features"])
    if name == "mask":
        axes, sizes = keys.get("mask_axes", "").split(","), {"batch": batch, "heads": heads, "queries": queries}
        shape = (*(size if axis in axes else 1 for axis, size in sizes.items()), key_count)
        return shape, dense_strides(shape, range(4))
    heads, tokens = (heads, queries) if name in ("a", "d") else (int(keys.get("kv_heads", heads)), key_count)
    features = features if name in ("a", "b") else int(keys.get("value_features", features))
    prefix = "stride_" + {"a": "q", "b": "k", "value": "v", "d": "d"}[name]
    token = int(keys.get(prefix + "_token", features))
    head = int(keys.get(prefix + "_head", tokens * token))
    between = int(keys.get(prefix + "_batch", max(heads * head, tokens * token)))
    return (batch, heads, tokens, features), (between, head, token, 1)
