"""A caller's tensor, as DLPack describes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from hone import _core
from hone._errors import InvalidError
from hone._libraries import TYPE_BYTES, TYPE_NAMES, TYPES, Library, library_of

Shape: TypeAlias = tuple[int, ...]

_HOST_KINDS = (1, 3)  # DLPack's plain and pinned memory.
CUDA_KINDS = (2, 13)  # Its device and managed memory.


class Tensor(Protocol):
    """Any tensor that DLPack can describe."""

    def __dlpack_device__(self) -> Any: ...


def dense_strides(shape: Shape, order: Sequence[int]) -> Shape:
    """`order` lists the axes from the outermost in memory to the innermost."""
    strides, stride = [0] * len(shape), 1
    for axis in reversed(order):
        strides[axis] = stride
        stride *= max(shape[axis], 1)
    return tuple(strides)


def order_of(strides: Shape) -> list[int]:
    return sorted(range(len(strides)), key=lambda axis: -strides[axis])


def lie_alike(shape: Sequence[int], strides: Sequence[int], others: Sequence[int]) -> bool:
    """Whether the two differ only along axes that have one element."""
    return strides == others or all(size == 1 or a == b for size, a, b in zip(shape, strides, others, strict=True))


def one_stride(shape: Shape, strides: Shape) -> int | None:
    """The stride of a single axis that walks these axes, if there is one."""
    axes = [(size, stride) for size, stride in zip(shape, strides, strict=True) if size != 1]
    joins = all(outer == size * stride for (_, outer), (size, stride) in zip(axes, axes[1:], strict=False))
    stride = axes[-1][1] if axes else 0
    return stride if joins and stride >= 0 else None


@dataclass(slots=True)
class View:
    """`name` is the argument that it came as, and `given` its value, of which `tensor` may be a copy.

    Strides count elements.
    """

    name: str
    given: Any
    tensor: Any
    library: Library
    device: str
    address: int
    shape: Shape
    strides: Shape
    dtype: str
    capsule: object

    def has_strides(self, strides: Sequence[int]) -> bool:
        """Whether these strides reach the same elements as its own."""
        if self.address % TYPE_BYTES[self.dtype] != 0:
            return False
        return 0 in self.shape or lie_alike(self.shape, self.strides, strides)

    def is_dense(self, order: Sequence[int] | None = None) -> bool:
        return self.has_strides(dense_strides(self.shape, order or range(len(self.shape))))

    def with_tensor(self, tensor: Any) -> "View":
        return view_of(self.name, tensor)

    def empty(self, name: str, shape: Shape, dtype: str, order: Sequence[int] | None = None) -> "View":
        """A new tensor of the same library and device."""
        return view_of(name, self.library.empty(shape, order or range(len(shape)), dtype, self.device))

    def assign(self, source: "View") -> None:
        self.library.assign(self.tensor, self.library.adopt(source.tensor))

    def commit(self, result: "View | None" = None) -> None:
        """Ends a write to the caller's tensor. `result` holds the values, if they were computed elsewhere."""
        if result is not None and result is not self:
            self.assign(result)
        self.library.commit(self.given, self.tensor)

    def copy(self, order: Sequence[int] | None = None, dtype: str | None = None) -> "View":
        copied = self.empty(self.name, self.shape, dtype or self.dtype, order)
        copied.assign(self)
        return copied

    def require_shape(self, shape: Shape) -> None:
        if self.shape != shape:
            raise InvalidError(f"{self.name}: its shape is {self.shape}, expected {shape}")

    def require_dtype(self, *dtypes: str) -> None:
        if self.dtype not in dtypes:
            expected = " or ".join(TYPE_NAMES[dtype] for dtype in dict.fromkeys(dtypes))
            raise TypeError(f"{self.name}: its type is {TYPE_NAMES[self.dtype]}, expected {expected}")

    def require_device(self, device: str) -> None:
        if self.device != device:
            raise InvalidError(f"{self.name}: it is on the device {self.device}, expected {device}")


def _device_of(tensor: Any) -> str:
    kind, index = tensor.__dlpack_device__()
    if kind in _HOST_KINDS:
        return "cpu"
    if kind in CUDA_KINDS:
        return f"cuda:{index}"
    raise TypeError(f"it is on a device of DLPack's kind {int(kind)}, expected the CPU or CUDA")


def _capsule_of(tensor: Any, library: Library, device: str, stream: int) -> object:
    """A library exports only from its current device, and orders `stream` after the current stream of that."""
    on_stream = {"stream": stream} if stream else {}
    with library.current(device):
        try:
            return tensor.__dlpack__(max_version=(1, 0), **on_stream)
        except TypeError:  # It is older than DLPack 1.
            return tensor.__dlpack__(**on_stream)


def view_of(name: str, given: Any, *, written: bool = False, stream: int = 0) -> View:
    """On a GPU, work on `stream` (else on that of the tensor's library) will find the tensor ready."""
    if not hasattr(given, "__dlpack__"):
        raise TypeError(f"{name}: expected a DLPack tensor, such as NumPy's or PyTorch's, not {type(given).__name__}")
    try:
        device = _device_of(given)
        library = library_of(given, device)
        tensor = library.adopt(given)
        stream = 0 if device == "cpu" else stream or library.stream(device)
        try:
            capsule = _capsule_of(tensor, library, device, stream)
        except (BufferError, RuntimeError):
            if written:
                raise
            tensor = library.exportable(tensor)
            capsule = _capsule_of(tensor, library, device, stream)
        address, shape, strides, (code, bits, lanes), read_only = _core.read_capsule(capsule)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise TypeError(f"{name}: {error}") from error
    if lanes != 1 or (code, bits) not in TYPES:
        raise TypeError(f"{name}: its type is {tensor.dtype}, expected one of {', '.join(TYPE_NAMES.values())}")
    if written and read_only:
        raise InvalidError(f"{name}: it is read-only")
    strides = dense_strides(shape, range(len(shape))) if strides is None else strides
    return View(name, given, tensor, library, device, address, shape, strides, TYPES[code, bits][0], capsule)
