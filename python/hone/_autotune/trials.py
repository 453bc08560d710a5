"""Runs the configurations of a callable on the arguments of one call, checks them, and undoes what they did."""

import sys
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy

from hone._autotune.arrays import array_of, is_a
from hone._autotune.comparison import Judge, Leaves, Numbers, is_blank, leaves_of, tolerance_of
from hone._autotune.devices import wait_for, waits_for_devices
from hone._autotune.parts import parts_of
from hone._autotune.snapshot import Saved, SavedArray, Snapshot, restore
from hone._log import logger
from hone._measurer import Runner

_RESULT = "the result"
_SHORTEST_SAMPLE = 200e-6  # Seconds. A shorter call is repeated, if it writes to no argument.


@dataclass(frozen=True)
class Subject:
    name: str
    home: str  # Its package.
    call: Callable[..., object]  # It takes the knobs as keywords.
    arguments: Mapping[str, Any]
    reference: Callable[[], object] | None
    first_configurations: Callable[[], Iterable[Mapping[str, Any]]]
    tolerance: float | None
    scratch: Collection[str]
    synchronize: Callable[[], object] | None


@dataclass(frozen=True)
class _Effect:
    returned: Leaves
    written: Leaves  # The arguments that it changed, as it left them.
    changed: list[Saved]
    returns_early: bool  # Whether its result has to be waited for.

    @property
    def is_telling(self) -> bool:
        return not all(map(is_blank, (*self.returned.values(), *self.written.values())))


class _Abort(BaseException):
    """The search stops for what is no Exception, and holds it against no candidate. Its argument is the error."""


