"""Plans, and the searches that make them."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from hone import _core
from hone._command import run_command
from hone._context import Buffer, Context, context_or_default
from hone._errors import InvalidError
from hone._libraries import TYPE_BYTES
from hone._problem import OUTPUTS, TENSORS, Operand, Problem
from hone._progress import ShowProgress, Watch
from hone._recent import Recent
from hone._sizes import SizeFinder
from hone._tensors import Shape, Tensor, View, order_of, view_of
from hone._words import Setting, Size, value_in, value_text, with_words, words

_MOST_RESHAPED = 512


class Plan:
    """A problem with its chosen kernel. Keywords are a plan's options. Threads may execute one plan at once.

    `like` is a plan for another size of the problem. The mode then chooses among the candidates that can share its
    constant, if there are any.

    `progress` is a line on standard error, which a terminal or a notebook gets by default. True and False force it on
    and off. A function instead gets a `Progress` before each candidate, and ends the search if it raises. Ctrl-C ends
    the search after the present candidate, stores what was found, and raises `KeyboardInterrupt`.
    """

    def __init__(
        self,
        problem: Problem | str,
        context: Context | None = None,
        *,
        like: "Plan | None" = None,
        progress: ShowProgress = None,
        **options: Setting,
    ) -> None:
        problem, context = Problem(problem), context_or_default(context)
        model = None if like is None else _native_of("like", like)
        self._adopt(problem, context, native_plan(context, problem, words(options), Watch(progress), model))

    @classmethod
    def _of(cls, problem: Problem, context: Context, native: _core.Plan) -> "Plan":
        plan = cls.__new__(cls)
        plan._adopt(problem, context, native)
        return plan

    def _adopt(self, problem: Problem, context: Context, native: _core.Plan) -> None:
        self.problem, self.context, self._native = problem, context, native
        self._operands = {name: problem.operand(name) for name in problem.tensors}
        self._constant = self._operands.pop("b") if "const=b" in problem.text else None
        self._size_finder = SizeFinder(problem, self._operands) if problem.has_ranges else None
        self._reshaped: Recent[tuple[tuple[str, Shape], ...], Plan] = Recent(_MOST_RESHAPED)

    def __repr__(self) -> str:
        return f"<hone.Plan {self._native.description}>"

    @property
    def tag(self) -> str:
        return self._native.tag

    @property
    def source(self) -> str:
        """Where the choice came from: `tuned`, `stored`, `borrowed`, `nearest`, `neighbour`, `heuristic` or `tag`."""
        return value_in(self._native.description, "source") or ""

    @property
    def seconds(self) -> float | None:
        """The time that it was measured at, if it ever was."""
        return self._native.seconds or None

    @property
    def workspace_size(self) -> int:
        return self._native.workspace_size

    @property
    def constant_size(self) -> int:
        return self._native.constant_size

    def reshape(self, sizes: str = "", /, **keys: Setting) -> "Plan":
        """The plan for one size of the ranges: `reshape("m=37")` or `reshape(n=4, in_=(40, 56))`.

        It shares this plan's packed constant, and may outlive this plan. It times and packs nothing.
        """
        if not isinstance(sizes, str):
            raise TypeError(f"sizes: expected text such as 'm=37', not {type(sizes).__name__}")
        native = self._native.reshape(with_words(sizes, keys) if keys else sizes)
        return Plan._of(Problem(native.problem.text), self.context, native)

    def set_constant(self, b: Tensor) -> None:
        """Packs a copy of B, from the host's memory. It may be called again, but not while the plan executes.

        With ranges, it holds for every size, also for the plans that were reshaped before.
        """
        if self._constant is None:
            raise InvalidError("b: it is no constant, as the problem does not say const=b")
        view = _fitted(view_of("b", b), self._constant, "cpu")
        self._native.set_constant(view.address)

    def share_constant(self, other: "Plan") -> bool:
        """Uses the packed constant of another plan in place of its own, if the two are equal.

        If its own is not set, it takes the other's without packing, provided that it would pack B in the same way.
        """
        return self._native.share_constant(_native_of("other", other))

    def execute(self, **tensors: Tensor | Buffer) -> Any:
        """Takes each tensor by its name in `problem.tensors`, and returns `d`, which it makes if it is not given.

        No tensor is copied to change its layout, so each must be one of these:

        - A tensor with the shape, strides and type that `problem.operand(name)` gives.
        - A flat tensor with just the operand's bytes. Interleaved layouts are always flat, and so are four-bit tensors
          (as uint8), quaternions and cbf16.
        - A `Buffer`, which is all that OpenCL takes.

        A plan with ranges finds the size from the tensors' shapes, and keeps the last 512 plans that it has reshaped.
        It raises `InvalidError` if the shapes fit no size or several, so call `reshape` first if all tensors are
        `Buffer`s, if they are flat and more than one size varies, or if a strided data gradient is given no `d`.
        """
        for name in tensors.keys() - self._operands.keys():
            cause = "it is a constant, so give it to set_constant" if name == "b" else "the problem has no such tensor"
            raise TypeError(f"{name}: {cause}; the plan takes {', '.join(self._operands)}")
        if self._size_finder is not None:
            for name in self._operands.keys() - tensors.keys() - {"d"}:
                raise self._missing(name)
            return self._reshaped_for(tensors, self._size_finder).execute(**tensors)
        views: dict[str, View] = {}
        addresses: dict[str, int] = {}
        stream = 0
        for name, operand in self._operands.items():
            if name == "d" and name not in tensors and "a" in views:
                tensors[name] = _new_tensor(views["a"], operand)
            if name not in tensors:
                raise self._missing(name)
            given = tensors[name]
            if isinstance(given, Buffer):
                self.context._require_buffer(name, given, operand.nbytes)
                addresses[name] = given._native.address
                continue
            view = view_of(name, given, written=name in OUTPUTS, stream=stream)
            view = views[name] = _fitted(view, operand, self.context.device)
            addresses[name], stream = view.address, stream or view.library.stream(view.device)
        first = next(iter(views.values()), None)
        self.context._execute_beside(first, self._native, tuple(map(addresses.get, TENSORS)), stream)
        for name in views.keys() & OUTPUTS:
            views[name].commit()
        return tensors["d"]

    def _missing(self, name: str) -> TypeError:
        return TypeError(f"{name}: it is missing; the plan takes {', '.join(self._operands)}")

    def _reshaped_for(self, tensors: Mapping[str, Tensor | Buffer], size_finder: SizeFinder) -> "Plan":
        # A buffer tells nothing, as it may be larger than its tensor.
        given = ((name, tensors[name]) for name in self._operands if name in tensors)
        shapes = tuple((name, view_of(name, each).shape) for name, each in given if not isinstance(each, Buffer))
        return self._reshaped.get(shapes) or self._reshaped.add(
            shapes, self.reshape(size_finder.sizes_for(dict(shapes)))
        )


def _with_batch_of(view: View, operand: Operand) -> Operand:
    """A problem leaves out a batch of 1, but a caller whose batch varies does not."""
    if len(operand.shape) == 2 and len(view.shape) == 3 and view.shape[0] == 1:
        return replace(operand, shape=(1, *operand.shape), strides=(operand.nbytes, *operand.strides))
    return operand


def _fitted(view: View, operand: Operand, device: str) -> View:
    """It has the operand's shape and strides, or is flat and holds just its bytes."""
    view.require_device(device)
    view.require_dtype(operand.dtype)
    if view.shape == (operand.nbytes // TYPE_BYTES[operand.dtype],) and view.is_dense():
        return view
    operand = _with_batch_of(view, operand)
    view.require_shape(operand.shape)
    if not view.has_strides(operand.strides):
        raise InvalidError(f"{view.name}: its strides are {view.strides} elements, expected {operand.strides}, aligned")
    return view


def _new_tensor(like: View, operand: Operand) -> Any:
    operand = _with_batch_of(like, operand)
    made = like.empty("d", operand.shape, operand.dtype, order_of(operand.strides))
    if not made.has_strides(operand.strides):
        raise TypeError("d: it is missing, and only one without gaps can be made")
    return made.tensor


def _native_of(name: str, plan: object) -> _core.Plan:
    if not isinstance(plan, Plan):
        raise TypeError(f"{name}: expected a hone.Plan, not {type(plan).__name__}")
    return plan._native


def native_plan(
    context: Context, problem: Problem, options: str, watch: Watch, like: _core.Plan | None = None
) -> _core.Plan:
    make = partial(_core.Plan, context._native, problem._native, options)
    return watch.run(problem.text, make if like is None else partial(make, like))


@dataclass(frozen=True)
class Candidate:
    """What `find` shows to `accept`."""

    tag: str
    notes: tuple[str, ...]
    workspace_size: int


@dataclass(frozen=True)
class Failure:
    tag: str
    status: str
    message: str


@dataclass(frozen=True)
class Ranking:
    """`plans` is never empty, and has the fastest first."""

    plans: list[Plan]
    failures: list[Failure]


def find(
    problem: Problem | str,
    context: Context | None = None,
    *,
    accept: Callable[[Candidate], bool] | None = None,
    progress: ShowProgress = None,
    **options: Setting,
) -> Ranking:
    """Checks and times the candidates of a problem, or those that `accept` takes. It neither reads nor stores plans."""
    problem, context, watch = Problem(problem), context_or_default(context), Watch(progress)

    def accepts(tag: str, notes: list[str], workspace_size: int) -> bool:
        try:
            return accept is None or bool(accept(Candidate(tag, tuple(notes), workspace_size)))
        except BaseException as error:
            watch.stop(error)
            return False

    search = partial(_core.find, context._native, problem._native, words(options), accepts if accept else None)
    plans, failures = watch.run(problem.text, search)
    return Ranking(
        [Plan._of(problem, context, plan) for plan in plans],
        [Failure(each.tag, each.status, each.message) for each in failures],
    )


def read_problems(
    path: str | os.PathLike[str], /, *, dims: Mapping[str, Size] | None = None, whole: bool = False, **keys: Setting
) -> list[Problem]:
    """The problems of a list or a model, in any format that the command line reads. `keys` override theirs.

    `dims` gives a model's symbolic sizes, as numbers or ranges: `{"batch": 1, "tokens": "1..512"}`. A model gives
    its layers, or with `whole` the problems that running all of it needs, as in ONNX Runtime. The sizes that `dims`
    leaves out then have no upper end. Each problem keeps its `count`, but not its `name`.
    """
    if not isinstance(dims, Mapping | None):
        raise TypeError(f"dims: expected a dict such as {{'tokens': '1..512'}}, not {type(dims).__name__}")
    flags = [f"--set={key.rstrip('_')}={value_text(key, value)}" for key, value in keys.items() if value is not None]
    flags += [f"--dim={name}={value_text('dims', size)}" for name, size in (dims or {}).items()]
    listed = run_command("list", os.path.abspath(path), *flags, *(["--whole"] if whole else []))
    return [Problem(each["problem"], count=each["count"]) for each in listed["problems"]]


def tune(
    problems: Problem | str | os.PathLike[str] | Iterable[Problem | str],
    context: Context | None = None,
    *,
    budget: float | None = None,
    dims: Mapping[str, Size] | None = None,
    whole: bool = False,
    progress: ShowProgress = None,
    **options: Setting,
) -> list[Plan]:
    """Finds and stores the fastest plan of each problem. A path is read as by `read_problems`, with `dims` and `whole`.

    The problems share `budget` seconds, and those that take most time in all their `count` runs get most of it.
    `progress` and Ctrl-C are as for a `Plan`. `tune("model.onnx", whole=True)` fills the store for ONNX Runtime's
    provider, if the context has the session's number of threads.
    """
    if isinstance(problems, os.PathLike) or (isinstance(problems, str) and os.path.isfile(problems)):
        problems = read_problems(problems, dims=dims, whole=whole)
    elif dims:
        raise InvalidError("dims: only a model has symbolic sizes, and `problems` is not the path of a file")
    elif whole:
        raise InvalidError("whole: only a model is taken as a whole, and `problems` is not the path of a file")
    listed = [Problem(each) for each in ([problems] if isinstance(problems, Problem | str) else problems)]
    if budget is not None and not budget >= 0:
        raise InvalidError(f"budget: expected seconds from 0 up, not {budget}")
    context, watch = context_or_default(context), Watch(progress, len(listed))
    workloads = [(problem._native, problem.count) for problem in listed]
    text = words({"mode": "tune", **options, "budget": budget})
    search = partial(_core.make_plans, context._native, workloads, text, lambda i: watch.turn_to(i, listed[i].text))
    try:
        natives = watch.run(listed[0].text if listed else "", search)
    finally:
        context.cache.clear()  # conv and matmul may hold heuristic plans for these.
    return [Plan._of(problem, context, native) for problem, native in zip(listed, natives, strict=True)]
