"""Compiles the graphs of an optimized model, whose gradients must be PyTorch's in every respect.

A compiled gradient cannot be differentiated again, nor be taken with respect to a value inside its graph. So hone only
computes the results. If their gradients are ever asked for, PyTorch repeats the graph to find them.
"""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.utils._pytree import tree_leaves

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


def _has_separate_results(graph: fx.Graph) -> bool:
    """Whether no result aliases an input or another result, and none with a gradient is the way to another."""
    results: Any = graph.output_node().args[0]

    def storages(nodes: Sequence[Any]) -> list[int]:
        return [each.untyped_storage()._cdata for each in map(_example_of, nodes) if isinstance(each, Tensor)]

    own = storages(results)
    is_aliased = len(set(own)) < len(own) or not set(own).isdisjoint(storages(graph.find_nodes(op="placeholder")))
    return not is_aliased and not any(len(node.users) > 1 for node in results if _needs_gradient(node))


def _without_gradients(module: fx.GraphModule) -> fx.GraphModule | None:
    """None if it would leave them off."""
    twin = fx.GraphModule(module, copy.deepcopy(module.graph))
    vars(twin).update({name: value for name, value in vars(module).items() if name not in vars(twin)})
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
        ctx.module, are_differentiable, results = call
        ctx.autocast = {"enabled": torch.is_autocast_enabled("cpu"), "dtype": torch.get_autocast_dtype("cpu")}
        ctx.numbers = [None if isinstance(each, Tensor) else each for each in inputs]
        ctx.save_for_backward(*(each if isinstance(each, Tensor) else None for each in inputs))
        ctx.set_materialize_grads(False)
        # Were they views, as many of a graph's results are, they could not be written in place.
        results = [each.detach() if isinstance(each, Tensor) else each for each in results]
        pairs = zip(results, are_differentiable, strict=True)
        ctx.mark_non_differentiable(*(each for each, needs in pairs if isinstance(each, Tensor) and not needs))
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> Any:
        is_differentiated, needs = torch.is_grad_enabled(), ctx.needs_input_grad[1:]
        with torch.enable_grad(), torch.autocast("cpu", **ctx.autocast):
            # A view ends the search here: one input may itself depend on another, and a tensor may have hooks.
            inputs = [n if x is None else x.view_as(x) for x, n in zip(ctx.saved_tensors, ctx.numbers, strict=True)]
            results = ctx.module.forward(*inputs)
        pairs = [(y, gradient) for y, gradient in zip(results, gradients, strict=True) if gradient is not None]
        if not pairs:
            return (None,) * len(ctx.needs_input_grad)
        wanted = [each for each, is_needed in zip(inputs, needs, strict=True) if is_needed]
        outputs, given = zip(*pairs, strict=True)
        found = iter(torch.autograd.grad(outputs, wanted, given, create_graph=is_differentiated, allow_unused=True))
        return None, *(next(found) if is_needed else None for is_needed in needs)


_recomputed: Any = _Recomputed.apply


def compile_for_inference(settings: Settings, module: fx.GraphModule, inputs: Sequence[Any]) -> Callable[..., Any]:
    """PyTorch runs a graph with gradients that cannot be repeated, such as one that draws random numbers."""
    graph, compiler = module.graph, Compiler(settings)
    if not any(map(_is_recorded, graph.nodes)):
        return compiler(module, inputs)
    twin = _without_gradients(module) if torch.is_grad_enabled() and _has_separate_results(graph) else None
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
