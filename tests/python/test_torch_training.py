"""Training a compiled model, with hone's gradients of convolutions and products."""

import copy

import pytest
import torch
from torch import nn
from torch.testing import assert_close
from torch_models import Function, compiled, conv, inference, left_to_pytorch, packings, residual_net

__all__ = ["inference", "packings"]


@pytest.fixture(autouse=True)
def gradients(inference):
    with torch.enable_grad():
        yield


def gradients_of(run, model, x):
    y = run(x)
    weights = torch.linspace(-1, 1, y.numel(), dtype=y.dtype).view(y.shape)
    return y, torch.autograd.grad((y * weights).sum(), [x, *model.parameters()])


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: nn.Conv1d(4, 6, 4, stride=3, padding=2, dilation=2), (2, 4, 15)),
        (lambda: nn.Conv2d(4, 6, (3, 1), (2, 3), (1, 0), groups=2), (2, 4, 10, 8)),
        (lambda: nn.Conv2d(8, 8, 3, padding=1, groups=8, bias=False), (3, 8, 7, 6)),
        (lambda: nn.Conv3d(2, 4, 2, stride=2), (2, 2, 4, 5, 7)),
        (lambda: nn.ConvTranspose2d(4, 6, 3, 2, 1, 1, groups=2), (2, 4, 5, 4)),
        (lambda: nn.Sequential(nn.Linear(7, 5), nn.GELU(), nn.Linear(5, 2)), (2, 3, 7)),
        (lambda: nn.Sequential(conv(3), nn.Upsample(scale_factor=2, mode="bilinear"), conv()), (2, 3, 5, 4)),
        (lambda: nn.Sequential(conv(3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()), (2, 3, 6, 6)),
        (lambda: nn.Sequential(conv(3, 1), nn.BatchNorm2d(1), conv(1), nn.GroupNorm(2, 8), conv()), (2, 3, 6, 6)),
    ],
)
@pytest.mark.parametrize("dynamic", [False, True])
def test_each_kind_of_layer_gives_pytorchs_gradients(make, shape, dynamic):
    model = make().double()
    fast = compiled(model, dynamic)
    for more in range(3 if dynamic else 1):
        grown = [
            size + more * (axis == 0 or 2 <= axis < len(shape) - (shape[-1] == 7)) for axis, size in enumerate(shape)
        ]
        x = torch.randn(grown, dtype=torch.float64, requires_grad=True)
        assert_close(gradients_of(fast, model, x), gradients_of(model, model, x), check_stride=True)
    assert left_to_pytorch(lambda: gradients_of(fast, model, x)) == 0


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_steps_of_an_optimizer_with_evaluations_between(layout, packings):
    model = residual_net().to(memory_format=layout)
    twin, images = copy.deepcopy(model), torch.randn(5, 4, 3, 8, 8)

    def train(model, run):
        optimizer, results = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9), []
        for x in images:
            optimizer.zero_grad()
            run.train()(x.contiguous(memory_format=layout)).square().mean().backward()
            optimizer.step()
            with torch.no_grad():
                results += [run.eval()(x) for _ in range(3)]
        return results, model.state_dict()

    assert_close(train(model, compiled(model)), train(twin, twin), atol=1e-4, rtol=1e-3)
    assert [each.weights for each in packings if each.weights] == [11] * 5


def test_a_graph_may_be_kept_and_given_any_gradient():
    model, x = Function(lambda m, x: m.b(m.a(x).relu()), a=conv(3), b=conv()), torch.randn(2, 3, 6, 6)
    fast = compiled(model)
    fast(x).sum().backward()
    ours, theirs = fast(x), model(x)
    for gradient in (
        torch.ones(1).expand_as(ours),
        torch._neg_view(ours.detach()),
        torch._efficientzerotensor(ours.shape),
    ):
        both = (torch.autograd.grad(y, model.a.weight, gradient, retain_graph=True) for y in (ours, theirs))
        assert_close(*both, atol=1e-4, rtol=1e-4)


def test_training_under_autocast():
    model, x = residual_net().train(), torch.randn(4, 3, 8, 8, requires_grad=True)
    ours, theirs = (gradients_of(torch.autocast("cpu")(run), model, x) for run in (compiled(model), model))
    assert_close(ours, theirs, atol=0.03, rtol=0.03)
