"""Problems with ranges, and tuning under one budget."""

import pickle
import random
import struct

import numpy as np
import pytest
from numpy.testing import assert_allclose

import hone
from hone._command import run_command
from hone.fleet._store import Store
from hone.fleet._tuner import Tuner

RANGED = "gemm m=1..64 n=32 k=16 const=b"


def test_a_range_is_text_or_a_range():
    problem = hone.Problem("gemm n=32 k=16 const=b", m=range(1, 65))
    assert problem == hone.Problem("gemm n=32 k=16 const=b", m="1..64") == pickle.loads(pickle.dumps(problem))
    assert problem.text == RANGED and problem.has_ranges and problem.operand("d").shape == (64, 32)
    for sizes in (range(4, 10), 7), ("4..9", "7"), "4..9x7":
        assert hone.Problem("conv c=3 k=8", in_=sizes).text == "conv c=3 k=8 in=4..9x7"
    for wrong in range(1, 9, 2), range(4, 4):
        with pytest.raises(hone.InvalidError, match="^m: expected a range with a step of 1"):
            hone.Problem("gemm n=2 k=2", m=wrong)


def test_a_reshaped_plan_shares_the_constant_and_outlives_its_source(context, noise):
    plan, b = hone.Plan(RANGED, context), noise(16, 32)
    before = plan.reshape("m=37")
    plan.set_constant(b)
    after = plan.reshape(m=1)
    assert (before.problem.text, before.source) == ("gemm m=37 n=32 k=16 const=b", "heuristic")
    assert before.constant_size == after.constant_size == plan.constant_size > 0
    with pytest.raises(hone.InvalidError, match=r"m=65 lies outside the plan's m=1\.\.64"):
        plan.reshape(m=65)
    with pytest.raises(TypeError, match="^sizes: "):
        plan.reshape(37)
    with pytest.raises(hone.InvalidError, match="set them on the plan with the ranges"):
        after.set_constant(b)
    del plan
    for reshaped, a in (before, noise(37, 16)), (after, noise(1, 16)):
        assert_allclose(reshaped.execute(a=a), a @ b, atol=1e-5)


