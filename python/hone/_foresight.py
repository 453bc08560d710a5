"""Whether a constraint can still hold when only some of its knobs are chosen.

The function is called with a stand-in for each of the others, which does arithmetic on its bounds. Where the function
branches on something that the bounds leave open, it is called again for the other branch.
"""

import inspect
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from types import FunctionType
from typing import Any, NoReturn

from hone._imports import codes_in

_MOST_BRANCHES = 64


class _Undecided(BaseException):
    """It is no Exception, so that the constraint does not catch it."""


class _Branches:
    """The answers to the open questions of one call. They go through all combinations, with True first."""

    def __init__(self) -> None:
        self._answers: list[bool] = []
        self._asked = 0

    def answer(self) -> bool:
        if self._asked == _MOST_BRANCHES:
            raise _Undecided
        if self._asked == len(self._answers):
            self._answers.append(True)
        self._asked += 1
        return self._answers[self._asked - 1]

    def advance(self) -> bool:
        """False after the last combination."""
        while self._answers and not self._answers[-1]:
            self._answers.pop()
        self._asked = 0
        if self._answers:
            self._answers[-1] = False
        return bool(self._answers)


def _give_up(*_: object) -> NoReturn:
    raise _Undecided


_ORDERS = (operator.lt, operator.le, operator.gt, operator.ge)
_EQUALITIES = (operator.eq, operator.ne)
_MONOTONIC = (operator.add, operator.sub, operator.mul)
_DIVISIONS = (operator.truediv, operator.floordiv)
_OTHERS = (operator.mod, operator.pow, operator.and_, operator.or_, operator.xor, operator.lshift, operator.rshift)


class _Unknown:
    """A number. `bounds` holds the least and the greatest that it can be, or is empty."""

    __slots__ = ("_bounds", "_branches", "_truth")
    __class__ = property(_give_up)  # type: ignore[assignment]  # `isinstance` asks for it.
    __array_ufunc__ = None  # NumPy's scalars then leave their operators to this class.

    def __init__(self, bounds: Sequence[Any], branches: _Branches) -> None:
        self._bounds, self._branches = bounds, branches
        self._truth: bool | None = None

    def __bool__(self) -> bool:
        if self._truth is None:
            self._truth = self._branches.answer()
        return self._truth

    def __neg__(self) -> Any:
        return self._combined(operator.sub, 0, self)

    def _combined(self, apply: Callable[[Any, Any], Any], *operands: object) -> Any:
        def bounds_of(operand: Any) -> Sequence[Any]:
            if type(operand) is _Unknown:
                return operand._bounds
            return (operand,) if type(operand) in (int, float, bool) else _give_up()

        left, right = map(bounds_of, operands)
        if left and right and apply in _EQUALITIES and (left[-1] < right[0] or right[-1] < left[0]):
            return apply(left[0], right[0])
        if left and right and (apply in _ORDERS + _MONOTONIC or (apply in _DIVISIONS and right[0] * right[-1] > 0)):
            corners = [apply(a, b) for a in left for b in right]
            if apply in _ORDERS and len(set(corners)) == 1:
                return corners[0]
            if all(map(math.isfinite, corners)):
                return _Unknown((min(corners), max(corners)), self._branches)
        return _Unknown((), self._branches)


for _apply in _ORDERS + _EQUALITIES + _MONOTONIC + _DIVISIONS + _OTHERS:
    _name = _apply.__name__.rstrip("_")
    setattr(_Unknown, f"__{_name}__", lambda a, b, apply=_apply: a._combined(apply, a, b))
    if _apply not in _ORDERS + _EQUALITIES:
        setattr(_Unknown, f"__r{_name}__", lambda b, a, apply=_apply: b._combined(apply, a, b))
for _name in "getattr hash repr format index float abs pos invert round trunc divmod rdivmod".split():
    setattr(_Unknown, f"__{_name}__", _give_up)


def is_numeric(values: Sequence[object]) -> bool:
    """Only such a knob gets a stand-in, as one could not answer `is None` or `is True`."""
    return all(type(value) is int or (type(value) is float and math.isfinite(value)) for value in values)


def can_be_foreseen(constraint: object) -> bool:
    """`type` would tell a stand-in from a number, so neither the function nor any that it names may use it."""
    functions = [constraint]
    for function in functions:
        if not isinstance(function, FunctionType):
            return False
        names = {name for code in codes_in(function.__code__) for name in code.co_names}
        if "type" in names:
            return False
        named = [*map(function.__globals__.get, names), *inspect.getclosurevars(function).nonlocals.values()]
        functions += [each for each in named if isinstance(each, FunctionType) and each not in functions]
    return True


class Foresight:
    def __init__(self, constraint: Callable[..., object], knobs: Mapping[str, Sequence[Any]]) -> None:
        self._constraint, self._knobs = constraint, knobs.keys()
        self._bounds = {knob: (min(values), max(values)) for knob, values in knobs.items() if is_numeric(values)}

    def may_hold(self, chosen: Mapping[str, object]) -> bool:
        open_knobs, branches = self._knobs - chosen.keys(), _Branches()
        if not open_knobs <= self._bounds.keys():
            return True
        with suppress(_Undecided, Exception):
            for _ in range(_MOST_BRANCHES):
                if self._constraint(**chosen, **{knob: _Unknown(self._bounds[knob], branches) for knob in open_knobs}):
                    break
                if not branches.advance():
                    return False
        return True
