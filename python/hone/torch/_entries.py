"""The functions through which an optimized model enters `torch.compile`, and what Dynamo is told meanwhile."""

import inspect
import itertools
import logging
import threading
import traceback
from collections.abc import Callable, Container, Iterable, Sequence
from functools import partial
from types import CodeType, FunctionType
from typing import Any

import torch
import torch._inductor.config
from torch import nn
from torch._C._dynamo.eval_frame import reset_code
from torch._dynamo.utils import counters

import hone
from hone._log import inform
from hone.torch._hooks import HookWatch
from hone.torch._recompute import compile_for_inference
from hone.torch._settings import Settings
from hone.torch._snapshot import Opaque

_DYNAMO = {
    "skip_nnmodule_hook_guards": False,  # It must see a hook that is added later.
    "suppress_errors": True,  # Python runs whatever it fails on, and so also raises the model's own errors.
    "use_numpy_random_stream": True,
    "recompile_limit": 32,
    "accumulated_recompile_limit": 1 << 16,
}
_INDUCTOR = {"freezing": False}  # An optimized model sees every edit of a weight.
_CONFIGS: Any = (torch._dynamo.config, _DYNAMO), (torch._inductor.config, _INDUCTOR)
_PATCHES = [config._make_closure_patcher(**settings) for config, settings in _CONFIGS]  # The quickest of their kind.
# Without it, all models of a class share one limit for the code that follows a graph break.
_ISOLATION: Any = dict.fromkeys({"isolate_recompiles"} & inspect.signature(torch.compile).parameters.keys(), True)
_LIBRARIES = *torch.__path__, *hone.__path__  # Some of their code is marked to be skipped, and must stay so.
_serials = itertools.count()


class _Thread(threading.local):
    is_inside = False  # Of an entry.


thread = _Thread()


def _is_for_the_user(record: logging.LogRecord) -> bool:
    """Dynamo reports at length whatever it leaves to Python. Only its limit calls for the user's attention."""
    if not thread.is_inside or record.levelno < logging.WARNING or "recompile_limit" in record.getMessage():
        return True
    inform(record.getMessage())
    return False


for _name in "_dynamo.convert_frame", "_dynamo.exc", "_dynamo.variables.tensor", "_subclasses.fake_tensor":
    logging.getLogger(f"torch.{_name}").addFilter(_is_for_the_user)


def enter(entered_function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return entered_function(*args, **kwargs)


def _are_needed(watched: Callable[[], Container[int]], guards: Iterable[Any]) -> Sequence[bool]:
    """Which of Dynamo's guards to keep. Those on the empty tables of hooks that a `HookWatch` checks are dropped.

    That check is made at the start of a call, so the code after a graph break keeps all its guards.
    """
    tables = watched()
    return [
        guard.guard_type != "EMPTY_NN_MODULE_HOOKS_DICT"
        or not guard.name.startswith("entered_function")
        or id(guard.value) not in tables
        for guard in guards
    ]


class Entry:
    """`watched` gives the `id` of each table of hooks which the caller vouches is still empty."""

    def __init__(self, settings: Settings, watched: Callable[[], Container[int]] | None) -> None:
        # Dynamo keeps its graphs with a function's code, and remembers by its name which sizes have changed.
        self._code = enter.__code__.replace(co_name=f"optimized_{next(_serials)}")
        self._function = torch.compile(
            FunctionType(self._code, globals()),
            backend=partial(compile_for_inference, settings),
            options=watched and {"guard_filter_fn": partial(_are_needed, watched)},  # type: ignore[arg-type]
            **_ISOLATION,
        )
        self.compilations_in_a_row = 0  # The calls since the last one that needed no compiling.

    def __call__(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        frames, was_inside, undos = counters["frames"], thread.is_inside, [patch() for patch in _PATCHES]
        before, thread.is_inside = frames["total"], True
        try:
            result = self._function(function, *args, **kwargs)
        except Exception as error:
            if frames["total"] != before:
                self._forget(frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__))
            raise
        finally:
            thread.is_inside = was_inside
            for undo in undos:
                undo()
        self.compilations_in_a_row = 0 if frames["total"] == before else self.compilations_in_a_row + 1
        return result

    def _forget(self, codes: Iterable[CodeType]) -> None:
        """Dynamo gives up for good on code that has raised an error as it was traced, though only the input was bad."""
        for code in {self._code, *codes}:
            if code is self._code or not code.co_filename.startswith(_LIBRARIES):
                reset_code(code)


class Entries(Opaque):
    """The entries of a model and its parts. Copies of the model may use them in turn, and then need no compiling."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._entries: dict[tuple[str, bool, bool], Entry] = {}
        self._watch: HookWatch | None = None

    def serve(self, model: nn.Module) -> None:
        self._watch = HookWatch(model)

    def of(self, name: str, module: nn.Module) -> Entry:
        """`name` is that of the module within the model."""
        if self._watch is None and not name:
            self.serve(module)
        is_watched = not name and self._watch is not None and self._watch.sees_no_change()
        # Dynamo may have to give up on a call with gradients, and that must not hold for those without.
        key = name, is_watched, torch.is_grad_enabled()
        if key not in self._entries:
            self._entries[key] = Entry(self.settings, self._watched_tables if is_watched else None)
        return self._entries[key]

    def _watched_tables(self) -> Container[int]:
        return self._watch.tables() if self._watch else ()
