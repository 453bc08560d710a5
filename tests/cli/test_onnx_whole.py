"""Whole models, spelled as exporters spell them, against ONNX Runtime."""

import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx_models import assert_same, by_onnx_runtime, save, session_of, whole_flags

RANDOM = np.random.default_rng(1)


def reals(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def integers(**lists):
    return {name: np.array(values, np.int64) for name, values in lists.items()}


def scalars(**numbers):
    return {name: np.float32(number) for name, number in numbers.items()}


def assert_runs_alike(hone, path, feed, *flags):
    hone("run", path, *whole_flags(feed), *flags)
    got, wanted = np.load("y.npy"), by_onnx_runtime(path, feed)
    assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
    assert_same(got, wanted)


def encoder():
    body = """
        shape = Shape (ids)
        batch = Gather (shape, zero)
        tokens = Gather (shape, one)
        places = Range (zero, tokens, one)
        words = Gather (vocabulary, ids)
        order = Gather (positions, places)
        sum = Add (words, order)
        x = LayerNormalization (sum, gamma, beta)
        batches = Unsqueeze (batch, first)
        lengths = Unsqueeze (tokens, first)
        split = Concat <axis = 0> (batches, lengths, heads)
        all = MatMul (x, projection)
        q0, k0, v0 = Split <axis = -1> (all)
        q1 = Reshape (q0, split)
        k1 = Reshape (k0, split)
        v1 = Reshape (v0, split)
        q = Transpose <perm = [0, 2, 1, 3]> (q1)
        k = Transpose <perm = [0, 2, 3, 1]> (k1)
        v = Transpose <perm = [0, 2, 1, 3]> (v1)
        wanted = Concat <axis = 0> (batches, rest, lengths, lengths)
        rank = Shape (wanted)
        ones = ConstantOfShape <value = int64[1] {1}> (rank)
        is_open = Equal (wanted, rest)
        target = Where (is_open, ones, wanted)
        row = Unsqueeze (mask, middle)
        square = Expand (row, target)
        seen = Trilu <upper = 0> (square)
        penalty = Where (seen, nothing, lowest)
        scores = MatMul (q, k)
        scaled = Div (scores, root)
        masked = Add (scaled, penalty)
        weights = Softmax (masked)
        mixed = MatMul (weights, v)
        back = Transpose <perm = [0, 2, 1, 3]> (mixed)
        merged = Reshape (back, copied)
        u = Div (merged, root)
        e = Erf (u)
        f = Add (e, unit)
        g = Mul (merged, f)
        h = Mul (g, half)
        length = Cast <to = 1> (tokens)
        y = Div (h, length)"""
    weights = {"vocabulary": reals(50, 16), "positions": reals(40, 16), "gamma": reals(16), "beta": reals(16)}
    weights |= {"projection": reals(16, 48) / 4} | scalars(nothing=0, lowest=-1e4, root=2**0.5, unit=1, half=0.5)
    weights |= integers(zero=0, one=1, first=[0], heads=[-1, 8], rest=[-1], middle=[1, 2], copied=[0, 0, -1])
    return save("int64[batch, tokens] ids, bool[batch, tokens] mask", body, weights)


def encoder_feed(batch, tokens):
    return {"ids": RANDOM.integers(-50, 50, (batch, tokens)), "mask": np.arange(tokens) < np.arange(batch)[:, None] + 3}


def segmenter():
    """It pads as timm does, and scales a size in floating point."""
    body = """
        size = Shape <start = 2> (x)
        real = Cast <to = 1> (size)
        halved = Div (real, two)
        steps = Ceil (halved)
        reach = Mul (steps, two)
        missing = Sub (reach, real)
        kept = Relu (missing)
        after = Cast <to = 7> (kept)
        pads = Concat <axis = 0> (six_zeros, after)
        even = Pad <mode = "edge"> (x, pads)
        a = Conv <auto_pad = "SAME_UPPER", strides = [2, 2]> (x, w, bias)
        b = BatchNormalization (a, bias, bias, bias, variance)
        c = HardSwish (b)
        d = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (even)
        e = Concat <axis = 1> (c, d)
        f = ConvTranspose <strides = [2, 2], auto_pad = "SAME_LOWER"> (e, up)
        g = Resize <mode = "linear"> (f, , scales)
        h = InstanceNormalization (g, four, four)
        y = DepthToSpace <blocksize = 2, mode = "CRD"> (h)"""
    weights = {"w": reals(8, 3, 3, 3), "bias": reals(8), "variance": reals(8) ** 2 + 1, "up": reals(11, 4, 3, 3)}
    weights |= {"scales": np.float32([1, 1, 1.5, 0.75]), "four": reals(4), "two": np.float32(2)}
    return save("float[batch, 3, height, width] x", body, weights | integers(six_zeros=[0] * 6))


@pytest.mark.parametrize("flags", [[], ["--dim=batch=1..4", "--dim=tokens=1..40"]])
def test_an_encoder(hone, flags):
    for sizes in [(1, 1), (2, 7), (4, 40)]:
        assert_runs_alike(hone, encoder(), encoder_feed(*sizes), *flags)


@pytest.mark.parametrize("flags", [[], ["--dim=batch=1..2", "--dim=height=4..64", "--dim=width=4..64"]])
def test_images_of_any_size(hone, flags):
    for shape in [(1, 3, 8, 8), (2, 3, 13, 6), (1, 3, 20, 31)]:
        assert_runs_alike(hone, segmenter(), {"x": reals(*shape)}, *flags)


def test_a_decoder_with_a_past(hone):
    inputs = "float[1, 4, tokens, 8] q, float[1, 2, tokens, 8] k, float[1, 2, past, 8] old"
    path = save(inputs, "y, keys, values = Attention <is_causal = 1> (q, k, k, , old, old)", opset=23)
    for past, tokens in [(0, 5), (6, 1), (3, 4)]:
        feed = {"q": reals(1, 4, tokens, 8), "k": reals(1, 2, tokens, 8), "old": reals(1, 2, past, 8)}
        assert_runs_alike(hone, path, feed, "--dim=past=0..9", "--dim=tokens=1..5")


@pytest.mark.parametrize(
    "body",
    [
        "y = Range (n, minus_one, minus_one)",
        "end = Mul (n, n)  y = Range (n, end, two)",
        "a = Mod (n, two)  b = Equal (a, one)  y = Where (b, n, minus_one)",
        "a = Sub (two, n)  y = Div (a, two)",
        "a = Neg (n)  b = Max (a, minus_one)  c = Abs (a)  y = Sub (c, b)",
        "y = Size (x)",
        "y = CumSum <reverse = 1, exclusive = 1> (x, zero)",
        "y = ArgMax (x)",
        "last = Sub (n, one)  y = Gather (x, last)",
        "a = Shape (x)  y = Tile (x, a)",
    ],
)
def test_sizes_as_numbers(hone, body):
    weights = integers(zero=0, one=1, two=2, minus_one=-1)
    path = save("float[n, 2] x", f"shape = Shape (x)  n = Gather (shape, zero)  {body}", weights)
    for rows in [1, 6, 45]:
        assert_runs_alike(hone, path, {"x": reals(rows, 2)}, "--dim=n=1..50")


@pytest.mark.parametrize("equation", ["bij,bjk->bik", "bij,bjk->kb", "...ij,...jk", "bij,cjk->ci", "bij,bjk,bkl->bil"])
def test_equations(hone, equation):
    feed = dict(zip("pqr"[: equation.count(",") + 1], [reals(2, 3, 4), reals(2, 4, 5), reals(2, 5, 6)], strict=False))
    inputs = ", ".join(f"float{list(array.shape)} {name}" for name, array in feed.items())
    assert_runs_alike(hone, save(inputs, f'y = Einsum <equation = "{equation}"> ({", ".join(feed)})'), feed)


@pytest.mark.parametrize(
    "body",
    [
        "y = com.microsoft.BiasGelu (x, v)",
        "y = com.microsoft.FastGelu (x, v)",
        "y = com.microsoft.QuickGelu (x)",
        "y = com.microsoft.FusedMatMul <alpha = 0.5, transB = 1> (x, x)",
        "y = com.microsoft.FusedMatMul <transBatchA = 1, transBatchB = 1, transA = 1> (x, x)",
        "y = com.microsoft.SkipLayerNormalization (x, x, v, v, v)",
        "n, , , y = com.microsoft.SkipLayerNormalization (x, x, v, v, v)",
        "y = com.microsoft.SkipSimplifiedLayerNormalization (x, x, v, v)",
        "y = SimplifiedLayerNormalization (x, v)",
        "y = com.microsoft.Attention <num_heads = 2> (x, w, w_bias, lengths)",
        "y = com.microsoft.Attention <num_heads = 2, unidirectional = 1> (x, w, w_bias, mask)",
        "y = com.microsoft.MultiHeadAttention <num_heads = 2> (x, x, x, w_bias, mask)",
        "y, n = com.microsoft.EmbedLayerNormalization (mask, mask, table, table, table, v, v, mask)",
        "n, y = com.microsoft.EmbedLayerNormalization (mask, mask, table, table, table, v, v, mask)",
        'y = com.microsoft.FusedConv <activation = "Clip", activation_params = [-1.0, 2.0]> (x, filter)',
        'f = Flatten <axis = 2> (x)  y = com.microsoft.FusedGemm <activation = "Relu"> (f, w, w_bias)',
    ],
)
def test_the_operators_of_onnx_runtime(hone, body):
    weights = {
        "v": reals(8),
        "w": reals(8, 24) / 3,
        "w_bias": reals(24),
        "table": reals(9, 8),
        "filter": reals(4, 5, 3),
    }
    weights |= {"lengths": np.int32([5, 3]), "mask": np.int32([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]])}
    assert_runs_alike(hone, save("float[2, 5, 8] x", body, weights), {"x": reals(2, 5, 8)})


