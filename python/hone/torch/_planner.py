"""The plans of a model's layers.

A layer packs its weight once for each kind of operation, in the format of an anchor: the plan for the size that the
example had, made so that its format also serves other batches. The plan for any other size is made like the anchor, so
the mode, the store and $HONE_RECORD apply to it, and it takes over the packed weight as it is.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import torch
from torch import Tensor

from hone import _core
from hone._context import Context
from hone._errors import InvalidError, NoPlanError, UnsupportedError
from hone._plan import Plan, native_plan
from hone._problem import Problem
from hone._progress import Watch
from hone._recent import Recent
from hone._words import Setting, words
from hone.torch._operators import Operation
from hone.torch._step import Step

_MOST_CHOICES = 4096


@dataclass(frozen=True)
class PackedWeight:
    anchor: Problem
    plan: _core.Plan  # It is for the anchor's problem, and holds the packed bytes.


class Planner:
    """`examples` are the plans that `optimize` has made, and `options` those for other sizes.

    Layers with equal problems share a choice, so it is looked up or tuned once.
    """

    def __init__(self, context: Context, options: dict[str, Setting], examples: Iterable[Plan]) -> None:
        self._context, self._options = context, options
        self._examples = {plan.problem: plan._native for plan in examples}
        self._anchors: Recent[Problem, _core.Plan] = Recent(_MOST_CHOICES)
        self._tags: Recent[tuple[Problem, Problem], str] = Recent(_MOST_CHOICES)  # By problem and anchor.

    def tag(self, operation: Operation, anchor: Operation) -> str:
        return self._tag(operation.problem, anchor.problem, self._anchor(anchor))

    def pack(self, anchor: Operation, weight: Tensor) -> PackedWeight:
        plan = self._tagged(anchor.problem, self._anchor(anchor).tag)
        # It is always a copy, as asking for the weight's own address would break its seal.
        ordered = weight.detach().permute(anchor.weight_order).clone(memory_format=torch.contiguous_format)
        plan.set_constant(ordered.data_ptr())
        return PackedWeight(anchor.problem, plan)

    def step(self, operation: Operation, packed: PackedWeight) -> Step | None:
        """None if no candidate for this size reads the packed weight."""
        if operation.problem == packed.anchor:
            return Step(operation, self._context, packed.plan)
        like = self._anchors.get(packed.anchor) or packed.plan
        plan = self._tagged(operation.problem, self._tag(operation.problem, packed.anchor, like))
        return Step(operation, self._context, plan) if plan.share_constant(packed.plan) else None

    def _anchor(self, operation: Operation) -> _core.Plan:
        problem = operation.problem
        if (known := self._anchors.get(problem)) is not None:
            return known
        plan = self._examples.get(problem) or self._planned(problem)
        # The options may permit nothing for other sizes.
        with suppress(InvalidError, NoPlanError, UnsupportedError):
            wide = _core.widen(self._context._native, _core.Problem(operation.ranged), words(self._options), plan)
            plan = self._planned(problem, wide, is_searched=True)
        return self._anchors.add(problem, plan)

    def _tag(self, problem: Problem, anchor: Problem, like: _core.Plan) -> str:
        if problem == anchor:
            return like.tag
        known = self._tags.get((problem, anchor))
        return known or self._tags.add((problem, anchor), self._planned(problem, like, problem in self._examples).tag)

    def _planned(self, problem: Problem, like: _core.Plan | None = None, is_searched: bool = False) -> _core.Plan:
        """A problem that has had its search, within its budget, is only looked up."""
        looks_up = is_searched and self._options.get("mode") != "heuristic"
        options = self._options | {"mode": "cached"} if looks_up else self._options
        return native_plan(self._context, problem, words(options), Watch(False), like)

    def _tagged(self, problem: Problem, tag: str) -> _core.Plan:
        """A plan of the layer's own, for its constant. A tag overrules the mode, so this never searches."""
        return _core.Plan(self._context._native, problem._native, words(self._options | {"tag": tag}))
