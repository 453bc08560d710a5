"""Gradients, transforms and tracers see an optimized model as they see the model."""

import pytest
import torch
from torch import nn
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode
from torch_models import IMAGE, Function, assert_same, inference, left_to_pytorch, optimize, packings, residual_net

import hone.torch

__all__ = ["inference", "packings"]


@pytest.mark.parametrize("training", [False, True])
def test_the_parameters_get_their_gradients(training):
    model = residual_net()
    optimized = optimize(model, IMAGE)
    with torch.enable_grad():
        optimized.train(training)(IMAGE).square().sum().backward()
        assert all(each.grad is None for each in model.parameters())
        model.train(training)(IMAGE).square().sum().backward()
        assert left_to_pytorch(optimized, IMAGE) == (4 if training else 0)
    assert_close(*([p.grad for p in each.parameters()] for each in (optimized, model)), atol=1e-4, rtol=1e-3)


def test_gradients_of_a_layer_that_is_called_twice():
    model = Function(lambda m, x: m.a(m.a(x).tanh()), a=nn.Conv1d(2, 2, 2)).double()
    x = torch.randn(1, 2, 4, dtype=torch.float64, requires_grad=True)
    optimized = optimize(model, x)
    with torch.enable_grad():
        assert left_to_pytorch(optimized, x) == 0
        # The checks vary the parameters through their `.data`.
        assert gradcheck(lambda x, *_: optimized(x), (x, *optimized.parameters()))
        assert gradgradcheck(lambda x, *_: optimized(x), (x, *optimized.parameters()))


def test_the_input_of_a_frozen_layer_may_be_written_in_place():
    def forward(m, x):
        h = 2 * x
        h += m.a(h)
        return h.square().sum()

    model, x = Function(forward, a=nn.Linear(4, 4)).requires_grad_(False), torch.randn(2, 4, requires_grad=True)
    optimized = optimize(model, x)
    with torch.enable_grad():
        assert left_to_pytorch(optimized, x) == 0
        assert_close(*(torch.autograd.grad(each(x), x) for each in (optimized, model)))


def test_a_gradient_inside_forward():
    @torch.enable_grad()
    def force(m, x):
        x = x.detach().requires_grad_()
        return torch.autograd.grad((m.a(x).tanh() + x * x).sum(), x)[0]

    model, x = Function(force, a=nn.Linear(8, 8)), torch.randn(4, 8)
    assert_same(optimize(model, x), model, x)


def jit_traced(model, x):
    if not hasattr(torch.jit, "trace"):
        pytest.skip("this PyTorch has no TorchScript")
    return torch.jit.trace(model, x)


