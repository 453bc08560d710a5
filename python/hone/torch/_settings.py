"""What the user has chosen for a compiled model."""

import os
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import torch

from hone._context import Context, context_or_default
from hone._errors import InvalidError
from hone._words import Setting, value_in, words
from hone.torch._context import context, default_context, plan_options

_OF_A_CONTEXT = ("device", "threads", "db", "base_db")


@dataclass
class Shared:
    """What all regions of one model have in common."""

    packings: weakref.WeakSet[Any] = field(default_factory=weakref.WeakSet)
    # If it is set, it is called in place of each region, with the region and its arguments.
    interceptor: Callable[..., Any] | None = None
    owner: weakref.ref[Any] | None = None  # The model whose `packed_bytes` are kept up to date.

    def count_packed_bytes(self) -> None:
        if self.owner is not None and (model := self.owner()) is not None:
            vars(model)["packed_bytes"] = sum(packing.bytes for packing in self.packings)


@dataclass(frozen=True)
class Settings:
    context: Context
    options: dict[str, Any]  # Of a plan.
    claim: str
    is_frozen: bool  # Whether the user has promised that no weight changes.
    shared: Shared = field(default_factory=Shared)

    def with_share(self, share: float) -> "Settings":
        """For a region that has this share of its graph's work, and so gets that of the budget."""
        budget = self.options.get("budget")
        return self if budget is None else replace(self, options=self.options | {"budget": float(budget) * share})

    @property
    def untimed_options(self) -> dict[str, Any]:
        """For planning a region again, which must neither stall a call nor fail for want of a stored plan."""
        return self.options if self.options.get("mode") == "heuristic" else self.options | {"mode": "cached"}


@cache
def _context_with(options: tuple[tuple[str, Any], ...]) -> Context:
    """Graphs can share packed weights only within a context."""
    return context(**dict(options))


def settings_of(given: Mapping[str, Setting | Context]) -> Settings:
    """Beside hone's options, it takes a `context`, and `freezing` as Inductor does."""
    options: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    chosen, is_frozen = options.pop("context", None), bool(options.pop("freezing", False))
    of_context = {key: options.pop(key) for key in _OF_A_CONTEXT if key in options}
    if chosen is not None and of_context:
        raise InvalidError(f"{min(of_context)}: give it to hone.torch.context, as there is a context")
    if of_context:
        chosen = _context_with(tuple(sorted(({"threads": torch.get_num_threads()} | of_context).items())))
    chosen = context_or_default(chosen or default_context())
    if chosen.device != "cpu":
        raise InvalidError(f"context: it is on the device {chosen.device}, expected cpu")
    if "tag" in options:
        raise InvalidError("tag: it names a candidate of one problem, and a model has many")
    Context(words(options), db="none", threads=1)  # It refuses a bad option now, and not in some later call.
    claim = value_in(os.environ.get("HONE_OPTIONS", ""), "claim") or options.get("claim", "gains")
    return Settings(chosen, plan_options(chosen, options), claim, is_frozen)
