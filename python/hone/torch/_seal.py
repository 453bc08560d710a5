"""Tells whether a weight may have been written since it was packed, without reading it.

PyTorch's version counter misses writes through `.data`, through NumPy, by fused optimizers and to inference tensors.
So a seal is a copy-on-write clone of the weight. It costs no memory while the two share theirs, and PyTorch moves the
weight to a new address as soon as anything asks for a pointer through which it could write.
"""

from typing import Any

import torch
from torch import Tensor

_native: Any = torch._C


def _place_of(tensor: Tensor) -> tuple[object, ...]:
    """It does not use `data_ptr`, which counts as a write."""
    return _native._data_address(tensor), tensor.storage_offset(), tensor.shape, tensor.stride(), tensor.dtype


class Seal:
    def __init__(self, weight: Tensor) -> None:
        self._clone = torch._lazy_clone(weight.detach())
        self._place = _place_of(self._clone)

    def holds_for(self, weight: Tensor) -> bool:
        return _place_of(weight) == self._place


def _has_other_holders(weight: Any) -> bool:
    """Such as a NumPy array or a DLPack capsule, which may have its pointer already."""
    storage = weight.untyped_storage()  # This object is one of the storage's two holders, and the weight is the other.
    return bool(_native._storage_Use_Count(storage._cdata) > 2 or weight._use_count() > 1)


def seal_of(weight: Tensor) -> Seal | None:
    """None while a write to the weight could go unseen."""
    try:
        return None if _has_other_holders(weight) else Seal(weight)
    except RuntimeError:  # The memory is not PyTorch's own, but NumPy's, a file's or shared with other processes.
        return None
