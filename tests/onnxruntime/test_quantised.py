"""Quantised models through the provider, beside the host's own results for the model as it is written."""

import ml_dtypes
import numpy as np
import pytest
from onnx_models import save, session_of
from onnx_networks import RANDOM, reals, scalars
from sessions import assigned, hone, with_hone


def codes(dtype, *shape, bits=8):
    """Signed ones have the range of seven bits, as the host's sums saturate without VNNI."""
    low, high = (
        (0, 2**bits) if np.dtype(dtype).name.startswith("u") else (-(2 ** min(bits - 1, 6)), 2 ** min(bits - 1, 6))
    )
    return RANDOM.integers(low, high, shape).astype(dtype)


def steps(*shape):
    return RANDOM.uniform(0.002, 0.004, shape).astype(np.float32)


def both(path, feed):
    got, wanted = with_hone(path, alone=True, claim="all").run(None, feed)[0], session_of(path).run(None, feed)[0]
    assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
    return got.astype(np.float64), wanted.astype(np.float64)


def assert_within_a_step(path, feed, step=1):
    got, wanted = both(path, feed)
    assert len(np.unique(wanted)) > 10
    assert np.abs(got - wanted).max() <= 1.001 * step and np.mean(np.abs(got - wanted) > step / 2) < 0.01


def error_of(path, feed):
    got, wanted = both(path, feed)
    return np.linalg.norm(got - wanted) / np.linalg.norm(wanted)


