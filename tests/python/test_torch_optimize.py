"""What optimize computes, and on which layers."""

import collections
import gc
import re
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import timm
import torch
from torch import nn
from torch_models import (
    IMAGE,
    Function,
    assert_same,
    conv,
    inference,
    left_to_pytorch,
    optimize,
    packings,
    residual_net,
)

import hone
import hone.torch
from hone.torch import _packing, _trial

__all__ = ["inference", "packings"]


def test_every_layer_runs_on_hone():
    model = residual_net()
    optimized = optimize(model, IMAGE, mode="tune", max_plans=2)
    assert [each.name for each in optimized.report if each.used] == ["stem", "first", "second", "head"]
    assert optimized.packed_bytes > 0
    assert_same(optimized, model, IMAGE)
    assert (left_to_pytorch(optimized, IMAGE), left_to_pytorch(model, IMAGE)) == (0, 4)
    with torch.device("cpu"):
        assert left_to_pytorch(optimized, IMAGE) == 0


@pytest.mark.parametrize(
    ("layers", "shape"),
    [
        (lambda: [nn.Conv1d(4, 6, 4, padding="same", dilation=3), nn.Conv1d(6, 2, 2, padding="valid")], (2, 4, 11)),
        (lambda: [nn.Conv2d(4, 4, (3, 1), (2, 1), (1, 0), groups=4), nn.ReLU6(), nn.Conv2d(4, 3, 1)], (2, 4, 9, 8)),
        (lambda: [nn.Conv3d(2, 4, 2), nn.BatchNorm3d(4, affine=False), nn.Dropout(), nn.GELU()], (1, 2, 4, 5, 3)),
        (lambda: [nn.ConvTranspose2d(4, 6, 3, 2, 1, 1, groups=2), nn.BatchNorm2d(6), nn.ReLU(True)], (2, 4, 5, 4)),
        (lambda: [nn.ConvTranspose1d(4, 6, 2, 2, 0, 1, dilation=2)], (1, 4, 5)),
        (lambda: [nn.Linear(7, 5, bias=False), nn.GELU(), nn.Linear(5, 2)], (2, 3, 7)),
    ],
)
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.float64, 1e-12), (torch.bfloat16, 0.05)]
)
@pytest.mark.filterwarnings("ignore:Using padding")
def test_each_kind_of_layer_gives_pytorchs_values_and_strides(layers, shape, dtype, tolerance):
    model, x = nn.Sequential(*layers()).to(dtype), torch.randn(shape, dtype=dtype)
    optimized = optimize(model, x)
    channels_last = x.movedim(1, -1).contiguous().movedim(-1, 1)
    for each in x, channels_last, x.repeat_interleave(2, -1)[..., ::2], x[:1].expand(shape):
        assert_same(optimized, model, each, tolerance=tolerance)
        assert left_to_pytorch(optimized, each) == 0


@pytest.mark.parametrize(
    "function",
    [
        lambda m, x: (y := m.a(x), y[0], m.b(x) + y)[1:],
        lambda m, x: (y := m.a(x), y.view(1, -1).masked_fill_(x.view(1, -1) > 0.5, 0), y)[2],
        lambda m, x: m.a(x.transpose(2, 3)).view(1, -1),
        lambda m, x: m.a(input=x) if x.sum() > 0 else m.b(x).view(-1),
        lambda m, x: m.a(x) * m.a.weight.sum(),
        lambda m, x: (m.a(x), m.b(torch.complex(x, x).conj().imag)),
        lambda m, x: (m.a(x), torch.autocast("cpu")(m.b)(x)),
        lambda m, x: (m.a(x), m.up(x), m.up(x, output_size=(14, 14))),
        lambda m, x: collections.OrderedDict(y=m.a(x)),
    ],
)
def test_awkward_models_keep_their_meaning(function):
    model, x = Function(function, a=conv(), b=conv(), up=nn.ConvTranspose2d(8, 2, 3, 2)), torch.rand(1, 8, 6, 6)
    optimized = optimize(model, x)
    assert optimized.packed_bytes > 0 and type(optimized(x)) is type(model(x))
    for each in x, -x:
        assert_same(optimized, model, each)


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested")
def test_other_kinds_of_tensor_go_to_pytorch():
    model, x = nn.Linear(8, 8), torch.randn(4, 8)
    optimized = optimize(model, x)
    for each in x.to_sparse(), x.to_mkldnn(), torch._neg_view(x):
        torch.testing.assert_close(optimized(each).to_dense(), model(each).to_dense())
    nested = torch.nested.nested_tensor([x, x[:1]])
    torch.testing.assert_close(optimized(nested).unbind(), model(nested).unbind())


