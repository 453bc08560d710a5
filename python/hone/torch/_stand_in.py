"""Makes a model's calls go through `torch.compile`, while the model keeps its class, its methods and its attributes.

The model's `forward` is replaced. Its methods may also call its parts directly, as `generate` calls an encoder, so each
part is compiled too if it is ever called from outside a compiled call.
"""

import copy
import weakref
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch._dynamo.eval_frame import skip_code
from torch._dynamo.symbolic_convert import InstructionTranslator
from torch.nn.modules.module import _has_any_global_hook
from torch.utils._pytree import tree_leaves

from hone.torch._entries import Entries, enter, thread
from hone.torch._plain import are_plain
from hone.torch._settings import Settings

# A module that needs compiling in every call, as one does that counts its calls, then leaves that to its parts.
_MOST_COMPILATIONS_IN_A_ROW = 6


@torch.compiler.assume_constant_result  # type: ignore[misc]
def _must_be_traced() -> bool:
    """Dynamo calls it as it traces. Another backend's graph is broken for hone, unless it has to stay whole."""
    tracer = InstructionTranslator.current_tx()
    return thread.is_inside or tracer.one_graph or tracer.export


class _StandIn:
    """`function` is what it stands in for, and calls `forward`."""

    def __init__(
        self, entries: Entries, name: str, module: nn.Module, function: Callable[..., Any], forward: Callable[..., Any]
    ) -> None:
        self.entries, self._name, self._module, self._function = entries, name, module, function
        # Dynamo starts no graph in PyTorch's own code, so after a graph break such a layer needs one of its own.
        self._starts_graph = str(getattr(forward, "__module__", "")).startswith("torch.nn.")

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        """It is not copied, because the copy of the model's `Forward` gives each part a new stand-in."""
        return None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_dynamo_compiling():
            if _must_be_traced():
                return self._function(*args, **kwargs)
        elif thread.is_inside and not self._starts_graph:
            return self._function(*args, **kwargs)
        return self._run(args, kwargs)

    @torch.compiler.disable  # type: ignore[misc]
    def _run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        given = [*args, *kwargs.values()]
        leaves = given if all(type(each) is Tensor for each in given) else tree_leaves(given)
        tensors = (each for each in leaves if isinstance(each, Tensor | torch.fx.Proxy))
        # Dynamo would not notice that a hook for all modules has been added.
        is_hooked = _has_any_global_hook()  # type: ignore[no-untyped-call]
        if is_hooked or not are_plain(*tensors):
            return self._function(*args, **kwargs)
        entry = self.entries.of(self._name, self._module)
        if entry.compilations_in_a_row >= _MOST_COMPILATIONS_IN_A_ROW:
            return self._function(*args, **kwargs)
        return entry(self._function, args, kwargs)


skip_code(_StandIn.__call__.__code__)


class Forward(_StandIn):
    """`parts` are those of the model that get stand-ins of their own, by name.

    A copy of the model is not yet whole when its `Forward` is made, so that must not look into it.
    """

    def __init__(
        self,
        entries: Entries,
        model: nn.Module,
        parts: Mapping[str, nn.Module],
        function: Callable[..., Any],
        has_own_function: bool,
    ) -> None:
        super().__init__(entries, "", model, function, function)
        self._has_own_function = has_own_function
        # Hugging Face's `generate` and PyTorch's exporter look at these to see which arguments the model takes.
        self.__wrapped__, self.__code__ = function, getattr(function, "__code__", enter.__code__)
        self.__name__ = "forward"
        for name, part in parts.items():
            part._compiled_call_impl = _StandIn(entries, name, part, part._call_impl, part.forward)

    def _parts(self) -> dict[str, nn.Module]:
        parts = self._module.named_modules()
        return {name: part for name, part in parts if name and isinstance(part._compiled_call_impl, _StandIn)}

    def __reduce__(self) -> Any:
        return _copied, (self.entries.settings, self._module, self._parts(), self._function, self._has_own_function)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return _copied(*copy.deepcopy(self.__reduce__()[1], memo))

    def remove(self) -> None:
        for part in self._parts().values():
            part._compiled_call_impl = None
        self._take_out_of(vars(self._module))

    def _take_out_of(self, attributes: dict[str, Any]) -> None:
        del attributes["forward"], attributes["__getstate__"]
        if self._has_own_function:
            attributes["forward"] = self._function

    def state_of_model(self) -> "_State":
        whole = type(self._module).__getstate__(self._module)  # type: ignore[no-untyped-call]
        state = _State(whole)
        if state.get("forward") is self:
            self._take_out_of(state)
        else:
            del state["__getstate__"]
        return state


def install(entries: Entries, model: nn.Module) -> Forward:
    parts = {
        name: part
        for name, part in model.named_modules()
        if name and part._compiled_call_impl is None and any(weight.ndim > 1 for weight in part.parameters())
        if not isinstance(part, torch.jit.ScriptModule)  # Dynamo cannot look into one.
    }
    forward = Forward(entries, model, parts, model.forward, "forward" in vars(model))
    entries.serve(model)
    vars(model).update(forward=forward, __getstate__=forward.state_of_model)
    return forward


def _copied(settings: Settings, model: nn.Module, *rest: Any) -> Forward:
    settings.shared.owner = weakref.ref(model)
    return Forward(Entries(settings), model, *rest)


class _State(dict[str, Any]):
    """What is copied of a model. A shallow copy gets no `Forward`, as that would go on looking at the original."""

    def __init__(self, whole: dict[str, Any]) -> None:
        super().__init__(whole)
        self._whole = whole

    def __reduce__(self) -> Any:
        return dict, (self._whole,)
