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
from hone._autotune.arrays import is_a
from hone._autotune.code import digest_of_code
from hone._autotune.keys import shapes_and_types, text_of
from hone._autotune.parts import is_users, package_of
from hone._autotune.runs import Arguments
from hone._autotune.settings import Settings, label_of, place_words
from hone._autotune.trials import Trials
from hone._errors import NoPlanError
from hone._knobs import Knobs
from hone._log import inform
from hone._measurer import search_space
from hone._progress import ShowProgress
from hone._results import Results
from hone._words import Setting, words

R = TypeVar("R")

_MEASURING = ("once", "tune", "retune")
# If this many of the first configurations raise, the baseline is the first one that the search finds to work.
_MOST_BASELINES = 64

# One for all callables, as a trial may call another. With a lock for each, two threads could wait for each other.
_tuning = threading.RLock()


def _forget_lock() -> None:
    global _tuning
    _tuning = threading.RLock()


os.register_at_fork(after_in_child=_forget_lock)


def _bound_to(function: object) -> dict[str, Any]:
    """The arguments that a partial, a method or a PyTorch module holds."""
    bound: dict[str, Any] = {}
    if isinstance(function, partial):
        bound = {f"args[{i}]": each for i, each in enumerate(function.args)} | function.keywords
        function = function.func
    if isinstance(function, MethodType) or is_a(function, "torch.nn", "Module"):
        bound["self"] = getattr(function, "__self__", function)
    return bound


