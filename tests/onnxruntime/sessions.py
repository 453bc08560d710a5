"""Sessions of ONNX Runtime with the provider that was built, and their results beside the host's own."""

import ctypes
import os
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
from onnx_models import assert_same, onnxruntime, session_of

BUILD = Path(__file__).resolve().parents[2] / "build"
LIBRARY = os.environ.get("HONE_TEST_PROVIDER", str(BUILD / "lib/libhone_onnxruntime.so"))
NAME = "HoneExecutionProvider"

onnxruntime.set_default_logger_severity(4)
onnxruntime.register_execution_provider_library(NAME, LIBRARY)


def with_hone(model, alone=False, intra_op=2, level="ORT_ENABLE_ALL", **options):
    """If `alone`, the session fails unless hone takes every node."""
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = intra_op
    settings.log_severity_level = 4
    settings.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    settings.add_session_config_entry("session.disable_cpu_ep_fallback", str(int(alone)))
    settings.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == NAME]
    settings.add_provider_for_devices(devices, {key: str(value) for key, value in ({"threads": 2} | options).items()})
    return onnxruntime.InferenceSession(model, settings, enable_fallback=False)


def assigned(session, provider=NAME):
    """The operators of each region that the provider has."""
    groups = session.get_provider_graph_assignment_info()
    return [[node.op_type for node in group.get_nodes()] for group in groups if group.ep_name == provider]


def left(session):
    return sorted(op for group in assigned(session, "CPUExecutionProvider") for op in group)


def run(session, feed):
    """As the session's own, but also with bf16, which NumPy does not know."""
    if not any("bfloat16" in value.type for value in [*session.get_inputs(), *session.get_outputs()]):
        return session.run(None, feed)

    def value_of(array):
        code = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        raw = array.view(np.uint16) if array.dtype == ml_dtypes.bfloat16 else array
        return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(raw, code)

    def array_of(value):
        dtype = onnx.helper.tensor_dtype_to_np_dtype(value.element_type())
        return np.frombuffer(ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes()), dtype).reshape(
            value.shape()
        )

    return list(map(array_of, session.run_with_ort_values(None, {name: value_of(x) for name, x in feed.items()})))


def assert_as_host(session, path, *feeds):
    host = session_of(path)
    for feed in feeds:
        for got, wanted in zip(session.run(None, feed), host.run(None, feed), strict=True):
            assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
            assert_same(got, wanted)


def hone(*arguments):
    done = subprocess.run([BUILD / "bin/hone", *arguments], capture_output=True, text=True, timeout=280)
    assert done.returncode == 0, done.stderr
    return done.stdout
