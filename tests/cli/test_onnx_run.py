"""`hone run` on a model's layer and the model's own tensors gives ONNX Runtime's result, or refuses."""

import numpy as np
import onnx
import pytest
from onnx_models import assert_same, by_onnx_runtime, save, tensor_flags

RANDOM = np.random.default_rng(14)


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def positive(*shape):
    return RANDOM.uniform(0.01, 0.03, shape).astype(np.float32)


def integers(dtype, *shape):
    """They are small, as ONNX Runtime's products of two bytes saturate on some processors."""
    return RANDOM.integers(0 if dtype == np.uint8 else -60, 60, shape).astype(dtype)


TENSORS = {
    # Real convolutions, with six channels in and out.
    "x": normal(2, 6, 5, 4),
    "w": normal(6, 6, 1, 1),
    "grouped": normal(6, 3, 2, 2),
    "skip": normal(2, 6, 5, 4),
    "column": normal(6, 1, 1),
    "other": normal(6, 1, 1),
    # Real products, with six columns.
    "p": normal(3, 5),
    "q": normal(5, 6),
    "full": normal(3, 6),
    "number": np.float32(3),
    # Vectors.
    "bias": normal(6),
    "gain": normal(6),
    "shift": normal(6),
    "mean": normal(6),
    "variance": positive(6) * 30,
    # Quantised tensors, their scales and their zero points.
    "xq": integers(np.uint8, 2, 6, 5, 4),
    "lastq": integers(np.uint8, 2, 5, 4, 6),
    "wq": integers(np.int8, 6, 6, 1, 1),
    "pq": integers(np.uint8, 3, 5),
    "qq": integers(np.int8, 5, 6),
    "biasq": integers(np.int32, 6) * 40,
    "s": np.float32(0.05),
    "t": np.float32(0.02),
    "each": positive(6),
    "by_row": positive(5),
    "zu": np.uint8(30),
    "zs": np.int8(-3),
    "zy": np.uint8(120),
    "zeros": np.zeros(6, np.int8),
    "unlike": integers(np.int8, 6),
}
NORM = "BatchNormalization <epsilon = 0.01> (z, gain, shift, mean, variance)"
QDQ = "u = DequantizeLinear (xq, s, zu) v = DequantizeLinear <axis = 0> (wq, each, unlike)"


def model_of(body, varying):
    """The tensors that are named in `varying` are inputs of the model, and the others are its constants."""
    types = {"float32": "float"}
    inputs = [
        f"{types.get(str(TENSORS[n].dtype), TENSORS[n].dtype)}{list(TENSORS[n].shape) or ''} {n}" for n in varying
    ]
    return save(", ".join(inputs), body, {name: array for name, array in TENSORS.items() if name not in varying})


def flags_of(body, given):
    layout = ["--set", "layout=nchw"] if "Conv" in body else []
    return layout + tensor_flags(**{key: TENSORS[name] for key, name in given.items()})


def names_of(text):
    return dict(word.split("=") for word in text.split())