class Autotuned(Generic[R]):
    """A callable that `autotune` has decorated.

    `results` has the Results of each key that this process has met. `__wrapped__` is the callable itself, to which
    you can pass a configuration.
    """

    def __init__(self, function: Callable[..., R], settings: Settings) -> None:
        settings.require_fit(function)
        update_wrapper(self, function, updated=())
        self.results: dict[Hashable, Results] = {}
        self._function, self._settings, self._key = function, settings, settings.key
        self._winners: dict[Hashable, dict[str, Any]] = {}
        self._on_trial: dict[Hashable, dict[str, Any]] = {}  # For a callable that calls itself.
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
        """Tunes as a call would, but does not run the winner. The arguments are left as they were."""
        key = self._key_of(args, kwargs)
        self._configuration_for(key, args, kwargs)
        return self.results[key]

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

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

    def _stored_name(self, arguments: Mapping[str, Any]) -> str:
        """It is made for each search, as what the callable names may be defined again at any time."""
        settings = self._settings
        classes = [type(each) for each in arguments.values() if is_users(type(each).__module__, self._home)]
        roots = [self._function, settings.reference, settings.tolerance, settings.scratch, *classes]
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

        settings, bound = self._settings, _bound_to(self._function)
        arguments = Arguments(bound | self._named(args, kwargs), self._home, settings.scratch, settings.synchronize)
        reference = settings.reference and partial(settings.reference, *args, **kwargs)
        mode, options = settings.mode_and_options()
        place = place_words(text_of(key), shapes_and_types(bound.values()), arguments.parts())
        options = f"{place} {options} {words({'name': self._stored_name(arguments.by_name)})}"
        with Trials(
            self._name, call, arguments, reference, lambda: self._first_configurations, settings.tolerance
        ) as trials:
            results = self.results[key] = self._results_of(trials, mode, options)
        if mode in _MEASURING or any(each.ok for each in results):
            try:
                return dict(results.fastest.configuration)
            except NoPlanError as error:
                raise NoPlanError(f"{self._name}: {error}") from trials.first_error
        if mode == "frozen":
            raise NoPlanError(f"mode=frozen, and the store has no winner for this code of {self._name} with {place}")
        failed = [each.configuration for each in results]
        return min(self._first_configurations, key=lambda each: each in failed)

    def _results_of(self, trials: Trials, mode: str, options: str) -> Results:
        def search(mode: str) -> Results:
            return search_space(
                self._name, self._knobs, trials.build, f"{options} mode={mode}", self._settings.progress
            )

        if mode not in _MEASURING:
            return Results() if mode == "heuristic" else search("frozen")
        results = search(mode)
        # If the store has only failures, other arguments with the same key may have caused them, so measure again.
        any_works = any(each.ok for each in results)
        is_doubtful = trials.is_outdated(results.fastest.configuration) if any_works else not trials.tried
        return search("retune") if is_doubtful else results

    @cached_property
    def _knobs(self) -> Knobs:
        return Knobs(self._settings.knobs, self._settings.restrictions, partial(label_of, home=self._home))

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

    That call checks and times the configurations on its own arguments, stores the results, and runs the winner. The
    decorated callable is an `Autotuned`.

    Keywords:
      knobs            The values of each knob. They may be numbers, texts, None, tuples, types or functions.
      restrictions     Functions that say which combinations are valid. Each gets the knobs that its parameters name.
      key              A function of the call's arguments that returns what selects a configuration. The default is
                       the shapes, types and devices of the arrays. Give a key if a scalar matters, or if several
                       sizes are to share a winner.
      reference        A function of the call's arguments that gives the right result. It may return what the
                       callable writes to an argument, or write there itself.
      tolerance        Replaces the usual relative tolerance. With 0, results must be equal.
      scratch          Names of arguments, or of parts such as "self.cache", that are neither restored nor compared.
      synchronize      A function that waits for work which hone does not know of.
      budget           The seconds for one key.
      max_evaluations  The new configurations for one key. Without this or a budget, the search tries 200, or all
                       with strategy="exhaustive".
      mode             See below.
    `db`, `base_db`, `device`, `strategy`, `seed`, `sampling` and `progress` are as in `hone.tune_space`.
    $HONE_OPTIONS overrides `mode`, `budget`, `db` and `base_db`.

    What the first call for a key does in each mode:
      once       The default. It searches, unless a stored search has used up this space or reached these same
                 limits.
      tune       It continues a search that a limit cut short.
      retune     It measures everything again.
      cached     It takes the stored winner, or else the first configuration, unchecked.
      heuristic  It takes the first configuration, unchecked.
      frozen     It takes the stored winner, or raises NoPlanError.

    Checks. A configuration must return what the reference returns, and leave the arguments as the reference leaves
    them. Without a reference, it must agree with the first configuration that runs, which has each knob's first
    value if the restrictions permit. That cannot show a fault which the two share. Integers must be equal. A real
    number may differ by the tolerance times the sum of its own magnitude and a typical one of its array. The
    tolerance is 1e-11 for float64, 1e-4 for float32, 1e-2 for float16 and 0.04 for bfloat16, by the narrowest type
    among the arguments and the right result. Products in tf32, and a lone sum that cancels, need a larger one.

    If an output is all zeros, or already holds the result, a wrong configuration could pass. The trials then run
    with random numbers in the floating-point arrays. If those also give only zeros, hone warns that the check cannot
    fail.

    A configuration that raises has the status run_failed. If none works, the call raises NoPlanError with the
    causes. The trials run in the calling thread, so one that crashes or hangs takes the process with it.

    Arguments. hone keeps a copy of the arguments while it tunes, so that every trial starts from the same contents
    and the caller gets the effect of exactly one call.
    - It restores arrays of NumPy, PyTorch, CuPy, Numba and PyOpenCL; gradients, modules and optimizers of PyTorch;
      SciPy's sparse matrices; pandas' frames; lists, dictionaries, sets and random generators; and the attributes of
      your own objects, at any depth. The instance of a method and the arguments of a partial count as arguments.
    - It does not restore memory behind a raw pointer or handle, other libraries' objects, globals, closures, or the
      state of a callable object. It refuses iterators and open files unless they are `scratch`.
    - If an argument is a PyTorch tensor with a history, the trials run without gradients.

    Timing. The first run of a configuration is not timed, so it may compile. Before it reads the clock, hone waits
    for the calling thread's CUDA device, for the devices of PyTorch's and CuPy's tensors, for PyOpenCL's queues and
    events among the arguments and results, and for results with `block_until_ready`, as JAX's have. The clock is the
    host's, so a launch counts with its overhead.

    The store. Results are filed under the key, the device (on the host, with its number of CPUs) and the code. A new
    value of a knob costs only the new configurations, and the search for a new key starts from those of the nearest
    keys. The code is the bytecode of the callable, of the reference, and of your own functions, classes and kernels
    that they name, with the constants that they read. After a change to any of it, or to Python's minor version,
    everything is measured again. Comments and installed libraries do not count. Nor does the data in lists,
    dictionaries, arrays and objects, which may be logs or caches; if such data decides what is right, put it in the
    key.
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
