import os
import pickle
import signal
import sys
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose

import hone

GEMM = "gemm m=24 n=32 k=16"


def test_a_problem_is_a_value():
    problem = hone.Problem("conv c=3  # A comment", k=8, in_=(9, 7), filter=3, bias=True, alpha=0.5, name='a "b"')
    assert problem == hone.Problem("conv k=8 c=3 in=9x7 filter=3x3 bias=1 alpha=0.5")
    assert pickle.loads(pickle.dumps(problem)) in {problem}
    assert problem.tensors == ("a", "b", "d", "bias")
    assert problem.operand("d") == hone.Operand((1, 7, 5, 8), (280, 40, 8, 1), "f32", 1120)
    with pytest.raises(hone.InvalidError, match="strid"):
        hone.Problem(GEMM, strid=2)


@pytest.mark.parametrize(
    "text",
    [
        "conv dir=dgrad n=2 c=4 k=6 in=9x8 filter=3x2 stride=2x1 pad=1 pad_end=0x2 groups=2 lda=7 bias=1 beta=1",
        "conv dir=wgrad n=2 c=4 k=6 in=9 filter=3 dilation=2 layout=nchw dtype=f64",
        "conv c=32 k=32 in=4x4 layout=nc32hw32 dtype=s8 out=s8 scale=1",
        "gemm batch=3 m=4 n=5 k=6 a=col lda=9 stride_b=0 d=col dtype=u8:s4 reduce=1 pre_act=1",
        "gemm m=4 n=5 k=6 dtype=qf32 bias=1",
        "gemm m=4 n=5 k=6 dtype=ctf32 bias=1",
    ],
)
def test_operands_span_the_bytes_that_the_library_counts(text):
    problem = hone.Problem(text)
    for operand in map(problem.operand, problem.tensors):
        span = 1 + sum((size - 1) * stride for size, stride in zip(operand.shape, operand.strides, strict=True))
        assert span * {"f64": 8, "cf32": 8, "s8": 1, "u8": 1}.get(operand.dtype, 4) == operand.nbytes


def test_a_plan_executes_with_its_constant(context, noise):
    plan = hone.Plan(GEMM + " bias=1 const=b d=col", context)
    a, b, bias = noise(24, 16), noise(16, 32), noise(32)
    assert (plan.source, plan.seconds, plan.constant_size) == ("heuristic", None, 0)
    with pytest.raises(hone.InvalidError, match="never set"):
        plan.execute(a=a, bias=bias)
    plan.set_constant(b)
    expected = a @ b + bias
    b[...] = 0
    assert_allclose(plan.execute(a=a, bias=bias), expected, atol=1e-5)
    assert_allclose(plan.execute(a=a, bias=bias, d=np.empty(768, np.float32)), expected.T.ravel(), atol=1e-5)
    for tensors, error, message in [
        ({"a": a}, TypeError, "^bias: it is missing"),
        ({"a": a, "b": b, "bias": bias}, TypeError, "^b: it is a constant"),
        ({"a": a[1:], "bias": bias}, ValueError, r"^a: its shape is \(23, 16\), expected \(24, 16\)"),
        ({"a": np.asfortranarray(a), "bias": bias}, ValueError, "^a: its strides"),
        ({"a": a, "bias": bias.astype(np.float16)}, TypeError, "^bias: its type"),
        ({"a": hone.Buffer(context, 4), "bias": bias}, ValueError, "^a: the buffer has 4 bytes"),
    ]:
        with pytest.raises(error, match=message):
            plan.execute(**tensors)


def test_plans_share_only_equal_constants(context, noise):
    first = hone.Plan("gemm m=48 n=64 k=32 const=b", context)
    second = hone.Plan("gemm m=96 n=64 k=32 const=b", context, like=first)
    a, b = noise(96, 32), noise(32, 64)
    first.set_constant(b)
    second.set_constant(-b)
    assert not second.share_constant(first)
    second.set_constant(b)
    assert second.share_constant(first)
    first.set_constant(-b)
    assert_allclose(second.execute(a=a), a @ b, atol=1e-5)


