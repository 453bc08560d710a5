"""Tells whether a model's parts have gained a hook, much faster than Dynamo's guards would."""

from torch import nn

_TABLES = [f"_{kind}_hooks" for kind in ("forward", "forward_pre", "backward", "backward_pre")]


class HookWatch:
    def __init__(self, model: nn.Module) -> None:
        self._parents = [vars(module) for module in model.modules() if module._modules]
        self._parts = self._parts_now()
        parts = [vars(part) for part in model.modules() if part is not model]
        unhooked = [(part, name) for part in parts for name in _TABLES if not part.get(name, True)]
        self._owners, self._names = [part for part, _ in unhooked], [name for _, name in unhooked]

    def _parts_now(self) -> list[nn.Module | None]:
        return [part for parent in self._parents for part in parent["_modules"].values()]

    def sees_no_change(self) -> bool:
        return not any(map(dict.get, self._owners, self._names)) and self._parts_now() == self._parts

    def tables(self) -> set[int]:
        """The `id` of each that it watches. One that says which hooks take keywords is empty while there are none."""
        pairs = zip(self._owners, self._names, strict=True)
        return {id(part.get(name + ending)) for part, name in pairs for ending in ("", "_with_kwargs")}
