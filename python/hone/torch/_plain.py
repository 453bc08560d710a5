"""Tells when hone may stand in for one of PyTorch's operations.

hone reads and writes memory behind the back of PyTorch's dispatcher. That is right only where the dispatcher would go
straight to a kernel. So the dispatch keys that are harmless are listed here, and any other, such as that of a sparse
tensor, a pending negation, `vmap`, a tracer or a dispatch mode, leaves the operation to PyTorch.
"""

from collections.abc import Iterable
from functools import reduce
from operator import or_
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.overrides import _get_current_function_mode_stack
from torch.utils._device import DeviceContext

_dispatcher: Any = torch._C
_keys_of = _dispatcher._dispatch_keys
_function_modes: Any = _get_current_function_mode_stack


def _key_set(*names: str) -> Any:
    return reduce(or_, (_dispatcher.DispatchKeySet(getattr(_dispatcher.DispatchKey, name)) for name in names))


_HARMLESS = _key_set(
    "CPU", "CUDA", "AutogradCPU", "AutogradCUDA", "AutocastCPU", "AutocastCUDA", "ADInplaceOrView", "BackendSelect"
)
_verdicts: dict[int, bool] = {}  # By the bits of a set of keys. A program has few such sets.


def hold_plain_memory(tensors: Iterable[Any]) -> bool:
    """Whether these tensors are nothing but their memory, whatever modes are on."""
    for tensor in tensors:
        if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or not _are_harmless(_keys_of(tensor)):
            return False
    return True


def _are_harmless(keys: Any) -> bool:
    # A set is looked up by its bits, as each operation on the set itself costs a microsecond.
    bits = keys.raw_repr()
    if bits not in _verdicts:
        _verdicts[bits] = (keys - _HARMLESS).highestPriorityTypeId() == _dispatcher.DispatchKey.Undefined
    return _verdicts[bits]


def are_plain(*tensors: object) -> bool:
    """None is passed over. Autocast and gradients of the reverse mode are left to the caller."""
    if torch.compiler.is_compiling() or forward_ad._current_level >= 0:
        return False
    # A default device is kept as a mode, but changes only the functions that make tensors.
    if _dispatcher._is_torch_function_mode_enabled() and any(type(m) is not DeviceContext for m in _function_modes()):
        return False
    given = [tensor for tensor in tensors if tensor is not None]
    return _are_harmless(_dispatcher._dispatch_tls_local_include_set()) and hold_plain_memory(given)
