"""The results of whole models, against ONNX Runtime."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx_models import save, session_of
from onnx_networks import assert_runs_alike, encoder, encoder_feed, integers, reals, segmenter


@pytest.mark.parametrize("flags", [[], ["--dim=batch=1..4", "--dim=tokens=1..40"]])
def test_an_encoder(hone, flags):
    for sizes in [(1, 1), (2, 7), (4, 40)]:
        assert_runs_alike(hone, encoder(), encoder_feed(*sizes), *flags)


@pytest.mark.parametrize("flags", [[], ["--dim=batch=1..2", "--dim=height=4..64", "--dim=width=4..64"]])
def test_images_of_any_size(hone, flags):
    for shape in [(1, 3, 8, 8), (2, 3, 13, 6), (1, 3, 20, 31)]:
        assert_runs_alike(hone, segmenter(), {"x": reals(*shape)}, *flags)


@pytest.mark.parametrize("last", [0, -5])
def test_a_stored_mask_is_dropped_if_it_is_all_zeros(hone, last):
    mask = np.zeros((1, 1, 9, 9), np.float32)
    mask[..., -1, -1] = last
    body = "k = Transpose <perm = [0, 1, 3, 2]> (x)  s = MatMul (x, k)  m = Add (s, mask)  p = Softmax (m)"
    path = save("float[1, 2, 9, 4] x", body + "  y = MatMul (p, x)", {"mask": mask})
    assert ("mask=additive" in hone("list", path, "--format=steps").stdout) == (last != 0)
    assert_runs_alike(hone, path, {"x": reals(1, 2, 9, 4)})


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
def test_large_weights_of_four_bits(hone, dtype, external):
    weights = {"w": (np.arange(256 * 128) % 7).reshape(256, 128).astype(dtype), "s": reals(8, 128)}
    body = "d = DequantizeLinear <axis = 0, block_size = 32> (w, s)  y = MatMul (x, d)"
    path = save("float[2, 256] x", body, weights, opset=21)
    onnx.save(onnx.load(path), path, save_as_external_data=external)
    assert_runs_alike(hone, path, {"x": reals(2, 256)})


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