@pytest.mark.parametrize(
    "text",
    [
        "gemm m={0} n=5 k=4 bias=1 beta=1",
        "gemm batch={0} m={1} n=5 k=4 a=col d=col",
        "conv n={0} c=3 k=4 in={1}x{2} filter=3 stride=2 pad=1",
        "conv c=3 k=4 in=6x{1} filter=1x2 pad=0x1 layout=nchw",
        "conv dir=dgrad n={0} c=3 k=4 in={1} filter=3 stride=2 pad=1",
        "conv dir=wgrad n={0} c=3 k=4 in={1}x{2} filter=3 stride=3 pad=1",
    ],
)
def test_execute_finds_the_size_from_the_tensors(context, noise, text):
    ranged, chance = hone.Plan(text.format(*["1..12"] * 3), context), random.Random(text)
    for sizes in [(1, 1, 1), (12, 12, 12), *([chance.randint(1, 12) for _ in range(3)] for _ in range(6))]:
        exact = hone.Plan(text.format(*sizes), context)
        tensors = {}
        for name in exact.problem.tensors:
            operand = exact.problem.operand(name)
            strides = [4 * stride for stride in operand.strides]
            tensors[name] = np.ndarray(operand.shape, np.float32, noise(operand.nbytes // 4), strides=strides)
        got = ranged.execute(**tensors).copy()
        assert_allclose(got, exact.execute(**tensors), atol=1e-4)


def test_a_batch_of_one_keeps_its_axis(context, noise):
    plan, a, b = hone.Plan("gemm batch=1..4 m=3 n=5 k=4", context), noise(1, 3, 4), noise(1, 4, 5)
    assert plan.execute(a=a, b=b).shape == (1, 3, 5)
    assert_allclose(plan.execute(a=a, b=b), a @ b, atol=1e-5)


def test_a_size_that_the_tensors_do_not_tell_is_an_error(context, noise):
    plan, b = hone.Plan("gemm m=1..64 n=32 k=16", context), noise(16, 32)
    a = noise(37, 16)
    assert_allclose(plan.execute(a=a.ravel(), b=b), a @ b, atol=1e-5)
    for tensors, message in [
        ({"a": noise(65, 16)}, r"^a: its shape is \(65, 16\), which fits no size of m=1\.\.64"),
        ({"a": noise(37, 15)}, r"^a: its shape is \(37, 15\), expected \(37, 16\)"),
        ({"a": noise(2, 2, 37, 16)}, "^a: .* expected 2 axes"),
        ({"a": a, "d": noise(36, 32)}, r"^d: its shape is \(36, 32\), expected \(37, 32\)"),
        ({"a": hone.Buffer(context, a), "d": hone.Buffer(context, 1 << 20)}, r"which size of m=1\.\.64 .* reshape"),
    ]:
        with pytest.raises(hone.InvalidError, match=message):
            plan.execute(b=b, **tensors)
    strided = hone.Plan("conv dir=dgrad c=3 k=4 in=1..12 stride=2", context)
    with pytest.raises(hone.InvalidError, match=r"which size of in=1\.\.12 is meant; give d too"):
        strided.execute(a=noise(1, 3, 4), b=noise(4, 1, 3))


def test_a_tuned_range_serves_the_functions(context, noise, tmp_path, monkeypatch):
    monkeypatch.setenv("HONE_RECORD", str(record := tmp_path / "misses.txt"))
    (plan,) = hone.tune("gemm m=1..64 n=32 k=16", context, max_plans=2)
    assert plan.source == "tuned" and plan.reshape(m=37).source == "neighbour"
    b = noise(16, 32)
    for a in map(noise, range(1, 65), [16] * 64):
        assert_allclose(hone.matmul(a, b, context=context, mode="frozen"), a @ b, atol=1e-5)
    assert not record.exists()
    with pytest.raises(hone.NoPlanError, match="frozen"):
        hone.matmul(noise(65, 16), b, context=context, mode="frozen")
    assert record.read_text() == "gemm m=65 n=32 k=16\n"


def test_a_tuned_range_serves_a_plan_like_one_of_another_format(context, noise):
    text = "gemm m={} n=5 k=64 const=b"
    hone.tune(text.format("20..40"), context, max_plans=1, engines="gemm")
    other, b = hone.Plan(text.format(8), context, engines="dot"), noise(64, 5)
    other.set_constant(b)
    plan, a = hone.Plan(text.format(37), context, like=other, mode="frozen"), noise(37, 64)
    assert plan.source == "nearest" and plan.share_constant(other)
    assert_allclose(plan.execute(a=a), a @ b, atol=1e-4)


def test_counts_reach_the_shared_budget(tmp_path):
    texts = ["gemm m=24 n=32 k=16", "gemm m=24 n=16 k=32"]
    assert hone.Problem(texts[0] + ' name="x count=9" count=3 # count=4').count == 3
    assert pickle.loads(pickle.dumps(hone.Problem(hone.Problem(texts[0], count=3), bias=1))).count == 3
    for heavy in texts:
        (path := tmp_path / "list.txt").write_text("\n".join(texts).replace(heavy, heavy + " count=1000000"))
        seen = []
        hone.tune(path, hone.Context(), budget=600, max_plans=2, progress=seen.append)
        # Each has a glance, and then the heaviest has the first turn, so the other has the last.
        assert {each.subject for each in seen} == set(texts) and seen[-1].subject != heavy


def field(number, *contents):
    """Of a protocol buffer: a small integer, or a message of less than 16 KiB."""
    if isinstance(contents[0], int):
        return bytes([number << 3, contents[0]])
    body = b"".join(contents)
    return struct.pack("3B", number << 3 | 2, len(body) & 127 | 128, len(body) >> 7) + body


@pytest.fixture
def model(tmp_path):
    """An ONNX model that multiplies x, of (batch, tokens, 4), by a constant of (4, 8)."""
    shape = field(2, field(1, field(2, b"batch")), field(1, field(2, b"tokens")), field(1, field(1, 4)))
    node = field(1, field(1, b"x"), field(1, b"w"), field(2, b"y"), field(4, b"MatMul"))
    weight = field(5, field(1, 4), field(1, 8), field(2, 1), field(8, b"w"), field(9, bytes(128)))
    x = field(11, field(1, b"x"), field(2, field(1, field(1, 1), shape)))
    path = tmp_path / "model.onnx"
    path.write_bytes(field(1, 8) + field(7, node, weight, x, field(12, field(1, b"y"))) + field(8, field(2, 17)))
    return path


def test_a_models_symbolic_sizes_are_given_in_python(context, model, capsys):
    with pytest.raises(hone.InvalidError, match='give dims={"batch": N, "tokens": N}$'):
        hone.tune(model, context)
    assert hone.read_problems(model, dims={"batch": 2, "tokens": 5}) == [hone.Problem("gemm m=10 n=8 k=4 const=b")]
    (plan,) = hone.tune(str(model), context, dims={"batch": 1, "tokens": range(1, 9), "extra": 3}, max_plans=1)
    assert plan.problem.text == "gemm m=1..8 n=8 k=4 const=b"
    assert 'dims={"extra": 3}: the model has no such' in capsys.readouterr().err
    with pytest.raises(hone.InvalidError, match="dims: "):
        hone.read_problems(model, dims={"batch": "many"})
    with pytest.raises(hone.InvalidError, match="^dims: "):
        hone.tune(RANGED, context, dims={"batch": 1})


def test_what_a_fleets_tuner_returns_serves_the_whole_range(tmp_path):
    tuner, store = Tuner("cpu", [], []), Store(db := str(tmp_path / "plans.db"))
    tuner.learn(store.export(tuner.identify()[0]))
    assert tuner.missing(RANGED.encode()) == ([RANGED], 1)
    store.add(tuner.tune(RANGED).export)
    store.close()
    tuner.close()
    assert run_command("db", "missing", RANGED, f"--db={db}")["problems"] == []
    assert hone.Plan(RANGED.replace("1..64", "37"), hone.Context(db=db), mode="frozen").source == "neighbour"


@pytest.mark.parametrize(
    ("text", "a", "b", "d"),
    [
        ("gemm m=1.. n=8 k=4 const=b", (37, 4), (4, 8), (37, 8)),
        ("conv n=1.. c=4 k=8 in=1..x2..9 filter=1 const=b", (3, 70, 5, 4), (8, 1, 1, 4), (3, 70, 5, 8)),
    ],
)
def test_a_plan_with_open_ranges_finds_its_size(context, text, a, b, d):
    plan = hone.Plan(text, context)
    plan.set_constant(np.ones(b, np.float32))
    assert np.array_equal(plan.execute(a=np.ones(a, np.float32)), np.full(d, 4))
