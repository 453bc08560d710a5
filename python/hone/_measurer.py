"""Tuning a user's own candidates: Python functions, a shared library, or a kernel in a source file."""

import inspect
import os
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from numbers import Integral, Real
from typing import Any, TypeAlias

from hone import _core
from hone._command import run_command
from hone._errors import NoPlanError
from hone._imports import digest_of_imports
from hone._progress import ShowProgress, Watch, is_drawn
from hone._words import Setting, flags_of, words

Value: TypeAlias = bool | int | float | str
Configuration: TypeAlias = dict[str, Value]


@dataclass(frozen=True)
class Runner:
    """A built candidate.

    `check` is called after the first run, and returns what is wrong with the output, or None. With `own_clock`, `run`
    returns the seconds that it took.
    """

    run: Callable[[], Any]
    check: Callable[[], str | None] | None = None
    own_clock: bool = False


# A function of the knobs, as keywords; or the path of a shared library that has a HONE_BUILDER.
Builder: TypeAlias = Callable[..., Runner | Callable[[], object]] | str | os.PathLike[str]


@dataclass(frozen=True)
class Result:
    """`status` is ok, build_failed, run_failed, wrong, crashed, timeout or skipped. `seconds` is None unless ok."""

    configuration: Configuration
    status: str
    seconds: float | None
    message: str
    build_seconds: float
    samples: list[float] = field(default_factory=list, repr=False)

    @property
    def ok(self) -> bool:
        return self.status == "ok"


def fastest(results: Iterable[Result]) -> Result:
    """Raises NoPlanError, with the first causes, if none is ok."""
    results = list(results)
    if working := [result for result in results if result.ok]:
        return min(working, key=lambda result: result.seconds or 0)
    causes = "".join(f"\n  {each.configuration}: {each.status}: {each.message}" for each in results[:3])
    raise NoPlanError(f"none of {len(results)} candidates works{causes}")


def _value(knob: str, value: object) -> Value:
    if isinstance(value, bool | str):
        return value
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    raise TypeError(f"{knob}: a knob's value is a bool, a number or a text, not {value!r}")


def _timed(runner: Runner) -> float:
    start = time.perf_counter()
    returned = runner.run()
    return float(returned) if runner.own_clock else time.perf_counter() - start


def _fault(runner: Runner) -> str:
    fault = runner.check() if runner.check else None
    if not isinstance(fault, str | None):  # True or False could mean either.
        raise TypeError(f"check: it returned {fault!r}, expected a text that says what is wrong, or None")
    return fault or ""


def _native_builder(build: Builder, watch: Watch) -> Any:
    if isinstance(build, str | os.PathLike):
        return os.fspath(build)
    if not callable(build):
        raise TypeError(f"build: expected a function or the path of a library, not {type(build).__name__}")

    def guarded(function: Callable[..., Any], *arguments: object) -> Any:
        """An Exception is the candidate's failure. Any other, such as SystemExit, also ends the search."""
        try:
            return function(*arguments)
        except BaseException as error:
            if not isinstance(error, Exception):
                watch.stop(error)
            raise

    def built(configuration: Configuration) -> tuple[Callable[[], float], Callable[[], str]]:
        made = build(**configuration)
        if not (isinstance(made, Runner) or callable(made)):
            raise TypeError(f"build: it returned {made!r}, expected a hone.Runner or a function to time")
        runner = made if isinstance(made, Runner) else Runner(made)
        return partial(guarded, _timed, runner), partial(guarded, _fault, runner)

    return partial(guarded, built)


def _option_words(build: Builder, options: Mapping[str, Setting]) -> str:
    """Results are stored under their name together with the modules that the builder imports."""
    if options.get("name") and callable(build) and (digest := digest_of_imports(build)):
        return words({**options, "name": f"{options['name']} {digest}"})
    return words(options)


def _results(found: list[_core.Result]) -> list[Result]:
    def message(result: _core.Result) -> str:
        """Of a traceback, only the last line."""
        text = result.message.decode(errors="backslashreplace").strip()
        return text.rpartition("\n")[2] if text.startswith("Traceback") else text

    return [Result(r.configuration, r.status, r.seconds or None, message(r), r.build_seconds, r.samples) for r in found]


def measure(
    candidates: Iterable[Mapping[str, Value]], build: Builder, *, progress: ShowProgress = None, **options: Setting
) -> list[Result]:
    """Builds, checks and times each candidate. Keywords are the measurer's options. Results come in the same order."""
    listed = [{knob: _value(knob, value) for knob, value in each.items()} for each in candidates]
    watch = Watch(progress)
    search = partial(_core.measure, listed, _native_builder(build, watch), _option_words(build, options))
    return _results(watch.run(f"{len(listed)} candidates", search))


def tune_space(
    knobs: Mapping[str, Iterable[Value]],
    build: Builder,
    constraints: Iterable[Callable[..., bool]] = (),
    *,
    progress: ShowProgress = None,
    **options: Setting,
) -> list[Result]:
    """Searches the combinations of the knobs' values. A constraint's parameters name the knobs that it is given."""
    listed = [(knob, [_value(knob, value) for value in values]) for knob, values in knobs.items()]
    watch = Watch(progress)

    def holds(constraint: Callable[..., bool], values: Configuration) -> bool:
        try:
            return bool(constraint(**values))
        except BaseException as error:
            watch.stop(error)
            raise

    def knobs_of(constraint: Callable[..., bool]) -> list[str]:
        """Empty for all."""
        parameters = inspect.signature(constraint).parameters.values()
        if any(each.kind is each.VAR_KEYWORD for each in parameters):
            return []
        return [each.name for each in parameters if each.name in knobs or each.default is each.empty]

    conditions: list[Any] = [(knobs_of(each), partial(holds, each)) for each in constraints]
    search = partial(_core.tune_space, listed, conditions, _native_builder(build, watch), _option_words(build, options))
    return _results(watch.run(", ".join(knobs), search))


def tune_kernel(spec: str | os.PathLike[str], *, progress: bool | None = None, **flags: Setting) -> list[Result]:
    """Tunes the kernel of a T1 specification, as `hone kernel` does. Keywords are that command's flags."""
    report = run_command("kernel", os.path.abspath(spec), *flags_of(flags).values(), show_progress=is_drawn(progress))
    return [
        Result(each["configuration"], each["status"], each["seconds"], each["message"], each["build_seconds"])
        for each in report.get("candidates", [])  # A dry run has none.
    ]
