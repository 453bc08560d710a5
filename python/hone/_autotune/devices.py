"""Where a callable's work goes on after it has returned, and how to wait for that."""

import ctypes
import os
import sys
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from hone._autotune.arrays import is_a
from hone._errors import DeviceError
from hone._tensors import CUDA_KINDS

_NO_CUDA_CONTEXT = (3, 34, 201)  # The driver is not initialised, is a stub, or has no context in this thread.


def _cuda_driver() -> ctypes.CDLL | None:
    """CUDA's driver, if some library has loaded it already."""
    try:
        return ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
    except OSError:
        return None


def _wait_for_cuda(driver: ctypes.CDLL) -> None:
    if (status := driver.cuCtxSynchronize()) not in (0, *_NO_CUDA_CONTEXT):
        raise DeviceError(f"the GPU's work ended with CUDA's error {status}")


def waits_for_devices(values: Iterable[Any]) -> list[Callable[[], object]]:
    """Functions that wait for the GPU that this thread uses, and for the devices and queues of these values."""
    waits: dict[object, Callable[[], object]] = {}
    torch: Any = sys.modules.get("torch")
    if torch is not None and torch.cuda.is_initialized():
        waits["current"] = torch.cuda.synchronize
    elif driver := _cuda_driver():
        waits["current"] = partial(_wait_for_cuda, driver)
    for value in values:
        if is_a(value, "torch", "Tensor") and value.device.type not in ("cpu", "meta"):
            waits[value.device] = partial(torch.accelerator.synchronize, value.device)
        elif is_a(value, "cupy", "ndarray"):
            waits[value.device.id] = value.device.synchronize
        elif is_a(value, "pyopencl", "CommandQueue"):
            waits[value] = value.finish
        elif is_a(value, "pyopencl.array", "Array") and value.queue is not None:
            waits[value.queue] = value.queue.finish
    return list(waits.values())


def wait_for(value: Any) -> Callable[[], object] | None:
    """A function that waits for the value, if it is of a kind that may not be ready yet."""
    if is_a(value, "pyopencl", "Event"):
        return lambda: value.wait()
    return (lambda: value.block_until_ready()) if hasattr(type(value), "block_until_ready") else None


def cuda_index_of(value: Any) -> int | None:
    if is_a(value, "torch", "Tensor") and not value.is_cuda:
        return None
    if hasattr(type(value), "__dlpack_device__"):
        kind, index = value.__dlpack_device__()
        return int(index) if kind in CUDA_KINDS else None
    return 0 if hasattr(type(value), "__cuda_array_interface__") else None


def accelerator_of(value: Any) -> str | None:
    """The name of the model on which a value lies, unless that is the CPU."""
    if (index := cuda_index_of(value)) is not None and (driver := _cuda_driver()):
        name = ctypes.create_string_buffer(256)
        driver.cuDeviceGetName(name, len(name), index)
        return name.value.decode()
    if is_a(value, "torch", "Tensor") and value.device.type not in ("cpu", "meta"):
        library = sys.modules["torch"].get_device_module(value.device)
        return str(library.get_device_name(value.device) if hasattr(library, "get_device_name") else value.device.type)
    queue = value.queue if is_a(value, "pyopencl.array", "Array") else value
    return str(queue.device.name) if is_a(queue, "pyopencl", "CommandQueue") else None
