"""Arrays of bfloat16, which NumPy lacks, for the tensors of libraries that hone knows only through DLPack."""

from dataclasses import dataclass
from typing import Any

import numpy

from hone import _core

_UNSIGNED, _BFLOAT = 1, 4  # DLPack's codes.


@dataclass(frozen=True, eq=False)
class Bfloat16Array:
    """Any library takes it by its `from_dlpack`, and `numpy.asarray` gives its values in float32."""

    bits: Any  # A NumPy array of uint16.

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.bits.shape)

    def __dlpack_device__(self) -> Any:
        return self.bits.__dlpack_device__()

    def __dlpack__(self, **settings: Any) -> object:
        capsule: object = self.bits.__dlpack__(**settings)
        _core.relabel_capsule(capsule, _UNSIGNED, _BFLOAT)
        return capsule

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        wide = self.bits.astype(numpy.uint32)
        wide <<= 16
        return numpy.asarray(wide.view(numpy.float32), dtype)

    def __getitem__(self, key: Any) -> "Bfloat16Array":
        return Bfloat16Array(self.bits[key])

    def __setitem__(self, key: Any, other: "Bfloat16Array") -> None:
        self.bits[key] = other.bits

    def copy(self) -> "Bfloat16Array":
        return Bfloat16Array(self.bits.copy())


@dataclass
class _AsUnsigned:
    """A tensor that says its elements are uint16 if they are bfloat16."""

    tensor: Any
    is_bfloat16: bool = False

    def __dlpack_device__(self) -> Any:
        return self.tensor.__dlpack_device__()

    def __dlpack__(self, **settings: Any) -> Any:
        capsule = self.tensor.__dlpack__(**settings)
        self.is_bfloat16 = _core.relabel_capsule(capsule, _BFLOAT, _UNSIGNED)
        return capsule


def from_dlpack(tensor: Any) -> Any:
    """As NumPy's, but it also takes bfloat16."""
    relabelled = _AsUnsigned(tensor)
    array = numpy.from_dlpack(relabelled)
    return Bfloat16Array(array) if relabelled.is_bfloat16 else array
