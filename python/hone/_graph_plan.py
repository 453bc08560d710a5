"""The plan of a graph."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from hone import _core
from hone._context import Buffer, Context, context_or_default
from hone._errors import InvalidError
from hone._graph import Graph
from hone._graph_tensor import GraphTensor
from hone._libraries import NUMPY
from hone._progress import ShowProgress, Watch
from hone._recent import Recent
from hone._tensors import Shape, Tensor, View, order_of, view_of
from hone._words import Setting, value_in, with_words, words

# Each holds a kernel for every step, so fewer are kept than for a single problem.
_MOST_RESHAPED = 128


@dataclass(frozen=True)
class Port:
    """An input, a constant or an output at the sizes of its plan. Strides count elements."""

    name: str
    uid: int
    dtype: str
    shape: Shape
    strides: Shape
    nbytes: int


@dataclass(frozen=True)
class Step:
    """One kernel, named as the last tensor that it computes. Only those that hone tunes have a `problem`."""

    name: str
    operations: str
    problem: str | None
    tag: str | None
    source: str | None
    seconds: float | None


class GraphPlan:
    """A graph with a kernel for each step. Keywords are a plan's options. Threads may call one plan at once.

    It packs a copy of the graph's arrays, and does not see what is added to the graph later. With `like`, the plan of
    another form of the same network, it has that plan's context and shares the packed constants that have equal names.
    The constants of `like` must have been set, and cannot be set again afterwards.
    """

    def __init__(
        self,
        graph: Graph,
        context: Context | None = None,
        *,
        like: "GraphPlan | None" = None,
        progress: ShowProgress = None,
        **options: Setting,
    ) -> None:
        if not isinstance(graph, Graph):
            raise TypeError(f"graph: expected a hone.Graph, not {type(graph).__name__}")
        if like is None:
            context = context_or_default(context)
            make = partial(_core.GraphPlan, context._native, graph._native, words(options))
        elif not isinstance(like, GraphPlan):
            raise TypeError(f"like: expected a hone.GraphPlan, not {type(like).__name__}")
        elif context not in (None, like.context):
            raise InvalidError("like: it belongs to another context")
        else:
            context, make = like.context, partial(_core.GraphPlan, graph._native, words(options), like._native)
        self._adopt(context, Watch(progress).run("graph", make))
        for port in self.constants:
            if port.uid in graph._arrays:
                self._set(port, graph._arrays[port.uid])

    def _adopt(self, context: Context, native: _core.GraphPlan) -> None:
        self.context, self._native = context, native
        self.inputs, self.outputs = self._ports("input"), self._ports("output")
        # An output may have the name of an input, and that name then means the input.
        self._by_name = {port.name: port for port in (*reversed(self.outputs), *self.inputs)}
        self._reshaped: Recent[tuple[tuple[int, Shape], ...], GraphPlan] = Recent(_MOST_RESHAPED)

    def _ports(self, role: str) -> tuple[Port, ...]:
        return tuple(Port(*fields) for fields in self._native.ports(role))

    def __repr__(self) -> str:
        return f"<hone.GraphPlan {self._native.description}>"

    @cached_property
    def constants(self) -> tuple[Port, ...]:
        return self._ports("constant")

    @cached_property
    def _constants_by_name(self) -> dict[str, Port]:
        return {port.name: port for port in self.constants}

    @property
    def steps(self) -> list[Step]:
        """In running order. With ranges, their problems have those."""
        return [
            Step(
                name,
                operations,
                problem or None,
                said.partition(" ")[0] or None,
                value_in(said, "source"),
                time or None,
            )
            for name, operations, problem, said, time in self._native.steps()
        ]

    @property
    def source(self) -> str:
        """That of its problems, as `Plan.source` gives it, or `mixed`."""
        return value_in(self._native.description, "source") or ""

    @property
    def seconds(self) -> float | None:
        """The sum of its problems' times, if all were measured and it has no ranges."""
        return self._native.seconds or None

    @property
    def workspace_size(self) -> int:
        return self._native.workspace_size

    @property
    def constant_size(self) -> int:
        return self._native.constant_size

    def reshape(self, sizes: str = "", /, **keys: int) -> "GraphPlan":
        """The plan for one value of each named size: `reshape(batch=4, tokens=77)`.

        It shares this plan's constants, and may outlive this plan. It times and packs nothing.
        """
        if not isinstance(sizes, str):
            raise TypeError(f"sizes: expected text such as 'tokens=77', not {type(sizes).__name__}")
        plan = GraphPlan.__new__(GraphPlan)
        plan._adopt(self.context, self._native.reshape(with_words(sizes, keys) if keys else sizes))
        return plan

    def set_constant(self, constant: GraphTensor | str, array: Tensor) -> None:
        """Packs a copy of an array of the host. It may be called again, but not while the plan executes.

        With ranges, it holds for every size, also for the plans that were reshaped before.
        """
        name = constant.name if isinstance(constant, GraphTensor) else constant
        port = self._constants_by_name.get(name)
        if port is None:
            raise InvalidError(f"{name}: the graph has no such constant")
        self._set(port, array)

    def _set(self, port: Port, array: Tensor) -> None:
        view = _fitted(view_of(port.name, array), port, "cpu", may_copy=True)
        self._native.set_constant(port.uid, view.address)

    def __call__(self, /, *inputs: Tensor | Buffer, **named: Tensor | Buffer) -> Any:
        """Takes the inputs in order or by name. Returns the one output, or a tuple of them all.

        The outputs are tensors of the first input's library, or `Buffer`s if all inputs are. An output that is given by
        name is written in place. An input whose strides differ from its port's is copied first, unless the port has
        gaps. A plan with ranges finds the sizes from the shapes, and keeps the last 128 plans that it has reshaped.
        """
        given: dict[int, View | Buffer] = {}
        written = {port.uid for port in self.outputs}
        stream = 0
        for port, tensor in self._bind(inputs, named):
            if isinstance(tensor, Buffer):
                given[port.uid] = tensor
            else:
                view = given[port.uid] = view_of(port.name, tensor, written=port.uid in written, stream=stream)
                stream = stream or view.library.stream(view.device)
        results = (self._reshaped_for(given) if self._native.has_ranges else self)._execute(given, stream)
        return results[0] if len(results) == 1 else results

    def _bind(self, inputs: tuple[Any, ...], named: dict[str, Any]) -> list[tuple[Port, Any]]:
        """The inputs in their order, and then the outputs that were given."""
        if len(inputs) > len(self.inputs):
            raise self._misuse(f"{len(inputs)} inputs were given")
        tensors = {port.uid: tensor for port, tensor in zip(self.inputs, inputs, strict=False)}
        for name, tensor in named.items():
            if name not in self._by_name:
                is_constant = any(port.name == name for port in self.constants)
                cause = (
                    "it is a constant, so give it to set_constant" if is_constant else "the graph has no such tensor"
                )
                raise self._misuse(f"{name}: {cause}")
            if self._by_name[name].uid in tensors:
                raise self._misuse(f"{name}: it is given twice")
            tensors[self._by_name[name].uid] = tensor
        for port in self.inputs:
            if port.uid not in tensors:
                raise self._misuse(f"{port.name}: it is missing")
        return [(port, tensors[port.uid]) for port in (*self.inputs, *self.outputs) if port.uid in tensors]

    def _misuse(self, cause: str) -> TypeError:
        return TypeError(f"{cause}; the plan takes {', '.join(port.name for port in self.inputs) or 'no input'}")

    def _reshaped_for(self, given: dict[int, View | Buffer]) -> "GraphPlan":
        # A buffer tells nothing, as it may be larger than its tensor.
        shapes = tuple((uid, each.shape) for uid, each in given.items() if isinstance(each, View))
        return self._reshaped.get(shapes) or self._reshaped.add(shapes, self.reshape(self._native.sizes_for(shapes)))

    def _execute(self, given: dict[int, View | Buffer], stream: int) -> tuple[Any, ...]:
        inputs = [self._checked(port, given[port.uid], may_copy=True) for port in self.inputs]
        if stream:  # Copies were made on the streams of their own libraries.
            inputs = [view_of(e.name, e.tensor, stream=stream) if isinstance(e, View) else e for e in inputs]
        like = next((each for each in inputs if isinstance(each, View)), None)
        outputs = [
            self._checked(port, given[port.uid], may_copy=False) if port.uid in given else self._new(port, like)
            for port in self.outputs
        ]
        bound = zip((*self.inputs, *self.outputs), (*inputs, *outputs), strict=True)
        addresses = tuple(
            (port.uid, (each if isinstance(each, View) else each._native).address) for port, each in bound
        )
        first = next((each for each in given.values() if isinstance(each, View)), None) if stream else None
        self.context._execute_beside(first, self._native, addresses, stream)
        for port, each in zip(self.outputs, outputs, strict=True):
            if isinstance(each, View) and port.uid in given:
                each.commit()
        return tuple(each.given if isinstance(each, View) else each for each in outputs)

    def _checked(self, port: Port, given: View | Buffer, may_copy: bool) -> View | Buffer:
        if isinstance(given, View):
            return _fitted(given, port, self.context.device, may_copy)
        self.context._require_buffer(port.name, given, port.nbytes)
        return given

    def _new(self, port: Port, like: View | None) -> View | Buffer:
        """A tensor of the library of the first input that has one."""
        if like is None and (self.inputs or self.context.device != "cpu"):
            return Buffer(self.context, port.nbytes)
        library = NUMPY if like is None else like.library
        made = view_of(port.name, library.empty(port.shape, order_of(port.strides), port.dtype, self.context.device))
        if not made.has_strides(port.strides):
            raise TypeError(f"{port.name}: it is missing, and only an output without gaps can be made")
        return made


def _fitted(view: View, port: Port, device: str, may_copy: bool) -> View:
    view.require_device(device)
    view.require_dtype(port.dtype)
    view.require_shape(port.shape)
    fitted = view.copy(order_of(port.strides)) if may_copy and not view.has_strides(port.strides) else view
    if not fitted.has_strides(port.strides):
        raise InvalidError(f"{view.name}: its strides are {view.strides} elements, expected {port.strides}, aligned")
    return fitted
