"""The measurer's candidates for one call: each configuration is run once to be checked, and then timed."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from hone._autotune.arrays import array_of
from hone._autotune.comparison import Judge, tolerance_of
from hone._autotune.runs import Arguments, Habits, Runs
from hone._autotune.standard import Standard
from hone._log import logger
from hone._measurer import Runner

_SHORTEST_SAMPLE = 200e-6  # Seconds. A shorter call is repeated, if it writes to no argument.


class _Abort(BaseException):
    """Carries an error that is no candidate's fault. It is not an Exception, so it stops the search."""


@dataclass
class Trials:
    """A context manager that restores the arguments at its end. They are not copied unless something has to run."""

    name: str
    call: Callable[..., object]  # It takes the knobs as keywords.
    arguments: Arguments
    reference: Callable[[], object] | None
    first_configurations: Callable[[], Iterable[Mapping[str, Any]]]
    tolerance: float | None
    tried: list[Mapping[str, Any]] = field(default_factory=list)
    first_error: Exception | None = None
    _runs: Runs | None = None
    _standard: Standard | None = None

    def __enter__(self) -> "Trials":
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if self._runs:
            self._runs.start_from_what_was_given()
        if isinstance(error, _Abort):
            raise error.args[0] from error.args[0].__cause__

    def build(self, /, **configuration: Any) -> Runner:
        try:
            runs = self._runs = self._runs or Runs(self.arguments)
            standard = self._standard = self._standard or self._standard_that_can_fail(runs)
        except Exception as error:
            raise _Abort(error) from None
        self.tried.append(configuration)
        call = partial(self.call, **configuration)
        habits: Habits | None = None
        fault: str | None = None
        last = _SHORTEST_SAMPLE

        def run() -> float:
            nonlocal habits, fault, last
            if habits is not None:
                times = 1 if habits.changes else 1 + int(_SHORTEST_SAMPLE / last)
                return (last := max(runs.seconds_of(call, habits, times), 1e-8))
            try:  # The first run may compile, and the measurer does not use its time.
                effect = runs.effect_of(call)
            except Exception as error:
                self.first_error = self.first_error or error
                raise
            habits, fault = effect.habits, standard.fault_in(effect)
            if fault and configuration == standard.first:
                fault += "; this is the first configuration, so its result differs from one run to the next"
            return last

        return Runner(run, lambda: fault, own_clock=True)

    def is_outdated(self, winner: Mapping[str, Any]) -> bool:
        """Whether a stored winner disagrees with a first configuration that is new."""
        if not (self._runs and self._standard) or self._standard.first not in self.tried or winner in self.tried:
            return False
        with suppress(Exception):
            return self._standard.fault_in(self._runs.effect_of(partial(self.call, **winner))) is not None
        return True

    def _standard_that_can_fail(self, runs: Runs) -> Standard:
        arrays = filter(None, map(array_of, self.arguments.parts()))
        judge = Judge(self.tolerance, max((tolerance_of(each.type_name) for each in arrays), default=0))
        find = partial(Standard, runs, judge, self.reference, self.call, self.first_configurations)
        if not (given := find()).may_hide_faults():
            return given
        runs.start_from_random_numbers()
        with suppress(Exception):  # Random numbers may not suit the reference.
            if (other := find()).first == given.first and not other.may_hide_faults():
                return other
        runs.start_from_what_was_given()
        if given.is_blank:
            logger.warning("%s returns and writes nothing but zeros, so its check cannot fail", self.name)
        return given
