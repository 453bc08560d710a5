"""The ONNX reader against the recorded outputs of ONNX's own tests, and against ONNX Runtime."""

import math
import re

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper, parser
from onnx_cases import FOLDERS, needs_data, package_cases, recorded_case
from onnx_models import assert_same, by_onnx_runtime, execute, keys_of, save

LAYER_CASES = [
    case for case in FOLDERS if re.search("conv|gemm|(?<!batch_)matmul|test_Linear$", case.name, re.IGNORECASE)
]


@needs_data
def test_the_cases_are_there():
    assert sum("conv" in case.name.lower() for case in LAYER_CASES) >= 50


@pytest.mark.parametrize("case", LAYER_CASES, ids=lambda case: case.name)
def test_a_layer_gives_its_recorded_output(hone, case):
    case = recorded_case(case)
    onnx.save(case.with_constants(), "model.onnx")
    (wanted,) = case.outputs
    got = execute(hone, "model.onnx", {})
    assert_same(got if "conv" in case.name.lower() else got.reshape(wanted.shape), wanted)


# Shows a number as the rows of a product. It is a function so that it has an opset of its own.
SHOW = """<domain: "local", opset_import: ["": 13]> Show (numbers, weights, column) => (product) {
    one = Constant <value_ints = [1]> ()
    all = Constant <value_ints = [-1]> ()
    flat = Reshape (numbers, all)
    real = Cast <to = 11> (flat)
    weighted = Mul (real, weights)
    sum = ReduceSum (weighted)
    positive = Abs (sum)
    whole = Cast <to = 7> (positive)
    rows = Add (whole, one)
    shape = Concat <axis = 0> (rows, one)
    a = ConstantOfShape (shape)
    product = MatMul (a, column)
}"""
SHOW_SHAPE = """<domain: "local", opset_import: ["": 13, "local": 1]> ShowShape (x, weights, column) => (product) {
    sizes = Shape (x)
    product = local.Show (sizes, weights, column)
}"""


@pytest.fixture(scope="module")
def operator_cases():
    """The name, the model and the outputs of each test that the onnx package has for an operator on tensors."""
    return [(case.name, case.with_constants(), case.outputs) for case in package_cases() if "expanded" not in case.name]


def probed(hone, cases, function, numbers_of):
    """For each output of each operator's test, a checksum as hone infers it (or None) and as it was recorded."""
    wanted, paths = {}, []
    functions = list(map(parser.parse_function, [SHOW, SHOW_SHAPE]))
    for case, original, outputs in cases:
        model = onnx.ModelProto()
        model.CopyFrom(original)
        model.opset_import.append(helper.make_opsetid("local", 1))
        model.functions.extend(functions)
        for i, (output, array) in enumerate(zip(original.graph.output, outputs, strict=True)):
            if (numbers := numbers_of(array)) is None:
                continue
            name, weights = f"{case}.{i}", 100.0 * np.arange(1, len(numbers) + 1) ** 2
            constants = {f"{name}.weights": weights, f"{name}.column": np.ones((1, 1000 + i), np.float32)}
            model.graph.initializer.extend(map(numpy_helper.from_array, constants.values(), constants))
            model.graph.node.append(helper.make_node(function, [output.name, *constants], [name], domain="local"))
            wanted[name] = int(abs(numbers @ weights)) + 1
        del model.graph.output[:]  # Their declared shapes would give the answer away.
        paths.append(f"{case}.onnx")
        onnx.save(model, paths[-1])
    got = {
        keys["name"].split("/")[0]: int(keys.get("m", 0))
        for keys in map(keys_of, hone("list", *paths).stdout.splitlines())
    }
    return {name: (got.get(name), checksum) for name, checksum in wanted.items()}


def test_no_operator_gets_a_wrong_shape_and_few_get_none(hone, operator_cases):
    results = probed(hone, operator_cases, "ShowShape", lambda array: np.array(array.shape) if array.ndim > 0 else None)
    assert {name: pair for name, pair in results.items() if pair[0] not in (None, pair[1])} == {}
    assert sum(got is not None for got, _ in results.values()) > 0.9 * len(results)