@pytest.mark.parametrize(
    ("body", "given", "varying"),
    [
        ("y = Gemm <beta = 0.5> (p, q, bias)", "a=p b=q bias=bias", ""),
        ("y = Gemm <beta = 0.5> (p, q, bias)", "a=p b=q bias=bias", "bias"),
        ("y = Gemm <alpha = 2.0, beta = -0.5> (p, q, number)", "a=p b=q", ""),
        ("y = Gemm <beta = 0.5> (p, q, full)", "a=p b=q c=full", "full"),
        ("z = Gemm <beta = 0.5> (p, q, bias) m = Mul (z, gain) y = Add (m, shift)", "a=p b=q bias=bias", ""),
        ("z = MatMul (p, q) m = Mul (z, gain) y = Add (m, bias)", "a=p b=q bias=bias", "bias"),
        (f"z = Gemm (p, q) y = {NORM}", "a=p b=q", ""),
        (f"z = Conv (x, w, bias) n = {NORM} r = Add (n, skip) y = Relu (r)", "a=x b=w bias=bias c=skip", "skip"),
        (f"z = Conv (x, w) y = {NORM}", "a=x b=w", "w"),
        (f"z = Conv <group = 2> (x, grouped) y = {NORM}", "a=x b=grouped", ""),
        (f"z = ConvTranspose <group = 2> (x, grouped, bias) y = {NORM}", "a=x b=grouped", ""),
        ("z = Conv (x, w) u = Add (z, column) m = Mul (u, other) y = Add (m, other)", "a=x b=w bias=column", ""),
        ("y = QLinearConv (xq, s, zu, wq, t, zs, s, zy, biasq)", "a=xq b=wq bias=biasq", ""),
        ("y = QLinearConv (xq, s, zu, wq, each, zeros, s, zy, biasq)", "a=xq b=wq bias=biasq", "biasq"),
        ("y = QLinearMatMul (pq, s, zu, qq, each, zeros, s, zy)", "a=pq b=qq", ""),
        ("y = MatMulInteger (pq, qq, zu, zs)", "a=pq b=qq", ""),
        (f"{QDQ} k = DequantizeLinear <axis = 0> (biasq, each) y = Conv (u, v, k)", "a=xq b=wq bias=biasq", ""),
        ("v = DequantizeLinear (qq, each, unlike) y = MatMul (p, v)", "a=p b=qq", ""),
        ("u = DequantizeLinear (qq, each, unlike) v = CastLike (u, p) y = MatMul (p, v)", "a=p b=qq", ""),
        ("n = Cast <to = 2> (zs) y = MatMulInteger (pq, qq, n, zs)", "a=pq b=qq", ""),
        ('y = ConvTranspose <auto_pad = "SAME_UPPER", strides = [2, 3]> (x, w)', "a=x b=w", ""),
        ("v = DequantizeLinear (wq, t, zs) y = Conv (x, v)", "a=x b=wq", ""),
        ('y = com.microsoft.FusedConv <activation = "Relu"> (x, w, bias, skip)', "a=x b=w c=skip", "skip"),
        ('y = com.microsoft.FusedConv <activation = "Clip", activation_params = [0.0, 6.0]> (x, w)', "a=x b=w", ""),
        ('y = com.microsoft.FusedGemm <activation = "Relu", beta = 2.0> (p, q, bias)', "a=p b=q bias=bias", ""),
        ('y = com.microsoft.FusedConv <activation = "Tanh"> (x, w)', "a=x b=w", ""),
        (
            'y = com.microsoft.FusedConv <activation = "HardSigmoid", activation_params = [0.3, 0.4]> (x, w)',
            "a=x b=w",
            "",
        ),
        ('y = com.microsoft.FusedGemm <activation = "LeakyRelu", activation_alpha = 0.3> (p, q)', "a=p b=q", ""),
        ("z = Conv (x, w) y = HardSwish (z)", "a=x b=w", ""),
        ("z = Conv (x, w) y = HardSigmoid (z)", "a=x b=w", ""),
        ("z = Conv (x, w) y = Clip (z, t, number)", "a=x b=w", ""),
        ("z = MatMul (p, q) y = com.microsoft.FastGelu (z)", "a=p b=q", ""),
        ("z = MatMul (p, q) y = com.microsoft.FastGelu (z, bias)", "a=p b=q bias=bias", ""),
        ("z = MatMul (p, q) y = com.microsoft.BiasGelu (z, bias)", "a=p b=q bias=bias", ""),
        ("y = com.microsoft.QGemm <alpha = 0.5> (pq, s, zu, qq, t, zs, biasq, s, zy)", "a=pq b=qq bias=biasq", ""),
        ("y = com.microsoft.QGemm <alpha = 0.5> (pq, s, zu, qq, each, zeros, biasq)", "a=pq b=qq", ""),
        ("z = com.microsoft.MatMulIntegerToFloat (pq, qq, s, t, zu, zs, bias) y = Mul (z, gain)", "a=pq b=qq", ""),
        ("y = com.microsoft.MatMulIntegerToFloat (pq, qq, s, each, zu, zeros, bias)", "a=pq b=qq bias=bias", ""),
    ],
)
def test_a_layer_gives_the_models_result(hone, body, given, varying):
    given = names_of(given)
    varying = [given["a"], *varying.split()]
    path = model_of(body, varying)
    hone("run", path, *flags_of(body, given))
    got, wanted = np.load("d.npy"), by_onnx_runtime(path, {name: TENSORS[name] for name in varying})
    assert got.shape == wanted.shape and wanted.std() > 0.3
    if wanted.dtype == np.uint8:
        assert np.abs(got.astype(int) - wanted).max() <= 1  # The scales are multiplied in another order.
    else:
        assert_same(got, wanted)


