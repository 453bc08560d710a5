"""Each of ATen's operators that hone translates gives PyTorch's result."""

import math
import operator
import re

import pytest
import torch
from torch.nn import functional as F
from torch_models import compiled, inference

from hone.torch import _translation

__all__ = ["inference"]

aten = torch.ops.aten
VECTOR = torch.linspace(0.5, 2, 4)


def vector(x):
    return VECTOR.to(x.dtype)


# Each takes an image of [2, 4, 6, 8]. They are compiled in groups, which is quicker.
POINTWISE = [
    *(getattr(torch, name) for name in "relu sigmoid tanh exp expm1 erf sin cos neg abs reciprocal".split()),
    *(getattr(torch, name) for name in "floor ceil round log sqrt rsqrt".split()),
    *(
        getattr(F, name)
        for name in "silu gelu hardswish hardsigmoid relu6 mish leaky_relu elu selu softplus glu".split()
    ),
    lambda x: F.gelu(x, approximate="tanh"),
    lambda x: F.softplus(x, 3, 2),
    lambda x: F.prelu(x, vector(x)),
    lambda x: x.clamp(-0.5, 0.25) + x.clamp(min=0.1) + x.clamp_max(0.3) + x.clamp_min(0.2) + x.clamp(1, -1),
    lambda x: x.add(x[:1], alpha=3).sub(2, alpha=0.5) + torch.rsub(x, x[0], alpha=2) + (1 - x),
    lambda x: aten.div.Scalar(aten.mul.Scalar(aten.sub.Scalar(aten.add.Scalar(x, 1), 3), 0.3), 7),
    lambda x: x * 1e5 / 1e5 + x / x[0],
    lambda x: x**2 + x**3 + 2**x + x.abs() ** x[0].abs().clamp(0, 2),
    lambda x: x**0.5 + x**-0.5,
    lambda x: torch.addcmul(x, x, x[0], value=0.5),
    lambda x: torch.minimum(x, x[0]) + torch.maximum(x, x[1]),
    lambda x: torch.where((x > 0) & ~(x >= 1) | (x < -1) ^ (x <= x[0]), x, 2.0),
    lambda x: torch.stack([x == x[0], x != x[0], x == 0, x != 0, x > x[0], x >= x[0], x < x[0], x <= 0]),
    lambda x: (x > 0).logical_not().logical_and(x < 1).logical_or(x > 2).logical_xor(x < 0) * x,
    lambda x: x.masked_fill(x > 0, -math.inf).masked_fill(x < -1, x.new_ones(())),
    lambda x: x * x.shape[0] + (x > 0).long() * 3 / 2 + x.double(),
    lambda x: aten.threshold_backward(x[0].expand_as(x), x, 0.5),
    lambda x: torch.ops.prims.convert_element_type(x, torch.float64),
]
LAYOUT = [
    lambda x: x.permute(3, -4, 2, 1).flatten(1).t()[1:-1:2, None].squeeze(1).unsqueeze(0).squeeze((0,)) + 1,
    lambda x: x[:1].squeeze()[-1, :, 3:100] + x.transpose(1, -1).reshape(-1)[5],
    lambda x: torch.cat(
        [*x.split(3, -1)[::-1], *x.split([1, 7], 3), torch.tensor([], dtype=x.dtype), x.unsafe_split(5, 3)[1]], -1
    ),
    lambda x: torch.stack(x.unbind(1)[1:], -2),
    lambda x: x.roll((1, -5), (1, 1)).flip(0, 3),
    lambda x: x.repeat(3, 1, 2, 1, 2),
    lambda x: F.pixel_shuffle(x, 2),
    lambda x: F.pad(x, (1, 2, 0, 3, 1, 0), value=1.5),
    *(lambda x, mode=mode: F.pad(x[0], (1, 2), mode) for mode in ("reflect", "replicate")),
    *(lambda x, mode=mode: F.pad(x, (1, 2, 3, 0), mode) for mode in ("reflect", "replicate")),
    *(lambda x, mode=mode: F.pad(x[None], (1, 2, 3, 0, 1, 1), mode) for mode in ("reflect", "replicate")),
    lambda x: x + torch.arange(x.shape[3]) + torch.arange(2, 2 + x.shape[3]) + torch.arange(3 * x.shape[3], 0, -3),
    lambda x: x + torch.ones(x.shape[3]) + torch.zeros(x.shape[3]) + torch.full((x.shape[3],), 3) + x.new_full((1,), 2),
    lambda x: torch.cat([torch.ones_like(x), torch.zeros_like(x), torch.full_like(x, 2), x.new_zeros(x.shape), x]),
    lambda x: x + (x * 2).fill_(3) + (x * 2).copy_(x[0]),
    lambda x: F.adaptive_avg_pool2d(x.contiguous(memory_format=torch.channels_last), 1) + 1,
]
LAYERS = [
    lambda x: F.layer_norm(x, x.shape[2:]) + F.layer_norm(x.transpose(1, 3), [4], None, vector(x)).transpose(1, 3),
    lambda x: F.group_norm(x, 2, vector(x), vector(x), 0.1),
    lambda x: F.batch_norm(x, vector(x), vector(x)) + F.batch_norm(x, VECTOR, VECTOR, VECTOR, VECTOR, eps=0.1),
    lambda x: x.softmax(1) + x.log_softmax(-1) + aten._safe_softmax(x.masked_fill(x[..., :1] > 0, -math.inf), -1),
    lambda x: x.sum((0, -1), keepdim=True) + x.mean(1, keepdim=True) + x.amax(0) + x.amin((0, 1)),
    lambda x: x.sum() + x.mean() + x.max() + x.min() + (x > 0).sum(0),
    lambda x: x.norm(dim=1, keepdim=True) + x.var(0, correction=0) + sum(torch.var_mean(x, (0, 1), correction=0)),
    lambda x: F.max_pool2d(x, 3, 2, 1, ceil_mode=True),
    lambda x: F.max_pool3d(x[None], 2, dilation=(1, 2, 2)),
    lambda x: F.avg_pool2d(x, 3, 2, 1, ceil_mode=True) + F.avg_pool2d(x, 3, 2, 1, True, count_include_pad=False),
    lambda x: F.avg_pool3d(x[None].float(), 2),
    lambda x: F.interpolate(x, scale_factor=(2, 3)),
    lambda x: F.interpolate(x[0], scale_factor=2.0, mode="linear"),
    lambda x: F.interpolate(x, (9, 5), mode="bilinear") + F.interpolate(x, (9, 5), mode="bicubic", align_corners=True),
    lambda x: torch.addmm(x[0, 0, 0], x[0, 0].t(), x[0, 1], beta=0.5, alpha=2),
    lambda x: torch.baddbmm(x[0, 0, 0] / 0, x[0].transpose(1, 2), x[1], beta=0),
    lambda x: torch.addmv(x[0, 0, :, 0], x[0, 0], x[1, 0, 0]) + x[0, 1] @ x[1, 0, 0] + x[0, 0, 0] @ x[1, 0, 0],
    lambda x: F.scaled_dot_product_attention(x, x[:, :2], x[:, 2:], is_causal=True, scale=0.3, enable_gqa=True),
    lambda x: F.scaled_dot_product_attention(x, x, x, (x[0, 0, :, :1] > 0).expand(-1, x.shape[2])),
]
FIXED_SIZES = [
    lambda x: F.instance_norm(x, weight=vector(x)),
    lambda x: F.adaptive_avg_pool2d(x, (3, 2)) + F.adaptive_max_pool2d(x, (3, 2)),
]
# PyTorch's results here depend on what hone does not do in the same way.
FOR_PYTORCH = [
    lambda x: (x * 1e3).to(torch.uint8).to(torch.bool) | True,
    lambda x: x.var(0) + x.norm(1, 0) + x.roll(3)[0] + (x.long() > 0.5)[0],
    lambda x: F.interpolate(x, (9, 11)) + F.interpolate(x, scale_factor=(1.55, 1.4), mode="bilinear"),
    lambda x: F.interpolate(x, (3, 3), mode="bilinear", antialias=True) + F.adaptive_avg_pool2d(x, 3),
    lambda x: F.avg_pool2d(x, 2, divisor_override=3)
    + F.max_pool2d(x[0], 2)
    + F.max_pool2d(x, 2, return_indices=True)[1],
    lambda x: F.interpolate(x[0], scale_factor=41),
    lambda x: F.pad(x, (-1, 2)) + F.batch_norm(x, None, None, training=True).sum(),
]


