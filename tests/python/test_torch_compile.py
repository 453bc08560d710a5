"""torch.compile(model, backend="hone") does what the model does without it."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn
from torch.testing import assert_close
from torch_models import IMAGE, Function, assert_same, compiled, conv, inference, left_to_pytorch, residual_net

import hone
import hone.torch

__all__ = ["inference"]


def test_pytorch_finds_the_backend_and_needs_no_compiler():
    program = """
import os, torch
torch.set_num_threads(2)
model, x = torch.nn.Linear(256, 256), torch.randn(256, 256)
with torch.no_grad():
    assert torch.allclose(torch.compile(model, backend="hone", fullgraph=True)(x), model(x), atol=1e-4)
"""
    environment = os.environ | {"PATH": "", "CXX": "/none", "HONE_LOG": "1"}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True, check=True)
    assert "hone: the backend takes 1 of 1 nodes, in 1 region\n" in done.stderr


def test_the_options_are_hones(tmp_path):
    model, store = conv(3), tmp_path / "plans.db"
    with pytest.raises(hone.NoPlanError, match="mode=frozen"):
        compiled(model, mode="frozen", db=store)(IMAGE)
    tuned = compiled(model, mode="tune", max_plans=2, db=store)(IMAGE)
    assert torch.equal(compiled(model, mode="frozen", context=hone.torch.context(db=store))(IMAGE), tuned)
    for options, cause in ({"mdoe": "tune"}, "mdoe"), ({"tag": "dot"}, "tag"), ({"mode": "fast"}, "mode"):
        with pytest.raises(Exception, match=f"InvalidError: .*{cause}"):
            compiled(model, **options)(IMAGE)


def test_max_autotune_means_tune():
    torch.compile(nn.Linear(7, 9), backend="hone", mode="max-autotune")(torch.randn(3, 7))
    assert hone.Plan("gemm m=3 n=9 k=7 b=col bias=1 const=b", hone.torch._context.shared_context()).source == "stored"


@pytest.mark.parametrize(("width", "left"), [(8, 1), (512, 0)])
def test_a_product_must_pay_for_its_borders(width, left, monkeypatch, capfd):
    monkeypatch.setenv("HONE_LOG", "1")
    model, x = Function(lambda m, x: m.a(x.cumsum(1)).cumsum(1), a=nn.Linear(width, width)), torch.randn(8, width)
    assert left_to_pytorch(torch.compile(model, backend="hone"), x) == left
    log = capfd.readouterr().err
    assert "cumsum: hone has no such operation" in log and ("too small to pay" in log) == bool(left)


def test_what_prepares_an_argument_of_pytorchs_cuts_no_region(monkeypatch, capfd):
    monkeypatch.setenv("HONE_LOG", "1")
    model, x = Function(lambda m, x: m.a(m.a(x) + (x * 2).cumsum(0)), a=nn.Linear(8, 8)), torch.randn(4, 8)
    assert_same(compiled(model), model, x)
    assert "takes 3 of 5 nodes, in 1 region\n" in capfd.readouterr().err


def test_the_parts_of_a_result_go_with_the_whole():
    def function(x):
        variance, mean = torch.var_mean(x, 1, correction=0, keepdim=True)
        return (x - mean) @ x.T, variance.log1p()

    assert_same(torch.compile(function, backend="hone"), function, torch.randn(4, 8))


def test_an_input_with_gaps_or_repetitions_is_not_copied():
    fast, x, table = compiled(torch.bmm), torch.randn(3, 2, 8), torch.randn(3, 8, 16)
    for each in table[..., :8], table[0].expand(3, 8, 16):
        assert_same(fast, torch.bmm, x, each)
        with torch.profiler.profile() as profile:
            fast(x, each)
        assert not {"aten::copy_", "aten::bmm"} & {event.name for event in profile.events()}


def storages_of(tensors):
    """For each tensor, the first that shares its memory."""
    addresses = [each.untyped_storage().data_ptr() for each in tensors]
    return list(map(addresses.index, addresses))


@pytest.mark.parametrize(
    "function",
    [
        lambda m, x: (y := m.a(x), y[0], y.transpose(1, 2), y.clone(), y.contiguous()),
        lambda m, x: (m.a(x), x[:, 1:], m.a.weight.flatten(), m.a.weight * 2),
        lambda m, x: (x.add_(m.a(x)), m.b(x)),
        lambda m, x: (m.a(x), x[:, 0].zero_(), m.b(x)),
        lambda m, x: (y := m.a(x), y[:, ::2].mul_(3), m.b(y)),
        lambda m, x: (m.a(x).as_strided((4, 5), (3, 2), 7), m.b(x).view(torch.int32).view(torch.float32)),
        lambda m, x: (m.a(x).expand(3, -1, -1, -1), m.b(x)[:, :0], m.b(x).sum()),
        lambda m, x: (m.a(x.cumsum(1)).cumsum(2), m.b(x).sort(1)[0]),
        lambda m, x: (m.a(x) + torch.rand(6), torch.rand(3), nn.functional.dropout(m.b(x))),
        lambda m, x: (y := m.a(x), print(end=""), m.b(y) if y.mean().item() > 0 else -y)[::2],
        lambda m, x: (m.a(x).copy_(2.0) + m.b(x),),
        lambda m, x: (
            m.a(x),
            torch.func.grad(lambda t: nn.functional.interpolate(t, scale_factor=2).sin().sum())(x).sum(),
        ),
        lambda m, x: (m.a(x)[x > 0.5], torch.fft.fft(m.b(x)).real),
        lambda m, x: (m.a(x), m.b(torch.complex(x, x).conj().imag)),
        lambda m, x: (m.a(x), m.a.weight.data.mul_(0.5).sum(), m.a(x)),
    ],
)
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_writes_aliases_strides_and_random_numbers(function, layout):
    def calls(wrap):
        torch.manual_seed(1)
        model, x = Function(function, a=conv(), b=conv()), torch.rand(1, 8, 6, 6).to(memory_format=layout)
        run = wrap(model)
        return [x, model.a.weight, *run(x), *run(x)]

    got, expected = calls(compiled), calls(lambda model: model)
    assert_close(got, expected, atol=1e-4, rtol=1e-4, check_stride=True)
    assert storages_of(got) == storages_of(expected)


def test_inputs_of_any_strides():
    model, x = nn.Linear(8, 8), torch.randn(6, 16)
    for dynamic in False, True:
        fast = compiled(model, dynamic)
        for each in x[:, :8], x[1:, 1::2], x[0, :8].expand(6, 8), x.view(8, 12).t(), torch._neg_view(x[:, :8]):
            assert_same(fast, model, each)
        torch.compiler.reset()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast(dtype):
    model = residual_net()
    fast = compiled(model)
    with torch.autocast("cpu", dtype):
        assert_same(fast, model, IMAGE, tolerance=0.02)
        assert fast(IMAGE).dtype == dtype and left_to_pytorch(fast, IMAGE) == 0
    assert_same(fast, model, IMAGE)


def test_pytorchs_errors_remain():
    model = Function(lambda m, words: m.a(m.table(words)), table=nn.Embedding(5, 8), a=nn.Linear(8, 8))
    for word in -1, 5:
        with pytest.raises(IndexError):
            compiled(model)(torch.tensor([word]))


def test_another_device_is_left_to_pytorch():
    assert compiled(conv(3).to("meta"))(IMAGE.to("meta")).shape == (1, 8, 12, 12)


def test_inference_mode_and_threads():
    with torch.inference_mode():
        model = residual_net()
    fast, images = (
        torch.inference_mode()(compiled(model, dynamic=True)),
        [IMAGE[..., : 8 + i % 5].clone() for i in range(30)],
    )
    with ThreadPoolExecutor(3) as pool:
        assert_close(list(pool.map(fast, images)), list(map(torch.inference_mode()(model), images)))
    assert left_to_pytorch(fast, images[0]) == 0
