"""Makes a model's calls go through `torch.compile`, while the model keeps its class, its methods and its attributes.

The model's `forward` is replaced. Its methods may also call its parts directly, as `generate` calls an encoder, so each
part is compiled too if it is ever called from outside a compiled call.
"""

import copy
import inspect
import itertools
import threading
import weakref
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from types import FunctionType
from typing import Any

import torch
from torch import Tensor, nn
from torch._dynamo.eval_frame import skip_code
from torch._dynamo.symbolic_convert import InstructionTranslator
from torch.utils._pytree import tree_leaves

from hone.torch._plain import are_plain
from hone.torch._recompute import compile_for_inference
from hone.torch._settings import Settings, Shared

# Dynamo must see a hook that is added later, and leave to Python whatever it fails on.
_DYNAMO = {"skip_nnmodule_hook_guards": False, "suppress_errors": True, "recompile_limit": 64}
_patch: Any = torch._dynamo.config._make_closure_patcher(**_DYNAMO)  # type: ignore[attr-defined]
_serials = itertools.count()


class _Thread(threading.local):
    is_inside = False  # Of a compiled call.


_thread = _Thread()


def _call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)


class Entries:
    """A model's compiled functions, by the name of the part. Its copies may share them, and then compile nothing."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._backend = partial(compile_for_inference, settings)
        self._functions: dict[str, Callable[..., Any]] = {}

    def __getitem__(self, name: str) -> Callable[..., Any]:
        if name not in self._functions:
            # Dynamo keeps its graphs with a function's code, and remembers by its name which sizes have changed.
            code = _call.__code__.replace(co_name=f"optimized_{next(_serials)}")
            self._functions[name] = torch.compile(FunctionType(code, globals()), backend=self._backend)
        return self._functions[name]


@torch.compiler.assume_constant_result  # type: ignore[no-untyped-call, misc]
def _must_be_traced() -> bool:
    """Dynamo calls it as it traces. Another backend's graph is broken for hone, unless it has to stay whole."""
    tracer = InstructionTranslator.current_tx()
    return _thread.is_inside or tracer.one_graph or tracer.export


class _StandIn:
    """`function` is what it stands in for."""

    def __init__(self, entries: Entries, name: str, module: nn.Module, function: Callable[..., Any]) -> None:
        self.entries, self._name, self._module, self._function = entries, name, module, function
        # Dynamo starts no graph in PyTorch's own code, so after a graph break such a layer needs one of its own.
        self._starts_graph = type(module).forward.__module__.startswith("torch.nn.")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_dynamo_compiling():
            if _must_be_traced():
                return self._function(*args, **kwargs)
        elif _thread.is_inside and not self._starts_graph:
            return self._function(*args, **kwargs)
        return self._run(args, kwargs)

    @torch.compiler.disable  # type: ignore[misc]
    def _run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        given = [*args, *kwargs.values()]
        leaves = given if all(type(each) is Tensor for each in given) else tree_leaves(given)
        tensors = (each for each in leaves if isinstance(each, Tensor | torch.fx.Proxy))
        if self._module.training or not are_plain(*tensors):
            return self._function(*args, **kwargs)
        function, was_inside, undo = self.entries[self._name], _thread.is_inside, _patch()
        _thread.is_inside = True
        try:
            return function(self._function, *args, **kwargs)
        finally:
            _thread.is_inside = was_inside
            undo()


skip_code(_StandIn.__call__.__code__)


class Forward(_StandIn):
    """Making one installs it in the model, and the stand-ins of the model's parts."""

    def __init__(self, entries: Entries, model: nn.Module) -> None:
        super().__init__(entries, "", model, model.forward)
        self._replaced = {name: value for name, value in vars(model).items() if name in ("forward", "__getstate__")}
        self._get_state = model.__getstate__
        vars(model).update(forward=self, __getstate__=self._state_of_model)
        for name, part in model.named_modules():
            if name and part._compiled_call_impl is None and any(weight.ndim > 1 for weight in part.parameters()):
                part._compiled_call_impl = _StandIn(entries, name, part, part._call_impl)

    @property
    def __signature__(self) -> inspect.Signature:
        """Hugging Face's `generate` looks at it to see which arguments the model takes."""
        return inspect.signature(self._function)

    def remove(self) -> None:
        for part in self._module.modules():
            if isinstance(part._compiled_call_impl, _StandIn):
                del part._compiled_call_impl
        del self._module.forward, self._module.__getstate__
        vars(self._module).update(self._replaced)

    def _state_of_model(self) -> "_State":
        state = {name: value for name, value in self._get_state().items() if name not in ("forward", "__getstate__")}
        return _State(state | self._replaced, self._module, self.entries.settings)


class _State(dict[str, Any]):
    """What `copy` and `pickle` take of an optimized model: that of the plain model. A deep copy is optimized again."""

    def __init__(self, state: dict[str, Any], model: nn.Module, settings: Settings) -> None:
        super().__init__(state)
        self._model, self._settings = model, settings

    def __deepcopy__(self, memo: dict[int, Any]) -> dict[str, Any]:
        twin = memo[id(self._model)]
        twin.__setstate__(copy.deepcopy(dict(self), memo))
        shared = Shared(owner=weakref.ref(twin) if self._settings.shared.owner else None)
        Forward(Entries(replace(self._settings, shared=shared)), twin)
        return {}

    def __reduce__(self) -> Any:
        return dict, (dict(self),)
