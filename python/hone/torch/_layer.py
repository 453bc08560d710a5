"""Stands in for the `forward` of one convolution or linear module.

Nothing else of a model is replaced, so its own code, hooks and attributes work as they did. Each call looks at the
module as it is then, and whatever hone cannot do exactly as PyTorch would goes to the `forward` of the module's class.
"""

import copy
import threading
from collections.abc import Hashable
from typing import Any, NoReturn

import torch
from torch import Tensor, nn

from hone._errors import NoPlanError, UnsupportedError
from hone.torch._operators import is_operator, operation_of, window_of
from hone.torch._plain import are_plain
from hone.torch._seal import Seal, seal_of
from hone.torch._step import Planner, Step

_MOST_SHAPES = 512
_packing = threading.RLock()  # Layers may share a weight or an owner, so there is one lock for all.


class StandIn:
    def __init__(self, module: nn.Module) -> None:
        self.module = module

    def install(self) -> None:
        vars(self.module).update(forward=self, __getstate__=self._state_of_module)

    def remove(self) -> None:
        for name in "forward", "__getstate__":
            vars(self.module).pop(name, None)

    def _state_of_module(self) -> "_State":
        return _State(self)

    def __call__(self, input: Any, *args: Any, **kwargs: Any) -> Any:  # The name is that of PyTorch's parameter.
        module: Any = self.module
        if not (torch.compiler.is_compiling() or args or kwargs or module.training) and is_operator(module):
            weight, bias = module.weight, module.bias
            # Pruning and weight norm compute a new weight for each call, which is no parameter.
            if type(weight) is nn.Parameter and _are_for_hone(input, weight, bias):
                step = self._step_for(input, weight, bias)
                if step is not None:
                    return step.run(input, weight, bias)
        return type(module).forward(module, input, *args, **kwargs)

    def _step_for(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Step | None:
        raise NotImplementedError


class _State(dict[str, Any]):
    """What `copy` takes of a module. A shallow copy gets no stand-in, as that would go on looking at the original."""

    def __init__(self, stand_in: StandIn) -> None:
        self._whole = type(stand_in.module).__getstate__(stand_in.module)  # type: ignore[no-untyped-call]
        super().__init__(self._whole)
        del self["__getstate__"]
        if self.get("forward") is stand_in:
            del self["forward"]

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return copy.deepcopy(self._whole, memo)


def _are_for_hone(x: Any, weight: Tensor, bias: Tensor | None) -> bool:
    if x is None or not are_plain(x, weight, bias) or torch.is_autocast_enabled("cpu"):
        return False
    return x.is_cpu and weight.is_cpu and (bias is None or bias.is_cpu)


class Layer(StandIn):
    """It keeps the `packed_bytes` of its `owner` up to date."""

    def __init__(self, module: nn.Module, planner: Planner, owner: nn.Module | None = None) -> None:
        super().__init__(module)
        self._planner, self._owner = planner, owner
        self._packed: tuple[Seal | None, dict[Hashable, Step | None]] = None, {}  # One value, for other threads.
        self._packed_bytes = 0

    def take_steps_of(self, other: "Layer") -> None:
        """If the two have equal weights. That saves packing them again."""
        (their_seal, steps), theirs, own = other._packed, other.module.weight, self.module.weight
        if isinstance(own, Tensor) and isinstance(theirs, Tensor) and their_seal and their_seal.holds_for(theirs):
            with _packing:
                if own.dtype == theirs.dtype and own.stride() == theirs.stride() and torch.equal(own, theirs):
                    self._keep(seal_of(own), steps)

    def _step_for(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Step | None:
        of_bias = None if bias is None else (bias.shape, bias.dtype)
        key = x.shape, x.stride(), x.dtype, of_bias, window_of(self.module)
        seal, steps = self._packed
        if seal is not None and seal.holds_for(weight) and key in steps:
            return steps[key]
        with _packing:
            seal, steps = self._packed
            if seal is None or not seal.holds_for(weight):
                seal, steps = seal_of(weight), {}
            if seal is not None and key not in steps:
                step = self._new_step(x, weight, bias, steps)
                steps = dict([*steps.items(), (key, step)][-_MOST_SHAPES:])
            self._keep(seal, steps)
        return None if seal is None else steps[key]

    def _new_step(
        self, x: Tensor, weight: Tensor, bias: Tensor | None, steps: dict[Hashable, Step | None]
    ) -> Step | None:
        operation = operation_of(self.module, x, weight, bias)
        if operation is None:
            return None
        try:
            return self._planner.step(operation, weight, _one_for_each_constant(steps))
        except (NoPlanError, UnsupportedError):  # The options may permit nothing for this shape.
            return None

    def _keep(self, seal: Seal | None, steps: dict[Hashable, Step | None]) -> None:
        before = self._packed_bytes
        self._packed = seal, steps
        self._packed_bytes = sum(step.plan.constant_size for step in _one_for_each_constant(steps))
        if self._owner is not None and "packed_bytes" in vars(self._owner):
            vars(self._owner)["packed_bytes"] += self._packed_bytes - before

    def __deepcopy__(self, memo: dict[int, Any]) -> "Layer":
        """The copy has no seal, so it drops the steps and packs its own weight when it is first called."""
        twin = memo[id(self)] = object.__new__(Layer)
        vars(twin).update(vars(self), _packed=(None, self._packed[1]), _owner=memo.get(id(self._owner)))
        twin.module = copy.deepcopy(self.module, memo)
        return twin

    def __reduce__(self) -> NoReturn:
        raise TypeError("an optimized model cannot be pickled; save its state_dict(), and optimize after loading")


def _one_for_each_constant(steps: dict[Hashable, Step | None]) -> list[Step]:
    """The earliest, as that is likely to have been tuned."""
    earliest: dict[object, Step] = {}
    for step in filter(None, steps.values()):
        earliest.setdefault(step.constant, step)
    return list(earliest.values())
