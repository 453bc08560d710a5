"""Stands in for the `forward` of one convolution or linear module.

Nothing else of a model is replaced, so its own code, hooks and attributes work as they did. Each call looks at the
module as it is then, and whatever hone cannot do exactly as PyTorch would goes to the `forward` of the module's class.
"""

import copy
import threading
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, NoReturn

import torch
from torch import Tensor, nn

from hone._errors import NoPlanError, UnsupportedError
from hone._recent import Recent
from hone.torch._operators import Operation, is_operator, operation_of, window_of
from hone.torch._plain import are_plain
from hone.torch._planner import PackedWeight, Planner
from hone.torch._seal import Seal, seal_of
from hone.torch._step import Step

_MOST_STEPS = 512  # For each layer. One that was dropped is made again without packing.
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


@dataclass(frozen=True, slots=True)
class _Prepared:
    """What a layer has made of one state of its weight, which `seal` tells from others."""

    seal: Seal | None = None
    weights: dict[str, PackedWeight] = field(default_factory=dict)  # By the kind of operation.
    steps: Recent[Hashable, Step | None] = field(default_factory=lambda: Recent(_MOST_STEPS))

    def holds_for(self, weight: Tensor) -> bool:
        return self.seal is not None and self.seal.holds_for(weight)


class Layer(StandIn):
    """`anchors` has the example's operation of each kind. The layer keeps the `packed_bytes` of `owner` up to date."""

    def __init__(
        self, module: nn.Module, planner: Planner, anchors: Mapping[str, Operation], owner: nn.Module | None = None
    ) -> None:
        super().__init__(module)
        self._planner, self._anchors, self._owner = planner, anchors, owner
        self._prepared = _Prepared()
        self._packed_bytes = 0

    def take_steps_of(self, other: "Layer") -> None:
        """If the two have equal weights. That saves packing them again."""
        prepared, theirs, own = other._prepared, other.module.weight, self.module.weight
        if isinstance(own, Tensor) and isinstance(theirs, Tensor) and prepared.holds_for(theirs):
            with _packing:
                if own.dtype == theirs.dtype and own.stride() == theirs.stride() and torch.equal(own, theirs):
                    self._prepared = _Prepared(seal_of(own), prepared.weights, prepared.steps)
                    self._count_packed_bytes()

    def _step_for(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Step | None:
        of_bias = None if bias is None else (bias.shape, bias.dtype)
        key = x.shape, x.stride(), x.dtype, of_bias, window_of(self.module)
        prepared = self._prepared
        if prepared.holds_for(weight):
            try:
                return prepared.steps[key]
            except KeyError:
                pass
        with _packing:
            try:
                if not self._prepared.holds_for(weight):
                    self._prepared = _Prepared(seal_of(weight))
                steps = self._prepared.steps
                if self._prepared.seal is not None and key not in steps:
                    steps.add(key, self._new_step(x, weight, bias))
                return steps.get(key)
            finally:
                self._count_packed_bytes()

    def _new_step(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> Step | None:
        weights = self._prepared.weights
        operation = operation_of(self.module, x, weight, bias, weights or self._anchors)
        if operation is None:
            return None
        try:
            if operation.kind not in weights:
                weights[operation.kind] = self._planner.pack(self._anchors.get(operation.kind, operation), weight)
            return self._planner.step(operation, weights[operation.kind])
        except (NoPlanError, UnsupportedError) as error:
            if str(error).startswith("mode=frozen"):
                raise
            return None  # The options permit nothing for this shape.

    def _count_packed_bytes(self) -> None:
        before = self._packed_bytes
        self._packed_bytes = sum(each.plan.constant_size for each in self._prepared.weights.values())
        if self._owner is not None and "packed_bytes" in vars(self._owner):
            vars(self._owner)["packed_bytes"] += self._packed_bytes - before

    def __deepcopy__(self, memo: dict[int, Any]) -> "Layer":
        """The copy packs its own weight when it is first called."""
        twin = memo[id(self)] = object.__new__(Layer)
        vars(twin).update(vars(self), _prepared=_Prepared(), _owner=memo.get(id(self._owner)))
        twin.module = copy.deepcopy(self.module, memo)
        return twin

    def __reduce__(self) -> NoReturn:
        raise TypeError("an optimized model cannot be pickled; save its state_dict(), and optimize after loading")