def tangent(model, x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(model(forward_ad.make_dual(x, x + 1))).tangent


def flops(model, x):
    with FlopCounterMode(display=False) as counter:
        model(x)
    return counter.get_total_flops()


def hooked(model, x):
    with nn.modules.module.register_module_forward_hook(lambda module, inputs, y: y + 1):
        return model(x)


def with_other_weights(model, x):
    return torch.func.functional_call(model, {name: 2 * each for name, each in model.named_parameters()}, x)


class Halving(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        result = super().__torch_function__(function, types, args, kwargs)
        return result / 2 if function is torch.conv2d else result


@pytest.mark.parametrize(
    "use",
    [
        tangent,
        flops,
        hooked,
        with_other_weights,
        lambda m, x: m(x.as_subclass(Halving)).as_subclass(torch.Tensor),
        lambda m, x: torch.autocast("cpu")(m)(x),
        lambda m, x: torch.vmap(m)(torch.stack([x, -x])),
        lambda m, x: torch.func.grad(lambda x: m(x).sum())(x),
        lambda m, x: make_fx(m)(x)(-x),
        lambda m, x: make_fx(m, pre_dispatch=True)(x)(-x),
        lambda m, x: torch.fx.symbolic_trace(nn.Sequential(m.stem))(x),
        lambda m, x: jit_traced(m, x)(-x),
        lambda m, x: torch.export.export(m, (x,)).module()(-x),
        lambda m, x: torch.compile(m, backend="eager", fullgraph=True)(x),
    ],
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_transforms_modes_and_tracers(use):
    model = residual_net()
    optimized = optimize(model, IMAGE)
    assert_close(use(optimized, IMAGE), use(model, IMAGE), atol=1e-4, rtol=1e-4)
    assert left_to_pytorch(optimized, IMAGE) == 0


@pytest.mark.parametrize("wrap", [lambda model: model, nn.Sequential])
def test_the_result_runs_on_hone_under_another_backend(wrap):
    model = residual_net()
    again = torch.compile(wrap(optimize(model, IMAGE)), backend="eager")
    assert_same(again, model, IMAGE)
    assert left_to_pytorch(again, IMAGE) == 0


def test_a_gradient_with_respect_to_what_a_hook_has_kept():
    def relevance(model):
        kept = []
        model.first.register_forward_hook(lambda module, inputs, y: kept.append(y))
        return torch.autograd.grad(model(IMAGE)[0, 1], kept)

    model = residual_net()
    optimized = optimize(model, IMAGE)
    with torch.enable_grad():
        assert_close(relevance(optimized), relevance(model), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    "function",
    [
        lambda m, x: nn.functional.dropout(m.a(x)),
        lambda m, x: m.a(x) * m.a.bias.data.add_(1),
        lambda m, x: m.a(x) * torch.no_grad()(m.a)(x),
        lambda m, x: m.a(x[None]),
    ],
)
def test_gradients_of_graphs_that_are_awkward_to_repeat(function):
    def gradient(model):
        torch.manual_seed(2)
        return torch.autograd.grad(model(x).mul_(2).square().sum(), model.a.weight)

    model, x = Function(function, a=nn.Linear(4, 4)), torch.randn(3, 4)
    optimized = optimize(model, x)
    with torch.enable_grad():
        assert_close(gradient(optimized), gradient(model))


def test_calls_with_gradients_use_the_packed_weights(packings):
    optimized = optimize(residual_net(), IMAGE)
    with torch.enable_grad():
        assert left_to_pytorch(optimized, IMAGE) == 0
    assert [each.weights for each in packings] == [11, 11] and packings[1].bytes < packings[0].bytes / 20


def test_second_derivatives_through_a_custom_function():
    class Cube(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x**3

        @staticmethod
        def backward(ctx, gradient):
            return gradient * 3 * ctx.saved_tensors[0] ** 2

    def curvature(model):
        (slope,) = torch.autograd.grad(model(x).sum(), x, create_graph=True)
        return torch.autograd.grad(slope.sum(), x)

    model = Function(lambda m, x: Cube.apply(m.a(x)) + x * x, a=nn.Linear(4, 4))
    optimized = optimize(model, x := torch.randn(3, 4, requires_grad=True))
    with torch.enable_grad():
        assert_close(curvature(optimized), curvature(model))
    assert left_to_pytorch(optimized, x) == 0


@pytest.mark.parametrize("second", [lambda y: y, torch.Tensor.detach])
def test_results_that_are_independent_have_independent_gradients(second):
    model, x = Function(lambda m, x: (m.a(x), second(m.b(x))), a=nn.Linear(4, 4), b=nn.Linear(4, 4)), torch.randn(3, 4)
    optimized = optimize(model, x)
    for each in optimized, model:
        each.b.weight.register_hook(torch.neg)
        with torch.enable_grad():
            for y in each(x):
                if y.requires_grad:
                    y.sum().backward()
    assert_close(*([weight.grad for weight in each.parameters()] for each in (optimized, model)))


def test_a_compiled_model_is_taken_and_left_as_it_is():
    model = residual_net()
    children = dict(model.named_modules())
    optimized = optimize(torch.compile(model, backend="eager"), IMAGE)
    assert dict(model.named_modules()) == children
    assert_same(optimized, model, IMAGE)
    assert left_to_pytorch(optimized, IMAGE) == 0


@pytest.mark.parametrize("convert", [jit_traced, lambda m, x: torch.ao.quantization.quantize_dynamic(m)])
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_a_model_in_which_hone_can_take_nothing_is_copied_with_a_warning(convert):
    x = torch.randn(2, 8)
    model = convert(nn.Sequential(nn.Linear(8, 8), nn.ReLU()).eval(), x)
    with pytest.warns(UserWarning, match="reaches no convolution or product"):
        optimized = hone.torch.optimize(model, x)
    assert_same(optimized, model, x, tolerance=0)


@pytest.mark.parametrize(
    "convert", [lambda m, x: torch.export.export(m, (x,)).module(), lambda m, x: torch.fx.symbolic_trace(m)]
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_a_model_that_is_a_graph_is_taken(convert):
    x = torch.randn(2, 8)
    model = convert(nn.Sequential(nn.Linear(8, 8), nn.ReLU()).eval(), x)
    optimized = hone.torch.optimize(model, x, race=False, mode="heuristic")
    assert_same(optimized, model, x)
    assert left_to_pytorch(optimized, x) == 0
