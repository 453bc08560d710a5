"""What the provider takes, and what it leaves to the host."""

import numpy as np
import pytest
from networks import convolutions, perceptron, random_network
from onnx_models import save
from onnx_networks import integers, reals
from sessions import assert_as_host, assigned, left, with_hone


def test_a_network_is_one_region():
    session = with_hone(path := convolutions(), alone=True)
    assert len(assigned(session)) == 1
    assert_as_host(session, path, {"x": reals(1, 3, 24, 24)})


def test_regions_lie_on_both_sides_of_an_unknown_node(log):
    session = with_hone(path := convolutions(between="Atan"), claim="all")
    assert (len(assigned(session)), left(session)) == (2, ["Atan"])
    assert "left to the host: Atan 'c': hone lacks the operator" in log()
    assert_as_host(session, path, {"x": reals(1, 3, 24, 24)})


def test_a_region_must_pay_for_its_borders(log):
    body = "a = MatMul (x, thin)  b = Atan (a)  c = MatMul (b, wide)  y = Relu (c)"
    path = save("float[64, 4] x", body, {"thin": reals(4, 256), "wide": reals(256, 512)})
    session = with_hone(path)
    assert (assigned(session), left(session)) == ([["MatMul", "Relu"]], ["Atan", "MatMul"])
    assert "MatMul 'a': its convolutions and products are too small to pay for its borders" in log()
    assert_as_host(session, path, {"x": reals(64, 4)})


def test_without_a_product_nothing_is_taken_unless_all_is_claimed(log):
    path = save("float[8] x", "a = Exp (x)  y = Neg (a)")
    assert assigned(with_hone(path)) == []
    assert "takes 0 of 2 nodes" in log()
    assert_as_host(with_hone(path, alone=True, claim="all"), path, {"x": reals(8)})


def test_the_environment_can_claim_all(monkeypatch):
    monkeypatch.setenv("HONE_OPTIONS", "claim=all")
    assert assigned(with_hone(save("float[8] x", "y = Exp (x)"))) == [["Exp"]]


def test_a_large_table_stays_with_the_host():
    path = perceptron("int64[batch, tokens] ids", "h = Gather (table, ids)", {"table": reals(2000, 256)})
    session = with_hone(path)
    assert (len(assigned(session)), left(session)) == (1, ["Gather"])
    assert_as_host(session, path, {"ids": np.array([[3, -1, 1999]])})


@pytest.mark.parametrize("claim", ["gains", "all"])
def test_a_region_knows_the_shapes_that_were_computed_before_it(claim, log):
    start = """
        sizes = Shape (x)
        rows = Reshape (x, flat)
        bent = Atan (rows)
        h = Reshape (bent, sizes)"""
    path = perceptron(start=start, weights=integers(flat=[-1, 256]))
    session = with_hone(path, claim=claim)
    assert any({"Reshape", "Relu"} <= set(region) for region in assigned(session))
    assert_as_host(session, path, {"x": reals(2, 3, 256)}, {"x": reals(3, 2, 256)})
    assert "planned for the inputs of this call" not in log()


def test_what_follows_from_weights_joins_its_reader(log):
    body = "t = Transpose (w)  a = Neg (x)  b = Atan (a)  y = MatMul (b, t)"
    path = save("float[64, 256] x", body, {"w": reals(512, 256)})
    session = with_hone(path, level="ORT_DISABLE_ALL")
    assert [sorted(region) for region in assigned(session)] == [["MatMul", "Transpose"]]
    assert "const=b" in log()
    assert_as_host(session, path, {"x": reals(64, 256)})


def test_a_sequence_that_the_host_reads_stays_whole():
    body = """
        parts = SplitToSequence (x)
        first = SequenceAt (parts, zero)
        count = SequenceLength (parts)
        y = MatMul (first, w)"""
    path = save("float[3, 8] x", body, {"w": reals(8, 8)} | integers(zero=0), outputs="y, count")
    session = with_hone(path, claim="all")
    assert assigned(session) == [["MatMul"]]
    assert_as_host(session, path, {"x": reals(3, 8)})


@pytest.mark.parametrize("seed", range(40))
def test_the_host_accepts_the_regions_of_a_random_network(seed):
    session = with_hone(path := random_network(seed), claim="all", level="ORT_DISABLE_ALL")
    assert set(left(session)) <= {"Atan"}
    assert_as_host(session, path, {"x": reals(3, 8)}, {"x": reals(1, 8)})
