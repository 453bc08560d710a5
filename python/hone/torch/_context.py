"""Contexts that execute on PyTorch's threads. Two pools that spin after their work would take each other's cores."""

from typing import Any

import torch

from hone._context import Context, NativePlan
from hone._words import Setting, words


class _OnPyTorchsThreads(Context):
    options: dict[str, Setting]

    def _execute(self, plan: NativePlan, by_uid: tuple[Any, ...], queue: int = 0) -> None:
        # OpenMP keeps a team's size for each thread. This call hands `torch.set_num_threads` on to a new thread.
        torch.get_num_threads()
        super()._execute(plan, by_uid, queue)


def context(**options: Setting) -> Context:
    """A new context for the CPU, with as many threads as PyTorch has now. Keywords are a context's options.

    Its plans execute on PyTorch's OpenMP threads, and its own threads only tune and pack. Pass it to `hone.conv` or
    `hone.matmul` between PyTorch's operations. With a PyTorch that lacks OpenMP, it executes on its own threads.
    """
    runtime = torch._C.__file__ if torch.backends.openmp.is_available() else None  # type: ignore[no-untyped-call]
    made = _OnPyTorchsThreads(words({"threads": torch.get_num_threads(), **options}), openmp=runtime)
    made.options = options
    return made


_shared: dict[str, Context] = {}


def shared_context(**options: Setting) -> Context:
    """One for equal options and numbers of threads, as only the plans of one context can share packed weights."""
    key = words(dict(sorted({"threads": torch.get_num_threads(), **options}.items())))
    return _shared.get(key) or _shared.setdefault(key, context(**options))


def options_of(made: Context) -> dict[str, Setting]:
    """Those that `context` was given for it."""
    return made.options if isinstance(made, _OnPyTorchsThreads) else {}


def plan_options(on: Context | None, given: dict[str, Setting]) -> dict[str, Setting]:
    """A front end's plans flush subnormal numbers, unless the call or its context says otherwise."""
    is_chosen = given.get("denormals") is not None or (isinstance(on, Context) and on._denormals is not None)
    return given if is_chosen else given | {"denormals": "flush"}
