"""The host's weights outlive its graph until they are packed, and no longer."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

BUILD = Path(__file__).resolve().parents[2] / "build"
LAYERS, WIDTH = 24, 1024

PROGRAM = """
import re, sys
import numpy as np, onnxruntime
def peak(): return int(re.findall(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[0]) << 10
library, model, expected, way = sys.argv[1:]
options = onnxruntime.SessionOptions()
if way != "host":
    onnxruntime.register_execution_provider_library("HoneExecutionProvider", library)
    devices = [each for each in onnxruntime.get_ep_devices() if each.ep_name == "HoneExecutionProvider"]
    options.add_provider_for_devices(devices, {"threads": "2", "db": "none", "claim": "all"})
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
session = onnxruntime.InferenceSession(open(model, "rb").read() if way == "bytes" else model, options)
expected = np.load(expected)
np.testing.assert_allclose(session.run(None, {"x": np.ones_like(expected)})[0], expected, atol=1e-3)
print(peak())
"""


@pytest.fixture(scope="module", name="folder")
def saved_models(tmp_path_factory):
    """One weight is transposed by a node, so that the host folds it into a new one."""
    folder, random = tmp_path_factory.mktemp("weights"), np.random.default_rng(1)
    nodes, weights, name, y = [], [], "x", np.ones((4, WIDTH), np.float32)
    for i in range(LAYERS):
        w = random.standard_normal((WIDTH, WIDTH), np.float32) / np.float32(WIDTH**0.5)
        y = y @ w
        weights.append(numpy_helper.from_array(w.T if i == 1 else w, f"w{i}"))
        nodes += [helper.make_node("Transpose", ["w1"], ["folded"])] if i == 1 else []
        nodes.append(helper.make_node("MatMul", [name, "folded" if i == 1 else f"w{i}"], [name := f"y{i}"]))
    ends = [[helper.make_tensor_value_info(end, onnx.TensorProto.FLOAT, y.shape)] for end in ("x", name)]
    graph = helper.make_graph(nodes, "chain", *ends, weights)
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])
    onnx.save(model, folder / "whole.onnx")
    onnx.save(model, folder / "external.onnx", save_as_external_data=True)
    np.save(folder / "y.npy", y)
    return folder


def peak_of(folder, model, way, **environment):
    arguments = [BUILD / "lib/libhone_onnxruntime.so", folder / model, folder / "y.npy", way]
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1"} | environment
    return int(subprocess.check_output([sys.executable, "-c", PROGRAM, *arguments], env=environment))


def test_the_weights_are_never_all_in_memory_twice(folder):
    assert peak_of(folder, "whole.onnx", "file") < peak_of(folder, "whole.onnx", "host") + LAYERS * WIDTH**2 * 4 / 3


@pytest.mark.parametrize("version", ["1.23.2", "1.24.4", "newest"])
def test_no_weight_is_read_after_it_is_freed(folder, version):
    older = BUILD / "onnxruntime-versions" / sys.implementation.cache_tag / version
    assert older.exists() or version == "newest", "scripts/test installs the older versions"
    for model, way in [("whole.onnx", "file"), ("whole.onnx", "bytes"), ("external.onnx", "file")]:
        peak_of(folder, model, way, MALLOC_PERTURB_="127", PYTHONPATH=str(older))
