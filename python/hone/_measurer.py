"""Tuning a user's own candidates: Python functions, a shared library, or a kernel in a source file."""

import os
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

from hone import _core
from hone._command import run_command
from hone._imports import digest_of_imports
from hone._knobs import Knobs, Value, plain_value
from hone._progress import ShowProgress, Watch, is_drawn
from hone._results import Result, Results
from hone._words import Setting, flags_of, words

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


def _results(found: list[_core.Result], knobs: Knobs | None = None) -> Results:
    def message(result: _core.Result) -> str:
        """A traceback is cut to its last line."""
        text = result.message.decode(errors="backslashreplace").strip()
        return text.rpartition("\n")[2] if text.startswith("Traceback") else text

    given = knobs.given if knobs else dict
    return Results(
        Result(given(r.configuration), r.status, r.seconds or None, message(r), r.build_seconds, r.samples)
        for r in found
    )


def measure(
    candidates: Iterable[Mapping[str, Value]], build: Builder, *, progress: ShowProgress = None, **options: Setting
) -> Results:
    """Builds, checks and times each candidate, and returns the results in the same order.

    `build` and the keywords are as in `tune_space`.
    """
    listed = [{knob: plain_value(knob, value) for knob, value in each.items()} for each in candidates]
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
) -> Results:
    """Searches the combinations of the knobs' values. A constraint's parameters name the knobs that it is given.

    `build` gets the knobs as keywords, on several threads at once, and returns a `Runner` or just a function to
    time. An exception is that candidate's failure. Python candidates run in this process. To isolate candidates that
    may crash, `build` is instead the path of a shared library that has a HONE_BUILDER.

    Other keywords are the options that hone/measure.hpp defines, such as `strategy`, `max_evaluations`, `budget`,
    `seed`, `sampling`, `device`, `name`, `size`, `mode`, `db` and `base_db`. `progress` is True, False or a function
    that takes a `Progress`; by default a line is drawn if a person is watching.

    Results are stored only with a `name`. They are measured again after a change to your own modules that the
    builder's file imports, directly or not, or to that file unless it is the main script. Installed packages do not
    count. After any other change, give another name or `retune=True`.
    """
    plain = Knobs({knob: [plain_value(knob, value) for value in values] for knob, values in knobs.items()}, constraints)
    return search_space(", ".join(knobs), plain, build, _option_words(build, options), progress)


def search_space(subject: str, knobs: Knobs, build: Builder, options: str, progress: ShowProgress) -> Results:
    watch = Watch(progress)
    given = (lambda **native: build(**knobs.given(native))) if callable(build) else build
    search = partial(
        _core.tune_space, knobs.native, knobs.constraints(watch.stop), _native_builder(given, watch), options
    )
    return _results(watch.run(subject, search), knobs)


def tune_kernel(spec: str | os.PathLike[str], *, progress: bool | None = None, **flags: Setting) -> Results:
    """Tunes the kernel of a T1 specification, as `hone kernel` does. Keywords are that command's flags."""
    report = run_command("kernel", os.path.abspath(spec), *flags_of(flags).values(), show_progress=is_drawn(progress))
    return Results(
        Result(each["configuration"], each["status"], each["seconds"], each["message"], each["build_seconds"])
        for each in report.get("candidates", [])  # A dry run has none.
    )
