"""Contexts that execute on PyTorch's threads. Two pools that spin after their work would take each other's cores."""

from functools import cache
from typing import Any

import torch

from hone import _core
from hone._context import Context
from hone._words import Setting, words


class _OnPyTorchsThreads(Context):
    def _execute(self, plan: _core.Plan | _core.GraphPlan, by_uid: tuple[Any, ...], queue: int = 0) -> None:
        # OpenMP keeps a team's size for each thread. This call hands `torch.set_num_threads` on to a new thread.
        torch.get_num_threads()
        super()._execute(plan, by_uid, queue)


def context(**options: Setting) -> Context:
    """A new context for the CPU, with as many threads as PyTorch has now. Keywords are a context's options."""
    runtime = torch._C.__file__ if torch.backends.openmp.is_available() else None  # type: ignore[no-untyped-call]
    return _OnPyTorchsThreads(words({"threads": torch.get_num_threads(), **options}), openmp=runtime)


@cache
def _context_with(threads: int) -> Context:
    return context(threads=threads)


def default_context() -> Context:
    return _context_with(torch.get_num_threads())


def plan_options(on: Context | None, given: dict[str, Setting]) -> dict[str, Setting]:
    """A front end's plans flush subnormal numbers, unless the call or its context says otherwise."""
    is_chosen = given.get("denormals") is not None or (isinstance(on, Context) and on._denormals is not None)
    return given if is_chosen else given | {"denormals": "flush"}
