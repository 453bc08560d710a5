"""An optimized model at sizes that the example did not have."""

import pytest
import torch
from torch import nn
from torch_models import assert_same, conv, inference, left_to_pytorch, optimize

import hone
import hone.torch
from hone.torch import _packing

__all__ = ["inference"]


def problem(rows):
    return f"gemm m={rows} n=64 k=48 b=col bias=1 const=b"


def rows(count):
    return torch.randn(count, 48)


def forbid_packing(monkeypatch):
    monkeypatch.setattr(_planner.Planner, "pack", lambda *_: pytest.fail("the weight was packed again"))


@pytest.fixture
def context():
    return hone.torch.context(db="none")


@pytest.mark.parametrize("first", [1, 2, 9, 300])
@pytest.mark.parametrize("mode", ["heuristic", "cached"])
def test_one_packed_weight_serves_every_length(context, monkeypatch, first, mode):
    if first <= 2:  # Dot products are stored as the winner, and they serve no more than two rows.
        hone.tune(problem(first), context, engines="dot", max_plans=1)
    model = nn.Linear(48, 64)
    optimized = optimize(model, rows(first), context=context, mode=mode)
    forbid_packing(monkeypatch)
    for length in 1, 2, 3, 37, 128, 5000:
        assert_same(optimized, model, rows(length))
        assert left_to_pytorch(optimized, rows(length)) == 0
    assert optimized.packed_bytes == model.weight.nbytes


def test_one_packed_filter_serves_every_image(monkeypatch):
    model = nn.Sequential(conv(32, 32), nn.ConvTranspose2d(32, 8, 3, 2, 1))
    optimized = optimize(model, torch.randn(1, 32, 16, 16))
    packed = optimized.packed_bytes
    forbid_packing(monkeypatch)
    for shape in (1, 32, 20, 24), (9, 32, 16, 16), (1, 32, 2, 2), (1, 32, 1, 1), (1, 32, 1, 40), (3, 32, 1, 1):
        assert_same(optimized, model, torch.randn(shape))
    assert optimized.packed_bytes == packed


def test_a_layer_keeps_a_bounded_number_of_steps_and_serves_any_number(monkeypatch):
    monkeypatch.setattr(_layer, "_MOST_STEPS", 4)
    model = nn.Linear(48, 64)
    optimized = optimize(model, rows(5))
    forbid_packing(monkeypatch)
    for length in [*range(1, 20)] * 2:
        assert_same(optimized, model, rows(length))
    assert len(optimized.forward._prepared.steps) == 4 and left_to_pytorch(optimized, rows(1)) == 0


def test_a_new_length_is_tuned_only_if_the_mode_says_so(context, tmp_path, monkeypatch):
    monkeypatch.setenv("HONE_RECORD", str(record := tmp_path / "misses.txt"))
    model = nn.Linear(48, 64)
    hone.torch.optimize(model.eval(), rows(8), context=context, race=False, max_plans=2)(rows(37))
    assert record.read_text() == problem(37) + "\n"
    assert [hone.Plan(problem(each), context).source for each in (8, 37)] == ["stored", "heuristic"]
    optimize(model, rows(8), context=context, mode="tune", max_plans=2)(rows(37))
    assert hone.Plan(problem(37), context).source == "stored"


@pytest.mark.parametrize("by_environment", [False, True])
def test_frozen_serves_what_was_tuned_and_refuses_the_rest(context, tmp_path, monkeypatch, by_environment):
    model, (tuned,) = nn.Linear(48, 64), hone.tune(problem(8), context, max_plans=4)
    hone.tune(problem("20..40"), context, max_plans=2)
    monkeypatch.setenv("HONE_RECORD", str(record := tmp_path / "misses.txt"))
    monkeypatch.setenv("HONE_OPTIONS", "mode=frozen" if by_environment else "")
    optimized = optimize(model, rows(8), context=context, mode="tune" if by_environment else "frozen")
    assert optimized.report[0].tag == tuned.tag
    forbid_packing(monkeypatch)
    for length in 8, 20, 37:
        assert_same(optimized, model, rows(length))
        assert left_to_pytorch(optimized, rows(length)) == 0
    for _ in range(2):
        with pytest.raises(hone.NoPlanError, match=f"^mode=frozen, .*{problem(9)}"):
            optimized(rows(9))
    assert record.read_text() == problem(9) + "\n"


def test_a_stored_plan_is_used_at_a_new_length(context):
    model = nn.Linear(48, 64)
    optimized = optimize(model, rows(8), context=context, mode="cached")
    optimized(rows(8))
    (packed,) = optimized.forward._prepared.weights.values()
    like = hone.Plan._of(packed.anchor, context, packed.plan)
    untuned = hone.Plan(problem(200), context, like=like)
    stored = hone.Plan(problem(200), context, like=like, mode="tune", max_plans=1, exclude=untuned.tag)
    optimized(rows(200))
    assert [*optimized.forward._prepared.steps.values()][-1].plan.tag == stored.tag != untuned.tag
