"""The provider as the package delivers it. tests/onnxruntime has the tests of what it computes."""

import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import hone.onnxruntime

ROOT = Path(__file__).resolve().parents[2]
NAME = "HoneExecutionProvider"
ONES = {"x": np.ones((1, 32, 34, 34), np.float32)}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.onnx"
    subprocess.check_call([sys.executable, ROOT / "tests/install/make_model.py", path])
    return path


def python(*arguments, **environment):
    return subprocess.check_output([sys.executable, *arguments], env=os.environ | environment, text=True)


def test_it_follows_the_convention_for_plugins():
    assert hone.onnxruntime.get_ep_name() == NAME and hone.onnxruntime.get_ep_names() == [NAME]
    assert Path(hone.onnxruntime.get_library_path()).with_name("hone-worker").exists()
    assert "onnxruntime" in metadata.metadata("hone").get_all("Provides-Extra")


@pytest.mark.parametrize(
    "statement", ["import hone.onnxruntime as provider", "from hone import onnxruntime as provider"]
)
def test_it_loads_neither_the_runtime_nor_the_rest_of_the_package(statement):
    loaded = python("-c", f"import sys; {statement}; provider.get_library_path(); print(*sys.modules)").split()
    assert {"onnxruntime", "hone._core", "hone._api"}.isdisjoint(loaded)


def test_a_missing_part_is_named(model, monkeypatch):
    monkeypatch.setattr(hone.onnxruntime, "_LIBRARY", "lib/absent.so")
    with pytest.raises(hone.UnsupportedError, match="built without its provider"):
        hone.onnxruntime.get_library_path()
    monkeypatch.setattr(onnxruntime, "__version__", "1.22.1")
    with pytest.raises(hone.UnsupportedError, match="1.23 or later, and this is 1.22.1"):
        hone.onnxruntime.session(model)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ModuleNotFoundError, match=r"hone\[onnxruntime\]"):
        hone.onnxruntime.session(model)


def test_the_example_runs_on_hone(model, tmp_path):
    printed = python(ROOT / "examples/onnxruntime_session.py", model, HONE_RECORD=str(tmp_path / "recorded.txt"))
    assert NAME in printed and "y[0] = 288" in printed
    assert "conv " in (tmp_path / "recorded.txt").read_text()


def test_the_callers_options_stay_as_they_are(model):
    options = onnxruntime.SessionOptions()
    for source, mode in (model, "heuristic"), (model.read_bytes(), "cached"):
        session = hone.onnxruntime.session(source, options, mode=mode, budget=None)
        assert session.get_providers()[0] == NAME
        np.testing.assert_allclose(session.run(None, ONES)[0], 288, rtol=1e-4)
    assert NAME not in onnxruntime.InferenceSession(model, options).get_providers()
    with pytest.raises(RuntimeError):
        options.get_session_config_entry(f"ep.{NAME.lower()}.mode")
    with pytest.raises(TypeError, match="^session_options: "):
        hone.onnxruntime.session(model, {"mode": "tune"})


def test_an_old_runtime_keeps_the_provider_in_the_options(model):
    program = """
import sys, onnxruntime, pytest, hone.onnxruntime
assert onnxruntime.__version__ == "1.23.2"
options = onnxruntime.SessionOptions()
for _ in range(2):
    print(hone.onnxruntime.session(sys.argv[1], options, mode="heuristic").get_providers()[0])
with pytest.raises(hone.InvalidError, match="heuristic"):
    hone.onnxruntime.session(sys.argv[1], options, mode="tune")
"""
    older = ROOT / "build/onnxruntime-versions" / sys.implementation.cache_tag / "1.23.2"
    path = os.pathsep.join([str(older), *sys.path[1:]])
    assert python("-c", program, model, PYTHONPATH=path).split() == [NAME, NAME]


def test_an_error_of_hones_is_not_hidden_by_a_fallback(model):
    with pytest.raises(Exception, match="quickly"):
        hone.onnxruntime.session(model, mode="quickly")


def test_tuning_a_whole_model_fills_the_store_for_the_sessions_threads(tmp_path):
    attention = """
        <ir_version: 10, opset_import: ["": 23]>
        main (float[1, 2, tokens, 16] x) => (float[1, 2, tokens, 16] y) {
            q = MatMul(x, w)
            y = Attention(q, x, x)
        }
    """
    built = onnx.parser.parse_model(attention)
    built.graph.initializer.append(onnx.numpy_helper.from_array(np.eye(16, dtype=np.float32), "w"))
    onnx.save(built, model := tmp_path / "model.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1

    def run_frozen():
        session = hone.onnxruntime.session(model, options, mode="frozen", claim="all", db=tmp_path / "plans.db")
        return session.run(None, {"x": np.ones((1, 2, 24, 16), np.float32)})[0]

    context = hone.Context(db=tmp_path / "plans.db", threads=1)
    with pytest.raises(Exception, match="frozen"):
        run_frozen()
    hone.tune(model, context, whole=True, max_plans=1)
    np.testing.assert_allclose(run_frozen(), 1, rtol=1e-5)
    with pytest.raises(hone.InvalidError, match="^whole: "):
        hone.tune("gemm m=1 n=1 k=1", context, whole=True)
