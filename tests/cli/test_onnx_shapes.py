"""The layer after an operator has the size that ONNX Runtime gives that operator's result."""

import itertools

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx_models import keys_of, listed, save, session_of


def floats(*numbers):
    return np.array(numbers, np.float32)


def assert_shapes_agree(hone, path, names):
    """Shows each size of each tensor as the rows of a product, which is named after the tensor and the axis."""
    model = onnx.load(path)
    del model.graph.output[:], model.graph.value_info[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    onnx.save(model, "probed.onnx")
    feed = {
        given.name: np.zeros(
            [size.dim_value for size in given.type.tensor_type.shape.dim],
            helper.tensor_dtype_to_np_dtype(given.type.tensor_type.elem_type),
        )
        for given in model.graph.input
    }
    wanted = {}
    for name, array in zip(names, session_of("probed.onnx").run(None, feed), strict=True):
        model.graph.node.append(helper.make_node("Shape", [name], [f"{name}.shape"]))
        for axis, size in enumerate(array.shape):
            row = f"{name}.{axis}"
            wanted[row] = size
            constants = {f"{row}.axis": np.array([axis]), f"{row}.one": np.array([1])}
            constants[f"{row}.b"] = np.ones((1, 1000 + len(wanted)), np.float32)
            model.graph.initializer.extend(map(numpy_helper.from_array, constants.values(), constants))
            model.graph.node.extend(
                [
                    helper.make_node("Gather", [f"{name}.shape", f"{row}.axis"], [f"{row}.size"]),
                    helper.make_node("Concat", [f"{row}.size", f"{row}.one"], [f"{row}.sizes"], axis=0),
                    helper.make_node("ConstantOfShape", [f"{row}.sizes"], [f"{row}.a"]),
                    helper.make_node("MatMul", [f"{row}.a", f"{row}.b"], [row]),
                ]
            )
    onnx.save(model, "probed.onnx")
    got = {
        keys["name"]: int(keys.get("m", 0)) for keys in map(keys_of, hone("list", "probed.onnx").stdout.splitlines())
    }
    assert {row: got.get(row) for row in wanted} == wanted


def test_a_fourier_transform_takes_its_axis_as_an_input_from_opset_20(hone):
    body = "s = DFT <onesided = 1> (x, , axis) t = Transpose <perm = [0,3,1,2]> (s) y = Conv <pads = [1,1,1,1]> (t, w)"
    path = save("float[1,100,400,1] x", body, {"axis": 2, "w": (8, 2, 3, 3)}, opset=20)
    assert listed(hone, path) == ["conv c=2 k=8 in=100x201 filter=3x3 pad=1 const=b"]


def test_an_inverse_real_fourier_transform(hone):
    body = "s = DFT <inverse = 1, onesided = 1> (x, n, axis) y = Conv (s, w)"
    path = save("float[1,100,201,2] x", body, {"axis": 2, "n": 400, "w": (8, 100, 1, 1)}, opset=20)
    assert listed(hone, path) == ["conv c=100 k=8 in=400x1 const=b"]


CONSTANTS = {
    "zero": 0,
    "one": 1,
    "two": 2,
    "five": 5,
    "last": -1,
    "pair": [3, 5],
    "at": [2],
    "rows": [[3]],
    "nine": [9],
}
RESIZED = "y = ConstantOfShape (t)"
WINDOW = "kernel_shape = [2, 2], strides = [2, 2]"
ROUND = """b (int64 i, bool go, float[] v) => (bool again, float[] next, float[] each) {
    again = Identity (go) next = Add (v, x) each = Transpose (v)
}"""
BRANCHES = "then_branch = t () => (p) { p = Relu (x) }, else_branch = e () => (q) { q = Neg (x) }"


@pytest.mark.parametrize(
    ("inputs", "body", "constants"),
    [
        ("float[1,2,3,4,5] u, float[1,6,7,8,3] g", "y = GridSample (u, g)", {}),
        ("float[1,8,12] u", "y = Col2Im (u, image, block)", {"image": [4, 5], "block": [2, 2]}),
        ("", "y = CenterCropPad <axes = [2, 3]> (x, pair)", {}),
        ("float[2,2,3] u", "y = AffineGrid (u, size)", {"size": [2, 3, 5, 6]}),
        ("float[1,400,1] u", "y = STFT (u, five, , length)", {"length": 64}),
        ("float[1,400] u", "y = STFT (u, five, , length)", {"length": 64}),
        ("", "axes = Cast <to = 6> (at) y = Pad (x, pair, , axes)", {}),
        ("", "y = Resize (x, none, none, sizes)", {"none": floats(), "sizes": [1, 3, 4, 5]}),
        ("", "y = Unsqueeze (x, two)", {}),
        ("", "y = Squeeze (x, none)", {"none": np.zeros(0, np.int64)}),
        ("", "y = ReduceSum (x, none)", {"none": np.zeros(0, np.int64)}),
        ("", "y = Slice (x, at, nine, at)", {"at": np.array([2], np.int32), "nine": np.array([9], np.int32)}),
        ("float[1,3,1,7] u", 'y = Einsum <equation = "...ij,...kj->...ki"> (x, u)', {}),
        ("", "y = MeanVarianceNormalization (x)", {}),
        ("", "s = SplitToSequence <axis = 2> (x, pair) y = SequenceAt (s, last)", {}),
        ("", "s = SplitToSequence <axis = 3> (x, five) y = SequenceAt (s, one)", {}),
        (
            "",
            "s = SplitToSequence <axis = 1, keepdims = 0> (x) y = ConcatFromSequence <axis = -1, new_axis = 1> (s)",
            {},
        ),
        ("float[1,2,8,7] u", "s = SequenceConstruct (x, u, u) y = ConcatFromSequence <axis = 1> (s)", {}),
        (
            "float[2] u",
            "e = SequenceEmpty () s = SequenceInsert (e, x) t = SequenceInsert (s, u, zero) "
            "r = SequenceErase (t, zero) y = SequenceAt (r, zero)",
            {},
        ),
        ("", "s = SplitToSequence <axis = 2> (x) n = SequenceLength (s) y = Range (zero, n, one)", {}),
        (
            "",
            "s = SplitToSequence <axis = 2> (x, pair) "
            "m = SequenceMap <body = b (float[] i) => (float[] o) { o = Transpose <perm = [2,0,1,3]> (i) }> (s) "
            "y = ConcatFromSequence <axis = 0> (m)",
            {},
        ),
        ("", "o = Optional (x) y = OptionalGetElement (o)", {}),
        ("", f"y, all = Loop (five, , x) <body = {ROUND}>", {}),
        ("", f"end, y = Loop (five, yes, x) <body = {ROUND}>", {"yes": True}),
        ("", f"p, i = MaxPool <{WINDOW}> (x) s = Shape (x) y = MaxUnpool <{WINDOW}> (p, i, s)", {}),
        ("", "s = Shape (x) m = Greater (s, two) y = NonZero (m)", {}),
        ("bool u", f"y = If (u) <{BRANCHES}>", {}),
        ("", "n = NonZero (x) r = Cast <to = 1> (n) y = ReduceSum (r, axes)", {"axes": [1]}),
        ("", f"s = Shape (x) t = Clip (s, two, five) {RESIZED}", {}),
        ("", f"s = Shape (x) t = Clip (s, , five) {RESIZED}", {}),
        ("", f"s = Shape (x) t = CumSum (s, zero) {RESIZED}", {}),
        ("", f"s = Shape (x) t = Pad (s, pads, two) {RESIZED}", {"pads": [1, -1]}),
        ("", f"s = Shape (x) t = ScatterND (s, rows, nine) {RESIZED}", {}),
        ("", f"s = Shape (x) t = ScatterElements (s, at, nine) {RESIZED}", {}),
        ("", f"s = Shape (x) t = GatherND (s, rows) {RESIZED}", {}),
        ("", f"s = Shape (x) q = SplitToSequence (s, two) t = SequenceAt (q, one) {RESIZED}", {}),
        (
            "",
            f"s = Shape (x) r = Reshape (s, square) t = ReduceMax <keepdims = 0> (r, axes) {RESIZED}",
            {"square": [2, 2], "axes": [0]},
        ),
    ],
)
def test_standard_operators(hone, inputs, body, constants):
    path = save(", ".join(filter(None, ["float[1,3,8,7] x", inputs])), body, CONSTANTS | constants, opset=20)
    assert_shapes_agree(hone, path, ["y"])


def test_a_tensor_that_grows_in_a_loop_gets_no_shape(hone):
    body = "b (int64 i, bool go, float[] v) => (bool go, float[] next) { next = Concat <axis = 0> (v, x) }"
    path = save(
        "float[2,3] x",
        f"z = MatMul (x, w) t = Loop (five, , x) <body = {body}> y = MatMul (t, w)",
        {"five": 5, "w": (3, 4)},
    )
    assert listed(hone, path) == ["gemm m=2 n=4 k=3 const=b"]


@pytest.mark.parametrize("opset", [12, 19, 22])
def test_poolings(hone, opset):
    paddings = ["pads = [0, 0]", "pads = [1, 1]", "pads = [0, 1]"]
    paddings += [f'auto_pad = "{mode}"' for mode in ("VALID", "SAME_UPPER", "SAME_LOWER")]
    nodes = [
        f"{op} <kernel_shape = [{taps}], strides = [{stride}], ceil_mode = {ceil}, {padding}> (x)"
        for op, taps, stride, ceil, padding in itertools.product(
            ["MaxPool", "AveragePool"], [2, 3], [2, 3], [0, 1], paddings
        )
        if stride <= taps or "SAME" not in padding  # ONNX Runtime refuses the negative padding that this needs.
    ]
    body = " ".join(f"y{i} = {node}" for i, node in enumerate(nodes))
    assert_shapes_agree(hone, save("float[1,1,9] x", body, opset=opset), [f"y{i}" for i in range(len(nodes))])


@pytest.mark.parametrize("opset", [10, 11, 13, 19])
def test_resizing_rounds_as_a_runtime_does(hone, opset):
    scales = {f"s{i}": floats(1, 1, scale, scale) for i, scale in enumerate([0.1, 0.3, 0.7, 0.9, 1 / 3, 1.3, 7 / 30])}
    body = " ".join(f"y{name} = Resize (x, {'' if opset == 10 else 'roi, '}{name})" for name in scales)
    path = save("float[1,1,10,30] x", body, scales | {"roi": floats()}, opset=opset)
    assert_shapes_agree(hone, path, [f"y{name}" for name in scales])


Q = "scale, offset"


@pytest.mark.parametrize(
    ("inputs", "node", "constants"),
    [
        ("float[2,5,8] x", "Attention <num_heads = 2> (x, w, b)", {"w": (8, 12), "b": (12,)}),
        (
            "float[2,5,8] x",
            "Attention <num_heads = 2, qkv_hidden_sizes = [4,4,6]> (x, w, b)",
            {"w": (8, 14), "b": (14,)},
        ),
        (
            "uint8[2,5,8] x",
            "QAttention <num_heads = 2> (x, w, b, scale, scale)",
            {"w": np.ones((8, 12), np.uint8), "b": (12,)},
        ),
        ("float[2,5,8] x, float[2,3,8] k, float[2,3,6] v", "MultiHeadAttention <num_heads = 2> (x, k, v)", {}),
        ("float[2,5,8] x, float[2,2,3,4] k", "MultiHeadAttention <num_heads = 2> (x, k, k)", {}),
        (
            "float[1,1,32] x",
            "GroupQueryAttention <num_heads = 2, kv_num_heads = 1> (x, , , , , lengths, total)",
            {"lengths": np.zeros(1, np.int32), "total": np.int32(1)},
        ),
        (
            "float[2,5,32] x",
            "MatMulNBits <K = 32, N = 6, bits = 4, block_size = 32> (x, w, s)",
            {"w": np.ones((6, 1, 16), np.uint8), "s": (6, 1)},
        ),
        (
            "int64[2,5] x",
            "GatherBlockQuantized <block_size = 32> (w, x, s)",
            {"w": np.ones((6, 16), np.uint8), "s": (6, 1)},
        ),
        ("int32[2,5] x", "EmbedLayerNormalization (x, , e, e, , v, v)", {"e": (9, 6), "v": (6,)}),
        ("uint8[1,2,6,4] x", f"QLinearAveragePool <kernel_shape = [2,3], channels_last = 1> (x, {Q}, {Q})", {}),
        ("uint8[1,2,6,4] x", f"QLinearGlobalAveragePool (x, {Q}, {Q})", {}),
        ("uint8[1,2,6,4] x", "NhwcMaxPool <kernel_shape = [2,3]> (x)", {}),
        ("uint8[1,2,6] x, uint8[1,3,6] u", f"QLinearConcat <axis = 1> ({Q}, x, {Q}, u, {Q})", {}),
        ("uint8[1,2,1] x, uint8[6] u", f"QLinearAdd (x, {Q}, u, {Q}, {Q})", {}),
        ("bool[3,1,1] c, uint8[2,1] x, uint8[6] u", f"QLinearWhere (c, x, {Q}, u, {Q}, {Q})", {}),
        ("float[4,2,5] x, float[2,5,6] u", "FusedMatMul <transBatchA = 1> (x, u)", {}),
    ],
)
def test_onnx_runtimes_own_operators(hone, inputs, node, constants):
    constants |= {"scale": np.float32(0.5), "offset": np.uint8(3)}
    outputs = "y, k1, v1" if "GroupQuery" in node else "y, mask" if "Embed" in node else "y"
    assert_shapes_agree(hone, save(inputs, f"{outputs} = com.microsoft.{node}", constants), ["y"])


NETWORK = """
    a = Conv <pads = [1,1,1,1]> (x, w1, b1) r = Relu (a)
    p = MaxPool <kernel_shape = [2,2], strides = [2,2]> (r)
    c = Conv (p, w2) s = Add (c, p) t = Relu (s)
    u = Resize (t, , twice)
    d = Conv <strides = [2,2]> (u, w2) g = GlobalAveragePool (d) f = Flatten (g)
    m = Gemm <transB = 1> (f, w3, b3) h = Relu (m)
    y = MatMul (h, w4)
"""


@pytest.mark.parametrize("level", ["ORT_ENABLE_EXTENDED", "ORT_ENABLE_ALL"])
def test_a_model_that_onnx_runtime_has_optimised_has_the_same_layers(hone, level):
    weights = {"w1": (16, 3, 3, 3), "b1": (16,), "w2": (16, 16, 1, 1), "w3": (10, 16), "b3": (10,), "w4": (10, 7)}
    weights |= {"twice": floats(1, 1, 2, 2)}
    path = save("float[1,3,12,12] x", NETWORK, weights)
    session_of(path, level, "optimized.onnx")
    assert sum(node.domain.startswith("com.microsoft") for node in onnx.load("optimized.onnx").graph.node) >= 2
    assert len(listed(hone, path)) == 5
    assert listed(hone, "optimized.onnx") == listed(hone, path)
