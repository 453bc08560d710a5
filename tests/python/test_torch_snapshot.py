"""The result of optimize shares nothing with the model."""

import copy
import functools
import io
import threading
import types
import weakref

import pytest
import torch
from torch import nn
from torch.nn.utils import parametrize, prune
from torch_models import IMAGE, Function, assert_same, conv, inference, left_to_pytorch, optimize, residual_net

import hone
import hone.torch

__all__ = ["inference"]


def test_tied_weights_stay_tied():
    model, x = nn.Sequential(nn.Linear(8, 8), nn.Linear(8, 8)), torch.randn(2, 8)
    model[1].weight = model[0].weight
    optimized = optimize(model, x)
    for each in model, optimized:
        each[0].weight.data[1, 2] = 5
    assert_same(optimized, model, x)
    assert left_to_pytorch(optimized, x) == 0


@pytest.mark.parametrize("view", [torch.t, lambda w: w.detach().t(), lambda w: nn.Parameter(w.t())])
def test_a_view_of_a_weight_follows_the_copy(view):
    def make():
        model = Function(lambda m, x: nn.functional.linear(m.a(x), m.back), a=nn.Linear(4, 6))
        model.back = view(model.a.weight)
        return model

    with torch.enable_grad():
        model, x = make(), torch.randn(2, 4)
        optimized, state = optimize(model, x), make().state_dict()
        for each in optimized, model:
            assert not torch.equal(each.back, state["a.weight"].t())
            each.load_state_dict(state)
            each(x).square().sum().backward()
    assert_same(optimized, model, x)
    torch.testing.assert_close(optimized.a.weight.grad, model.a.weight.grad)


def test_a_write_through_a_view_reaches_the_parameter():
    def forward(m, x):
        m.head.add_(1)
        return m.a(x) + m.state

    model, x = Function(forward, a=nn.Linear(4, 4)), torch.randn(2, 4)
    model.state = nn.Parameter(torch.zeros(4), requires_grad=False)
    model.head = model.state[:2]
    optimized = optimize(model, x)
    for _ in range(2):
        assert_same(optimized, model, x)
    assert optimized.state.tolist() == model.state.tolist() and left_to_pytorch(optimized, x) == 0


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("norm", [nn.utils.weight_norm, nn.utils.spectral_norm])
def test_a_weight_that_a_hook_computes_follows_the_copy(norm):
    with torch.enable_grad():
        model, other = (nn.Sequential(norm(nn.Linear(4, 4)), nn.Linear(4, 4)).eval() for _ in range(2))
    x = torch.randn(2, 4)
    optimized = optimize(model, x)
    optimized.load_state_dict(other.state_dict())
    assert_same(optimized, other, x)


def test_a_new_type_counts():
    model = residual_net()
    optimized = optimize(model, IMAGE)
    assert_same(optimized.double(), model.double(), IMAGE.double(), tolerance=1e-12)
    assert optimized.packed_bytes == optimize(model, IMAGE.double()).packed_bytes


def test_inference_tensors_serve():
    with torch.inference_mode():
        model = residual_net()
        optimized = optimize(model, IMAGE)
        for each in model, optimized:
            each.first.weight[3, 2, 1, 0] = 50
        assert_same(optimized, model, IMAGE)
        assert left_to_pytorch(optimized, IMAGE) == 0
    optimized.load_state_dict(model.state_dict())


def test_both_models_start_from_the_state_that_the_model_had():
    def forward(m, x):
        m.a.weight.data.mul_(0.5)
        m.level = 0.5 * m.level + m.a(x) * m.calls.add_(1)
        return m.level

    model, x = Function(forward, a=nn.Linear(4, 4)), torch.randn(2, 4)
    model.level = 0.0
    model.register_buffer("calls", torch.zeros(1))
    with torch.enable_grad():
        model(x)  # Its level is now a tensor that deepcopy refuses.
    optimized = optimize(model, x)
    assert model.calls == optimized.calls == 1
    for _ in range(3):
        assert_same(optimized, model, x)


