"""A model's functions and branches are entered."""

import subprocess

import pytest
from onnx_models import listed, save

IMAGE = "float[1,4,8,8] x"
WEIGHTS = {"w": (4, 4, 1, 1)}


def function(text, opset=17):
    return f'<domain: "local", opset_import: ["": {opset}, "local": 1]> {text}\n'


def test_functions_and_certain_branches_are_entered(hone):
    block = function("Block <step> (x, w) => (y) { y = Conv <strides: ints = @step> (x, w) }")
    body = """
        a = local.Block <step = [2, 2]> (x, w)
        y = If (yes) <then_branch = t () => (p) { p = Conv (a, w) }, else_branch = e () => (q) { q = Conv (x, w) }>
    """
    assert hone("list", save(IMAGE, body, WEIGHTS | {"yes": True}, functions=block)).stdout.splitlines() == [
        "conv c=4 k=4 in=8x8 stride=2 const=b name=a/y",
        "conv c=4 k=4 in=4x4 const=b name=p",
    ]


def test_a_default_counts_where_no_caller_gives_the_attribute(hone):
    functions = function("Inner <step: ints = [2, 2]> (x, w, b) => (z) { z = Conv <strides: ints = @step> (x, w, b) }")
    functions += function("Outer <step> (x, w) => (y) { y = local.Inner <step: ints = @step> (x, w) }")
    path = save(IMAGE, "a = local.Outer (x, w) y = local.Outer <step = [3, 3]> (a, w)", WEIGHTS, functions=functions)
    assert hone("list", path).stdout.splitlines() == [
        "conv c=4 k=4 in=8x8 stride=2 const=b name=a/y/z",
        "conv c=4 k=4 in=4x4 stride=3 const=b name=y/y/z",
    ]


def test_a_function_keeps_its_own_opset(hone):
    old = function("Mean (x) => (y) { y = ReduceMean <axes = [2]> (x) }", opset=13)
    body = "a = local.Mean (x) b = Conv (a, w) c = ReduceMean (x, last) y = Conv (c, w)"
    path = save(IMAGE, body, WEIGHTS | {"last": [3]}, opset=18, functions=old)
    assert listed(hone, path) == ["conv c=4 k=4 in=1x8 const=b", "conv c=4 k=4 in=8x1 const=b"]


def test_a_function_that_calls_itself_is_refused(hone):
    endless = function("F (x) => (y) { y = local.F (x) }")
    assert "functions call themselves" in hone.refusal("list", save(IMAGE, "y = local.F (x)", functions=endless))


@pytest.mark.parametrize(("calls", "depth"), [(10, 7), (2, 90)])
def test_functions_that_inline_to_millions_of_nodes_are_refused_in_little_memory(hone, calls, depth):
    functions = function("F0 (t0) => (y) { y = Relu (t0) }")
    for level in range(depth):
        body = " ".join(f"t{i + 1} = local.F{level} (t{i})" for i in range(calls))
        functions += function(f"F{level + 1} (t0) => (t{calls}) {{ {body} }}")
    save(IMAGE, f"y = local.F{depth} (x)", functions=functions)
    command = f"ulimit -v {256 << 10}; exec '{hone.program}' list model.onnx"
    done = subprocess.run(["sh", "-c", command], capture_output=True, text=True)
    assert done.returncode == 2
    assert "would add more than 500000 nodes" in done.stderr
