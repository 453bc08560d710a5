"""The result of optimize shares nothing with the model, and sees every edit of its own."""

import copy
import functools
import pickle
import threading
import types
import weakref

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils import parametrize, prune
from torch_models import IMAGE, Function, assert_same, conv, inference, left_to_pytorch, optimize, residual_net

import hone

__all__ = ["inference"]


def fused_step(model):
    model.first.weight.grad = torch.ones(32, 32, 3, 3)
    torch.optim.SGD(model.parameters(), 0.1, fused=True).step()


def swap_memory(model):
    model.first.weight.data, model.second.weight.data = model.second.weight.data, model.first.weight.data


EDITS = [
    lambda m: m.first.weight[3, 2, 1, 0].add_(50),
    lambda m: m.first.weight.data[3, 2, 1, 0].add_(50),
    lambda m: m.first.weight.detach().numpy()[3, 2].fill(5),
    lambda m: m.head.bias.data[3].add_(1),
    lambda m: m.norm.running_mean.data[3].sub_(1),
    lambda m: setattr(m.first.weight, "data", torch.randn(32, 32, 3, 3)),
    lambda m: setattr(m.first.weight, "data", m.first.weight.data.transpose(0, 1)),
    lambda m: setattr(m.first, "weight", nn.Parameter(torch.randn(32, 32, 3, 3))),
    lambda m: setattr(m.second, "bias", nn.Parameter(torch.randn(32))),
    lambda m: setattr(m.second, "weight", m.first.weight),
    lambda m: setattr(m.stem, "padding", [3, 0]),
    lambda m: setattr(m.stem, "stride", 2),
    lambda m: setattr(m.stem, "dilation", (2,)),
    lambda m: setattr(m.norm, "eps", 1.0),
    lambda m: m.load_state_dict(residual_net().state_dict()),
    lambda m: m.load_state_dict(residual_net().state_dict(), assign=True),
    lambda m: m.first.register_forward_hook(lambda module, inputs, y: y - 1),
    lambda m: (m.train(), m(IMAGE), m.eval()),
    fused_step,
    swap_memory,
]
EDITS_THAT_LEAVE_A_LAYER_TO_PYTORCH = [
    lambda m: setattr(m.stem, "padding_mode", "reflect"),
    lambda m: setattr(m, "head", nn.Linear(32, 5)),
    lambda m: setattr(m.first.weight, "data", torch.from_numpy(np.ones((32, 32, 3, 3), np.float32))),
    lambda m: m.first.weight.share_memory_().mul_(2),
    lambda m: prune.l1_unstructured(m.first, "weight", 0.5),
    lambda m: parametrize.register_parametrization(m.first, "weight", nn.ReLU()),
]


@pytest.mark.parametrize("edit", EDITS + EDITS_THAT_LEAVE_A_LAYER_TO_PYTORCH)
def test_an_edit_counts_where_it_is_made_and_only_there(edit):
    model = residual_net()
    optimized = optimize(model, IMAGE)
    before = optimized(IMAGE)
    torch.manual_seed(2), edit(model)
    assert torch.equal(optimized(IMAGE), before)
    edited = model(IMAGE)
    assert not torch.allclose(edited, before, atol=3e-4)
    torch.manual_seed(2), edit(optimized)
    assert torch.equal(model(IMAGE), edited)
    assert_same(optimized, model, IMAGE)
    assert left_to_pytorch(optimized, IMAGE) == (edit not in EDITS)


@pytest.mark.parametrize("export", [torch.Tensor.numpy, np.from_dlpack])
def test_an_array_that_is_kept_may_write_at_any_time(export):
    model, x = nn.Linear(64, 64).requires_grad_(False), torch.ones(2, 64)
    optimized = optimize(model, x)
    array = export(optimized.weight)
    for value in range(3):
        array[5, 7] = model.weight[5, 7] = value
        assert_same(optimized, model, x)
    del array
    assert left_to_pytorch(optimized, x) == 0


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
    assert left_to_pytorch(optimized, IMAGE) == 0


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


def test_the_result_can_be_copied_and_optimized_again_but_not_pickled():
    model = residual_net()
    optimized = optimize(model, IMAGE)
    for twin in copy.deepcopy(optimized), optimize(optimized, IMAGE):
        assert_same(twin, model, IMAGE)
        twin.head.weight.data.zero_()
        torch.testing.assert_close(twin(IMAGE)[0], model.head.bias)
        assert left_to_pytorch(twin, IMAGE) == 0 and twin.packed_bytes == optimized.packed_bytes
    assert_same(optimized, model, IMAGE)
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(optimize(conv(3), IMAGE))


def test_a_shallow_copy_of_a_layer_follows_its_own_attributes():
    model = conv(3)
    optimized = optimize(model, IMAGE)
    twin, expected = copy.copy(optimized), copy.copy(model)
    twin.padding = expected.padding = (2, 0)
    assert twin.weight is optimized.weight
    assert_same(twin, expected, IMAGE)
    assert_same(optimized, model, IMAGE)
    assert left_to_pytorch(optimized, IMAGE) == 0
