"""A graph's text as the input of each command."""

import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from onnx_models import assert_same, whole_flags

TEXT = """# Two products.
graph
size rows=1..6
x = input shape=rows,8
w = constant shape=8,12
p = matmul x w
hidden = relu p
v = input shape=12,4 strides=1,12
y = matmul hidden v
output y
output hidden
"""
RANDOM = np.random.default_rng(2)
FEED = {name: RANDOM.normal(size=shape) for name, shape in [("x", (5, 8)), ("w", (8, 12)), ("v", (12, 4))]}


@pytest.fixture
def graph(hone):
    Path("graph.txt").write_text(TEXT)
    return "graph.txt"


def test_run_reads_inputs_and_constants_and_writes_any_outputs(hone, graph):
    hidden = np.maximum(FEED["x"] @ FEED["w"], 0)
    for given in [graph, "-", TEXT]:
        result = hone.json("run", given, *whole_flags(FEED), "--out=hidden=hidden.npy", stdin=TEXT)
        assert result["sizes"] == {"rows": 5}
        assert_same(np.load("hidden.npy"), hidden)
        assert_same(np.load("y.npy"), hidden @ FEED["v"])


def test_scalars_and_large_integers(hone):
    text = "graph\nx = input shape= dtype=s64\ny = neg x\noutput y"
    hone("run", "-", *whole_flags({"x": np.array(2**62 + 1, ">i8")}), stdin=text)
    np.testing.assert_array_equal(np.load("y.npy"), np.array(-(2**62) - 1), strict=True)


def test_faults(hone, graph):
    assert "graph.txt needs --in w=FILE.npy" in hone.refusal("run", graph, *whole_flags({"x": 0, "v": 0}))
    assert "rows" in hone.refusal("run", graph, *whole_flags(FEED | {"x": np.ones((7, 8))}))
    message = hone.refusal("run", graph, *whole_flags(FEED | {"w": FEED["w"].T}))
    assert "w.npy: its shape is (12, 8), and 'w' has (8, 12)" in message
    assert "graph.txt: this is not a .npy file" in hone.refusal("bench", graph, "--in", f"x={graph}")
    assert "--only and --set" in hone.refusal("run", graph, "--set=m=2")
    assert "expected one model or graph" in hone.refusal("list", "gemm m=1 n=1 k=1", "--format=graph")
    assert "line 7" in hone.refusal("list", "-", stdin=TEXT.replace("relu", "rely"))
    assert "did you mean 'rows'?" in hone("list", graph, "--dim=row=2").stderr


def test_list_shows_the_problems_the_text_and_the_steps(hone, graph):
    problems = [entry["problem"] for entry in hone.json("list", graph)["problems"]]
    assert [problem.split()[:4] for problem in problems] == [
        ["gemm", "m=1..6", "n=12", "k=8"],
        ["gemm", "m=1..6", "n=4", "k=12"],
    ]
    assert hone.json("list", graph, "--format=graph")["graph"].startswith("graph\nsize rows=1..6\n")
    steps = hone.json("list", graph, "--format=steps", "--dim=rows=3")["steps"]
    assert [step["operations"] for step in steps] == ["matmul+relu", "matmul"]
    assert steps[0]["problem"].startswith("gemm m=3 ")
    assert "matmul+relu" in hone("list", graph, "--format=steps").stdout


def test_tune_fills_the_store_and_reports(hone, graph):
    hone("db", "missing", graph, status=3)
    assert len(hone.json("tune", graph, "--max-plans=1", "--report=report.html")["problems"]) == 2
    assert "hidden" in Path("report.html").read_text()
    steps = hone.json("run", graph, *whole_flags(FEED), "--mode=frozen")["steps"]
    assert "heuristic" not in {step["source"] for step in steps}


def test_bench_profiles_the_steps(hone, graph):
    (result,) = hone.json("bench", graph, "--mode=heuristic", "--dim=rows=2")["graphs"]
    assert [step["flops"] for step in result["steps"]] == [2 * 2 * 8 * 12, 2 * 2 * 12 * 4]
    assert result["seconds"] > 0


LARGE = "graph\nx = input shape=900,900\np = matmul x x\ny = relu p\noutput y"


@pytest.mark.parametrize("command", ["tune", "bench"])
def test_the_budget_leaves_steps_untuned(hone, command):
    assert "the budget ended" in hone(command, "-", "--budget=0.000001", stdin=LARGE, status=3).stderr


@pytest.mark.parametrize("command", ["tune", "bench"])
def test_an_interrupt(hone, command):
    with subprocess.Popen([hone.program, command, LARGE, "--search=exhaustive"], stdout=subprocess.PIPE) as process:
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=20) == 130


def test_check(hone, graph):
    assert hone("check", graph, "gemm m=2 n=2 k=2").stdout == "2 checked, 0 failed, 0 skipped\n"


def test_a_table_whose_first_column_is_called_graph(hone):
    assert hone("list", "-", stdin="graph\tm\tn\tk\nnet\t1\t2\t3\n").stdout.startswith("gemm m=1 n=2 k=3")
