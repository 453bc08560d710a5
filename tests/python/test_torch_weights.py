"""Every edit of a weight is seen, and weights are packed only where that pays."""

import collections
import copy
import gc

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.utils import parametrize, prune
from torch_models import (
    IMAGE,
    Function,
    assert_same,
    compiled,
    inference,
    left_to_pytorch,
    optimize,
    packings,
    residual_net,
)

from hone.torch import _region

__all__ = ["inference", "packings"]

X = torch.ones(2, 64)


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
    lambda m: (m.train(), m(IMAGE), m.eval()),
    fused_step,
    swap_memory,
    lambda m: setattr(m.stem, "padding_mode", "reflect"),
    lambda m: setattr(m, "head", nn.Linear(32, 5)),
    lambda m: setattr(m.first.weight, "data", torch.from_numpy(np.ones((32, 32, 3, 3), np.float32))),
    lambda m: m.first.weight.share_memory_().mul_(2),
    lambda m: prune.l1_unstructured(m.first, "weight", 0.5),
    lambda m: parametrize.register_parametrization(m.first, "weight", nn.ReLU()),
]


def hooked(layer):
    layer.register_forward_hook(lambda module, inputs, y: y - 1)
    return layer


# Dynamo by itself does not notice these.
HOOKS = [
    lambda m: (setattr(m.first, "_forward_hooks", collections.OrderedDict()), hooked(m.first)),
    lambda m: hooked(m.first),
    lambda m: setattr(m, "head", hooked(copy.deepcopy(m.head))),
]


@pytest.mark.parametrize("edit", EDITS)
def test_a_compiled_model_sees_an_edit(edit):
    model = residual_net()
    fast = compiled(model)
    before = fast(IMAGE)
    edit(model)
    edited = fast(IMAGE)
    assert not torch.allclose(edited, before, atol=3e-4)
    torch.testing.assert_close(edited, model(IMAGE), atol=1e-4, rtol=1e-4)
    assert left_to_pytorch(fast, IMAGE) == 0


@pytest.mark.parametrize("edit", EDITS[::3] + HOOKS)
def test_an_edit_of_an_optimized_model_counts_where_it_is_made_and_only_there(edit):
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
    assert left_to_pytorch(optimized, IMAGE) == 0


def test_weights_are_packed_once_and_stay_where_they_are(packings):
    model = residual_net()
    address, fast = model.first.weight.data_ptr(), compiled(model)
    for _ in range(20):
        assert_same(fast, model, IMAGE)
    assert [each.weights for each in packings] == [11] and model.first.weight.data_ptr() == address


def test_an_edit_is_seen_by_all_graphs_that_have_packed_the_weight():
    model = nn.Linear(64, 64)
    first, second = compiled(lambda x: model(x) + 1), compiled(lambda x: model(x) * 2)
    for value in range(3):
        model.weight.data[5, 7] = value
        for _ in range(4):
            torch.testing.assert_close((first(X), second(X)), (model(X) + 1, model(X) * 2))


@pytest.mark.parametrize("export", [torch.Tensor.numpy, np.from_dlpack])
@pytest.mark.parametrize("is_packed_first", [False, True])
def test_an_array_that_is_kept_may_write_at_any_time(export, is_packed_first, packings):
    model = nn.Linear(64, 64).requires_grad_(False)
    fast = compiled(model)
    for _ in range(5 * is_packed_first):
        fast(X)
    array = export(model.weight)
    for value in range(30):
        array[5, 7] = value
        assert_same(fast, model, X)
    assert packings[-1].weights == 1 and left_to_pytorch(fast, X) == 0
    del array
    for _ in range(64):
        fast(X)
    assert packings[-1].weights == 2


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_weight_that_keeps_changing_is_not_packed_each_time(packings, is_replaced):
    model = nn.Linear(64, 64)
    fast = compiled(model)
    for _ in range(100):
        model.weight.data = model.weight.data + 1 / 64 if is_replaced else model.weight.data.add_(1 / 64)
        assert_same(fast, model, X)
    assert len(packings) < 10
    for _ in range(150):
        fast(X)
    assert packings[-1].weights == 2


def test_a_weight_at_the_address_that_another_has_left(monkeypatch):
    monkeypatch.setattr(_region, "address_of", lambda weight: 0)  # As if the allocator had given each the same.
    fast, models = compiled(lambda model, x: model(x)), [nn.Linear(64, 64, bias=False) for _ in range(3)]
    for model in models:
        torch.testing.assert_close(fast(model, X), model(X))


@pytest.mark.parametrize("rows", [8, 1024])
def test_a_buffer_may_be_written_and_resized(rows):
    model = Function(lambda m, x: x @ m.bank.T)
    model.register_buffer("bank", torch.randn(rows, 64))
    fast = compiled(model)
    for edit in lambda bank: bank, torch.Tensor.normal_, lambda bank: bank.resize_(2 * rows, 64).normal_():
        edit(model.bank)
        for _ in range(4):
            assert_same(fast, model, X)


def test_a_frozen_weight_may_be_resized():
    model = nn.Linear(64, 64)
    compiled(model, freezing=True)(X)
    model.weight.untyped_storage().resize_(0)
    model.weight.untyped_storage().resize_(model.weight.nbytes)
    assert model.weight.fill_(1).sum() == 64 * 64


def test_inductors_freezing_is_not_about_an_optimized_model():
    with torch._inductor.config.patch(freezing=True):
        optimized = optimize(nn.Linear(64, 64, bias=False), X)
        optimized(X), optimized.weight.data.zero_()
        assert not optimized(X).any()


def test_modules_of_one_class_share_a_graph_and_keep_their_own_weights(packings):
    models = [nn.Linear(64, 64) for _ in range(3)]
    fast = compiled(lambda model, x: model(x), dynamic=False)
    for model in models * 3:
        torch.testing.assert_close(fast(model, X), model(X))
    assert len(packings) == 3
    del model, models[0]
    gc.collect()
    assert [each.plan() is not None for each in packings] == [False, True, True]


@pytest.mark.parametrize("by_inductor", [False, True])
def test_only_freezing_packs_a_weight_whose_edits_cannot_be_seen(packings, by_inductor):
    model, array = nn.Linear(64, 64, bias=False), np.ones((64, 64), np.float32)
    model.weight.data = torch.from_numpy(array)
    assert_same(compiled(model), model, X)
    for value in 2, 3:
        array[5, 7] = value
        torch.compiler.reset()
        with torch._inductor.config.patch(freezing=by_inductor):
            assert_same(compiled(model, freezing=not by_inductor), model, X)
    assert [each.weights for each in packings] == [0, 1, 1]


def test_what_depends_on_weights_alone_is_computed_once():
    def forward(m, x):
        weight = m.a.weight.cumsum(0)
        for _ in range(40):  # There are 2 ** 40 paths through this.
            weight = (weight + weight) / 2
        return x @ weight

    model = Function(forward, a=nn.Linear(64, 64))
    fast = compiled(model)
    for _ in range(2):
        model.a.weight.data.mul_(2)
        for _ in range(4):
            assert_same(fast, model, X)
        with torch.profiler.profile() as profile:
            fast(X)
        assert "aten::cumsum" not in {event.name for event in profile.events()}
