"""Copies of what a call has made, and whether two of them agree."""

import copy
import io
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy

from hone._autotune.arrays import array_of, is_a
from hone._autotune.devices import wait_for
from hone._autotune.parts import children_of, is_list_of_numbers, is_sparse, parts_of

# They leave room for sums of some thousand terms in another order. A type's name starts with its key.
_TOLERANCES = {
    "float8": 0.25,
    "bfloat16": 4e-2,
    "float16": 1e-2,
    "complex32": 1e-2,
    "float32": 1e-4,
    "complex64": 1e-4,
    "float": 1e-11,
    "complex": 1e-11,
}


def tolerance_of(type_name: str) -> float:
    """0 for a type whose values must be equal."""
    return next((tolerance for start, tolerance in _TOLERANCES.items() if type_name.startswith(start)), 0)


@dataclass(frozen=True)
class Numbers:
    values: Any  # NumPy's array.
    tolerance: float


Leaves: TypeAlias = dict[str, object]


def _pieces_of(name: str, value: Any) -> dict[str, Any] | None:
    """Plain arrays that together say all of a richer one."""
    if is_a(value, "numpy.ma", "MaskedArray"):
        return {name: value.filled(0), f"{name}.mask": numpy.ma.getmaskarray(value)}
    if isinstance(value, numpy.ndarray) and value.dtype.names:
        return {f"{name}[{field!r}]": value[field] for field in value.dtype.names}
    if is_a(value, "pandas", "DataFrame"):
        return {f"{name}[{label!r}]": column for label, column in value.items()}
    if is_a(value, "pandas", "Series"):
        return {name: value.to_numpy(), f"{name}.index": value.index.to_numpy()}
    if is_sparse(value):
        rows = value.tocsr(copy=True)
        rows.sum_duplicates()
        rows.eliminate_zeros()
        return {f"{name}.{part}": getattr(rows, part) for part in ("shape", "indptr", "indices", "data")}
    return None


def _leaf(value: Any) -> object:
    """None for what cannot be compared."""
    if array := array_of(value):
        return Numbers(array.on_host(), tolerance_of(array.type_name))
    if isinstance(value, int | float | complex) or is_list_of_numbers(value) or hasattr(type(value), "__array__"):
        return _leaf(numpy.asarray(value))
    if isinstance(value, io.BytesIO | io.StringIO):
        return value.getvalue()
    has_equality = type(value).__eq__ is not object.__eq__  # type: ignore[comparison-overlap]
    return copy.copy(value) if has_equality and not wait_for(value) else None


def leaves_of(roots: Mapping[str, Any], home: str, left_out: Collection[str] = ()) -> Leaves:
    leaves: Leaves = {}
    sparse: tuple[str, ...] = ()  # Their attributes may differ where their elements agree.
    for name, value in parts_of(roots, home, left_out):
        if name.startswith(sparse):
            continue
        if (pieces := _pieces_of(name, value)) is not None:
            leaves |= leaves_of(pieces, home)
            sparse += (name + ".",) * is_sparse(value)
        elif not children_of(name, value, home) and (leaf := _leaf(value)) is not None:
            leaves[name] = leaf
    return leaves


def is_blank(leaf: object) -> bool:
    """Whether it holds only zeros and NaN, on which almost any two computations agree."""
    return isinstance(leaf, Numbers) and leaf.values.dtype.kind in "biufc" and not (abs(leaf.values) > 0).any()


def _wrong_elements(got: Any, wanted: Any, tolerance: float) -> Any:
    differs = numpy.asarray(got != wanted)
    if tolerance == 0 or not differs.any():
        return differs & ((got == got) | (wanted == wanted))
    wide = numpy.complex128 if "c" in (got.dtype.kind, wanted.dtype.kind) else numpy.float64
    got, wanted = got.astype(wide), wanted.astype(wide)
    # An element that is small by cancellation still has the error of a typical one. The lower quartile tells that,
    # as a mask's huge numbers would swamp a mean.
    sizes = abs(wanted[numpy.isfinite(wanted) & (wanted != 0)])
    typical = 2 * float(numpy.quantile(sizes, 0.25, method="lower")) if sizes.size else 0
    with numpy.errstate(all="ignore"):
        return ~numpy.isclose(got, wanted, rtol=tolerance, atol=tolerance * typical, equal_nan=True)


@dataclass(frozen=True)
class Judge:
    given: float | None  # The user's tolerance.
    of_arguments: float  # A result is no more exact than the numbers that it is made of.

    def fault_in(self, name: str, got: object, wanted: object) -> str | None:
        if not isinstance(got, Numbers) or not isinstance(wanted, Numbers):
            if type(got) is not Numbers and type(wanted) is not Numbers and (got is wanted or (got == wanted) is True):
                return None
            return f"{name} is {_described(got)}, and should be {_described(wanted)}"
        if got.values.shape != wanted.values.shape:
            return f"{name} has the shape {got.values.shape}, and should have {wanted.values.shape}"
        # A configuration must not get a wider tolerance by returning a narrow type.
        usual = max(wanted.tolerance, min(got.tolerance, _TOLERANCES["float32"]))
        tolerance = self.given if self.given is not None else usual and max(usual, self.of_arguments)
        wrong = _wrong_elements(got.values, wanted.values, tolerance)
        if not wrong.any():
            return None
        first = tuple(map(int, numpy.unravel_index(wrong.argmax(), wrong.shape)))
        return (
            f"{name}{list(first) or ''} is {got.values[first]}, and should be {wanted.values[first]}; "
            f"{wrong.sum()} of {wrong.size} values are wrong"
            + (f" by more than tolerance={tolerance:g}" * bool(tolerance))
        )

    def first_fault(self, got: Leaves, wanted: Leaves) -> str | None:
        faults = (self.fault_in(name, got.get(name), wanted.get(name)) for name in wanted | got)
        return next(filter(None, faults), None)


def _described(leaf: object) -> str:
    if isinstance(leaf, Numbers):
        return f"an array of shape {leaf.values.shape}" if leaf.values.shape else str(leaf.values)
    return "missing" if leaf is None else f"{leaf!r:.80}"