class Trials:
    """A context, at whose end the arguments are as they were. They are not copied unless something has to run."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._snapshots: list[Snapshot] = []  # The caller's contents, and then those that the trials start from.
        self._dirty: list[Saved] | None = []  # What may differ from the last snapshot. None: anything may.
        self._waits: list[Callable[[], object]] = []
        self._reference: _Effect | None = None
        self._baseline: _Effect | None = None
        self.first_error: Exception | None = None

    def __enter__(self) -> "Trials":
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if self._snapshots:
            self._wait_for_devices()
            self._snapshots[0].restore()
        if isinstance(error, _Abort):
            raise error.args[0] from error.args[0].__cause__

    def build(self, /, **configuration: Any) -> Runner:
        if not self._snapshots:
            try:
                self._prepare()
            except Exception as error:
                raise _Abort(error) from None
        call = partial(self._subject.call, **configuration)
        effect: _Effect | None = None
        fault: str | None = None
        last = _SHORTEST_SAMPLE

        def run() -> float:
            nonlocal effect, fault, last
            if effect is None:  # The first run may compile, and is not timed.
                whole = self._effect_of(call)
                fault, effect = self._fault_in(whole), _Effect({}, {}, whole.changed, whole.returns_early)
            else:
                last = self._seconds_of(call, effect, 1 if effect.changed else 1 + int(_SHORTEST_SAMPLE / last))
            return last

        return Runner(run, lambda: fault, own_clock=True)

    def _parts(self, roots: Mapping[str, Any]) -> list[Any]:
        return [value for _, value in parts_of(roots, self._subject.home)]

    def _take_snapshot(self) -> None:
        self._snapshots.append(Snapshot(self._subject.arguments, self._subject.home, self._subject.scratch))

    def _prepare(self) -> None:
        self._waits = waits_for_devices(self._parts(self._subject.arguments))
        self._wait_for_devices()
        self._take_snapshot()
        if self._find_what_is_right():
            return
        # Inputs of zeros, or an output that holds the result already, would let a wrong configuration pass.
        given = self._reference, self._baseline
        self._snapshots[0].restore()
        random = numpy.random.default_rng(0)
        for _, saved in self._snapshots[0].saved:
            if isinstance(saved, SavedArray) and tolerance_of(saved.array.type_name) > 0:
                saved.array.upload(random.uniform(0.5, 1.5, saved.array.given.shape))
        self._take_snapshot()
        with suppress(Exception):
            if self._find_what_is_right():
                return
        self._snapshots.pop()
        self._reference, self._baseline = given
        if self._reference or self._baseline:
            logger.warning("%s returns and writes nothing but zeros, so its check cannot fail", self._subject.name)

    def _find_what_is_right(self) -> bool:
        """Returns whether a wrong configuration could be told from it."""
        self._baseline = None
        if self._subject.reference:
            self._reference = self._effect_of(self._subject.reference)
            # Where the result is already in an argument, a configuration that does nothing would seem to write it.
            return self._reference.is_telling and not self._is_in_place_already(self._reference.returned)
        for configuration in self._subject.first_configurations():
            with suppress(Exception):
                self._baseline = self._effect_of(partial(self._subject.call, **configuration))
                return self._baseline.is_telling
        return True

    def _is_in_place_already(self, results: Leaves) -> bool:
        self._snapshots[-1].restore()
        arguments = leaves_of(self._subject.arguments, self._subject.home, self._subject.scratch)
        return any(self._fault_among(arguments, wanted) is None for wanted in results.values())

    @cached_property
    def _judge(self) -> Judge:
        arrays = filter(None, map(array_of, self._parts(self._subject.arguments)))
        return Judge(self._subject.tolerance, max((tolerance_of(each.type_name) for each in arrays), default=0))

    def _fault_in(self, effect: _Effect) -> str | None:
        """What the reference does not settle must be as the first right configuration made it."""
        reference = self._reference
        returned = written = None
        if reference is not None:
            if reference.returned and effect.returned:
                returned = reference.returned
            if reference.written:
                written = reference.written
            elif not effect.returned:
                for wanted in reference.returned.values():
                    if fault := self._fault_among(effect.written, wanted):
                        return fault
        baseline = self._baseline or effect
        returned, written = returned or baseline.returned, written or baseline.written
        fault = self._judge.first_fault(effect.returned, returned) or self._fault_in_arguments(effect.written, written)
        self._baseline = self._baseline if fault else baseline
        return fault

    def _fault_in_arguments(self, got: Leaves, wanted: Leaves) -> str | None:
        if got.keys() != wanted.keys():  # What only one of the two has written is compared with how it started.
            self._snapshots[-1].restore()
            start = leaves_of(self._subject.arguments, self._subject.home, self._subject.scratch)
            start = {name: leaf for name, leaf in start.items() if name in got or name in wanted}
            got, wanted = start | got, start | wanted
        return self._judge.first_fault(got, wanted)

    def _fault_among(self, arguments: Leaves, wanted: object) -> str | None:
        """Of a result that the reference returns, and that the callable is to write to one of its arguments."""
        faults = [
            self._judge.fault_in(name, leaf, wanted)
            for name, leaf in arguments.items()
            if isinstance(leaf, Numbers) and isinstance(wanted, Numbers) and leaf.values.shape == wanted.values.shape
        ]
        if None in faults:
            return None
        return faults[-1] if faults else "it neither returns the reference's result nor writes it to an argument"

    def _effect_of(self, call: Callable[[], object]) -> _Effect:
        subject, start = self._subject, self._snapshots[-1]
        start.restore()
        self._dirty = None
        try:
            with self._without_history():
                returned = {_RESULT: call()}
            self._waits = waits_for_devices(self._parts({**subject.arguments, **returned}))
            returns_early = self._wait_for_result(returned)
            self._wait_for_devices()
        except Exception as error:
            self.first_error = self.first_error or error
            raise
        changed = start.changed()
        values = dict(parts_of(subject.arguments, subject.home, subject.scratch))
        written = leaves_of({name: values.get(name) for name, _ in changed}, subject.home, subject.scratch)
        self._dirty = [saved for _, saved in changed]
        return _Effect(leaves_of(returned, subject.home), written, self._dirty, returns_early)

    def _seconds_of(self, call: Callable[[], object], effect: _Effect, times: int) -> float:
        self._snapshots[-1].restore() if self._dirty is None else restore(self._dirty)
        self._dirty = None
        self._wait_for_devices()
        with self._without_history():
            began = time.perf_counter()
            for _ in range(times):
                returned = call()
                if effect.returns_early:
                    self._wait_for_result({_RESULT: returned})
            self._wait_for_devices()
            seconds = time.perf_counter() - began
        self._dirty = effect.changed
        return max(seconds / times, 1e-8)

    def _wait_for_result(self, returned: Mapping[str, Any]) -> bool:
        waits = list(filter(None, map(wait_for, self._parts(returned))))
        for wait in waits:
            wait()
        return bool(waits)

    def _wait_for_devices(self) -> None:
        for wait in self._waits:
            wait()
        if self._subject.synchronize:
            self._subject.synchronize()

    @cached_property
    def _has_history(self) -> bool:
        return any(is_a(each, "torch", "Tensor") and not each.is_leaf for each in self._parts(self._subject.arguments))

    def _without_history(self) -> AbstractContextManager[Any]:
        """PyTorch would add each trial's writes to the history of a tensor, and so to its gradient."""
        return sys.modules["torch"].no_grad() if self._has_history else nullcontext()