def test_functions_that_close_over_the_model_follow_the_copy():
    class Features(nn.Module):
        def __init__(self, log):
            super().__init__()
            self.a, self.b, self.kept, self.lock = conv(3), conv(), [], threading.Lock()
            self.a.weight.gain, self.activation = 2, nn.functional.relu
            self.a.register_forward_hook(lambda module, inputs, y: self.kept.append(y) or log.append(module))
            self.second = lambda x, layer=self.b: layer(x)

        def forward(self, x):
            assert self.activation is nn.functional.relu
            return self.second(self.a(x)) * self.a.weight.gain + sum(self.kept)

    log = []
    model = Features(log)
    optimized = optimize(model, IMAGE)
    assert model.kept == optimized.kept == []
    assert_same(optimized, model, IMAGE)
    assert log[-2:] == [optimized.a, model.a] and len(model.kept) == 1
    assert [each.name for each in optimized.report if each.used] == ["a", "b"]


@pytest.mark.parametrize(
    "link_to",
    [
        weakref.ref,
        lambda m: m.items.pop,
        lambda m: functools.lru_cache(lambda: m),
        lambda m: types.MethodType(lambda _: m, m),
        lambda m: functools.partial(lambda: m),
    ],
)
def test_each_kind_of_link_to_the_model_leads_to_the_copy(link_to):
    model = conv(3)
    model.items = [model]
    model.link = link_to(model)
    optimized = optimize(model, IMAGE)
    assert optimized.link() is optimized and model.link() is model


def test_parametrized_and_pruned_weights_are_not_shared():
    model = residual_net()
    parametrize.register_parametrization(model.first, "weight", nn.Tanh())
    with torch.enable_grad():
        prune.l1_unstructured(model.second, "weight", 0.5)
    optimized, expected = optimize(model, IMAGE), model(IMAGE)
    model.first.parametrizations.weight.original.zero_()
    with parametrize.cached():
        assert not torch.allclose(model(IMAGE), expected, atol=1e-3)
        torch.testing.assert_close(optimized(IMAGE), expected)
    parametrize.remove_parametrizations(model.first, "weight")
    torch.testing.assert_close(optimized(IMAGE), expected)


def test_a_model_of_which_no_separate_copy_can_be_made_is_refused():
    model = residual_net()
    model.link = eval("lambda: stem", {"stem": model.stem})
    with pytest.raises(hone.UnsupportedError, match="^model: .* still refer to the original's model.stem"):
        optimize(model, IMAGE)
    with pytest.raises(hone.InvalidError, match="^model: it has lazy modules"):
        optimize(nn.LazyLinear(4), IMAGE)
    model.link = (each for each in "ab")
    with pytest.raises(hone.UnsupportedError, match="^model: .* cannot be copied: .*generator"):
        optimize(model, IMAGE)


def saved_and_loaded(model):
    file = io.BytesIO()
    torch.save(model, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, saved_and_loaded, lambda model: optimize(model, IMAGE)])
def test_the_result_can_be_copied_saved_and_optimized_again(duplicate):
    model = nn.Sequential(conv(3), nn.Sequential(nn.ReLU(), nn.Linear(12, 5)))
    optimized = optimize(model, IMAGE)
    twin = duplicate(optimized)
    assert_same(twin, model, IMAGE)
    assert left_to_pytorch(twin, IMAGE) == left_to_pytorch(twin[1], IMAGE) == 0
    twin[1][1].weight.data.zero_()
    torch.testing.assert_close(twin(IMAGE)[0, 0, 0], model[1][1].bias)
    assert_same(optimized, model, IMAGE)


def test_a_parametrized_result_can_be_copied():
    model, x = nn.utils.parametrizations.weight_norm(nn.Linear(4, 4)), torch.randn(2, 4)
    for each in model, nn.Sequential(model):
        twin = copy.deepcopy(optimize(each, x))
        assert_same(twin, each, x)
        assert left_to_pytorch(twin, x) == 0


def test_a_loaded_result_keeps_its_store(tmp_path):
    model, context = conv(3), hone.torch.context(db=tmp_path / "plans.db")
    optimize(model, IMAGE, context=context, mode="tune", max_plans=2)
    assert left_to_pytorch(saved_and_loaded(optimize(model, IMAGE, context=context, mode="frozen")), IMAGE) == 0


def test_a_shallow_copy_of_a_layer_follows_its_own_attributes():
    model = conv(3)
    optimized = optimize(model, IMAGE)
    twin, expected = copy.copy(optimized), copy.copy(model)
    twin.padding = expected.padding = (2, 0)
    assert twin.weight is optimized.weight
    assert_same(twin, expected, IMAGE)
    assert_same(optimized, model, IMAGE)
    assert left_to_pytorch(optimized, IMAGE) == 0
