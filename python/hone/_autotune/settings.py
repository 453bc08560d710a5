"""What the decorator was given, and the measurer's options that follow from it."""

import inspect
import os
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from hone._autotune.code import digest_of_code
from hone._autotune.devices import accelerator_of, cuda_index_of
from hone._autotune.keys import text_of
from hone._context import default_context
from hone._errors import Error, InvalidError
from hone._progress import ShowProgress
from hone._words import Setting, value_in, words

_MODES = ("once", "tune", "retune", "cached", "heuristic", "frozen")
_OPTIONS = ("mode", "budget", "max_evaluations", "db", "base_db", "device", "strategy", "seed", "sampling")
_OVERRIDDEN = ("mode", "budget", "db", "base_db")  # By $HONE_OPTIONS, as for a plan.
_USUAL_EVALUATIONS = 200


@dataclass(frozen=True)
class Settings:
    knobs: dict[str, list[Any]]
    restrictions: list[Any]
    key: Callable[..., Any] | None
    reference: Callable[..., object] | None
    tolerance: float | None
    scratch: tuple[str, ...]
    synchronize: Callable[[], object] | None
    progress: ShowProgress
    options: Mapping[str, Setting]

    def __post_init__(self) -> None:
        for name in self.options.keys() - _OPTIONS:
            known = [*_OPTIONS, *self.__dataclass_fields__]
            hint = "".join(f"; did you mean {each!r}?" for each in get_close_matches(name, known, 1))
            raise TypeError(f"autotune has no option {name!r}{hint}")
        functions = {"key": [self.key], "reference": [self.reference], "synchronize": [self.synchronize]}
        for name, given in (functions | {"restrictions": self.restrictions}).items():
            for each in given:
                if each is not None and not callable(each):
                    raise TypeError(f"{name}: expected a function, not {each!r:.80}")
        if self.tolerance is not None and not self.tolerance >= 0:
            raise InvalidError(f"tolerance: expected a number from 0 up, not {self.tolerance!r}")

    def require_fit(self, function: Callable[..., object]) -> None:
        if not callable(function):
            raise TypeError(f"autotune needs a callable, not {type(function).__name__}")
        kinds = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
        if any(is_such(function) for is_such in kinds):
            raise TypeError("autotune cannot time a coroutine or a generator, as a call does not do its work")

    def mode_and_options(self) -> tuple[str, str]:
        environment = os.environ.get("HONE_OPTIONS", "")
        options = {name: value for name, value in self.options.items() if value is not None}
        options |= {name: value for name in _OVERRIDDEN if (value := value_in(environment, name)) is not None}
        if (mode := options.pop("mode", "once")) not in _MODES:
            raise InvalidError(f"mode={mode}: expected one of {', '.join(_MODES)}")
        if "budget" not in options and options.get("strategy") != "exhaustive":
            options.setdefault("max_evaluations", _USUAL_EVALUATIONS)
        # One thread, as the trials must run in the caller's, with its streams and its modes.
        return str(mode), words({**options, "threads": 1, "baseline": True})


def label_of(value: object, home: str) -> str:
    """The stored text of a knob's value. That of a function has a digest, so that an edit has it measured again."""
    return f"{getattr(value, '__name__', '')} {digest_of_code([value], home)}" if callable(value) else text_of(value)


def place_words(key: str, bound: Hashable, values: list[Any]) -> str:
    """The measurer's `size` and `device`, for a call with these values, of a callable that brings `bound`."""
    accelerators = sorted(set(filter(None, map(accelerator_of, values))))
    place = ", ".join(accelerators) or f"{len(os.sched_getaffinity(0))} CPUs"
    device = next((f"cuda:{index}" for index in map(cuda_index_of, values) if index is not None), None)
    try:
        device = device and default_context(device).device
    except Error:  # This build has no CUDA, so the results are filed under the host.
        device = None
    return words({"size": f"{key}{text_of(bound) if bound else ''} on {place}", "device": device})
