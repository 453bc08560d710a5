"""Operators that compute each element from the same element of their operands."""

import math
from functools import partial
from typing import Any

from hone._graph_tensor import GraphTensor
from hone.torch._translation import Operand, Translation, is_real, refuse, translates

_SAME_NAME = "relu sigmoid tanh silu reciprocal sqrt rsqrt exp expm1 log erf sin cos floor ceil round neg abs".split()
_KEYWORDS = {
    **{name: name for name in _SAME_NAME},
    "hardswish": "hard_swish",
    "hardsigmoid": f"hard_sigmoid:{1 / 6}:0.5",
    "mul.Tensor": "mul",
    "mul.Scalar": "mul",
    "div.Tensor": "div",
    "div.Scalar": "div",
    "pow.Scalar": "pow",
    "pow.Tensor_Tensor": "pow",
    "minimum": "min",
    "maximum": "max",
    # hone refuses these for all but booleans.
    **{f"logical_{name}": f"logical_{name}" for name in ("not", "and", "or", "xor")},
    **{f"bitwise_{name}.Tensor": f"logical_{name}" for name in ("and", "or", "xor")},
    "bitwise_not": "logical_not",
}
_COMPARISONS = {"eq": "equal", "lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal"}


def _applied(keyword: str, g: Translation, *operands: Operand) -> GraphTensor:
    return g.apply(keyword, *operands)


def _compared(keyword: str, g: Translation, x: GraphTensor, other: Operand) -> GraphTensor:
    if isinstance(other, GraphTensor):
        is_promoted = other.dtype != x.dtype
    else:
        is_promoted = x.dtype == "bool" or (isinstance(other, float) and not is_real(x.dtype))
    if is_promoted:
        refuse("hone compares only values of one type")
    return g.add(keyword, x, g.operand(other, x.dtype))


for _name, _keyword in _KEYWORDS.items():
    translates(_name)(partial(_applied, _keyword))
for _name, _keyword in _COMPARISONS.items():
    translates(f"{_name}.Tensor", f"{_name}.Scalar")(partial(_compared, _keyword))


@translates("ne.Tensor", "ne.Scalar")
def unequal(g: Translation, x: GraphTensor, other: Operand) -> GraphTensor:
    return ~_compared("equal", g, x, other)


def scaled(g: Translation, x: Operand, factor: Operand) -> Any:
    return x if factor == 1 else g.apply("mul", x, factor)


@translates("add.Tensor", "add.Scalar")
def add(g: Translation, x: Operand, other: Operand, alpha: Operand = 1) -> GraphTensor:
    return g.apply("add", x, scaled(g, other, alpha))


@translates("sub.Tensor", "sub.Scalar")
def subtract(g: Translation, x: Operand, other: Operand, alpha: Operand = 1) -> GraphTensor:
    return g.apply("sub", x, scaled(g, other, alpha))


@translates("rsub.Tensor", "rsub.Scalar")
def subtract_from(g: Translation, x: Operand, other: Operand, alpha: Operand = 1) -> GraphTensor:
    return subtract(g, other, x, alpha)


@translates("addcmul")
def add_product(g: Translation, x: GraphTensor, a: GraphTensor, b: GraphTensor, *, value: Operand) -> GraphTensor:
    return add(g, x, g.apply("mul", scaled(g, a, value), b))


@translates("pow.Tensor_Scalar")
def power(g: Translation, x: GraphTensor, exponent: Operand) -> GraphTensor:
    """PyTorch takes roots for two exponents, and those differ from powers at minus infinity."""
    root = "sqrt" if exponent == 0.5 else "rsqrt" if exponent == -0.5 else None
    return g.apply(root, x) if root else g.apply("pow", x, exponent)


@translates("where.self")
def where(g: Translation, condition: GraphTensor, if_true: Operand, if_false: Operand) -> GraphTensor:
    return g.where(condition, g.operand(if_true, g.dtype), g.operand(if_false, g.dtype))


@translates("masked_fill.Scalar", "masked_fill.Tensor")
def masked_fill(g: Translation, x: GraphTensor, mask: GraphTensor, value: Operand) -> GraphTensor:
    return where(g, mask, value, x)


@translates("clamp", "clamp_min", "hardtanh")
def clamp(g: Translation, x: GraphTensor, low: Any, high: Any = None) -> GraphTensor:
    bounds = -math.inf if low is None else low, math.inf if high is None else high
    if is_real(g.dtype) and all(isinstance(each, int | float) for each in bounds) and bounds[0] < bounds[1]:
        return g.apply("relu6", x) if bounds == (0, 6) else g.operand(x, g.dtype).clip(*bounds)
    x = x if low is None else g.apply("max", x, low)
    return x if high is None else g.apply("min", x, high)


@translates("clamp_max")
def clamp_from_above(g: Translation, x: GraphTensor, high: Operand) -> GraphTensor:
    return clamp(g, x, None, high)


@translates("gelu")
def gelu(g: Translation, x: GraphTensor, *, approximate: str) -> GraphTensor:
    return g.add("gelu" if approximate == "none" else "gelu_tanh", x)


@translates("leaky_relu")
def leaky_relu(_: Translation, x: GraphTensor, slope: float) -> GraphTensor:
    return x.leaky_relu(slope)


@translates("_prelu_kernel")
def prelu(g: Translation, x: GraphTensor, slopes: GraphTensor) -> GraphTensor:
    return where(g, x > 0, x, x * slopes)


@translates("elu")
def elu(g: Translation, x: GraphTensor, alpha: float, scale: float, input_scale: float) -> GraphTensor:
    return where(g, x > 0, scaled(g, x, scale), scaled(g, g.apply("expm1", scaled(g, x, input_scale)), alpha * scale))


@translates("softplus")
def softplus(g: Translation, x: GraphTensor, beta: float, threshold: float) -> GraphTensor:
    steep = scaled(g, x, beta)
    return where(g, steep > threshold, x, scaled(g, g.apply("softplus", steep), 1 / beta if beta else math.inf))


@translates("mish")
def mish(g: Translation, x: GraphTensor) -> GraphTensor:
    return x * g.add("softplus", x).tanh()


@translates("glu")
def gated(g: Translation, x: GraphTensor, axis: int) -> GraphTensor:
    half = g.shape[axis]
    return g.add("slice", x, axis=axis, end=half) * g.add("slice", x, axis=axis, begin=half).sigmoid()


@translates("threshold_backward")
def relu_gradient(g: Translation, gradient: GraphTensor, x: GraphTensor, threshold: float) -> GraphTensor:
    return where(g, x <= threshold, 0, gradient)