def test_a_convolution_with_its_channels_last(hone):
    path = model_of("y = com.microsoft.QLinearConv <channels_last = 1> (lastq, s, zu, wq, t, zs, s, zy)", ["lastq"])
    hone("run", path, *tensor_flags(a=TENSORS["lastq"], b=TENSORS["wq"]))
    assert np.abs(np.load("d.npy").astype(int) - by_onnx_runtime(path, {"lastq": TENSORS["lastq"]})).max() <= 1


def test_gemms_beta_scales_a_c_of_one_row(hone):
    b, c = np.ones((2, 2), np.float32), np.array([10, 20], np.float32)
    path = save("float[2,2] a", "y = Gemm <beta = 0.5> (a, b, c)", {"b": b, "c": c})
    hone("run", path, *tensor_flags(a=b, b=b, bias=c))
    assert np.load("d.npy").tolist() == [[7, 12], [7, 12]]


def test_the_bias_of_a_quantized_convolution_is_quantized(hone):
    x, w, bias = np.ones((1, 2, 1, 1), np.uint8), np.ones((2, 2, 1, 1), np.uint8), np.array([8, 16], np.int32)
    constants = {"w": w, "bias": bias, "z": np.uint8(0)} | {f"s{n}": np.float32(1 / n) for n in (2, 4, 8)}
    path = save("uint8[1,2,1,1] x", "y = QLinearConv (x, s2, z, w, s4, z, s8, z, bias)", constants)
    hone("run", path, *tensor_flags(a=x, b=w, bias=bias))
    assert np.load("d.npy").ravel().tolist() == [10, 18]


@pytest.mark.parametrize(("element", "weight", "factor"), [(0.01, 100, 1000), (1e4, 2e-4, 1e-4)])
def test_a_factor_does_not_take_weights_out_of_the_range_of_f16(hone, element, weight, factor):
    x, w = np.full((1, 4), element, np.float16), np.full((4, 2), weight, np.float16)
    path = save("float16[1,4] x", "z = MatMul (x, w) y = Mul (z, g)", {"w": w, "g": np.float16([factor, 1])})
    hone("run", path, *tensor_flags(a=x, b=w))
    np.testing.assert_allclose(np.load("d.npy"), by_onnx_runtime(path, {"x": x}), rtol=2e-3)


def test_a_bias_that_was_rounded_to_8_bits_is_not_guessed(hone):
    body = "small = Cast <to = 17> (bias) c = Cast <to = 1> (small) y = Gemm (p, q, c)"
    path = save("float[3,5] p", body, {name: TENSORS[name] for name in ("q", "bias")}, opset=21)
    assert "needs --in bias" in hone.refusal("run", path, *flags_of(body, {"a": "p", "b": "q"}))


def test_a_wide_batch_norm_is_read(hone):
    x, w = normal(2, 3), normal(3, 5000)
    constants = {"w": w, "gain": normal(5000), "shift": normal(5000), "mean": normal(5000), "variance": positive(5000)}
    path = save("float[2,3] x", f"z = MatMul (x, w) y = {NORM}", constants)
    hone("run", path, *tensor_flags(a=x, b=w))
    assert_same(np.load("d.npy"), by_onnx_runtime(path, {"x": x}))


