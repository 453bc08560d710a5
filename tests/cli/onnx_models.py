"""Making small ONNX models, and executing them through hone and through ONNX Runtime."""

import os
import re
import shlex

import numpy as np
import onnx
from onnx import numpy_helper, parser

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime  # noqa: E402  # It reads that variable as it loads.


def save(inputs, body, weights=None, outputs="y", opset=17, functions="", path="model.onnx"):
    """Writes a model from ONNX's text syntax. A weight is an array, or the shape of one that holds f32 ones."""
    imports = f'"": {opset}, "local": 1, "com.microsoft": 1, "com.ms.internal.nhwc": 1'
    model = parser.parse_model(
        f"<ir_version: 10, opset_import: [{imports}]> main ({inputs}) => ({outputs}) {{ {body} }} {functions}"
    )
    for name, weight in (weights or {}).items():
        array = np.ones(weight, np.float32) if isinstance(weight, tuple) else np.asarray(weight)
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    onnx.save(model, path)
    return path


def keys_of(line):
    return dict(word.split("=", 1) for word in shlex.split(line)[1:])


def listed(hone, *arguments):
    """The problems without their names."""
    return [re.sub(r' name=("[^"]*"|\S+)', "", line) for line in hone("list", *arguments).stdout.splitlines()]


def session_of(path, level="ORT_DISABLE_ALL", optimized=""):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    options.optimized_model_filepath = optimized
    return onnxruntime.InferenceSession(path, options)


def by_onnx_runtime(path, feed):
    return session_of(path).run(None, feed)[0]


def tensor_flags(**inputs):
    """Saves the inputs, and gives the flags with which `hone run` reads them and writes d.npy."""
    for name, array in inputs.items():
        np.save(f"{name}.npy", np.ascontiguousarray(array))
    return [*(word for name in inputs for word in ("--in", f"{name}={name}.npy")), "--out", "d=d.npy"]


def whole_flags(feed):
    """The same for a whole model or a graph, whose output is y.npy."""
    for name, array in feed.items():
        np.save(f"{name}.npy", array)
    return [*(word for name in feed for word in ("--in", f"{name}={name}.npy")), "--out", "y=y.npy"]


def execute(hone, path, feed, layout="nhwc"):
    """The result of the model's one convolution or product, from its node's own tensors in ONNX's order."""
    graph = onnx.load(path).graph
    tensors = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer} | feed
    (node,) = [node for node in graph.node if any(word in node.op_type for word in ("Conv", "Gemm", "MatMul"))]
    given = [tensors.get(name) for name in node.input]
    line = hone("list", path).stdout
    keys = keys_of(line)
    inputs = {"a": given[0], "b": given[3 if node.op_type.startswith("QLinear") else 1]}
    if "beta" in keys:
        inputs["c"] = given[2]
    channels_last = line.startswith("conv") and layout == "nhwc"
    for name in "ab":
        if channels_last:
            inputs[name] = np.moveaxis(inputs[name], 1, -1)
        elif keys.get(name) == "col":
            inputs[name] = inputs[name].T
        elif inputs[name].ndim > 2 and line.startswith("gemm"):
            matrices = int(keys.get("batch", 1)) if f"stride_{name}" not in keys else 1
            inputs[name] = inputs[name].reshape(matrices, -1, inputs[name].shape[-1])
    hone("run", path, *([] if layout == "nhwc" else ["--set", f"layout={layout}"]), *tensor_flags(**inputs))
    return np.moveaxis(np.load("d.npy"), -1, 1) if channels_last else np.load("d.npy")


def assert_same(got, wanted):
    if wanted.dtype.kind == "f":
        assert np.linalg.norm(got - wanted) <= 2e-5 * np.linalg.norm(wanted)
    else:
        np.testing.assert_array_equal(got, wanted)
