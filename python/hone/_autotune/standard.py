"""What a configuration has to return and to write."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from hone._autotune.comparison import Judge, Leaves, Numbers, is_blank
from hone._autotune.runs import Effect, Runs


def _shapes_in(leaves: Leaves) -> list[tuple[int, ...]]:
    return [each.values.shape for each in leaves.values() if isinstance(each, Numbers)]


class Standard:
    """The reference's effect. Whatever that does not cover is compared with the first right configuration."""

    def __init__(
        self,
        runs: Runs,
        judge: Judge,
        reference: Callable[[], object] | None,
        call: Callable[..., object],
        first_configurations: Callable[[], Iterable[Mapping[str, Any]]],
    ) -> None:
        self._runs, self._judge = runs, judge
        self._reference = runs.effect_of(reference) if reference else None
        self._baseline: Effect | None = None
        self.first: Mapping[str, Any] | None = None  # The first configuration that runs; None with a reference.
        for configuration in () if reference else first_configurations():
            with suppress(Exception):
                self._baseline, self.first = runs.effect_of(partial(call, **configuration)), configuration
                break

    @property
    def is_blank(self) -> bool:
        return (leaves := self._leaves()) is not None and all(map(is_blank, leaves))

    def may_hide_faults(self) -> bool:
        """Whether an output is all zeros, or an argument holds the result before anything has run."""
        arrays = [each for each in self._leaves() or () if isinstance(each, Numbers) and each.values.size > 1]
        has_blank_array = any(each.tolerance and is_blank(each) for each in arrays)
        return self.is_blank or has_blank_array or self._is_in_place_already()

    def fault_in(self, effect: Effect) -> str | None:
        returned = written = None
        if (reference := self._reference) is not None:
            written = reference.written
            # The callable may write what the reference returns, and return something else, such as a status.
            unwritten = next(
                filter(None, (self._fault_in_writing(effect, each) for each in reference.returned.values())), None
            )
            if effect.returned and (
                written or unwritten or _shapes_in(effect.returned) == _shapes_in(reference.returned)
            ):
                returned = reference.returned
            elif unwritten and not written and (effect.written or not self._is_in_place_already()):
                return unwritten
        baseline = self._baseline or effect
        fault = self._judge.first_fault(effect.returned, returned or baseline.returned)
        fault = fault or self._fault_in_arguments(effect.written, written or baseline.written)
        self._baseline = self._baseline if fault else baseline
        return fault

    def _leaves(self) -> list[object] | None:
        right = self._reference or self._baseline
        return [*right.returned.values(), *right.written.values()] if right else None

    def _is_in_place_already(self) -> bool:
        if self._reference is None or not self._reference.returned:
            return False
        arguments = self._runs.starting_leaves()
        return any(self._fault_among(arguments, wanted) is None for wanted in self._reference.returned.values())

    def _fault_in_arguments(self, got: Leaves, wanted: Leaves) -> str | None:
        if got.keys() != wanted.keys():  # What only one of the two has written is compared with how it started.
            start = {name: leaf for name, leaf in self._runs.starting_leaves().items() if name in got or name in wanted}
            got, wanted = start | got, start | wanted
        return self._judge.first_fault(got, wanted)

    def _fault_in_writing(self, effect: Effect, wanted: object) -> str | None:
        """Zeros that are written over zeros change nothing, so those are also looked for in the other arguments."""
        return self._fault_among((self._runs.starting_leaves() if is_blank(wanted) else {}) | effect.written, wanted)

    def _fault_among(self, arguments: Leaves, wanted: object) -> str | None:
        faults = [
            self._judge.fault_in(name, replace(leaf, values=leaf.values.reshape(wanted.values.shape)), wanted)
            for name, leaf in arguments.items()
            if isinstance(leaf, Numbers) and isinstance(wanted, Numbers) and leaf.values.size == wanted.values.size
        ]
        if None in faults:
            return None
        return faults[-1] if faults else "it neither returns the reference's result nor writes it to an argument"
