"""Knobs and constraints as Python has them, and as the library takes them."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, TypeAlias

from hone._foresight import Foresight, can_be_foreseen, is_numeric

Value: TypeAlias = bool | int | float | str
Test: TypeAlias = Callable[[dict[str, Value]], bool]

_MOST_TRIED_BLINDLY = 1 << 16  # Combinations of a constraint's knobs. With fewer, foresight costs more than it saves.


def plain_value(knob: str, value: object) -> Value:
    if isinstance(value, bool | str):
        return value
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    raise TypeError(f"{knob}: a knob's value is a bool, a number or a text, not {value!r}")


def _is_plain(value: object) -> bool:
    return abs(int(value)) < 2**63 if isinstance(value, Integral) else isinstance(value, Real | str)


class Knobs:
    """A constraint's parameters name the knobs that it is given. `label` stands for each value that is not plain."""

    def __init__(
        self,
        values: Mapping[str, Sequence[Any]],
        constraints: Iterable[Callable[..., object]] = (),
        label: Callable[[Any], str] = repr,
    ) -> None:
        self.values = values
        self.native: list[tuple[str, list[Value]]] = [
            (knob, [plain_value(knob, each) if _is_plain(each) else label(each) for each in listed])
            for knob, listed in values.items()
        ]
        self._given = {knob: dict(zip(map(repr, native), values[knob], strict=True)) for knob, native in self.native}
        self._constraints = list(constraints)

    def given(self, native: Mapping[str, Value]) -> dict[str, Any]:
        return {knob: self._given[knob][repr(value)] for knob, value in native.items()}

    def chosen(self, choice: Sequence[int]) -> dict[str, Any]:
        return {knob: listed[place] for (knob, listed), place in zip(self.values.items(), choice, strict=True)}

    def constraints(self, on_error: Callable[[BaseException], None]) -> list[tuple[list[str], Test, Test | None]]:
        return [self._native_constraint(each, on_error) for each in self._constraints]

    def _native_constraint(
        self, constraint: Callable[..., object], on_error: Callable[[BaseException], None]
    ) -> tuple[list[str], Test, Test | None]:
        def guarded(test: Callable[[dict[str, Any]], object]) -> Test:
            def call(native: dict[str, Value]) -> bool:
                try:
                    return bool(test(self.given(native)))
                except BaseException as error:
                    on_error(error)
                    raise

            return call

        parameters = inspect.signature(constraint).parameters.values()
        names = [each.name for each in parameters if each.name in self.values or each.default is each.empty]
        if not names or any(each.kind is each.VAR_KEYWORD for each in parameters):
            names = list(self.values)
        holds = guarded(lambda values: constraint(**values))
        used = {knob: self.values.get(knob, ()) for knob in names}
        if math.prod(map(len, used.values())) <= _MOST_TRIED_BLINDLY or not can_be_foreseen(constraint):
            return names, holds, None
        # Knobs are chosen in this order, and nothing can be foreseen while one without a stand-in is open.
        names.sort(key=lambda knob: is_numeric(used[knob]))
        return names, holds, guarded(Foresight(constraint, used).may_hold)
