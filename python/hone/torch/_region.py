"""Runs one region of a compiled graph, and keeps its packed weights true to the model's.

One graph may serve many modules of a class, so a region has a packing for each set of weights that it is given. A
weight is *live* if it is read in each call, as an input is. That is so if it cannot be sealed, or changes too often.
"""

import threading
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes

from hone._errors import InvalidError, NoPlanError, UnsupportedError
from hone._log import inform
from hone.torch._body import Body
from hone.torch._packing import Packing
from hone.torch._plain import hold_plain_memory
from hone.torch._seal import Seal, address_of, seal_of
from hone.torch._settings import Settings

_CALLS_WORTH_PACKING = 3
# After so many calls, live weights get another chance. The wait doubles each time.
_FIRST_WAIT, _LONGEST_WAIT = 8, 4096

_packing = threading.RLock()  # Regions share weights, so there is one lock for all.


class Region:
    __name__ = "region"  # For the code that fx generates.

    def __init__(self, body: Body, settings: Settings) -> None:
        self.body, self.settings = body, settings
        self.is_used = True
        self.is_planned = False  # Only its first plan is made in the user's mode.
        self._packings: dict[Hashable, Packing] = {}
        self._live: frozenset[int] = frozenset()
        # The seals of packings that were discarded before they had paid.
        self._short_lived: list[Mapping[int, Seal]] = []
        self._wait = self._calls_left = _FIRST_WAIT

    def leave(self, cause: str) -> None:
        """From now on, PyTorch runs it."""
        inform(f"left to PyTorch: the region that ends in {self.body.outputs[-1].name}: {cause}")
        self.is_used = False
        self._packings.clear()

    def __call__(self, sizes: tuple[int, ...], inputs: Sequence[Tensor], weights: Sequence[Tensor]) -> Any:
        return (self.settings.shared.interceptor or Region.run)(self, sizes, inputs, weights)

    def run(self, sizes: tuple[int, ...], inputs: Sequence[Tensor], weights: Sequence[Tensor]) -> Any:
        outputs = None
        # Dynamo's guards vouch for the weights, but nothing does for a gradient.
        if self.is_used and hold_plain_memory(inputs):
            try:
                outputs = self.packing_for(inputs, weights).run(sizes, inputs, weights)
            except (InvalidError, NoPlanError, UnsupportedError) as error:
                if "mode=frozen" in str(error):
                    raise
                self.leave(str(error))
        return self.body.in_pytorch(sizes, inputs, weights) if outputs is None else outputs

    def packing_for(self, inputs: Sequence[Tensor], weights: Sequence[Tensor]) -> Packing:
        if self._live:
            self._calls_left -= 1
        packing = self._packings.get(self._key_of(weights))
        if packing is not None and packing.seals.hold_for(weights) and self._calls_left > 0:
            return packing
        # A compiled graph's first call runs under a mode of PyTorch's own.
        with _packing, _disable_current_modes(), torch.no_grad():
            if packing is not None:
                packing.seals.break_changed_copies()
            return self._repacked(inputs, weights)

    def _key_of(self, weights: Sequence[Tensor]) -> Hashable:
        packed = [weight for place, weight in enumerate(weights) if place not in self._live] if self._live else weights
        return self._live, *map(address_of, packed)

    def _repacked(self, inputs: Sequence[Tensor], weights: Sequence[Tensor]) -> Packing:
        live = self._live
        if self._calls_left <= 0:
            self._wait = self._calls_left = min(2 * self._wait, _LONGEST_WAIT)
            live = frozenset()
        found = {i: seal_of(weight, self.settings.is_frozen) for i, weight in enumerate(weights) if i not in live}
        live |= {place for place, seal in found.items() if seal is None}
        while self._short_lived:
            live |= {place for place, seal in self._short_lived.pop().items() if seal.is_broken}
        if live != self._live:
            self._live = live
            self._packings.clear()
        key = self._key_of(weights)
        if (packing := self._packings.get(key)) is None or not packing.seals.hold_for(weights):
            seals = {place: seal for place, seal in found.items() if seal is not None and place not in live}
            options = self.settings.untimed_options if self.is_planned else self.settings.options
            packing = Packing(self.body, self.settings, options, inputs, weights, seals, partial(self._discard, key))
            self._packings[key], self.is_planned = packing, True
        return packing

    def _discard(self, key: Hashable) -> None:
        """It takes no lock, as any thread may free a weight at any time."""
        packing = self._packings.pop(key, None)
        if packing is not None and packing.calls < _CALLS_WORTH_PACKING:
            self._short_lived.append(packing.seals.by_place)
