"""The arrays of the libraries that a callable may work with. None is imported that the program has not imported."""

import array
import sys
from typing import Any

import numpy


class Array:
    """NumPy's, and the base of the others. It refers to the caller's memory."""

    def __init__(self, given: Any) -> None:
        self.given = given

    @property
    def type_name(self) -> str:
        return str(self.given.dtype).rpartition(".")[2]

    @property
    def is_writable(self) -> bool:
        return bool(self.given.flags.writeable)

    def on_host(self) -> Any:
        """A copy of the values, as NumPy's."""
        return numpy.array(self.given)

    def copy(self) -> Any:
        return self.given.copy()

    def equals(self, copy: Any) -> bool:
        return _same_bits(self.given, copy)

    def assign(self, copy: Any) -> None:
        self.given[...] = copy

    def upload(self, values: Any) -> None:
        """Takes NumPy's array."""
        self.assign(values)


def _same_bits(a: Any, b: Any) -> bool:
    if a.dtype.hasobject or a.itemsize not in (1, 2, 4, 8):
        return bool(a.tobytes() == b.tobytes())
    return numpy.array_equal(numpy.asarray(a).view(f"u{a.itemsize}"), numpy.asarray(b).view(f"u{a.itemsize}"))


class _Masked(Array):
    def equals(self, copy: Any) -> bool:
        return super().equals(copy) and _same_bits(numpy.ma.getmaskarray(self.given), numpy.ma.getmaskarray(copy))

    def assign(self, copy: Any) -> None:
        self.given.data[...], self.given.mask = copy.data, numpy.ma.getmaskarray(copy)

    def upload(self, values: Any) -> None:
        self.given.data[...] = values


class _Immutable(Array):
    """JAX's, and anything else that NumPy can read."""

    is_writable = False


class _Torch(Array):
    @property
    def is_writable(self) -> bool:
        return bool(self.given.layout is sys.modules["torch"].strided and not self.given.is_meta)

    def on_host(self) -> Any:
        tensor = self.given.detach().to_dense().cpu()
        numpy_lacks_its_type = tensor.is_floating_point() and self.type_name not in ("float16", "float32", "float64")
        return numpy.array((tensor.float() if numpy_lacks_its_type else tensor).numpy(force=True))

    def copy(self) -> Any:
        return self._distinct().clone()

    def equals(self, copy: Any) -> bool:
        torch = sys.modules["torch"]
        own, theirs = (each.resolve_conj().resolve_neg().flatten().clone() for each in (self._distinct(), copy))
        return bool(torch.equal(own.view(torch.uint8), theirs.view(torch.uint8)))

    def assign(self, copy: Any) -> None:
        with sys.modules["torch"].inference_mode(self.given.is_inference()):
            self._distinct().copy_(copy)

    def upload(self, values: Any) -> None:
        self.assign(sys.modules["torch"].as_tensor(values)[self._without_repeats()])

    def _distinct(self) -> Any:
        """PyTorch refuses to write to an axis that repeats one element."""
        return self.given.detach()[self._without_repeats()]

    def _without_repeats(self) -> tuple[slice, ...]:
        return tuple(slice(None if stride else 1) for stride in self.given.stride())


class _CuPy(Array):
    is_writable = True

    def on_host(self) -> Any:
        return self.given.get()

    def equals(self, copy: Any) -> bool:
        with self.given.device:
            return bool((self.given.copy().reshape(-1).view("u1") == copy.reshape(-1).view("u1")).all())

    def assign(self, copy: Any) -> None:
        with self.given.device:
            self.given[...] = sys.modules["cupy"].asarray(copy)


class _SavedOnHost(Array):
    """Numba's arrays on a GPU, and PyOpenCL's."""

    is_writable = True

    def on_host(self) -> Any:
        return self.given.copy_to_host() if hasattr(self.given, "copy_to_host") else self.given.get()

    def copy(self) -> Any:
        return self.on_host()

    def equals(self, copy: Any) -> bool:
        return _same_bits(self.on_host(), copy)

    def assign(self, copy: Any) -> None:
        (getattr(self.given, "copy_to_device", None) or self.given.set)(copy)

    def upload(self, values: Any) -> None:
        copy = self.on_host()
        copy[...] = values
        self.assign(copy)


def is_a(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def array_of(value: Any) -> Array | None:
    if isinstance(value, numpy.ndarray):
        return _Masked(value) if is_a(value, "numpy.ma", "MaskedArray") else Array(value)
    if isinstance(value, bytearray | array.array | memoryview):
        return Array(numpy.asarray(value))
    if is_a(value, "torch", "Tensor"):
        return _Torch(value)
    if is_a(value, "cupy", "ndarray"):
        return _CuPy(value)
    if is_a(value, "pyopencl.array", "Array") or hasattr(type(value), "copy_to_device"):
        return _SavedOnHost(value)
    return _Immutable(value) if hasattr(type(value), "__array__") and hasattr(value, "dtype") else None
