"""Compiles the graphs of an optimized model, whose gradients must be PyTorch's in every respect.

A compiled gradient cannot be differentiated again, nor be taken with respect to a value inside its graph. So hone only
computes the results. If their gradients are ever asked for, PyTorch repeats the graph to find them.
"""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch._ops import HigherOrderOperator
from torch.utils._pytree import tree_leaves

from hone._errors import UnsupportedError
from hone.torch._backend import Compiler
from hone.torch._settings import Settings


def _example_of(node: object) -> Any:
    return node.meta.get("example_value") if isinstance(node, fx.Node) else None


def _needs_gradient(node: object) -> bool:
    return any(isinstance(each, Tensor) and each.requires_grad for each in tree_leaves(_example_of(node)))


def _is_recorded(node: fx.Node) -> bool:
    """Whether autograd notes how it was computed."""
    values = [] if node.op == "placeholder" else tree_leaves(_example_of(node))
    return any(isinstance(each, Tensor) and each.grad_fn is not None for each in values)


def _is_one_function(graph: fx.Graph) -> bool:
    """Whether one node of autograd's can stand for it.

    Only one result may have a gradient, and that must depend on each input that has one. No result may alias an input
    or another result.
    """
    results: Any = graph.output_node().args[0]
    inputs = graph.find_nodes(op="placeholder")

    def storages(nodes: Sequence[Any]) -> list[int]:
        return [each.untyped_storage()._cdata for each in map(_example_of, nodes) if isinstance(each, Tensor)]

    own, reached = storages(results), set(filter(_needs_gradient, results))
    if len(reached) != 1 or len(set(own)) < len(own) or not set(own).isdisjoint(storages(inputs)):
        return False
    for node in reversed(graph.nodes):
        # What is written in place keeps its node, so a node that reads it may be the way to a result too.
        if node in reached or (_is_recorded(node) and not node.users):
            reached.update(filter(_needs_gradient, node.all_input_nodes))
    return reached.issuperset(filter(_needs_gradient, inputs))


def _without_gradients(module: fx.GraphModule) -> fx.GraphModule | None:
    """None if it would leave them off."""
    twin = fx.GraphModule(module, copy.deepcopy(module.graph))
    vars(twin).update({name: value for name, value in vars(module).items() if name not in vars(twin)})
    twin.meta.update(module.meta)  # By this and the sources, PyTorch tells which inputs are weights.
    for copied, node in zip(twin.graph.nodes, module.graph.nodes, strict=True):
        if node.op == "placeholder":
            copied._dynamo_source = node._dynamo_source
    switches = twin.graph.find_nodes(op="call_function", target=torch._C._set_grad_enabled)
    if switches and not switches[-1].args[0]:
        return None
    for node in switches:
        twin.graph.erase_node(node)
    twin.recompile()
    return twin


class _Recomputed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: tuple[fx.GraphModule, list[bool], list[Any]], *inputs: Any) -> Any:
        ctx.module, ctx.are_differentiable, results = call
        ctx.autocast = {"enabled": torch.is_autocast_enabled("cpu"), "dtype": torch.get_autocast_dtype("cpu")}
        ctx.numbers = [None if isinstance(each, Tensor) else each for each in inputs]
        ctx.save_for_backward(*(each if isinstance(each, Tensor) else None for each in inputs))
        # Were they views, as many of a graph's results are, they could not be written in place.
        results = [each.detach() if isinstance(each, Tensor) else each for each in results]
        pairs = zip(results, ctx.are_differentiable, strict=True)
        ctx.mark_non_differentiable(*(each for each, needs in pairs if isinstance(each, Tensor) and not needs))
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> Any:
        is_differentiated, needs = torch.is_grad_enabled(), ctx.needs_input_grad[1:]
        with torch.enable_grad(), torch.autocast("cpu", **ctx.autocast):
            # A view ends the search here: one input may itself depend on another, and a tensor may have hooks.
            inputs = [n if x is None else x.view_as(x) for x, n in zip(ctx.saved_tensors, ctx.numbers, strict=True)]
            results = ctx.module.forward(*inputs)
        place = ctx.are_differentiable.index(True)
        wanted = [each for each, is_needed in zip(inputs, needs, strict=True) if is_needed]
        found = iter(
            torch.autograd.grad(results[place], wanted, gradients[place], None, is_differentiated, allow_unused=True)
        )
        return None, *(next(found) if is_needed else None for is_needed in needs)


_recomputed: Any = _Recomputed.apply


def compile_for_inference(settings: Settings, module: fx.GraphModule, inputs: Sequence[Any]) -> Callable[..., Any]:
    """PyTorch runs a graph with gradients that cannot be repeated, such as one that draws random numbers."""
    graph, compiler = module.graph, Compiler(settings)
    if not any(map(_is_recorded, graph.nodes)):
        return compiler(module, inputs)
    if any(isinstance(node.target, HigherOrderOperator) for node in graph.nodes):
        # Dynamo then leaves this frame to Python, and goes on with the functions that it calls.
        raise UnsupportedError("a gradient that Dynamo has traced, as of a custom function, has no gradient itself")
    twin = _without_gradients(module) if torch.is_grad_enabled() and _is_one_function(graph) else None
    if twin is None:
        return module.forward
    with torch.no_grad():
        infer = compiler(twin, inputs)
    if not compiler.is_repeatable:
        return module.forward
    are_differentiable = list(map(_needs_gradient, tree_leaves(graph.output_node().args)))

    def run(*arguments: Any) -> Any:
        with torch.no_grad():
            results = infer(*arguments)
        # The caller may write to an argument before the gradients are taken, where PyTorch would not have needed it.
        kept = (x.clone() if isinstance(x, Tensor) and not isinstance(x, nn.Parameter) else x for x in arguments)
        return _recomputed((module, are_differentiable, results), *kept)

    return run
