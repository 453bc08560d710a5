"""Copies of tensors that lie in the same memory, such as a parameter and a view of it, which go on sharing it."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn


def _extent(tensor: Tensor) -> tuple[int, int]:
    """In bytes, from the start of its storage."""
    first = int(tensor.storage_offset())
    last = first + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return first * tensor.itemsize, (last + 1) * tensor.itemsize


def _copy_onto(storage: Any, tensor: Any) -> Any:
    twin = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
    twin.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())
    twin = twin.conj() if tensor.is_conj() else twin
    twin = torch._neg_view(twin) if tensor.is_neg() else twin
    if type(tensor) is nn.Parameter:
        return nn.Parameter(twin, tensor.requires_grad)
    return twin.requires_grad_(tensor.is_leaf and tensor.requires_grad)


def copies_of_aliases(values: Iterable[Any]) -> dict[int, Tensor]:
    """By the `id` of the original. Tensors that only lie side by side in one storage are left out."""
    groups = defaultdict(list)
    for each in values:
        is_dense = type(each) in (Tensor, nn.Parameter) and each.layout == torch.strided
        if is_dense and not (each.is_nested or each.is_quantized) and each.numel() > 0:
            groups[each.untyped_storage()._cdata].append(each)
    twins: dict[int, Tensor] = {}
    for group in groups.values():
        if all(end <= start for (_, end), (start, _) in pairwise(sorted(map(_extent, group)))):
            continue
        storage = group[0].untyped_storage().clone()
        copies = {id(each): _copy_onto(storage, each) for each in group}
        for each in group:
            if id(each._base) in copies:
                # The view is taken again, so that its gradient reaches the copy of its base.
                with torch.set_grad_enabled(not each.is_leaf):
                    view = each._view_func(copies[id(each._base)])
                copies[id(each)] = view.requires_grad_() if each.requires_grad and not view.requires_grad else view
        twins |= copies
    return twins
