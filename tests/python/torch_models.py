"""What the tests of the torch.compile backend and of optimize share."""

import types
import warnings
import weakref

import pytest
import torch
from torch import nn

import hone.torch
from hone.torch import _packing

IMAGE = torch.randn(1, 3, 12, 12, generator=torch.Generator().manual_seed(1))
PRODUCTS = {f"aten::{name}" for name in ("convolution", "convolution_backward", "addmm", "mm", "bmm")}


@pytest.fixture(autouse=True)
def inference():
    torch.manual_seed(1)
    torch.compiler.reset()
    with torch.no_grad(), warnings.catch_warnings():
        warnings.filterwarnings("error", "with hone the model|the example reaches no")
        yield


def optimize(model, example, **keywords):
    """With every layer on hone."""
    return hone.torch.optimize(model.eval(), example, **{"race": False, "mode": "heuristic"} | keywords)


def compiled(model, dynamic=None, **options):
    """With every region on hone."""
    return torch.compile(model, backend="hone", dynamic=dynamic, options={"claim": "all"} | options)


@pytest.fixture
def packings(monkeypatch):
    """For each plan that a region makes: how many weights are constants, and how many bytes it has packed."""
    made, make = [], _packing.Packing.__init__

    def noted(packing, *arguments):
        make(packing, *arguments)
        made.append(
            types.SimpleNamespace(weights=len(packing.seals.by_place), bytes=packing.bytes, plan=weakref.ref(packing))
        )

    monkeypatch.setattr(_packing.Packing, "__init__", noted)
    return made


def assert_same(optimized, model, *arguments, tolerance=1e-4, **keywords):
    got, expected = optimized(*arguments, **keywords), model(*arguments, **keywords)
    torch.testing.assert_close(got, expected, atol=tolerance, rtol=tolerance, check_stride=True)


def left_to_pytorch(optimized, *arguments):
    """How many convolutions and products PyTorch computes in a call, once hone has seen its shapes."""
    optimized(*arguments)
    with torch.profiler.profile() as profile:
        optimized(*arguments)
    return sum(event.name in PRODUCTS for event in profile.events())


class Function(nn.Module):
    """A model of some layers and a function of itself and its arguments."""

    def __init__(self, function, **layers):
        super().__init__()
        self.function = function
        for name, layer in layers.items():
            self.add_module(name, layer)

    def forward(self, *arguments):
        return self.function(self, *arguments)


def conv(c=8, k=8, **keywords):
    return nn.Conv2d(c, k, 3, padding=1, **keywords)


def residual_net():
    def forward(m, x):
        x = m.stem(x).relu()
        x = torch.relu(m.norm(m.second(m.first(x).relu())) + x)
        return m.head(x.mean((2, 3)))

    layers = {"stem": conv(3, 32), "first": conv(32, 32), "second": conv(32, 32, bias=False)}
    return Function(forward, **layers, norm=nn.BatchNorm2d(32), head=nn.Linear(32, 5)).eval()
