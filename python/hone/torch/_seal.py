"""Tells whether a weight may have been written since it was packed.

PyTorch's version counter misses writes through `.data`, through NumPy, by fused optimizers and to inference tensors.
So a small tensor is compared with a copy. A large one cannot be read in each call, and its storage is marked as
copy-on-write instead, by a lazy clone that is dropped at once. That costs no memory and moves nothing, and PyTorch
takes the mark off as soon as anything asks for a pointer through which it could write.

Only parameters are marked. Models resize their buffers, and PyTorch 2.13 cannot resize a marked storage. Nor
is a marked storage safe to write from two threads at once. With `freezing=True`, nothing is marked or compared.
"""

import ctypes
import hashlib
import itertools
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import torch
from torch import Tensor, nn

_MOST_COMPARED_BYTES = 1 << 16

_native: Any = torch._C
_is_marked, _storage_of = _native._is_cow_tensor, _native._storage_id
_serials = itertools.count()


def _address_in_storage(tensor: Tensor) -> int:
    return int(_native._data_address(tensor) + tensor.storage_offset() * tensor.itemsize)


# Unlike `data_ptr`, these do not count as a write. The first takes half the time, but older versions lack it.
address_of: Callable[[Tensor], int] = getattr(Tensor, "const_data_ptr", _address_in_storage)


class Dependent(Protocol):
    def discard(self) -> None: ...


class Seal:
    """One state of a weight. Two seals with one name stand for the same bytes in the same storage.

    It is broken, and tells its `dependents` so, when it is found not to hold, and when the weight's storage is freed.
    """

    def __init__(self, weight: Tensor, name: str) -> None:
        self.name, self.is_broken = name, False
        self.dependents = weakref.WeakSet[Dependent]()
        self._storage = weakref.ref(weight.untyped_storage(), lambda _: self.break_())

    def break_(self) -> None:
        self.is_broken = True
        for dependent in list(self.dependents):
            dependent.discard()


class _Copy(Seal):
    def __init__(self, weight: Tensor) -> None:
        # It does not keep the weight alive, and may be read only while a weight lies at that address.
        self.memory = memoryview((ctypes.c_char * weight.nbytes).from_address(address_of(weight)))
        self.contents = bytes(self.memory)
        super().__init__(weight, f"{_storage_of(weight)} {hashlib.sha256(self.contents).hexdigest()}")


class _OfStorage(Seal):
    """A mark, or the user's promise. All who rely on a storage share one, as a mark does not say who has set it."""

    def __init__(self, weight: Tensor, is_mark: bool) -> None:
        super().__init__(weight, f"storage {next(_serials)}")
        self.storage, self.is_mark = _storage_of(weight), is_mark
        _of_storages[self.storage, is_mark] = self

    def break_(self) -> None:
        if not self.is_broken:
            del _of_storages[self.storage, self.is_mark]
        super().break_()


_of_storages: dict[tuple[int, bool], _OfStorage] = {}


def has_other_holders(weight: Any) -> bool:
    """Whether its memory is also held by a view, a NumPy array or a DLPack capsule, which could write unseen."""
    storage = weight.untyped_storage()  # This object is one of the storage's two holders, and the weight is the other.
    return bool(_native._storage_Use_Count(storage._cdata) > 2 or weight._use_count() > 1)


def _mark(weight: Tensor) -> bool:
    try:
        torch._lazy_clone(weight.detach())
    except RuntimeError:  # The memory is not PyTorch's own, but NumPy's, a file's or shared with other processes.
        return False
    return True


def seal_of(weight: Tensor, is_frozen: bool) -> Seal | None:
    """None while a write to the weight could go unseen, unless the user has promised that there will be none."""
    known = _of_storages.get((_storage_of(weight), not is_frozen))
    if is_frozen:
        return known or _OfStorage(weight, is_mark=False)
    is_parameter = isinstance(weight, nn.Parameter)
    if 0 < weight.nbytes <= _MOST_COMPARED_BYTES and weight.is_contiguous() and not (is_parameter and weight.ndim > 1):
        return _Copy(weight)
    if known is not None and _is_marked(weight):
        return known
    if known is not None:
        known.break_()
    is_safe = is_parameter and not has_other_holders(weight)
    return _OfStorage(weight, is_mark=True) if is_safe and _mark(weight) else None


def forget_promises() -> None:
    """Frozen weights are read again."""
    for seal in list(_of_storages.values()):
        if not seal.is_mark:
            seal.break_()


def _layouts_of(weights: Sequence[Tensor]) -> list[object]:
    """A storage can move, as into shared memory, and leave its address to another. And `.data` can be given a view."""
    return [*map(_storage_of, weights), *map(Tensor.stride, weights)]


class Seals:
    """Those of some of a region's weights, by their places. Its methods take all the weights, at the same addresses."""

    def __init__(self, by_place: Mapping[int, Seal], weights: Sequence[Tensor]) -> None:
        self.by_place = by_place
        self._copies = [seal for seal in by_place.values() if isinstance(seal, _Copy)]
        self._memories = [seal.memory for seal in self._copies]
        self._contents = b"".join(seal.contents for seal in self._copies)
        of_storages = {place: seal for place, seal in by_place.items() if isinstance(seal, _OfStorage)}
        self._places = list(of_storages)
        self._layouts = _layouts_of([weights[place] for place in self._places])
        self._are_marks = any(seal.is_mark for seal in of_storages.values())

    def hold_for(self, weights: Sequence[Tensor]) -> bool:
        large = [weights[place] for place in self._places]
        if _layouts_of(large) != self._layouts or (self._are_marks and not all(map(_is_marked, large))):
            return False
        return b"".join(self._memories) == self._contents

    def break_changed_copies(self) -> None:
        for seal in self._copies:
            if bytes(seal.memory) != seal.contents:
                seal.break_()

    def renew(self, weights: Sequence[Tensor]) -> None:
        """Marks the weights again, after operators that have only read them but may have taken their marks off."""
        for place in self._places if self._are_marks else ():
            if not _is_marked(weights[place]):
                _mark(weights[place])
