import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import hone
from hone._command import PROGRAM

W = np.random.default_rng(2).uniform(-1, 1, (16, 24)).astype(np.float32)
QUICK = {"sampling": "once", "engines": "gemm"}


def layer(rows="1..40", **port):
    graph = hone.Graph()
    x = graph.input("x", (graph.size("rows", rows), 16))
    graph.output((x @ graph.constant(W, "w")).relu(), "y", **port)
    return graph


def expect_right(plan, x, w=W):
    assert_allclose(plan(x), np.maximum(x @ w, 0), atol=1e-5)


def test_a_plan_shares_the_packed_constants_of_one_that_it_is_like(context, noise):
    first = hone.GraphPlan(layer(), context)
    second = hone.GraphPlan(layer("50"), like=first)
    assert second.context is context and first.constant_size > second.constant_size == 0
    expect_right(second, noise(50, 16))
    with pytest.raises(hone.InvalidError, match="^like: it belongs to another context"):
        hone.GraphPlan(layer(), hone.Context(db="none"), like=first)
    with pytest.raises(TypeError, match="^like: "):
        hone.GraphPlan(layer(), like=layer())


def test_it_takes_tensors_of_any_library_and_order(context, noise):
    plan, x = hone.GraphPlan(layer(), context), noise(7, 16)
    for given in x, np.asfortranarray(x), noise(7, 32)[::-1, ::2], np.broadcast_to(x[0], (40, 16)):
        expect_right(plan, given)
    assert torch.equal(plan(x=torch.from_numpy(x)), torch.from_numpy(plan(x)))
    y = torch.empty(7, 24)
    assert plan(x, y=y) is y and y._version == 1
    assert_array_equal(y, plan(x))


def test_it_finds_sizes_that_have_no_upper_end(context, noise):
    graph = hone.Graph()
    rows, columns = graph.size("rows", "0.."), graph.size("columns", "1..")
    flat, x = graph.input("flat", (rows * columns,)), graph.input("x", (rows, columns))
    graph.output(flat.reshape(rows, columns) + x)
    plan, given = hone.GraphPlan(graph, context), noise(3000, 5)
    assert plan.workspace_size == 0
    assert_array_equal(plan(given.ravel(), given), 2 * given)
    a = noise(3000, 16)
    assert_allclose(hone.Plan("gemm m=1.. n=24 k=16", context).execute(a=a, b=W), a @ W, atol=1e-5)


def test_it_keeps_the_plans_of_recent_sizes(context, noise):
    plan = hone.GraphPlan(layer("0..200"), context)
    for rows in [*range(200), 199]:
        expect_right(plan, noise(rows, 16))
    assert len(plan._reshaped) == 128
    sized = plan.reshape(rows=3)
    assert sized.outputs == (hone.Port("y", 3, "f32", (3, 24), (24, 1), 288),)
    assert sized.constant_size == plan.constant_size >= W.nbytes
    assert [(step.operations, step.source) for step in sized.steps] == [("matmul+relu", "heuristic")]
    assert sized.steps[0].problem.startswith("gemm m=3 n=24 k=16")


def test_constants_are_copied_and_can_be_set_again(context, noise):
    graph, x, other = hone.Graph(layer().text), noise(5, 16), noise(24, 16).T
    plan = hone.GraphPlan(graph, context)
    early = plan.reshape("rows=5")
    with pytest.raises(hone.InvalidError, match="'w'"):
        plan(x)
    lent = W.copy()
    plan.set_constant("w", lent)
    lent[:] = 0
    expect_right(early, x)
    plan.set_constant(graph["w"], other)
    del plan, graph
    expect_right(early, x, other)


def test_an_output_may_be_an_input_or_need_none(context):
    graph = hone.Graph()
    graph.output(graph.constant(np.arange(3)) * 2 + graph.constant(np.array(1)))
    assert_array_equal(hone.GraphPlan(graph, context)(), np.array([1, 3, 5]), strict=True)
    graph.output(graph.input("self", (2,), bool))
    assert_array_equal(hone.GraphPlan(graph, context)(self=np.array([True, False]))[1], [True, False])


def test_an_output_with_gaps_must_be_given(context, noise):
    plan, x, wide = hone.GraphPlan(layer(strides=(30, 1)), context), noise(4, 16), np.full((4, 30), -1, np.float32)
    with pytest.raises(TypeError, match="^y: it is missing"):
        plan(x)
    plan(x, y=wide[:, :24])
    assert_allclose(wide, np.hstack([np.maximum(x @ W, 0), np.full((4, 6), -1)]), atol=1e-5)


