"""A region's plan, with one state of its weights packed into it."""

import weakref
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch import Tensor

from hone._errors import Error, UnsupportedError
from hone._graph_plan import GraphPlan
from hone._log import inform
from hone._recent import Recent
from hone._tensors import Shape, dense_strides, lie_alike, order_of
from hone.torch._body import Body
from hone.torch._copier import with_strides
from hone.torch._seal import Seal, Seals, address_of
from hone.torch._settings import Settings
from hone.torch._traced import traced

_MOST_SIZES = 256  # One that was dropped is made again without packing.
# By the name of a constant. Dynamo compiles a model again for other shapes, and those graphs share what is packed.
_packers: weakref.WeakValueDictionary[str, "Packing"] = weakref.WeakValueDictionary()

_Layout: TypeAlias = tuple[Shape, Shape, torch.dtype]  # With the shape and the strides.


def _fitted(x: Tensor, layout: _Layout) -> Tensor:
    """hone is given only an address, so it must not rely on PyTorch's tracer having been right about the rest."""
    shape, strides, dtype = layout
    can_be_copied = x.stride() == strides or lie_alike(shape, strides, dense_strides(shape, order_of(strides)))
    if x.shape != shape or x.dtype is not dtype or not x.is_cpu or not can_be_copied:
        raise UnsupportedError(f"a tensor of {x.dtype} and the shape {tuple(x.shape)} is not what PyTorch has traced")
    return with_strides(x, strides)


@dataclass(frozen=True, slots=True)
class _Sized:
    plan: GraphPlan
    inputs: list[_Layout]
    outputs: list[_Layout]


class Draft:
    """The graph of a region in which the weights that have `names` are constants, and the others are inputs."""

    def __init__(self, body: Body, inputs: Sequence[Tensor], names: Mapping[int, str]) -> None:
        is_packed = {node: all(place in names for place in body.weights_of(node)) for node in body.constants}
        self.live = [node for node in body.constants if not is_packed[node]]
        self.packed = body.names_of([node for node in body.constants if is_packed[node]], names)
        orders = {node: order_of(x.stride()) for node, x in zip(body.inputs, inputs, strict=True)}
        self.bound = orders | {node: list(traced(node).order) for node in self.live}
        self.graph = body.translate(self.bound, self.packed)


class Packing:
    """`seals` has those of the weights that are packed, by their places. `discard` is called when one is broken."""

    def __init__(
        self,
        body: Body,
        settings: Settings,
        options: Mapping[str, Any],
        inputs: Sequence[Tensor],
        weights: Sequence[Tensor],
        seals: Mapping[int, Seal],
        discard: Callable[[], None],
    ) -> None:
        self.seals, self.discard, self.calls = Seals(seals, weights), discard, 0
        self._body, self._context = body, settings.context
        self._sized = Recent[tuple[int, ...], _Sized | None](_MOST_SIZES)
        draft = Draft(body, inputs, {place: self._name_of(weights[place], seal) for place, seal in seals.items()})
        self._bound, self._compute_live = list(draft.bound), body.computing(draft.live)

        shared = Counter[Packing]()
        for node, name in draft.packed.items():
            if (packer := _packers.get(name)) is not None:
                shared[packer] += traced(node).count
        like = max(shared, key=shared.__getitem__).plan if shared else None
        self.plan: GraphPlan = GraphPlan(draft.graph, self._context, like=like, **options)
        self._set_constants(draft, weights)
        self.bytes = self.plan.constant_size
        for name in draft.packed.values():
            _packers.setdefault(name, self)
        self.seals.renew(weights)
        for seal in seals.values():
            seal.dependents.add(self)
        settings.shared.packings.add(self)
        settings.shared.count_packed_bytes()

    def _name_of(self, weight: Tensor, seal: Seal) -> str:
        layout = weight.storage_offset(), weight.shape, weight.stride(), weight.dtype
        return f"{id(self._context)} {seal.name} {layout}"

    def _set_constants(self, draft: Draft, weights: Sequence[Tensor]) -> None:
        ports = {port.name: port for port in self.plan.constants}
        values = self._body.computing([*draft.packed])(*weights)
        for (node, name), value in zip(draft.packed.items(), values, strict=True):
            if port := ports.pop(name, None):
                dense = _fitted(value, (port.shape, port.strides, traced(node).dtype))
                self.plan._native.set_constant(port.uid, address_of(dense))

    def run(self, sizes: tuple[int, ...], inputs: Sequence[Tensor], weights: Sequence[Tensor]) -> list[Tensor] | None:
        """None if hone has no plan for these sizes."""
        self.calls += 1
        try:
            sized = self._sized[sizes]
        except KeyError:
            sized = self._sized.add(sizes, self._reshaped(dict(zip(self._body.symbols, sizes, strict=True))))
        if sized is None:
            return None
        if len(self._bound) > len(inputs):
            inputs = (*inputs, *self._compute_live(*weights))
        tensors = list(map(_fitted, inputs, sized.inputs))
        outputs = [
            torch.empty_strided(shape, strides, dtype=dtype, device="cpu") for shape, strides, dtype in sized.outputs
        ]
        self._context._execute(sized.plan._native, tuple(enumerate(map(address_of, tensors + outputs), 1)))
        return outputs

    def _reshaped(self, sizes: dict[str, int]) -> _Sized | None:
        try:
            plan = self.plan.reshape(**sizes) if sizes else self.plan
            ports = sorted((*plan.inputs, *plan.outputs), key=lambda port: port.uid)
            outputs = [(*self._body.layout_of(node, sizes), traced(node).dtype) for node in self._body.outputs]
            for port, (shape, strides, _) in zip(ports[len(self._bound) :], outputs, strict=True):
                if shape != port.shape or not lie_alike(shape, strides, port.strides):
                    raise UnsupportedError(f"{port.name} would not lie in memory as PyTorch's does")
        except Error as error:
            inform(f"left to PyTorch: a region at the sizes {sizes}: {error}")
            return None
        inputs = [
            (port.shape, port.strides, traced(node).dtype) for node, port in zip(self._bound, ports, strict=False)
        ]
        return _Sized(plan, inputs, outputs)
