"""A device and a store, with the plans and workspaces that are kept for them."""

import math
import os
import shlex
import threading
from typing import Any, TypeAlias, TypeVar

from hone import _core
from hone._cache import PlanCache
from hone._errors import InvalidError
from hone._libraries import TYPE_BYTES, device_index
from hone._tensors import Tensor, View, view_of
from hone._words import Setting, value_in, with_words

T = TypeVar("T", bound=Tensor)
NativePlan: TypeAlias = _core.Plan | _core.GraphPlan


class Context:
    """A device, its threads and a store. Threads may share it, and the GIL is released while hone works.

    Options are text or keywords: `Context("threads=4", db="plans.db")`. `queue` is the address of a stream or command
    queue to adopt. `openmp` is the path of a loaded library, on whose OpenMP threads plans then execute. Each execution
    borrows a workspace from its context.

    `cache` holds the plans of `conv`, `matmul` and `attention`, within `cache_bytes`. After another process has tuned,
    `cache.clear()` makes these functions look in the store again.
    """

    def __init__(
        self,
        options: str = "",
        /,
        *,
        queue: int = 0,
        openmp: str | os.PathLike[str] | None = None,
        cache_bytes: int = 256 << 20,
        **keywords: Setting,
    ) -> None:
        if not isinstance(options, str):
            raise TypeError(f"options: expected text such as 'threads=4', not {type(options).__name__}")
        text = with_words(options, keywords)
        self._native = _core.Context(text, queue)
        self._denormals = value_in(text, "denormals")
        self.device = _device_in(text + " " + os.environ.get("HONE_OPTIONS", ""))
        if openmp is not None and self.device != "cpu":
            raise InvalidError(f"openmp: it serves only the CPU, and the device is {self.device}")
        self._pool = None if openmp is None else _core.OpenMp(os.fspath(openmp))
        self._default_queue = 0 if self._pool is None else self._pool.queue
        # By queue: a GPU may still be using an idle one, and only work on the same queue is sure to come after.
        self._idle_workspaces: dict[int, list[_core.Buffer]] = {}
        self.cache = PlanCache(cache_bytes, self._idle_workspaces.clear)
        self._captured: dict[int, NativePlan | View] = {}  # What CUDA graphs refer to, and do not keep alive.

    def __repr__(self) -> str:
        return f"<hone.Context on {self.device}>"

    @property
    def queue(self) -> int:
        """The address of the stream or command queue on which it works; 0 on the CPU."""
        return self._native.queue

    def sync(self) -> None:
        """Waits for the work on its queue."""
        self._native.sync()

    def _require_buffer(self, name: str, buffer: "Buffer", nbytes: int) -> None:
        if buffer.context is not self:
            raise InvalidError(f"{name}: the buffer belongs to another context")
        if buffer.nbytes < nbytes:
            raise InvalidError(f"{name}: the buffer has {buffer.nbytes} bytes, expected {nbytes}")

    def _execute_beside(self, view: View | None, plan: NativePlan, by_uid: tuple[Any, ...], stream: int) -> None:
        """On the stream of this view's library, which may be capturing a CUDA graph."""
        if not stream or view is None or not view.library.is_capturing(view.device):
            return self._execute(plan, by_uid, stream)
        # Only the library can allocate now, and a replay must not share its workspace with later calls.
        workspace = view.empty("workspace", (max(plan.workspace_size, 1),), "u8", [0])
        self._captured[id(plan)] = plan
        if not view.library.graphs_keep_their_memory:
            self._captured[id(workspace)] = workspace
        return plan.execute(by_uid, workspace.address, stream)

    def _execute(self, plan: NativePlan, by_uid: tuple[Any, ...], queue: int = 0) -> None:
        idle = self._idle_workspaces.setdefault(queue, [])
        try:
            workspace = idle.pop()
        except IndexError:
            workspace = None
        if workspace is None or workspace.size < plan.workspace_size:
            del workspace
            workspace = _core.Buffer(self._native, plan.workspace_size)
        plan.execute(by_uid, workspace.address, queue or self._default_queue)
        idle.append(workspace)


def _device_in(options: str) -> str:
    named = [word.removeprefix("device=") for word in shlex.split(options.replace("'", "")) if word[:7] == "device="]
    kind = named[-1].partition(":")[0] if named else "cpu"
    return kind if kind == "cpu" else f"{kind}:{device_index(named[-1])}"


_defaults: dict[str, Context] = {}
_defaults_lock = threading.Lock()


def default_context(device: str = "cpu") -> Context:
    """The context that calls on this device use when they are given none."""
    device = _defaults_key(device)
    with _defaults_lock:
        if device not in _defaults:
            _defaults[device] = Context(device=device)
        return _defaults[device]


def _defaults_key(device: str) -> str:
    return device if device == "cpu" or ":" in device else device + ":0"


def context_or_default(context: Context | None, device: str = "cpu") -> Context:
    if not isinstance(context, Context | None):
        raise TypeError(f"context: expected a hone.Context, not {type(context).__name__}")
    return context or default_context(device)


class Buffer:
    """Memory of a context's device, for a plan's tensor. OpenCL has no other kind of tensor."""

    def __init__(self, context: Context, contents: int | Tensor) -> None:
        """`contents` is a number of bytes, or a tensor of the host to upload."""
        self.context = context_or_default(context)
        if isinstance(contents, int) and contents < 0:
            raise InvalidError(f"contents: {contents} bytes")
        self.nbytes = contents if isinstance(contents, int) else _size_of(view_of("contents", contents))
        self._native = _core.Buffer(self.context._native, self.nbytes)
        if not isinstance(contents, int):
            self.upload(contents)

    def upload(self, source: Tensor) -> None:
        view = view_of("source", source)
        view = self._fitting(view if view.is_dense() else view.copy())
        self._native.upload(view.address)

    def download(self, target: T) -> T:
        """Fills a contiguous tensor of the host, and returns it. It waits for queued work."""
        view = self._fitting(view_of("target", target, written=True))
        self._native.download(view.address)
        view.commit()
        return target

    def _fitting(self, view: View) -> View:
        view.require_device("cpu")
        if not view.is_dense() or _size_of(view) != self.nbytes:
            raise InvalidError(f"{view.name}: expected a contiguous tensor of {self.nbytes} bytes")
        return view


def _size_of(view: View) -> int:
    return math.prod(view.shape) * TYPE_BYTES[view.dtype]
