"""The commands on whole models: weights, errors, tuning and timing."""

import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx_models import assert_same, by_onnx_runtime, save, whole_flags
from onnx_networks import assert_runs_alike, encoder, encoder_feed, reals, segmenter


def dense_model(**keywords):
    path = save("float[2, 40] x", "p = MatMul (x, w)  y = Add (p, b)", {"w": reals(40, 30), "b": reals(30)})
    model = onnx.load(path)
    Path("folder").mkdir(exist_ok=True)
    onnx.save(model, "folder/model.onnx", **keywords)
    return model


def test_weights_in_an_external_file(hone):
    dense_model(save_as_external_data=True, location="weights.bin", size_threshold=0)
    feed = {"x": reals(2, 40)}
    assert_runs_alike(hone, "folder/model.onnx", feed)
    model = onnx.load("folder/model.onnx", load_external_data=False)
    Path("folder/weights.bin").rename("weights.bin")
    assert "weights.bin: No such file" in hone.refusal("run", "folder/model.onnx", *whole_flags(feed))
    assert "Only the layers were timed" in hone("bench", "folder/model.onnx", "--mode=heuristic").stdout
    Path("folder/weights.bin").write_bytes(bytes(100))
    assert "and the file has 100" in hone.refusal("run", "folder/model.onnx", *whole_flags(feed))
    Path("folder/link").symlink_to("../weights.bin")
    for location in ["../weights.bin", "link", str(Path("weights.bin").resolve())]:
        for tensor in model.graph.initializer:
            tensor.external_data[0].value = location
        Path("folder/model.onnx").write_bytes(model.SerializeToString())
        assert "does not lie in the model's folder" in hone.refusal("run", "folder/model.onnx", *whole_flags(feed))


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.float64, np.int64, np.int32, np.int8, np.bool_])
@pytest.mark.parametrize("is_listed", [False, True])
def test_large_weights_from_a_file_and_a_pipe(hone, dtype, is_listed):
    table = (reals(300, 40) * 20).clip(0, 100).astype(dtype) * dtype(1 if dtype == np.bool_ else -1)
    model = onnx.load(save("int64[5] x", "y = Gather (table, x)"))
    code = helper.np_dtype_to_tensor_dtype(table.dtype)
    listed = helper.make_tensor("table", code, table.shape, table.ravel())
    model.graph.initializer.append(listed if is_listed else numpy_helper.from_array(table, "table"))
    onnx.save(model, "model.onnx")
    rows = np.array([0, 299, 7, -1, 150])
    for path in ["model.onnx", "-"]:
        command = [hone.program, "run", path, *whole_flags({"x": rows})]
        subprocess.run(command, input=model.SerializeToString(), check=True)
        np.testing.assert_array_equal(np.load("y.npy"), table[rows], strict=True)


def test_a_weight_that_is_too_short(hone):
    model = dense_model()
    model.graph.initializer[0].raw_data = bytes(4000)
    onnx.save(model, "model.onnx")
    message = hone.refusal("run", "model.onnx", *whole_flags({"x": reals(2, 40)}))
    assert "model.onnx: the tensor 'w': it has 4000 bytes, and its shape takes 4800" in message


def test_one_error_names_all_that_is_lacking(hone):
    body = """a = Acos (x)  b = Acos (a)  c = Relu (b)  d = com.microsoft.Fancy (c)  e = Reshape (x, s)
              f = Relu <novel = 1> (x)  g, places = MaxPool <kernel_shape = [1]> (x)  y = Det (g)"""
    message = hone.refusal("list", save("float[1, 2, 2] x, int64[1] s", body), "--format=graph")
    assert message.splitlines() == [
        "hone: model.onnx: it cannot run as a whole:",
        "  hone lacks the operators of these nodes: 2 Acos, 1 Det, 1 com.microsoft.Fancy",
        "  Reshape 'e': hone must know the elements of 's' before the model runs",
        "  Relu 'f': hone lacks its attribute 'novel'",
        "  MaxPool 'g': hone lacks its output 1, 'places'",
    ]


def test_the_layers_serve_where_the_whole_does_not(hone):
    path = save("float[2, 8] x", "p = MatMul (x, w)  y = Acos (p)", {"w": (8, 8)})
    assert "1 Acos" in hone("tune", path, "--max-plans=1").stderr
    result = hone.json("bench", path, "--mode=heuristic")
    assert len(result["problems"]) == 1
    assert "1 Acos" in result["graphs"][0]["error"]
    assert "1 Acos" in hone.refusal("bench", path, "--whole")
    assert "1 Acos" in hone.refusal("run", path, *whole_flags({"x": reals(2, 8)}))


