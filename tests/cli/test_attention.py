"""Attention on the command line. `hone run` is held to NumPy, which shares nothing with hone's own reference."""

from pathlib import Path

import numpy as np
import pytest
from test_run import assert_near, normal, run

SMALL = "attention heads=4 kv_heads=2 tokens=20x30 features=8"


def attend(q, k, v, bias, scale):
    k, v = (np.repeat(each, q.shape[1] // k.shape[1], axis=1).astype(float) for each in (k, v))
    scores = q @ k.swapaxes(2, 3) * scale + bias
    weights = np.exp(scores - scores.max(axis=3, keepdims=True))
    return weights / weights.sum(axis=3, keepdims=True) @ v


@pytest.mark.parametrize("sizes", ["batch=2 tokens=5x9", "batch=1..8 tokens=1..100"])
def test_run_equals_numpy(hone, sizes):
    q, k, v, bias = normal(2, 4, 5, 8), normal(2, 2, 9, 8), normal(2, 2, 9, 3), normal(1, 4, 5, 9)
    problem = f"attention {sizes} heads=4 kv_heads=2 features=8 value_features=3 stride_q_head=8 stride_q_token=32"
    [got] = run(hone, f"{problem} mask=additive mask_axes=heads,queries scale=0.7", a=q, b=k, value=v, mask=bias)
    assert_near(got, attend(q, k, v, bias, 0.7))
    mask = np.arange(9) != 2
    [got] = run(hone, f"{problem} mask=boolean causal=1", a=q, b=k, value=v, mask=mask)
    assert_near(got, attend(q, k, v, np.where(mask & np.tri(5, 9, dtype=bool), 0, -np.inf), 8**-0.5))


def test_a_tuned_plan_serves_every_scale(hone):
    hone("tune", SMALL, "--engines", "flash")
    hone("bench", f"{SMALL} scale=3", "--engines", "flash", "--mode", "frozen")
    hone("bench", f"{SMALL} causal=1", "--engines", "flash", "--mode", "frozen", status=1)


def test_a_tuned_range_serves_a_mask_that_lacks_its_axes_of_one(hone):
    hone("tune", "attention batch=1..2 tokens=1..2x3 features=8 mask=boolean mask_axes=batch,queries")
    hone("bench", "attention batch=2 tokens=1x3 features=8 mask=boolean mask_axes=batch", "--mode", "frozen")
    hone("bench", "attention tokens=2x3 features=8 mask=boolean mask_axes=queries", "--mode", "frozen")


def test_check_and_the_report_take_it_beside_products(hone):
    hone("check", f"{SMALL} mask=boolean", "--budget", "1")
    hone("bench", SMALL, "gemm m=8 n=8 k=8", "--mode", "heuristic", "--report", "report.html")
    assert SMALL in Path("report.html").read_text()


def test_lists_read_and_set_it(hone):
    Path("list.csv").write_text("heads,tokens,features,scale\n2,7x9,8,0.5\n")
    listed = hone.json("list", "list.csv", "gemm m=1 n=2 k=3", "--set", "causal=1", "--set", "scale=1")
    assert [each["problem"] for each in listed["problems"]] == [
        "attention heads=2 tokens=7x9 features=8 scale=0.5 causal=1",
        "gemm m=1 n=2 k=3 scale=1",
    ]
    assert "every problem is an attention" in hone.refusal("list", SMALL, "--set", "bias=1")


@pytest.mark.parametrize("format_name", ["benchdnn", "miopen"])
def test_other_tools_lists_cannot_state_it(hone, format_name):
    assert "it cannot state attention" in hone.refusal("list", SMALL, "--format", format_name)


def test_opencl_refuses_it_by_name(hone):
    assert "attention runs only on the CPU" in hone.refusal("bench", SMALL, "--device", "opencl")