X = np.ones((4, 16), np.float32)
SHARED = np.ones(200, np.float32)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda plan: plan(), TypeError, "^x: it is missing; the plan takes x"),
        (lambda plan: plan(X, X), TypeError, "^2 inputs were given"),
        (lambda plan: plan(X, x=X), TypeError, "^x: it is given twice"),
        (lambda plan: plan(X, w=W), TypeError, "^w: it is a constant"),
        (lambda plan: plan(X, z=X), TypeError, "^z: the graph has no such tensor"),
        (lambda plan: plan([1.0]), TypeError, "^x: expected a DLPack tensor"),
        (lambda plan: plan(X.astype(float)), TypeError, "^x: its type is float64, expected float32"),
        (lambda plan: plan(X.T), hone.InvalidError, r"^x: its shape is \(16,4\), expected \(rows,16\)"),
        (lambda plan: plan(np.ones((41, 16), "f")), hone.InvalidError, r"^x: .*\(41,16\).* rows=1..40"),
        (lambda plan: plan(X, y=np.ones((5, 24), "f")), hone.InvalidError, r"^y: .*\(5,24\).* rows=4"),
        (lambda plan: plan(X, y=np.ones((24, 4), "f").T), hone.InvalidError, "^y: its strides"),
        (lambda plan: plan(SHARED[:64].reshape(4, 16), y=SHARED[8:104].reshape(4, 24)), hone.InvalidError, "overlap"),
        (lambda plan: plan.reshape(rows=3)(X), hone.InvalidError, r"^x: its shape is \(4, 16\), expected \(3, 16\)"),
        (lambda plan: plan(hone.Buffer(plan.context, X)), hone.InvalidError, "which of rows=1..40"),
        (lambda plan: plan.reshape(rows=5)(hone.Buffer(plan.context, X)), hone.InvalidError, "^x: the buffer has 256"),
        (lambda plan: plan.set_constant("x", X), hone.InvalidError, "^x: the graph has no such constant"),
        (lambda plan: plan.set_constant("w", X), hone.InvalidError, "^w: its shape"),
        (lambda plan: hone.GraphPlan("graph"), TypeError, "^graph: expected a hone.Graph"),
    ],
)
def test_a_bad_call_names_its_tensor(context, call, error, message):
    with pytest.raises(error, match=message):
        call(hone.GraphPlan(layer(), context))


@pytest.mark.parametrize("rows", [6, "1..40"])
def test_it_is_frozen_from_an_export(tmp_path, noise, rows):
    store, export = tmp_path / "plans.db", tmp_path / "plans.txt"
    with pytest.raises(hone.NoPlanError):
        hone.GraphPlan(layer(rows), hone.Context(db=store), mode="frozen", **QUICK)
    tuned = hone.GraphPlan(layer(rows), hone.Context(db=store), mode="tune", **QUICK)
    assert tuned.source == "tuned" and (rows != 6 or tuned.seconds > 0)
    subprocess.check_call([PROGRAM, "db", "export", "--db", store, export])
    frozen = hone.GraphPlan(layer(rows), hone.Context(db="none", base_db=export), mode="frozen", **QUICK)
    assert frozen.source == "stored" and [step.tag for step in frozen.steps] == [step.tag for step in tuned.steps]
    expect_right(frozen, noise(6, 16))


def test_ctrl_c_ends_a_tuning_and_keeps_what_it_found(context):
    calls = []

    def interrupt_after_a_few_candidates(progress):
        calls.append(progress)
        if len(calls) == 10:
            os.kill(os.getpid(), signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        hone.GraphPlan(layer(24), context, mode="tune", progress=interrupt_after_a_few_candidates)
    assert hone.GraphPlan(layer(24), context).source == "stored"


@pytest.mark.parametrize("openmp", [None, Path(torch.__file__).parent / "lib/libtorch_cpu.so"])
def test_threads_call_one_plan(noise, openmp):
    plan, inputs = hone.GraphPlan(layer(), hone.Context(threads=2, openmp=openmp)), [noise(n, 16) for n in range(1, 41)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda x: expect_right(plan, x), inputs * 3))


def test_opencl_works_on_buffers(noise):
    context, x = hone.Context(device="opencl"), noise(5, 16)
    plan = hone.GraphPlan(layer(), context).reshape(rows=5)
    y = plan(hone.Buffer(context, x))
    assert_allclose(y.download(np.empty((5, 24), np.float32)), np.maximum(x @ W, 0), atol=1e-5)
    with pytest.raises(hone.InvalidError, match="^x: it is on the device cpu, expected opencl:0"):
        plan(x)