def test_faults_of_the_arrays(hone):
    path, feed = encoder(), encoder_feed(2, 7)

    def refusal(*flags, **changes):
        return hone.refusal("run", path, *whole_flags(feed | changes), *flags)

    assert "model.onnx needs --in ids=FILE.npy --in mask=FILE.npy --out y=FILE.npy" in hone.refusal(
        "run", path, "--whole"
    )
    assert "has no such input; did you mean 'mask'?" in refusal(masc=feed["mask"])
    assert "has no such output" in refusal("--out=z=z.npy")
    assert "has the shape (7), and the model takes (batch, tokens)" in refusal(ids=feed["ids"][0])
    assert "where tokens is 7 as in 'ids'" in refusal(mask=feed["mask"][:, :5])
    assert "where tokens is 1..5 by --dim" in refusal("--dim=tokens=1..5")
    assert "its shape is (2, 5), and 'mask' has (2, 7)" in refusal("--dim=tokens=1..9", mask=feed["mask"][:, :5])
    assert "ids.npy: element 0 is 0.5, which is no value of s64" in refusal(ids=np.full((2, 7), 0.5))
    assert "mask.npy: element 0 is 2, which is no value of bool" in refusal(mask=np.full((2, 7), 2))
    assert "ids.npy: its elements are 'U1', which cannot become s64" in refusal(ids=np.full((2, 7), "a"))
    assert "index" in refusal(ids=np.full((2, 7), 50))
    assert "give --dim batch=N --dim tokens=N" in hone.refusal("list", path, "--format=graph")


@pytest.mark.parametrize("sizes", [["--dim=batch=2", "--dim=tokens=7"], ["--dim=batch=2", "--dim=tokens=6..8"]])
@pytest.mark.parametrize("whole", [[], ["--whole"]])
def test_a_tuned_model_runs_frozen(hone, sizes, whole):
    path, feed = encoder(), encoder_feed(2, 7)
    hone("run", path, *whole_flags(feed), *sizes, "--mode=frozen", status=1)
    assert "attention" in hone("db", "missing", path, *sizes, *whole, status=3).stdout
    tuned = hone.json("tune", path, *sizes, *whole, "--max-plans=1")["problems"]
    layers = {layer["problem"] for layer in hone.json("list", path, *sizes)["problems"]}
    assert (layers <= {entry["problem"] for entry in tuned}) == (not whole)
    assert_runs_alike(hone, path, feed, *sizes, "--mode=frozen")


def test_engines_that_suit_only_the_layers(hone):
    tuned = hone.json("tune", encoder(), "--dim=batch=2", "--dim=tokens=7", "--engines=gemm", "--max-plans=1")
    assert {entry["problem"].split()[0] for entry in tuned["problems"]} == {"gemm"}


def test_bench_times_the_layers_and_then_the_whole(hone):
    flags = [encoder(), "--dim=batch=2", "--dim=tokens=1..9", "--mode=heuristic"]
    result = hone.json("bench", *flags, *whole_flags(encoder_feed(2, 7))[:-2])
    (graph,) = result["graphs"]
    assert result["problems"]
    assert graph["sizes"] == {"tokens": 7}
    assert graph["seconds"] > 0
    assert all(step["seconds"] > 0 for step in graph["steps"])
    text = hone("bench", *flags, "--whole").stdout
    assert text.startswith("step ")
    assert "model.onnx as a whole, at tokens=9: " in text


def test_a_model_as_graph_text(hone):
    path, feed = encoder(), encoder_feed(2, 7)
    text = hone("list", path, "--format=graph", "--dim=batch=1..2", "--dim=tokens=1..9").stdout
    assert hone("list", "-", "--format=graph", stdin=text).stdout == text
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in onnx.load(path).graph.initializer}
    constants = {name: array for name, array in weights.items() if array.size > 64}
    hone("run", "-", *whole_flags(feed | constants), stdin=text)
    assert_same(np.load("y.npy"), by_onnx_runtime(path, feed))


def test_check_takes_a_whole_model(hone):
    result = hone.json("check", segmenter(), "--whole", "--dim=batch=1", "--dim=height=4..9", "--dim=width=6")
    assert (result["checked"], result["failed"]) == (1, 0)


def test_outputs_that_have_the_names_of_other_ports(hone):
    path = save("float[2] x", '"x.1" = Neg (x)', outputs='x, "x.1"')
    hone("run", path, *whole_flags({"x": np.float32([1, 2])})[:-2], "--out=x=same.npy", "--out=x.1=other.npy")
    assert (np.load("same.npy").tolist(), np.load("other.npy").tolist()) == ([1, 2], [-1, -2])
    assert "no problem for --report" in hone.refusal("bench", path, "--report=report.html")


def test_the_names_in_a_branch_stay_there(hone):
    branch = "g () => (q, p) <float w = {2}> { q = Mul (x, w)  p = Neg (x) }"
    body = f"p, q = If (yes) <then_branch = {branch}, else_branch = {branch}>  d = Sub (p, q)  y = Add (d, w)"
    path = save("float[1] x", body, {"yes": np.bool_(True), "w": np.float32(1)})
    hone("run", path, *whole_flags({"x": np.float32([10])}))
    assert np.load("y.npy").tolist() == [31]