@pytest.mark.parametrize("zero", [np.uint8(0), np.uint8(117), np.int8(-9)])
@pytest.mark.parametrize("groups", [1, 16])
def test_a_residual_block_stays_in_integers(zero, groups):
    body = f"""
        q = QuantizeLinear (x, s, z)  a = DequantizeLinear (q, s, z)
        b = DequantizeLinear <axis = 0> (w, each, zeros)  k = DequantizeLinear <axis = 0> (bias, of_bias)
        c = Conv <pads = [1,1,1,1], group = {groups}> (a, b, k)
        r = QuantizeLinear (c, narrow, z)  d = DequantizeLinear (r, narrow, z)
        e = Add (d, a)  t = QuantizeLinear (e, s, z)  f = DequantizeLinear (t, s, z)
        g = MaxPool <kernel_shape = [2,2]> (f)  u = QuantizeLinear (g, s, z)  y = DequantizeLinear (u, s, z)"""
    weights = {
        "w": codes(np.int8, 16, 16 // groups, 3, 3),
        "each": steps(16),
        "zeros": np.zeros(16, np.int8),
        "z": zero,
    }
    weights |= {"bias": codes(np.int32, 16), "of_bias": steps(16)} | scalars(s=0.031, narrow=0.0043)
    path = save("float[2, 16, 20, 20] x", body, weights)
    assert_within_a_step(path, {"x": reals(2, 16, 20, 20)}, 0.031)
    assert len(assigned(with_hone(path, alone=True))) == 1
    assert "integer_conv+cast+mul+add+quantize+dequantize+add+quantize" in hone("list", path, "--format", "steps")


@pytest.mark.parametrize("zero", [np.uint8(117), np.int8(-9)])
def test_silu_is_a_table_and_a_gate_reads_bytes(zero):
    body = """
        q = QuantizeLinear (x, s, z)  a = DequantizeLinear (q, s, z)
        b = Sigmoid (a)  r = QuantizeLinear (b, small, z)  c = DequantizeLinear (r, small, z)
        d = Mul (a, c)  t = QuantizeLinear (d, s, z)  e = DequantizeLinear (t, s, z)
        f = GlobalAveragePool (e)  u = QuantizeLinear (f, small, z)  g = DequantizeLinear (u, small, z)
        k = DequantizeLinear (bias, small)  h = Mul (e, g)  v = QuantizeLinear (h, small, z)
        w = DequantizeLinear (v, small, z)  y = Add (w, k)"""
    weights = {"z": zero, "bias": codes(np.int32, 7)} | scalars(s=0.031, small=0.0083)
    path = save("float[2, 40, 9, 7] x", body, weights)
    assert_within_a_step(path, {"x": reals(2, 40, 9, 7)}, 0.0083)
    steps = hone("list", path, "--format", "steps")
    assert steps.split().count("gather") == 1 and "sigmoid" not in steps and "dequantize+mul+quantize" in steps


def test_a_huge_scale_does_not_swallow_the_other_term():
    body = """a = DequantizeLinear (mask, huge, top)  b = DequantizeLinear (x, s, z)  c = Add (a, b)
              y = QuantizeLinear (c, s, z)"""
    weights = {"top": np.uint8(255), "z": np.uint8(117)} | scalars(huge=1e9 / 255, s=0.03)
    feed = {"x": codes(np.uint8, 2, 64), "mask": np.full((2, 64), 255, np.uint8)}
    got, _ = both(save("uint8[2, 64] x, uint8[2, 64] mask", body, weights), feed)
    np.testing.assert_array_equal(got, feed["x"])


def test_a_divisor_of_zero_gives_infinities():
    body = "a = DequantizeLinear (x, s, z)  b = DequantizeLinear (w, s)  c = MatMul (a, b)  y = Div (c, v)"
    path = save("uint8[9, 64] x, float[32] v", body, {"w": codes(np.int8, 64, 32), "z": np.uint8(117)} | scalars(s=0.5))
    np.testing.assert_array_equal(*both(path, {"x": codes(np.uint8, 9, 64), "v": np.zeros(32, np.float32)}))


@pytest.mark.parametrize(
    "node",
    [
        "QLinearConv <pads = [1,0,2,1]> (x, s, z, w, each, zeros, wide, z, bias)",
        "QLinearMatMul (x, s, z, m, each, zeros, wide, z)",
        'MaxPool <kernel_shape = [2,3], strides = [2,2], auto_pad = "SAME_UPPER"> (x)',
        "com.microsoft.QLinearAdd (x, s, z, x, wide, z, wide, z)",
        "com.microsoft.QLinearMul (x, s, z, x, s, z, wide, z)",
        "com.microsoft.QLinearSigmoid (x, s, z, small, z)",
        "com.microsoft.QLinearGlobalAveragePool (x, s, z, small, z)",
        "com.microsoft.QLinearGlobalAveragePool <channels_last = 1> (x, s, z, small, z)",
    ],
)
def test_the_operators_on_bytes(node):
    weights = {"w": codes(np.int8, 24, 8, 3, 3), "m": codes(np.int8, 12, 24), "each": steps(24), "z": np.uint8(120)}
    weights |= {"zeros": np.zeros(24, np.int8), "bias": codes(np.int32, 24) * 50}
    path = save("uint8[4, 8, 9, 12] x", f"y = {node}", weights | scalars(s=0.021, wide=0.037, small=0.0061))
    assert_within_a_step(path, {"x": codes(np.uint8, 4, 8, 9, 12)})


@pytest.mark.parametrize("transposed", [0, 1])
def test_a_quantised_gemm(transposed):
    body = f"y = com.microsoft.QGemm <transB = {transposed}, alpha = 0.5> (x, s, z, w, each, zeros, bias, s, z)"
    weights = {"w": codes(np.int8, 24, 24), "each": steps(24), "zeros": np.zeros(24, np.int8), "z": np.uint8(120)}
    path = save("uint8[40, 24] x", body, weights | {"bias": codes(np.int32, 24) * 50} | scalars(s=0.02))
    assert_within_a_step(path, {"x": codes(np.uint8, 40, 24)})


@pytest.mark.parametrize("zeros", [codes(np.uint8), codes(np.uint8, 30)])
def test_sums_of_integers_are_exact(zeros):
    path = save(
        "uint8[3, 5, 70] x, uint8 z",
        "y = MatMulInteger (x, w, z, zeros)",
        {"w": codes(np.uint8, 70, 30), "zeros": zeros},
    )
    np.testing.assert_array_equal(*both(path, {"x": codes(np.uint8, 3, 5, 70), "z": np.array(77, np.uint8)}))
    weights = {"w": codes(np.uint8, 30, 4, 3), "zero": np.uint8(3)}
    path = save("uint8[3, 4, 70] x, uint8 z", "y = ConvInteger <pads = [2,1]> (x, w, z, zero)", weights)
    np.testing.assert_array_equal(*both(path, {"x": codes(np.uint8, 3, 4, 70), "z": np.array(77, np.uint8)}))


@pytest.mark.parametrize("a, b", [((70,), (70, 30)), ((3, 5, 70), (70,)), ((70,), (70,))])
def test_a_factor_of_integers_may_be_a_vector(a, b):
    x, w = codes(np.uint8, *a), codes(np.int8, *b)
    path = save(f"uint8{list(a)} x", "y = MatMulInteger (x, w, z)", {"w": w, "z": np.uint8(9)})
    (sums,) = with_hone(path, alone=True, claim="all").run(None, {"x": x})
    np.testing.assert_array_equal(sums, (x.astype(np.int32) - 9) @ w, strict=True)


def test_the_largest_sums_do_not_saturate():
    path = save("uint8[8, 512] x", "y = MatMulInteger (x, w)", {"w": np.full((512, 64), -128, np.int8)})
    (sums,) = with_hone(path, alone=True).run(None, {"x": np.full((8, 512), 255, np.uint8)})
    assert (sums == -128 * 255 * 512).all()


@pytest.mark.parametrize(
    "body",
    [
        """q, s, z = DynamicQuantizeLinear (x)  m = MatMulInteger (q, w, z, zeros)  r = Cast <to = 1> (m)
           f = Mul (s, each)  p = Mul (r, f)  y = Add (p, bias)""",
        "q, s, z = DynamicQuantizeLinear (x)  y = com.microsoft.MatMulIntegerToFloat (q, w, s, each, z, zeros, bias)",
        "y = com.microsoft.DynamicQuantizeMatMul (x, w, each, zeros, bias)",
    ],
)
def test_dynamically_quantised_products(body):
    weights = {"w": codes(np.int8, 96, 80), "each": steps(80), "zeros": np.zeros(80, np.int8), "bias": reals(80)}
    path = save("float[2, tokens, 96] x", body, weights)
    for x in reals(2, 7, 96), np.abs(reals(2, 1, 96)), np.zeros((2, 3, 96), np.float32):
        assert error_of(path, {"x": x}) < 1e-5


def n_bits(k, bits, zeros, level=0, group=32, scales=None):
    groups = -(-k // group)
    weights = {
        "w": codes(np.uint8, 50, groups, group * bits // 8),
        "each": steps(scales or 50 * groups),
        "bias": reals(50),
    }
    if zeros:
        weights["zeros"] = (
            codes(np.uint8, 50, -(-groups * bits // 8)) if zeros == "packed" else steps(50, groups) * 2000
        )
    keys = f"K = {k}, N = 50, bits = {bits}, block_size = {group}, accuracy_level = {level}"
    body = f"""y = com.microsoft.MatMulNBits <{keys}> (x, w, each, {"zeros" if zeros else '""'}, "", bias)"""
    return save(f"float[1, tokens, {k}] x", body, weights)


@pytest.mark.parametrize("k", [96, 131])
@pytest.mark.parametrize("bits, zeros", [(4, None), (4, "packed"), (4, "real"), (8, None), (8, "packed")])
def test_weights_in_groups_leave_the_activations_exact(k, bits, zeros):
    path = n_bits(k, bits, zeros)
    for tokens in 1, 19:
        assert error_of(path, {"x": reals(1, tokens, k)}) < 2e-5


def test_the_model_may_permit_activations_of_8_bits():
    assert error_of(n_bits(256, 4, "packed", level=4), {"x": reals(1, 40, 256)}) < 0.01


def test_the_check_allows_for_what_the_option_permits():
    assert "0 failed" in hone("check", n_bits(256, 4, None), "--whole", "--dim", "tokens=9", "--math", "int8")


def test_a_short_scale_tensor_is_named():
    with pytest.raises(AssertionError, match="its scales must have 50 x 3 elements, and not 100"):
        hone("list", n_bits(96, 4, None, scales=100), "--whole")


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4, np.int8, np.uint8])
@pytest.mark.parametrize("transposed, has_zeros", [(0, False), (0, True), (1, True)])
def test_weights_that_are_dequantised_by_blocks_stay_narrow(dtype, transposed, has_zeros):
    bits, order = 4 if "4" in np.dtype(dtype).name else 8, slice(None, None, -1 if transposed else 1)
    weights = {"w": codes(dtype, *(80, 45)[order], bits=bits), "each": steps(*(3, 45)[order])}
    weights |= {"zeros": codes(dtype, *(3, 45)[order], bits=bits)} if has_zeros else {}
    body = f"b = DequantizeLinear <axis = {transposed}, block_size = 32> ({', '.join(weights)})"
    path = save("float[9, 80] x", f"{body}  y = Gemm <transB = {transposed}> (x, b)", weights, opset=21)
    assert error_of(path, {"x": reals(9, 80)}) < 2e-5
    assert f"group=32{' offset=1' * has_zeros} dtype=f32:u{bits}" in hone("list", path, "--whole", "--format", "steps")