def test_functions_branches_and_sequences(hone):
    twice = '<domain: "local", opset_import: ["": 17]> Twice (a) => (b) { s = Softmax (a)  b = Add (s, s) }'
    body = """
        rows = Shape <end = 1> (x)
        is_long = Greater (rows, one)
        r = If (is_long) <then_branch = g () => (t) { t = local.Twice (x) }, else_branch = g () => (t) { t = Neg (x) }>
        items = SplitToSequence <axis = 1, keepdims = 0> (r)
        y = SequenceAt (items, last)"""
    path = save("float[n, 3, 4] x", body, integers(one=[1], last=-1), functions=twice)
    for rows in [1, 2]:
        assert_runs_alike(hone, path, {"x": reals(rows, 3, 4)})
    assert_runs_alike(hone, path, {"x": reals(3, 3, 4)}, "--dim=n=2..9")
    assert "If 'r': hone must know its condition" in hone.refusal("list", path, "--format=graph", "--dim=n=1..9")


def test_a_model_that_onnx_runtime_has_optimised(hone):
    session_of(encoder(), "ORT_ENABLE_EXTENDED", optimized="optimised.onnx")
    assert_runs_alike(hone, "optimised.onnx", encoder_feed(2, 9))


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
    for location in ["../weights.bin", str(Path("weights.bin").resolve())]:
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
