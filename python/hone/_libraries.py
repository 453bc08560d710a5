"""The array libraries. DLPack says how to read a tensor, but not how to make or copy one."""

import sys
from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from types import ModuleType
from typing import Any

import numpy

from hone._bfloat16 import Bfloat16Array, from_dlpack

# hone's element types, by DLPack's code and bits, with the names that the libraries have for them.
TYPES = {
    (2, 64): ("f64", "float64"),
    (2, 32): ("f32", "float32"),
    (2, 16): ("f16", "float16"),
    (4, 16): ("bf16", "bfloat16"),
    (0, 8): ("s8", "int8"),
    (1, 8): ("u8", "uint8"),
    (0, 32): ("s32", "int32"),
    (0, 64): ("s64", "int64"),
    (6, 8): ("bool", "bool"),
    (5, 128): ("cf64", "complex128"),
    (5, 64): ("cf32", "complex64"),
    (5, 32): ("cf16", "complex32"),
}
TYPE_NAMES = dict(TYPES.values())
TYPE_BYTES = {name: bits // 8 for (_, bits), (name, _) in TYPES.items()}

# DLPack and CUDA's driver both call the default stream 1, where the libraries call it 0.
_DEFAULT_STREAM = 1


class Library:
    """NumPy, and what follows it. A `device` is hone's name for one, and a `dtype` hone's name for a type."""

    graphs_keep_their_memory = False  # Whether what is allocated during the capture of a CUDA graph stays reserved.

    def __init__(self, module: ModuleType) -> None:
        self.module = module

    def dtype(self, dtype: str) -> Any:
        if dtype == "bool":  # Before version 2, NumPy has it under another name.
            return bool
        if not hasattr(self.module, TYPE_NAMES[dtype]):
            raise TypeError(f"{self.module.__name__} has no {TYPE_NAMES[dtype]}")
        return getattr(self.module, TYPE_NAMES[dtype])

    def empty(self, shape: Sequence[int], order: Sequence[int], dtype: str, device: str) -> Any:
        """`order` lists the axes from the outermost in memory to the innermost."""
        tensor = self.module.empty([shape[axis] for axis in order], self.dtype(dtype))
        inverse = [order.index(axis) for axis in range(len(shape))]
        return tensor if inverse == sorted(inverse) else tensor.transpose(inverse)

    def assign(self, target: Any, source: Any) -> None:
        target[...] = source

    def adopt(self, tensor: Any) -> Any:
        """A tensor of any library as one of this, without a copy."""
        return tensor if isinstance(tensor, self.module.ndarray) else self.module.from_dlpack(tensor)

    def exportable(self, tensor: Any) -> Any:
        """Before version 2.1, NumPy exports no read-only array."""
        return tensor.copy()

    def commit(self, given: Any, adopted: Any) -> None:
        """Tells the library that hone has written to what `adopt` made of a tensor."""

    def stream(self, device: str) -> int:
        """The stream on which the library now works."""
        return 0

    def is_capturing(self, device: str) -> bool:
        """Whether the work on that stream goes into a CUDA graph."""
        return False

    def current(self, device: str) -> AbstractContextManager[Any]:
        """Makes it the library's current device for a while."""
        return nullcontext()


class NumPy(Library):
    """It also holds the tensors of libraries that hone does not know."""

    def empty(self, shape: Sequence[int], order: Sequence[int], dtype: str, device: str) -> Any:
        if dtype == "bf16":
            return Bfloat16Array(super().empty(shape, order, "f16", device).view(numpy.uint16))
        return super().empty(shape, order, dtype, device)

    def adopt(self, tensor: Any) -> Any:
        return tensor if isinstance(tensor, numpy.ndarray | Bfloat16Array) else from_dlpack(tensor)


class CuPy(Library):
    def current(self, device: str) -> AbstractContextManager[Any]:
        made: AbstractContextManager[Any] = self.module.cuda.Device(device_index(device))
        return made

    def empty(self, shape: Sequence[int], order: Sequence[int], dtype: str, device: str) -> Any:
        with self.current(device):
            return super().empty(shape, order, dtype, device)

    def stream(self, device: str) -> int:
        with self.current(device):
            return int(self.module.cuda.get_current_stream().ptr) or _DEFAULT_STREAM

    def is_capturing(self, device: str) -> bool:
        with self.current(device):
            return bool(self.module.cuda.get_current_stream().is_capturing())


class Torch(Library):
    graphs_keep_their_memory = True

    def current(self, device: str) -> AbstractContextManager[Any]:
        return nullcontext() if device == "cpu" else self.module.cuda.device(device_index(device))

    def empty(self, shape: Sequence[int], order: Sequence[int], dtype: str, device: str) -> Any:
        return self.module.empty_permuted(shape, list(order), dtype=self.dtype(dtype), device=device)

    def adopt(self, tensor: Any) -> Any:
        if not isinstance(tensor, self.module.Tensor):
            return self.module.from_dlpack(tensor)
        if self.module.autograd.forward_ad.unpack_dual(tensor).tangent is not None:
            raise TypeError("it has a tangent, which would be lost; use hone.torch.conv")
        if self._is_tracing():
            raise TypeError("it is being traced, and the trace would leave hone's work out; use hone.torch.conv")
        # DLPack cannot describe a pending negation or conjugation, so such a tensor is copied.
        return tensor.resolve_neg().resolve_conj()

    def _is_tracing(self) -> bool:
        native = self.module._C
        return bool(
            self.module.jit.is_tracing()
            or native._get_dispatch_mode(native._TorchDispatchModeKey.PROXY) is not None
            or native._dispatch_tls_is_dispatch_key_included(native.DispatchKey.PreDispatch)
        )

    def signature(self, tensors: Sequence[Any]) -> Hashable | None:
        """All that the checks of these inputs depend on. None unless each is None, or plain memory of the host."""
        torch = self.module
        if torch.autograd.forward_ad._current_level >= 0 or self._is_tracing():
            return None
        described: list[Hashable] = []
        for each in tensors:
            if each is None:
                described.append(None)
                continue
            if type(each) is not torch.Tensor or not each.is_cpu or each.requires_grad or each.is_neg():
                return None
            try:
                address = each.data_ptr()
                described.append((each.shape, each.stride(), each.dtype))
            except RuntimeError:  # It is sparse or nested, or a transform has wrapped it.
                return None
            if address == 0 or address % each.element_size() != 0:
                return None
        return tuple(described)

    def commit(self, given: Any, adopted: Any) -> None:
        if not isinstance(given, self.module.Tensor):
            return
        if adopted is not given:
            given.copy_(adopted)
        elif not given.is_inference():  # Autograd must notice if it has saved the old values.
            self.module.autograd.graph.increment_version(given)

    def exportable(self, tensor: Any) -> Any:
        if tensor.requires_grad and self.module.is_grad_enabled():
            raise TypeError("it requires a gradient, which would be lost; detach it, or use hone.torch.conv")
        return tensor.detach()

    def stream(self, device: str) -> int:
        return 0 if device == "cpu" else int(self.module.cuda.current_stream(device).cuda_stream) or _DEFAULT_STREAM

    def is_capturing(self, device: str) -> bool:
        with self.current(device):
            return bool(self.module.cuda.is_current_stream_capturing())


NUMPY = NumPy(numpy)


def device_index(device: str) -> int:
    return int(device.partition(":")[2] or 0)


def library_of(tensor: Any, device: str) -> Library:
    """Its own, or else one that can adopt it. None is imported that the program has not imported itself."""
    if isinstance(tensor, numpy.ndarray):
        return NUMPY
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch is not None and isinstance(tensor, torch.Tensor):
        return Torch(torch)
    if device == "cpu":
        return NUMPY
    if cupy is not None:
        return CuPy(cupy)
    if torch is not None:
        return Torch(torch)
    raise TypeError("a tensor on a GPU needs CuPy or PyTorch to be imported")