def test_tuning_is_stored(tmp_path):
    (tmp_path / "a list.txt").write_text(f"{GEMM}\ngemm m=2 n=3 k=4\n")
    store, seen = tmp_path / "my plans.db", []
    with pytest.raises(hone.NoPlanError, match="frozen"):
        hone.Plan(GEMM, hone.Context(db=store), mode="frozen")
    plans = hone.tune(tmp_path / "a list.txt", hone.Context(db=store), max_plans=3, progress=seen.append)
    assert [plan.source for plan in plans] == ["tuned"] * 2 and plans[0].seconds > 0
    assert {(each.done, each.total) for each in seen} == {(0, 2), (1, 2)}
    assert hone.Plan(GEMM, hone.Context(db=store), mode="frozen").tag == plans[0].tag
    assert hone.read_problems(tmp_path / "a list.txt", m=7)[1].text == "gemm m=7 n=3 k=4"
    assert hone.read_problems(tmp_path / "a list.txt", m=7, alpha=0.5)[1].text == "gemm m=7 n=3 k=4 alpha=0.5"
    assert hone.tune(GEMM, hone.Context(), budget=0)[0].source == "heuristic"
    with pytest.raises(hone.InvalidError, match="absent.txt"):
        hone.read_problems(tmp_path / "absent.txt")


def test_find_ranks_what_is_accepted(context, noise):
    ranking = hone.find(GEMM, context, accept=lambda each: each.tag.startswith("gemm:"), max_plans=4)
    times = [plan.seconds for plan in ranking.plans]
    assert times == sorted(times) and len(times) > 1 and ranking.failures == []
    a, b = noise(24, 16), noise(16, 32)
    for plan in ranking.plans:
        assert plan.tag.startswith("gemm:")
        assert_allclose(plan.execute(a=a, b=b), a @ b, atol=1e-5)
    with pytest.raises(ZeroDivisionError):
        hone.find(GEMM, context, accept=lambda each: 1 / 0)


def test_the_worker_is_carried(context):
    assert hone.Plan(GEMM, context, mode="tune", isolate=1, max_plans=2).source == "tuned"


def test_ctrl_c_ends_a_tuning_and_keeps_what_it_found(context):
    calls = []

    def interrupt_after_a_few_candidates(progress):
        calls.append(progress)
        if len(calls) == 10:
            os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        hone.tune([GEMM, "gemm m=2 n=3 k=4"], context, progress=interrupt_after_a_few_candidates)
    assert {each.done for each in calls} == {0}
    assert hone.Plan(GEMM, context).source == "stored"
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_progress_is_drawn_and_erased(context, capsys):
    hone.tune(GEMM, context, max_plans=2, progress=True)
    drawn = capsys.readouterr().err
    assert f"hone: 1/1  0 s  {GEMM}" in drawn and drawn.endswith(" \r")
    hone.tune(GEMM, context, max_plans=2)
    assert capsys.readouterr().err == ""


def test_other_threads_run_during_an_execution(noise):
    plan, a = hone.Plan("gemm m=768 n=768 k=768", hone.Context(threads=1)), noise(768, 768)
    d, seen = np.empty_like(a), []
    go = threading.Event()
    watcher = threading.Thread(target=lambda: seen.append(go.wait()))
    plan.execute(a=a, b=a, d=d)
    interval = sys.getswitchinterval()
    watcher.start()
    sys.setswitchinterval(100)  # So the watcher runs only if the execution lets go of the GIL.
    try:
        go.set()
        for _ in range(200):
            if not seen:
                plan.execute(a=a, b=a, d=d)
        ran_meanwhile = bool(seen)
    finally:
        sys.setswitchinterval(interval)
        watcher.join()
    assert ran_meanwhile


def test_warnings_go_to_the_logger(caplog):
    hone.Plan(GEMM, hone.Context(db="/dev/null/plans.db"), mode="tune")
    assert [(each.name, "cannot be written" in each.message) for each in caplog.records] == [("hone", True)]


def test_opencl_works_on_buffers(noise):
    context = hone.Context(device="opencl")
    a, b, d = noise(24, 16), noise(16, 32), hone.Buffer(context, 24 * 32 * 4)
    plan = hone.Plan(GEMM + " const=b", context)
    plan.set_constant(b)
    plan.execute(a=hone.Buffer(context, a), d=d)
    assert_allclose(d.download(np.empty((24, 32), np.float32)), a @ b, atol=1e-5)
    with pytest.raises(ValueError, match="^a: it is on the device cpu, expected opencl:0"):
        hone.matmul(a, b, context=context)


def test_a_comment_does_not_swallow_keywords():
    with pytest.raises(hone.InvalidError, match="threads"):
        hone.Context("db=none # nothing is kept", threads=-1)
    assert hone.Problem('gemm m=2 n=3 name="a#b" # k=9', k=4).text == "gemm m=2 n=3 k=4"
