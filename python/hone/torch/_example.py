"""Runs models on the example, and compares what they return."""

import random
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy
import torch
from torch import Tensor, nn

from hone.torch._snapshot import is_a, parts_of, reachable, snapshot


def _data_of(value: object) -> Iterable[Any]:
    return () if is_a(value, nn.Module) else parts_of(value)


def tensors_in(value: object) -> list[Tensor]:
    return [each for each in reachable(value, _data_of) if is_a(each, Tensor)]


@contextmanager
def _same_random_numbers() -> Iterator[None]:
    of_python, of_numpy = random.getstate(), numpy.random.get_state()
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        random.setstate(of_python)
        numpy.random.set_state(of_numpy)


def results_of(model: nn.Module, example: Any) -> list[Tensor]:
    """The numbers in its result and in its arguments, to which it may write. Each run draws the same random numbers."""
    example = snapshot("example", example)
    with _same_random_numbers():
        if isinstance(example, Mapping):
            result = model(**example)
        else:
            result = model(*example) if isinstance(example, tuple) else model(example)
    found = []
    for each in reachable((result, example), _data_of):
        if is_a(each, float) or (is_a(each, numpy.ndarray, numpy.number) and each.dtype.kind == "f"):
            found.append(torch.from_numpy(numpy.array(each, numpy.float32)))
        elif is_a(each, Tensor):
            found += each.unbind() if each.is_nested else [each.dequantize() if each.is_quantized else each.to_dense()]
    return found


def _are_close(got: Tensor, expected: Tensor) -> bool:
    if got.shape != expected.shape or got.dtype != expected.dtype:
        return False
    if not (got.is_floating_point() or got.is_complex()):
        return torch.equal(got, expected)
    tolerance = max(1e-3, 8 * torch.finfo(got.dtype).eps)
    got, expected = ((torch.view_as_real(t.resolve_conj()) if t.is_complex() else t).double() for t in (got, expected))
    same = (got == expected) | (got.isnan() & expected.isnan())
    # A mask, which may be the least finite number, must not widen the tolerance for the other elements.
    scale = torch.linalg.vector_norm(expected[~same | (expected.abs() < 1e30)])
    error = torch.linalg.vector_norm((got - expected)[~same])
    return bool(error.isfinite() and error <= tolerance * scale)


def agree(got: list[Tensor], expected: list[Tensor]) -> bool:
    return len(got) == len(expected) and all(map(_are_close, got, expected))
