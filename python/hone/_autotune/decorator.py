"""A callable that finds its best configuration for each key, and from then on runs that."""

import inspect
import os
import threading
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property, partial, update_wrapper
from types import MethodType
from typing import Any, Generic, TypeVar

from hone import _core
from hone._autotune.code import digest_of_code
from hone._autotune.keys import shapes_and_types, text_of
from hone._autotune.parts import package_of, parts_of
from hone._autotune.settings import Settings, label_of, place_words
from hone._autotune.trials import Subject, Trials
from hone._errors import NoPlanError
from hone._log import inform
from hone._measurer import search_space
from hone._progress import ShowProgress
from hone._results import Results
from hone._words import Setting, words

R = TypeVar("R")

_MOST_BASELINES = 64  # If so many of the first configurations raise, the first that the search finds working stands in.

# One for all callables, as a trial may call another. With a lock for each, two threads could wait for each other.
_tuning = threading.RLock()


def _forget_lock() -> None:
    global _tuning
    _tuning = threading.RLock()


os.register_at_fork(after_in_child=_forget_lock)


class Autotuned(Generic[R]):
    """`results` has the Results of each key that this process has met. `__wrapped__` is the callable itself."""

    def __init__(self, function: Callable[..., R], settings: Settings) -> None:
        settings.require_fit(function)
        update_wrapper(self, function, updated=())
        self.results: dict[Hashable, Results] = {}
        self._function, self._settings, self._key = function, settings, settings.key
        self._winners: dict[Hashable, dict[str, Any]] = {}
        self._on_trial: dict[Hashable, dict[str, Any]] = {}  # For a callable that calls itself.
        self._owner: type | None = None
        inner = function.func if isinstance(function, partial) else function
        self._name = getattr(inner, "__qualname__", type(inner).__qualname__)
        self._home = package_of(getattr(inner, "__module__", None))

    def __call__(self, /, *args: Any, **kwargs: Any) -> R:
        key = self._key_of(args, kwargs)
        configuration = self._winners.get(key)
        if configuration is None:
            configuration = self._configuration_for(key, args, kwargs)
        return self._function(*args, **kwargs, **configuration)

    def tune(self, /, *args: Any, **kwargs: Any) -> Results:
        """Does all that a call would, but run the winner. The arguments are left as they were."""
        key = self._key_of(args, kwargs)
        self._configuration_for(key, args, kwargs)
        return self.results[key]

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __set_name__(self, owner: type, name: str) -> None:
        self._owner = owner

    def __reduce__(self) -> str:
        return str(self._name)

    def __repr__(self) -> str:
        return f"<hone.Autotuned {self._name}>"

    def _key_of(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Hashable:
        if self._key is None:
            return shapes_and_types((*args, *map(kwargs.get, sorted(kwargs))) if kwargs else args)
        key: Hashable = self._key(*args, **kwargs)
        try:
            hash(key)
        except TypeError:
            return text_of(key)
        return key

    @cached_property
    def _stored_name(self) -> str:
        """It is made at the first call, when the functions that the callable names have been defined."""
        settings = self._settings
        roots = [self._function, settings.reference, self._owner, settings.tolerance, settings.scratch]
        return f"{self._name} {digest_of_code(roots, self._home)}"

    def _configuration_for(self, key: Hashable, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        with _tuning:
            for known in self._winners, self._on_trial:
                if key in known:
                    return known[key]
            try:
                self._winners[key] = self._search(key, args, kwargs)
            finally:
                self._on_trial.pop(key, None)
            inform(f"{self._name} for {text_of(key)}: {self._winners[key]}")
            return self._winners[key]

    def _search(self, key: Hashable, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        def call(**configuration: Any) -> object:
            self._on_trial[key] = configuration
            return self._function(*args, **kwargs, **configuration)

        settings = self._settings
        arguments = self._named(args, kwargs)
        reference = settings.reference and partial(settings.reference, *args, **kwargs)
        subject = Subject(
            self._name,
            self._home,
            call,
            arguments,
            reference,
            lambda: self._first_configurations,
            settings.tolerance,
            settings.scratch,
            settings.synchronize,
        )
        mode, options = settings.mode_and_options()
        place = place_words(text_of(key), [value for _, value in parts_of(arguments, self._home)])
        options = f"{place} {options} {words({'name': self._stored_name})}"
        with Trials(subject) as trials:

            def search(mode: str) -> Results:
                return search_space(self._name, self._knobs, trials.build, f"{options} mode={mode}", settings.progress)

            results = Results() if mode == "heuristic" else search("frozen" if mode == "cached" else mode)
            # Failures that are all that the store has may have been those of other arguments.
            if mode in ("once", "tune") and key not in self._on_trial and not any(each.ok for each in results):
                results = search("retune")
        self.results[key] = results
        if mode in ("cached", "heuristic", "frozen") and not any(each.ok for each in results):
            if mode != "frozen":
                failed = [each.configuration for each in results]
                return next(
                    (each for each in self._first_configurations if each not in failed), failed[0] if failed else {}
                )
            raise NoPlanError(f"mode=frozen, and the store has no winner for this code of {self._name} with {place}")
        try:
            return dict(results.fastest.configuration)
        except NoPlanError as error:
            raise NoPlanError(f"{self._name}: {error}") from trials.first_error

    @cached_property
    def _knobs(self) -> Any:
        return self._settings.knobs_with(partial(label_of, home=self._home))

    @cached_property
    def _first_configurations(self) -> list[dict[str, Any]]:
        search = _core.Search.of_space(
            self._knobs.native, self._knobs.constraints(lambda _: None), "strategy=exhaustive"
        )
        return [self._knobs.chosen(choice) for choice in search.propose(_MOST_BASELINES)]

    def _named(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Raises TypeError for a call that no configuration could serve."""
        if given := kwargs.keys() & self._settings.knobs.keys():
            raise TypeError(f"{self._name}: {min(given)} is a knob; to choose it yourself, call __wrapped__")
        signature = None
        with suppress(ValueError):  # A compiled function may have none.
            signature = inspect.signature(self._function)
        if signature is None:
            return {f"argument {i}": each for i, each in enumerate(args)} | kwargs
        knobs = dict.fromkeys(self._settings.knobs)
        try:
            signature.bind(*args, **kwargs, **knobs)
        except TypeError as error:
            raise TypeError(f"{self._name}: {error}") from None
        return dict(signature.bind_partial(*args).arguments) | kwargs


def autotune(
    knobs: Mapping[str, Iterable[Any]],
    *,
    key: Callable[..., Any] | None = None,
    reference: Callable[..., object] | None = None,
    restrictions: Callable[..., object] | Iterable[Callable[..., object]] = (),
    tolerance: float | None = None,
    scratch: str | Iterable[str] = (),
    synchronize: Callable[[], object] | None = None,
    progress: ShowProgress = None,
    **options: Setting,
) -> Callable[[Callable[..., R]], Autotuned[R]]:
    """Tunes a callable that takes its knobs as keywords, on its first call for each key.

    `key` and `reference` take the call's arguments. The first returns what selects a configuration, by default the
    arrays' shapes and types, and the second the right result. A restriction's parameters name the knobs that it is
    given. `scratch` names arguments that are neither restored nor compared. Other keywords are the measurer's options.
    """
    if not isinstance(knobs, Mapping):
        raise TypeError(
            "knobs: expected a dictionary of lists of values, as in @hone.autotune(knobs={'block': [8, 16]})"
        )
    for knob, values in knobs.items():
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise TypeError(f"knobs: {knob} needs a list of values, not {values!r}")
    settings = Settings(
        {
            knob: sorted(values, key=text_of) if isinstance(values, set) else list(values)
            for knob, values in knobs.items()
        },
        [restrictions] if callable(restrictions) or isinstance(restrictions, str) else list(restrictions),
        key,
        reference,
        tolerance,
        (scratch,) if isinstance(scratch, str) else tuple(scratch),
        synchronize,
        progress,
        options,
    )
    return lambda function: Autotuned(function, settings)