def test_a_write_to_an_argument_reaches_the_caller():
    model = Function(lambda m, x, state: state.add_(m.a(x)).tanh(), a=nn.Linear(8, 8))
    x, ours, theirs = torch.randn(4, 8), torch.zeros(4, 8), torch.zeros(4, 8)
    optimized = optimize(model, (x, ours))
    assert not ours.any()
    optimized(x, ours), model(x, theirs)
    torch.testing.assert_close(ours, theirs)


def test_the_result_has_the_models_class_and_state():
    class Classifier(nn.Sequential):
        def report(self, x):
            return self(x).argmax(1)

        def get_extra_state(self):
            return {"revision": 3}

    model, x = Classifier(nn.Linear(4, 2)), torch.randn(5, 4)
    optimized = optimize(model, collections.UserDict(input=x))
    assert type(optimized) is Classifier and torch.equal(optimized.report(x), model.report(x))
    assert list(optimized.state_dict()) == list(model.state_dict())
    assert left_to_pytorch(optimized, x) == 0


def test_subclasses_parametrisations_and_patched_methods_count(monkeypatch):
    class Doubled(nn.Linear):
        def forward(self, x):
            return 2 * super().forward(x)

    def forward(m, x):
        return m.plain(m.doubled(m.normed(m.reflected(x))))

    layers = {"reflected": conv(3, padding_mode="reflect"), "doubled": Doubled(12, 4), "plain": nn.Linear(4, 4)}
    model = Function(forward, **layers, normed=nn.utils.parametrizations.weight_norm(conv()))
    optimized = optimize(model, IMAGE)
    assert [each.name.partition(".")[0] for each in optimized.report] == ["reflected", "normed", "doubled", "plain"]
    assert_same(optimized, model, IMAGE)
    monkeypatch.setattr(nn.Linear, "forward", lambda self, x: x[..., :4] + 1)
    assert_same(optimized, model, IMAGE)


def test_a_layer_is_named_right_beside_a_residual():
    model = Function(lambda m, x: (m.b(m.a(x)) + m.skip(x)).relu(), a=conv(3, 4), b=conv(4, 8), skip=conv(3, 8))
    channels = {each.name: re.search(r"c=\d+ k=\d+", each.problem)[0] for each in optimize(model, IMAGE).report}
    assert channels == {"a": "c=3 k=4", "b": "c=4 k=8", "skip": "c=3 k=8"}


def test_layers_run_on_hone_after_graph_breaks_and_in_other_methods():
    class Break(nn.Module):
        def forward(self, x):
            return x if x.sum().item() > 0 else -x

    model = nn.Sequential(conv(3), Break(), nn.Sequential(conv(), Break(), conv()))
    optimized = optimize(model, IMAGE)
    assert [each.name for each in optimized.report] == ["0", "2.0", "2.2"]
    assert_same(optimized, model, IMAGE)
    assert left_to_pytorch(optimized, IMAGE) == left_to_pytorch(optimized[2], model[0](IMAGE)) == 0


def test_a_result_that_differs_on_the_example_is_not_used(monkeypatch):
    run, model = _packing.Packing.run, residual_net()
    for spoil in lambda y: y * 1.01, lambda y: y.index_fill(1, torch.tensor(0), torch.nan):
        monkeypatch.setattr(_packing.Packing, "run", lambda *arguments, spoil=spoil: [*map(spoil, run(*arguments))])
        with pytest.warns(UserWarning, match="another result for the example"):
            optimized = optimize(model, IMAGE)
        assert [each.used for each in optimized.report] == [False] * 4
        assert_same(optimized, model, IMAGE, tolerance=0)


def test_random_numbers_and_masks_do_not_spoil_the_comparison():
    model = Function(lambda m, x: (m.a(x) + torch.rand(1)).masked_fill(x[:, :1] > 0, -torch.inf), a=conv(3))
    state = torch.get_rng_state()
    assert optimize(model, IMAGE).report[0].used
    assert torch.equal(torch.get_rng_state(), state)


def test_what_hone_does_not_win_is_left_alone(monkeypatch):
    model = Function(lambda m, x: m.b(m.a(x).cumsum(1)), a=conv(3), b=conv())
    assert all(each.used == (each.seconds <= each.pytorch_seconds) for each in optimize(model, IMAGE, race=True).report)
    times = iter([(1, 2), (2, 1)])
    monkeypatch.setattr(_trial, "times_of", lambda *_: next(times))
    optimized = optimize(model, IMAGE, race=True)
    assert [(each.name, each.used) for each in optimized.report] == [("a", True), ("b", False)]
    assert left_to_pytorch(optimized, IMAGE) == 1
    assert_same(optimized, model, IMAGE)