def compare(functions, dtype, dynamic, capfd, monkeypatch, spoil=False):
    """Returns the operators that were left to PyTorch. A product in front makes hone want them all."""
    monkeypatch.setenv("HONE_LOG", "1")

    def model(x, identity, offsets):
        y = x @ identity + offsets
        return [function(y) for function in functions]

    fast, tolerance = compiled(model, dynamic), {torch.float32: 2e-5, torch.float16: 2e-2}[dtype]
    for batch, height in [(2, 6), (3, 7)] if dynamic else [(2, 6)]:
        x, identity = torch.randn(batch, 4, height, 8).to(dtype), torch.eye(8, dtype=dtype)
        offsets = torch.zeros_like(x)
        if spoil:
            offsets[0, 0, 0, :4] = torch.tensor([math.nan, math.inf, -1e30, 1e30])
        (
            torch._dynamo.mark_static(x, [1, 3]),
            torch._dynamo.mark_static(identity),
            torch._dynamo.mark_static(offsets, [1, 3]),
        )
        got, expected = fast(x, identity, offsets), model(x, identity, offsets)
        for place, pair in enumerate(zip(got, expected, strict=True)):
            settings = {"atol": tolerance, "rtol": tolerance, "equal_nan": True}
            torch.testing.assert_close(*pair, **settings, msg=lambda text, place=place: f"function {place}: {text}")
    return re.findall("left to PyTorch: (.*)", capfd.readouterr().err)


@pytest.mark.parametrize("functions", [POINTWISE, LAYOUT, LAYERS], ids=["pointwise", "layout", "layers"])
@pytest.mark.parametrize(("dtype", "dynamic"), [(torch.float32, False), (torch.float32, True), (torch.float16, False)])
def test_hone_takes_them_and_gives_pytorchs_results(functions, dtype, dynamic, capfd, monkeypatch):
    assert compare(functions + ([] if dynamic else FIXED_SIZES), dtype, dynamic, capfd, monkeypatch) == []


def test_numbers_that_are_not_finite(capfd, monkeypatch):
    functions = [each for each in POINTWISE if each is not F.gelu]  # PyTorch's is NaN at infinity, from oneDNN.
    assert compare(functions, torch.float32, False, capfd, monkeypatch, spoil=True) == []


def test_what_hone_would_do_otherwise_is_left_to_pytorch(capfd, monkeypatch):
    left = compare(FOR_PYTORCH, torch.float32, False, capfd, monkeypatch)
    assert len([each for each in left if "without a product" not in each]) >= 12


def test_every_rule_is_for_an_operator_that_exists():
    assert len(_translation._rules) > 100
    for name in _translation._rules:
        whole = name if name.startswith(("prims.", "hone.")) else f"aten.{name}"
        assert callable(operator.attrgetter(whole)(torch.ops))
