"""A compiled or optimized model at sizes that its first call did not have."""

import pytest
import torch
from torch import nn
from torch_models import assert_same, compiled, conv, inference, left_to_pytorch, optimize, packings

import hone
import hone.torch
from hone.torch import _packing

__all__ = ["inference", "packings"]


def problem(rows):
    return f"gemm m={rows} n=64 k=48 b=col bias=1 const=b"


def rows(count):
    return torch.randn(count, 48)


@pytest.fixture
def context():
    return hone.torch.context(db="none")


@pytest.mark.parametrize("first", [9, 300])
def test_one_packed_weight_and_three_plans_serve_every_length(packings, first):
    model = nn.Linear(48, 64, bias=False)
    fast = compiled(model)
    for length in first, *range(1, 130), 5000:
        assert_same(fast, model, rows(length))
    assert len(packings) <= 3 and left_to_pytorch(fast, rows(37)) == 0
    assert sum(each.bytes for each in packings) == model.weight.nbytes


def test_a_format_that_serves_only_a_few_rows_is_not_forced_on_others(context):
    hone.tune(problem(2), context, engines="dot", max_plans=1)
    model = nn.Linear(48, 64)
    optimized = optimize(model, rows(2), context=context, mode="cached")
    for length in 1, 2, 3, 37, 5000:
        assert_same(optimized, model, rows(length))
        assert left_to_pytorch(optimized, rows(length)) == 0


def test_new_images_are_right_and_share_the_packed_filters():
    model = nn.Sequential(conv(32, 32), nn.ReLU(), nn.Conv2d(32, 64, 1))
    optimized = optimize(model, torch.randn(1, 32, 16, 16))
    packed = optimized.packed_bytes
    for shape in (1, 32, 20, 24), (9, 32, 16, 16), (1, 32, 7, 7), (1, 32, 2, 2):
        assert_same(optimized, model, torch.randn(shape))
        assert left_to_pytorch(optimized, torch.randn(shape)) == 0
    assert packed <= optimized.packed_bytes < packed + model[2].weight.nbytes
    for shape in (1, 32, 1, 1), (0, 32, 4, 4), (32, 5, 5), (1, 32, 1, 19):
        assert_same(optimized, model, torch.randn(shape))
    with pytest.raises(RuntimeError, match="to have 32 channels"):
        optimized(torch.randn(1, 5, 4, 4))


def test_a_region_keeps_a_bounded_number_of_sizes_and_serves_any_number(monkeypatch, packings):
    monkeypatch.setattr(_packing, "_MOST_SIZES", 4)
    model = nn.Linear(48, 64)
    fast = compiled(model, dynamic=True)
    for length in [*range(2, 20)] * 2:
        assert_same(fast, model, rows(length))
    assert [len(each.plan()._sized) for each in packings] == [4]


def test_a_size_that_hone_cannot_plan_is_left_to_pytorch():
    model = nn.Sequential(nn.Linear(48, 64), nn.Linear(64, 8))
    fast = compiled(model, dynamic=True, max_workspace=1 << 20)
    for length, left in (8, 0), (20000, 2), (9, 0):
        assert_same(fast, model, rows(length))
        assert left_to_pytorch(fast, rows(length)) == left


def test_numbers_that_change_between_calls():
    layer = nn.Linear(48, 64)

    def function(x, start, factor):
        return layer(x[start:]) * factor + start

    fast, x = compiled(function), rows(12)
    for start, factor in (2, 0.5), (3, 0.25), (7, 2.0), (-4, 3.0), (0, 1.0), (11, 0.1), (20, 0.2):
        assert_same(fast, function, x, start, factor)


@pytest.mark.parametrize("mode", [None, "tune"])
def test_new_lengths_are_tuned_once_and_only_if_the_mode_says_so(context, mode):
    optimized = hone.torch.optimize(
        nn.Linear(48, 64).eval(), rows(8), context=context, race=False, max_plans=2, mode=mode
    )
    assert hone.Plan(problem(8), context).source == "stored"
    for length in 37, 38, 39:
        optimized(rows(length))
    assert (hone.Plan(problem(128), context).source == "stored") == (mode == "tune")  # It stands for the range.
    assert hone.Plan(problem(38), context).source != "stored"


@pytest.mark.parametrize("by_environment", [False, True])
def test_frozen_serves_what_was_tuned_and_refuses_the_rest(context, monkeypatch, by_environment):
    def frozen(model):
        with monkeypatch.context() as patch:
            patch.setenv("HONE_OPTIONS", "mode=frozen" if by_environment else "")
            optimized = optimize(model, rows(8), context=context, mode="tune" if by_environment else "frozen")
            for length in 8, 20, 37:
                assert_same(optimized, model, rows(length))
                assert left_to_pytorch(optimized, rows(length)) == 0
        return optimized

    (tuned,) = hone.tune(problem(8), context, max_plans=4)
    hone.tune(problem("20..40"), context, max_plans=2)
    assert frozen(nn.Linear(48, 64)).report[0].tag == tuned.tag
    with pytest.raises(hone.NoPlanError, match="mode=frozen, .*n=65"):
        frozen(nn.Linear(48, 65))
