"""What the user has chosen for a compiled model."""

import os
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from hone._context import Context, context_or_default
from hone._errors import InvalidError
from hone._words import Setting, value_in, words
from hone.torch._context import options_of, plan_options, shared_context

_OF_A_CONTEXT = ("device", "threads", "db", "base_db")


class ByteCount(int):
    """Its class tells it from an attribute of a model's own that has the same name."""


@dataclass
class Shared:
    """What all regions of one model have in common."""

    packings: weakref.WeakSet[Any] = field(default_factory=weakref.WeakSet)
    # If it is set, it is called in place of each region, with the region and its arguments.
    interceptor: Callable[..., Any] | None = None
    owner: weakref.ref[Any] | None = None  # The model whose `packed_bytes` are kept up to date.

    def count_packed_bytes(self) -> None:
        model = self.owner and self.owner()
        if model is not None and isinstance(vars(model).get("packed_bytes"), ByteCount):
            vars(model)["packed_bytes"] = ByteCount(sum(packing.bytes for packing in self.packings))


@dataclass(frozen=True)
class Settings:
    context: Context
    options: dict[str, Any]  # Of a plan.
    claim: str
    is_frozen: bool  # Whether the user has promised that no weight changes.
    shared: Shared = field(default_factory=Shared)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Settings":
        return replace(self, shared=Shared())

    def __reduce__(self) -> Any:
        return _loaded, (options_of(self.context), self.options, self.claim, self.is_frozen)

    def with_share(self, share: float) -> "Settings":
        """For a region that has this share of its graph's work, and so gets that of the budget."""
        budget = self.options.get("budget")
        return self if budget is None else replace(self, options=self.options | {"budget": float(budget) * share})

    @property
    def untimed_options(self) -> dict[str, Any]:
        """For planning a region again, which must neither stall a call nor fail for want of a stored plan."""
        return self.options if self.options.get("mode") == "heuristic" else self.options | {"mode": "cached"}


def _loaded(of_context: dict[str, Any], *rest: Any) -> Settings:
    return Settings(shared_context(**of_context), *rest)


def settings_of(given: Mapping[str, Setting | Context]) -> Settings:
    """Beside hone's options, it takes a `context`, and `freezing` as Inductor does."""
    options: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    chosen, is_frozen = options.pop("context", None), bool(options.pop("freezing", False))
    of_context = {key: options.pop(key) for key in _OF_A_CONTEXT if key in options}
    if chosen is not None and of_context:
        raise InvalidError(f"{min(of_context)}: give it to hone.torch.context, as there is a context")
    chosen = context_or_default(chosen or shared_context(**of_context))
    if chosen.device != "cpu":
        raise InvalidError(f"context: it is on the device {chosen.device}, expected cpu")
    if "tag" in options:
        raise InvalidError("tag: it names a candidate of one problem, and a model has many")
    Context(words(options), db="none", threads=1)  # It refuses a bad option now, and not in some later call.
    claim = value_in(os.environ.get("HONE_OPTIONS", ""), "claim") or options.get("claim", "gains")
    return Settings(chosen, plan_options(chosen, options), claim, is_frozen)