def test_a_bad_call_raises_the_models_own_error_and_changes_nothing(capfd):
    def forward(m, x):
        if x.ndim != 2:
            raise ValueError("expected rows")
        return m.b(m.a(x) * m.b.bias) @ m.a.weight

    model, x = Function(forward, a=nn.Linear(8, 8), b=nn.Linear(8, 8)), torch.randn(3, 8)
    optimized = optimize(model, x)
    for bad, cause in (x[:, :5], "mat1 and mat2 shapes cannot"), (x[0], "^expected rows"):
        with pytest.raises((RuntimeError, ValueError), match=cause):
            optimized(bad)
        assert left_to_pytorch(optimized, x) == 0
    assert "Traceback" not in capfd.readouterr().err


def test_a_model_that_fails_once_it_is_compiled_is_left_to_pytorch():
    def forward(m, x, place):
        try:
            return m.a(x).index_select(0, place)
        except IndexError:
            return x

    model, example = Function(forward, a=nn.Linear(8, 8)), (torch.randn(3, 8), torch.tensor([7]))
    with pytest.warns(UserWarning, match="another result for the example"):
        assert_same(optimize(model, example), model, *example)


def test_numpy_draws_its_own_random_numbers():
    model, x = Function(lambda m, x: m.a(x) * np.random.uniform(), a=nn.Linear(8, 8)), torch.randn(3, 8)
    optimized = optimize(model, x)
    torch.testing.assert_close(*((np.random.seed(1), each(x))[1] for each in (optimized, model)))


def test_a_hook_that_collects_results_does_not_compile_for_ever():
    optimized, seen = optimize(nn.Sequential(conv(3), conv(), conv()), IMAGE), []
    optimized[1].register_forward_hook(lambda module, inputs, y: seen.append(y))
    for _ in range(12):
        optimized(IMAGE)
    with torch.compiler.set_stance("fail_on_recompile"):
        assert left_to_pytorch(optimized, IMAGE) == 1 and len(seen) == 14


def test_a_model_is_freed_with_its_packed_weights(packings):
    optimized = optimize(residual_net(), IMAGE)
    optimized(IMAGE)
    weight = weakref.ref(optimized.first.weight)
    del optimized
    gc.collect()
    assert weight() is None and packings[0].plan() is None


def test_the_result_has_its_weights_packed_already(packings):
    optimized = optimize(residual_net(), IMAGE)
    optimized(IMAGE)
    assert [each.bytes for each in packings] == [optimized.packed_bytes]


def test_a_frozen_store_decides_without_a_race(tmp_path):
    model, context = conv(3), hone.torch.context(db=tmp_path / "plans.db")
    optimize(model, IMAGE, context=context, mode="tune", max_plans=2)
    (layer,) = optimize(model, IMAGE, context=context, mode="frozen", race=True).report
    assert layer.used and layer.seconds is None


def test_threads_share_a_model():
    model = residual_net()
    optimized, images = optimize(model, IMAGE), [torch.randn(1, 3, 8 + i % 5, 8) for i in range(30)]
    with ThreadPoolExecutor(3) as pool:
        torch.testing.assert_close(list(pool.map(optimized, images)), list(map(model, images)))


def test_an_old_pytorch_is_refused(monkeypatch):
    monkeypatch.setattr(torch, "__version__", torch.torch_version.TorchVersion("2.7.1+cpu"))
    with pytest.raises(hone.UnsupportedError, match="needs PyTorch 2.8"):
        optimize(conv(3), IMAGE)


def test_an_error_names_the_argument():
    with pytest.raises(ValueError, match="^model: it is in training mode"):
        hone.torch.optimize(conv(3), IMAGE)
    with pytest.raises(TypeError, match="^example: "):
        optimize(conv(3), IMAGE.numpy())
    with pytest.raises(ValueError, match="^example: it is on the device meta"):
        optimize(conv(3), IMAGE.to("meta"))


def test_the_logits_of_a_pretrained_resnet_50_agree():
    model, x = timm.create_model("resnet50.a1_in1k", pretrained=True).eval(), torch.randn(1, 3, 224, 224)
    optimized = hone.torch.optimize(model, x, race=False, budget=10)
    assert len(optimized.report) == 54 and left_to_pytorch(optimized, x) == 0
    assert (optimized(x) - model(x)).abs().max() < 1e-4
