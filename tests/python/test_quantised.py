"""Quantised weights and activations, against NumPy."""

import numpy as np
import pytest

import hone

RANDOM = np.random.default_rng(5)
N, K, GROUP = 40, 80, 32
CODES = RANDOM.integers(0, 16, (N, K), dtype=np.uint8)
PACKED = CODES[:, ::2] | CODES[:, 1::2] << 4
SCALES, OFFSETS = RANDOM.normal(size=(2, N, 3)).astype(np.float32)
WEIGHTS = SCALES.repeat(GROUP, 1)[:, :K] * (CODES - 8.0) + OFFSETS.repeat(GROUP, 1)[:, :K]
PROBLEM = f"gemm m=1..64 n={N} k={K} b=col dtype=f32:u4 zero_b=8 group={GROUP} offset=1 const=b"


def error_of(got, wanted):
    return np.linalg.norm(got - wanted) / np.linalg.norm(wanted)


def test_one_packed_copy_serves_every_number_of_rows(context):
    plan = hone.Plan(PROBLEM, context)
    plan.set_constant(PACKED.ravel())
    for rows in 1, 2, 37:
        a = RANDOM.normal(size=(rows, K)).astype(np.float32)
        assert error_of(plan.execute(a=a, group_scale=SCALES, group_offset=OFFSETS), a @ WEIGHTS.T) < 2e-5
    with pytest.raises(hone.InvalidError, match="group_scale"):
        plan.execute(a=a, group_scale=SCALES[:, :2].copy(), group_offset=OFFSETS)


@pytest.mark.parametrize("int8, bound", [(False, 2e-5), (True, 0.01)])
def test_a_graph_has_grouped_weights(int8, bound):
    graph = hone.Graph()
    x = graph.input("x", (2, 9, K))
    graph.output(x.grouped_matmul(PACKED, SCALES, OFFSETS, group=GROUP, zero=8, int8=int8), "y")
    a = RANDOM.normal(size=(2, 9, K)).astype(np.float32)
    assert error_of(hone.GraphPlan(graph)(a), a @ WEIGHTS.T) < bound
    with pytest.raises(hone.InvalidError, match=r"with group=16, the scales must have the shape \[40, ?5\]"):
        x.grouped_matmul(PACKED, SCALES, group=16)


def test_a_graph_multiplies_what_it_has_quantised_as_integers():
    graph, weights = hone.Graph(), RANDOM.integers(-128, 128, (K, N), dtype=np.int8)
    x = graph.input("x", (9, K)).quantize(0.125, 100).dequantize(0.125, 100)
    graph.output(x @ graph.constant(weights).dequantize(SCALES[:, 0].copy()), "y")
    plan, a = hone.GraphPlan(graph), RANDOM.normal(size=(9, K)).astype(np.float32)
    assert error_of(plan(a), np.rint(a * 8) / 8 @ (weights * SCALES[:, 0])) < 2e-5
    assert any(step.operations.startswith("integer_matmul") for step in plan.steps)
