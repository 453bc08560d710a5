"""The functions through which an optimized model enters `torch.compile`."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from types import FunctionType
from typing import Any

import torch
from torch import nn

from hone.torch._recompute import compile_for_inference
from hone.torch._settings import Settings
from hone.torch._snapshot import Opaque

_HOOKS = [f"_{kind}_hooks" for kind in ("forward", "forward_pre", "backward", "backward_pre")]
_serials = itertools.count()


def enter(entered_function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return entered_function(*args, **kwargs)


class _HookWatch:
    """Tells whether a model's parts have gained a hook, much faster than Dynamo's guards would."""

    def __init__(self, model: nn.Module) -> None:
        self._families = [module._modules for module in model.modules() if module._modules]
        self._parts = self._parts_now()
        parts = [vars(part) for part in self._parts if part is not None]
        unhooked = [(part, name) for part in parts for name in _HOOKS if not part.get(name, True)]
        self._empty_tables = [part[name] for part, name in unhooked]
        # A table that says which hooks take keywords stays empty while there are none.
        self.watched = {id(part.get(name + ending)) for part, name in unhooked for ending in ("", "_with_kwargs")}

    def _parts_now(self) -> list[nn.Module | None]:
        return [part for family in self._families for part in family.values()]

    def sees_no_change(self) -> bool:
        return not any(self._empty_tables) and self._parts_now() == self._parts


class Entries(Opaque):
    """A model's copies may have the same ones in turn, and then need no compiling."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._backend = partial(compile_for_inference, settings)
        self._functions: dict[str | None, Callable[..., Any]] = {}
        self._watch: _HookWatch | None = None

    def serve(self, model: nn.Module) -> None:
        self._watch = _HookWatch(model)

    def of(self, name: str, module: nn.Module) -> Callable[..., Any]:
        """It calls its first argument with the others. `name` is that of the module within the model."""
        if self._watch is None and not name:
            self.serve(module)
        key = None if not name and self._watch and self._watch.sees_no_change() else name
        if key not in self._functions:
            # Dynamo keeps its graphs with a function's code, and remembers by its name which sizes have changed.
            function = FunctionType(enter.__code__.replace(co_name=f"optimized_{next(_serials)}"), globals())
            options: Any = {"guard_filter_fn": self._are_needed} if key is None else None
            self._functions[key] = torch.compile(function, backend=self._backend, options=options)
        return self._functions[key]

    def _are_needed(self, guards: Iterable[Any]) -> Sequence[bool]:
        """The watch speaks only for the start of a call, and so not for what follows a graph break."""
        watched = self._watch.watched if self._watch else set()
        return [
            not (
                guard.guard_type == "EMPTY_NN_MODULE_HOOKS_DICT"
                and guard.name.startswith("entered_function")
                and id(guard.value) in watched
            )
            for guard in guards
        ]
