"""Symbolic sizes without an upper end: --dim NAME=LOW.., and those that hone tune leaves unbound."""

import numpy as np
import pytest
from onnx_models import listed, save
from onnx_networks import assert_runs_alike, encoder, encoder_feed, integers, reals, segmenter

BRIEFLY = ("--sampling=once", "--max-plans=1")
OPEN = ("--dim=batch=0..", "--dim=tokens=0..")


def operations_of(hone, *arguments):
    return [step["operations"] for step in hone.json("list", *arguments, "--format=steps")["steps"]]


def test_an_encoder_and_images(hone):
    for sizes in [(1, 1), (3, 37)]:
        assert_runs_alike(hone, encoder(), encoder_feed(*sizes), *OPEN)
    flags = [f"--dim={name}=0.." for name in ("batch", "height", "width")]
    assert_runs_alike(hone, segmenter(), {"x": reals(2, 3, 13, 70)}, *flags)


@pytest.mark.parametrize(
    "body",
    [
        "y = CumSum (x, zero)",
        "y = CumSum <reverse = 1, exclusive = 1> (x, zero)",
        "y = ArgMin (x)",
        "y = Range (one, n, one)",
        "y = Gather (x, minus_one)",
        "all = Size (x)  y = Div (all, n)",
    ],
)
def test_operators_that_follow_the_length(hone, body):
    weights = integers(zero=0, one=1, minus_one=-1)
    path = save("float[n, 2] x", f"shape = Shape (x)  n = Gather (shape, zero)  {body}", weights)
    for rows in [1, 7, 300]:
        assert_runs_alike(hone, path, {"x": np.round(8 * reals(rows, 2))}, "--dim=n=0..")


def test_the_first_token_needs_no_step(hone):
    path = save("float[1, n, 8] x", "first = Gather <axis = 1> (x, zero)  y = Relu (first)", integers(zero=0))
    assert operations_of(hone, path, "--dim=n=0..") == ["relu"]


def test_layers_have_open_ranges(hone):
    path = save("float[batch, 4, height, 9] x", "y = Conv <strides = [2, 2]> (x, w)", {"w": (4, 4, 3, 3)})
    assert listed(hone, path, "--dim=batch=1..", "--dim=height=3..") == [
        "conv n=1.. c=4 k=4 in=3..x9 filter=3x3 stride=2 const=b"
    ]


def test_tuning_leaves_unbound_sizes_open_and_its_export_serves_any(hone):
    path = encoder()
    assert "m=1.. " in hone("db", "missing", path, status=3).stdout
    hone("tune", path, *BRIEFLY)
    hone("db", "export", "shipped.txt")
    for flags in [OPEN, ("--dim=batch=1..4", "--dim=tokens=1..40")]:
        steps = hone.json(
            "list", path, "--format=steps", "--mode=frozen", "--db=none", "--base-db=shipped.txt", *flags
        )["steps"]
        assert {step["source"] for step in steps if "problem" in step} <= {"stored", "neighbour"}


def test_a_model_that_cannot_run_as_a_whole_has_its_layers_tuned(hone):
    path = save("float[rows, 8] x", "p = MatMul (x, w)  y = Det (p)", {"w": (8, 8)})
    done = hone("tune", path, *BRIEFLY, "--json")
    assert "only the layers are taken" in done.stderr
    assert "gemm m=1.. n=8 k=8 const=b" in done.stdout