def test_what_comes_at_run_time_can_be_given(hone):
    varying = ["xq", "zu", "s"]
    path = model_of("y = QLinearConv (xq, s, zu, wq, each, zeros, t, zy, biasq)", varying)
    flags = tensor_flags(a=TENSORS["xq"], b=TENSORS["wq"], scale=TENSORS["s"] * TENSORS["each"] / TENSORS["t"])
    assert "give its value with --set zero_a=N" in hone.refusal("run", path, "--set", "layout=nchw", *flags)
    hone("run", path, "--set", "layout=nchw", "--set", "zero_a=30", *flags)
    wanted = by_onnx_runtime(path, {name: np.asarray(TENSORS[name]) for name in varying})
    assert np.abs(np.load("d.npy").astype(int) - wanted).max() <= 1


@pytest.mark.parametrize(
    ("body", "given", "varying", "cause"),
    [
        ("y = MatMulInteger (pq, qq, zu, unlike)", "a=pq b=qq", "", "zero_b is taken as 0"),
        ("y = QLinearMatMul (pq, s, zu, qq, t, zs, s, zy)", "a=pq b=qq", "zy", "zero_d is taken as 0"),
        ("y = QLinearMatMul (pq, s, zu, qq, t, zs, s, zy)", "a=pq b=qq", "t", "needs --in scale"),
        ("y = QLinearMatMul (qq, by_row, zs, unlike, t, zs, s, zy)", "a=qq b=unlike", "", "differ by row"),
        ("y = QLinearMatMul (pq, s, zu, qq, each, zs, t, zy)", "a=pq b=qq scale=each", "", "--in scale differs"),
        (f"z = Conv (x, w) y = {NORM}", "a=x b=w", "mean", "does not have the numbers of BatchNormalization"),
        (f"z = Conv (x, w) y = {NORM}", "a=x b=w bias=shift", "", "whole bias comes from the nodes"),
        ("v = DequantizeLinear <axis = 0> (qq, by_row) y = MatMul (p, v)", "a=p b=qq", "", "give the dequantised"),
        ("v = DequantizeLinear (qq, s) y = MatMul (p, v)", "a=p b=qq", "s", "give the dequantised"),
        ("u = DequantizeLinear (qq, s) v = Relu (u) y = MatMul (p, v)", "a=p b=qq", "", "give the dequantised"),
        ('y = com.microsoft.FusedConv <activation = "Elu"> (x, w)', "a=x b=w", "", "no activation like its Elu"),
        ("y = com.microsoft.DynamicQuantizeMatMul (p, qq, s)", "a=p b=qq", "", "quantises A as it runs"),
        ("z = Gemm (p, q, bias) y = Gemm <beta = 0.5> (p, q, gain)", "a=p b=q", "", "choose one with --only"),
    ],
)
def test_a_layer_whose_result_would_differ_is_refused(hone, body, given, varying, cause):
    given = names_of(given)
    assert cause in hone.refusal("run", model_of(body, [given["a"], *varying.split()]), *flags_of(body, given))


def test_scales_are_not_lost_to_set(hone):
    flags = flags_of("Conv", {"a": "xq", "b": "wq"})
    path = model_of(f"{QDQ} y = Conv (u, v)", ["xq"])
    assert "cannot take the model's scales" in hone.refusal("run", path, "--set", "dtype=u8:s8", *flags)


def test_constants_in_another_file_are_not_taken_for_absent(hone):
    model = onnx.load(model_of(f"z = Conv (x, w) y = {NORM}", ["x"]))
    onnx.save(model, "model.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    assert "does not have the numbers" in hone.refusal("run", "model.onnx", *flags_of("Conv", {"a": "x", "b": "w"}))


def test_square_weights_that_may_lack_their_transposition_are_pointed_out(hone):
    x, w = normal(3, 4), normal(4, 4)
    path = save("float[3, 4] x", "y = Gemm <transB = 1> (x, w)", {"w": w})
    flags = tensor_flags(a=x, b=w)
    assert "the model holds it transposed" in hone("run", path, *flags).stderr
    np.save("b.npy", w.T)
    assert "transposed" not in hone("run", path, *flags).stderr
    assert_same(np.load("d.npy"), by_onnx_runtime(path, {"x": x}))
