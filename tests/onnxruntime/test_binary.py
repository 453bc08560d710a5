"""One file of the provider serves every version of ONNX Runtime. scripts/test installs the older ones."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
LIBRARY = ROOT / "build/lib/libhone_onnxruntime.so"
OLDER = ROOT / "build/onnxruntime-versions" / sys.implementation.cache_tag

PROGRAM = """
import sys
import numpy as np
import onnxruntime

library, model = sys.argv[1:]
onnxruntime.register_execution_provider_library("hone", library)
options = onnxruntime.SessionOptions()
options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == "HoneExecutionProvider"]
options.add_provider_for_devices(devices, {"claim": "all", "db": "none"})
ours, theirs = onnxruntime.InferenceSession(model, options, enable_fallback=False), onnxruntime.InferenceSession(model)
for batch in 1, 3:
    feed = {"x": np.random.default_rng(batch).standard_normal((batch, 32, 34, 34), np.float32)}
    np.testing.assert_allclose(ours.run(None, feed)[0], theirs.run(None, feed)[0], atol=2e-3)
print(onnxruntime.__version__, ours.get_providers()[0])
"""


def symbols(kind):
    listed = subprocess.check_output(["nm", "--dynamic", "--format=just-symbols", kind, LIBRARY], text=True)
    return {line.partition("@")[0] for line in listed.split()}


def test_it_exports_only_the_entry_points():
    assert symbols("--defined-only") == {"CreateEpFactories", "ReleaseEpFactory"}


def test_it_links_nothing_of_onnx_runtimes():
    dynamic = subprocess.check_output(["readelf", "--dynamic", LIBRARY], text=True)
    needed = [line for line in dynamic.splitlines() if "(NEEDED)" in line]
    assert needed and [line for line in needed if "onnx" in line or "protobuf" in line] == []
    assert [name for name in symbols("--undefined-only") if "Ort" in name or "onnx" in name] == []


@pytest.mark.parametrize("version", ["1.23.2", "1.24.4", "newest"])
def test_it_runs_in(version, tmp_path):
    subprocess.check_call([sys.executable, ROOT / "tests/install/make_model.py", model := tmp_path / "model.onnx"])
    older = {} if version == "newest" else {"PYTHONPATH": str(OLDER / version)}
    environment = os.environ | older | {"ORT_DISABLE_TELEMETRY": "1"}
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM, LIBRARY, model], env=environment, text=True)
    loaded, provider = printed.split()
    assert provider == "HoneExecutionProvider" and version in (loaded, "newest")