def test_no_operator_gives_wrong_constants(hone, operator_cases):
    def small(array):
        fits = array.dtype.kind in "fiub" and 0 < array.size <= 64 and np.all(np.abs(array.astype(float)) < 200)
        return array.astype(float).ravel() if fits else None

    known = {name: pair for name, pair in probed(hone, operator_cases, "Show", small).items() if pair[0] is not None}
    assert {name: pair for name, pair in known.items() if not math.isclose(*pair, rel_tol=1e-3, abs_tol=2)} == {}
    assert len(known) > 100


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize("padding", ["pads", "VALID", "SAME_UPPER", "SAME_LOWER"])
def test_random_convolutions(hone, op, padding):
    random = np.random.default_rng([len(op), *padding.encode()])
    for rank, layout in [(1, "nhwc"), (2, "nhwc"), (2, "nchw"), (3, "nhwc")]:
        groups, size, taps = random.integers(1, 3), random.integers(7, 10, rank), random.integers(3, 5, rank)
        strides = random.integers(1, 4, rank)
        attributes = {"strides": strides}
        if not padding.startswith("SAME"):  # ONNX Runtime has no dilation with these.
            attributes["dilations"] = random.integers(1, 3, rank)
        if padding == "pads":
            attributes["pads"] = random.integers(0, 4, 2 * rank)
        if op == "ConvTranspose" and not padding.startswith("SAME"):
            attributes["output_padding"] = random.integers(0, strides)
        text = ", ".join(f"{key} = {value.tolist()}" for key, value in attributes.items())
        text += f", group = {groups}" + ("" if padding == "pads" else f', auto_pad = "{padding}"')
        x = random.normal(size=(2, 2 * groups, *size)).astype(np.float32)
        w = random.normal(size=((3 * groups, 2) if op == "Conv" else (2 * groups, 3)) + (*taps,)).astype(np.float32)
        bias = random.normal(size=3 * groups).astype(np.float32)
        path = save(f"float{list(x.shape)} x", f"y = {op} <{text}> (x, w, bias)", {"w": w, "bias": bias})
        assert_same(execute(hone, path, {"x": x}, layout), by_onnx_runtime(path, {"x": x}))


@pytest.mark.parametrize("channel_scales", [1, 6])
def test_a_quantized_convolution_with_a_bias(hone, channel_scales):
    random = np.random.default_rng(channel_scales)
    x = random.integers(0, 128, (2, 4, 7, 7), np.uint8)
    weights = {
        "xs": np.float32(0.031),
        "xz": np.uint8(60),
        "w": random.integers(-64, 64, (6, 4, 3, 3), np.int8),
        "ws": random.uniform(0.01, 0.02, channel_scales).astype(np.float32),
        "wz": np.zeros(channel_scales, np.int8),
        "ys": np.float32(0.1),
        "yz": np.uint8(120),
        "bias": random.integers(-5000, 5000, 6, np.int32),
    }
    path = save("uint8[2,4,7,7] x", f"y = QLinearConv <pads = [1,1,1,1]> (x, {', '.join(weights)})", weights)
    got, wanted = execute(hone, path, {"x": x}), by_onnx_runtime(path, {"x": x})
    assert wanted.std() > 10
    assert np.abs(got.astype(int) - wanted).max() <= 1  # The scales are multiplied in another order.


@pytest.mark.parametrize(
    ("a", "b"), [((2, 3, 4, 5), (5, 6)), ((4, 5), (2, 3, 5, 6)), ((2, 3, 4, 5), (2, 1, 5, 6)), ((5,), (3, 5, 6))]
)
def test_broadcast_batches(hone, a, b):
    random = np.random.default_rng(5)
    feed = {"a": random.normal(size=a).astype(np.float32), "b": random.normal(size=b).astype(np.float32)}
    wanted = feed["a"] @ feed["b"]
    path = save(f"float{list(a)} a, float{list(b)} b", "y = MatMul (a, b)")
    assert_same(execute(hone, path, feed).reshape(wanted.shape), wanted)
