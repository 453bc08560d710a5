"""The rules by which hone leaves a region to PyTorch that it could run."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch

from hone._graph_tensor import GraphTensor
from hone.torch._traced import Symbol, TracedTensor, evaluate

# A symbol may be small in the first call and large later. What counts is a ratio, which depends little on it.
_ASSUMED_SIZE = 128
# At a border, a tensor goes through memory once more, often into another layout, and no fusion reaches across. A byte
# takes about as long as 3 multiply-adds, and hone counts on saving only a sixth of those. The provider for ONNX Runtime
# has the same numbers in frontends/onnxruntime/gains.cc.
_FOR_EACH_BYTE, _FOR_EACH_TENSOR = 18, 1e5


def _elements(shape: Iterable[Any], symbols: Mapping[str, Symbol]) -> float:
    """The sizes are hone's or the tracer's."""
    sizes = {name: max(symbol.example, _ASSUMED_SIZE) for name, symbol in symbols.items()}
    formulas = (size if isinstance(size, int | str) else str(size).replace("/", "//") for size in shape)
    return math.prod(float(max(evaluate(formula, sizes), 1)) for formula in formulas)


def multiply_adds_of(keyword: str, inputs: Sequence[Any], result: GraphTensor, symbols: Mapping[str, Symbol]) -> float:
    match keyword:
        case "conv":
            return _elements(result.shape + inputs[1].shape[1:], symbols)
        case "conv_transpose":
            return _elements(inputs[0].shape + inputs[1].shape[1:], symbols)
        case "conv_filter_gradient":
            return _elements(inputs[1].shape + result.shape[1:], symbols)
        case "matmul":
            return _elements(result.shape + inputs[0].shape[-1:], symbols)
        case "attention":
            return 2 * _elements(result.shape + inputs[1].shape[2:3], symbols)
    return 0


def pytorchs_advantage(
    work: float, border: Sequence[TracedTensor], has_bf16: bool, symbols: Mapping[str, Symbol]
) -> str | None:
    """`border` has the tensors that pass between the region and PyTorch's nodes."""
    if has_bf16 and torch.cpu._is_amx_tile_supported():
        return "PyTorch has kernels for this processor's AMX, and hone has none"
    needed = sum(_FOR_EACH_TENSOR + _FOR_EACH_BYTE * _elements(x.shape, symbols) * x.dtype.itemsize for x in border)
    return "its products are too small to pay for its borders with PyTorch's nodes" if work < needed else None
