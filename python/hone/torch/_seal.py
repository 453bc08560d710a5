"""Tells whether a weight may have been written since it was packed, without reading it.

PyTorch's version counter misses writes through `.data`, through NumPy, by fused optimizers and to inference tensors.
So a weight's storage is marked as copy-on-write, by a lazy clone that is dropped at once. That costs no memory and
moves nothing, and PyTorch takes the mark off as soon as anything asks for a pointer through which it could write.
"""

import itertools
import weakref
from collections.abc import Callable
from typing import Any, Protocol

import torch
from torch import Tensor

_native: Any = torch._C
is_marked = _native._is_cow_tensor
_serials = itertools.count()


def _address_in_storage(tensor: Tensor) -> int:
    return int(_native._data_address(tensor) + tensor.storage_offset() * tensor.itemsize)


# Unlike `data_ptr`, these do not count as a write. The first takes half the time, but older versions lack it.
address_of: Callable[[Tensor], int] = getattr(Tensor, "const_data_ptr", _address_in_storage)


class Dependent(Protocol):
    def discard(self) -> None: ...


class Seal:
    """One state of a storage's elements. It holds while it is not broken, and its storage has the mark if it `is_set`.

    A mark does not tell who has set it. So all who rely on a storage share one seal, which is broken, and tells its
    `dependents` so, before the storage is marked again and when it is freed.
    """

    def __init__(self, storage: Any, is_set: bool) -> None:
        self.serial, self.is_set, self.is_broken = next(_serials), is_set, False
        self.address = storage._cdata
        self.dependents = weakref.WeakSet[Dependent]()
        self.break_ = weakref.finalize(storage, self._break)
        self.break_.atexit = False
        _seals[storage._cdata, is_set] = self

    def _break(self) -> None:
        self.is_broken = True
        _seals.pop((self.address, self.is_set), None)
        for dependent in list(self.dependents):
            dependent.discard()

    def renew(self, weight: Tensor) -> None:
        """After an operator that is known only to have read the weight, but may have taken the mark off."""
        if self.is_set and not is_marked(weight):
            _mark(weight)


_seals: dict[tuple[int, bool], Seal] = {}


def _has_other_holders(weight: Any, storage: Any) -> bool:
    """Such as a NumPy array or a DLPack capsule, which may have its pointer already."""
    # The weight is one of the storage's holders, and the storage's Python object is another.
    return bool(_native._storage_Use_Count(storage._cdata) > 2 or weight._use_count() > 1)


def _mark(weight: Tensor) -> bool:
    try:
        torch._lazy_clone(weight.detach())
    except RuntimeError:  # The memory is not PyTorch's own, but NumPy's, a file's or shared with other processes.
        return False
    return True


def seal_of(weight: Tensor, is_frozen: bool) -> Seal | None:
    """None while a write to the weight could go unseen, unless the user has promised that there will be none."""
    storage = weight.untyped_storage()
    if seal := _seals.get((storage._cdata, True)):
        if is_marked(weight):
            return seal
        seal.break_()
    if is_frozen and (seal := _seals.get((storage._cdata, False))):
        return seal
    if not _has_other_holders(weight, storage) and _mark(weight):
        return Seal(storage, True)
    return Seal(storage, False) if is_frozen else None


def forget_promises() -> None:
    """Frozen weights are read again."""
    for seal in list(_seals.values()):
        if not seal.is_set:
            seal.break_()
