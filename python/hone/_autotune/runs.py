"""Runs calls on the caller's own arguments, each from the same contents, and sees what they did."""

import sys
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any

import numpy

from hone._autotune.arrays import is_a
from hone._autotune.comparison import Leaves, leaves_of, tolerance_of
from hone._autotune.devices import wait_for, waits_for_devices
from hone._autotune.parts import parts_of
from hone._autotune.snapshot import Saved, SavedArray, Snapshot, restore

_RESULT = "the result"


@dataclass(frozen=True)
class Arguments:
    by_name: Mapping[str, Any]
    home: str  # The callable's package.
    scratch: Collection[str]
    synchronize: Callable[[], object] | None

    def parts(self, **others: object) -> list[Any]:
        return [value for _, value in parts_of({**self.by_name, **others}, self.home)]


@dataclass(frozen=True)
class Habits:
    """What a call's first run has shown, which its timed runs need."""

    changes: list[Saved]
    returns_early: bool  # Whether its result has to be waited for.


@dataclass(frozen=True)
class Effect:
    returned: Leaves
    written: Leaves  # The arguments that it changed, as it left them.
    habits: Habits


class Runs:
    def __init__(self, arguments: Arguments) -> None:
        self._arguments = arguments
        self._waits = waits_for_devices(arguments.parts())
        self._has_history = any(is_a(each, "torch", "Tensor") and not each.is_leaf for each in arguments.parts())
        self._wait_for_devices()
        self._given = self._start = self._snapshot()
        self._dirty: list[Saved] | None = []  # What may differ from the start. None: anything may.

    def start_from_random_numbers(self) -> None:
        """They replace the contents of the floating-point arrays. Others may be indices, which must stay valid."""
        self._given.restore()
        random = numpy.random.default_rng(0)
        for _, saved in self._given.saved:
            if isinstance(saved, SavedArray) and tolerance_of(saved.array.type_name) > 0:
                saved.array.upload(random.uniform(0.5, 1.5, saved.array.given.shape))
        self._start = self._snapshot()

    def start_from_what_was_given(self) -> None:
        """Also leaves the arguments as the caller gave them."""
        self._start = self._given
        self._restore()

    def starting_leaves(self) -> Leaves:
        self._restore()
        return leaves_of(self._arguments.by_name, self._arguments.home, self._arguments.scratch)

    def effect_of(self, call: Callable[[], object]) -> Effect:
        home, scratch = self._arguments.home, self._arguments.scratch
        self._restore()
        self._dirty = None
        with self._without_history():
            returned = call()
        self._waits = waits_for_devices(self._arguments.parts(**{_RESULT: returned}))
        returns_early = self._wait_for_result(returned)
        self._wait_for_devices()
        changed = self._start.changed()
        values = dict(parts_of(self._arguments.by_name, home, scratch))
        written = leaves_of({name: values.get(name) for name, _ in changed}, home, scratch)
        self._dirty = [saved for _, saved in changed]
        return Effect(leaves_of({_RESULT: returned}, home), written, Habits(self._dirty, returns_early))

    def seconds_of(self, call: Callable[[], object], habits: Habits, times: int) -> float:
        """The mean time of `times` calls in a row."""
        self._restore() if self._dirty is None else restore(self._dirty)
        self._dirty = None
        self._wait_for_devices()
        with self._without_history():
            began = time.perf_counter()
            for _ in range(times):
                returned = call()
                if habits.returns_early:
                    self._wait_for_result(returned)
            self._wait_for_devices()
            seconds = time.perf_counter() - began
        self._dirty = habits.changes
        return seconds / times

    def _snapshot(self) -> Snapshot:
        return Snapshot(self._arguments.by_name, self._arguments.home, self._arguments.scratch)

    def _restore(self) -> None:
        with suppress(Exception):  # A failed call may have left work on a device, which then fails too.
            self._wait_for_devices()
        self._start.restore()
        self._dirty = []

    def _wait_for_result(self, returned: object) -> bool:
        waits = [wait for _, value in parts_of({_RESULT: returned}, self._arguments.home) if (wait := wait_for(value))]
        for wait in waits:
            wait()
        return bool(waits)

    def _wait_for_devices(self) -> None:
        for wait in self._waits:
            wait()
        if self._arguments.synchronize:
            self._arguments.synchronize()

    def _without_history(self) -> AbstractContextManager[Any]:
        """PyTorch would add each trial's writes to the history of a tensor, and so to its gradient."""
        return sys.modules["torch"].no_grad() if self._has_history else nullcontext()
