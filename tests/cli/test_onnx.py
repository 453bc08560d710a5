"""Which problems the command line reads from ONNX models, and what it says of the rest."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_models import keys_of, listed, save

IMAGE = "float[1,4,8,8] x"
CONV = "conv c=4 k=4 in=8x8"
WEIGHTS = {"w": (4, 4, 1, 1), "v": (4,), "per_channel": (4, 1, 1), "per_column": (8,)}
WEIGHTS |= {name: np.float32(n) for name, n in [("zero", 0), ("half", 0.5), ("one", 1), ("root", 2**0.5), ("six", 6)]}
WEIGHTS |= {name: np.float32(n) for name, n in [("near", 1.41), ("three", 3), ("cubic", 0.044715), ("gain", 0.7978846)]}
TANH_FORM = "t = Mul (c, cubic) u = Add (z, t) i = Mul (u, gain) e = Tanh (i) s = Add (e, one) "
TANH_FORM += "h = Mul (z, half) y = Mul (h, s)"
RESNET = Path(onnx.__file__).parent / "backend/test/data/light/light_resnet50.onnx"


def test_resnet_50(hone):
    done = hone("list", RESNET)
    lines = done.stdout.splitlines()
    assert sum(int(keys_of(line).get("count", 1)) for line in lines if line.startswith("conv")) == 53
    assert lines[0].startswith("conv c=3 k=64 in=224x224 filter=7x7 stride=2 pad=3 bias=1 act=relu const=b name=")
    assert lines[-1].startswith("gemm m=1 n=1000 k=2048 b=col bias=1 const=b")
    assert sum(int(keys.get("count", 1)) for keys in map(keys_of, lines) if "beta" in keys) == 16
    assert "54 layers, 118 folded into them" in done.stderr
    assert "warning" not in done.stderr


def test_every_command_reads_a_model_by_its_content(hone):
    path = save(IMAGE, "y = Conv (x, w)", WEIGHTS, path="layers.csv.bin")
    assert hone.json("tune", path, "--max-plans", 1)["problems"][0]["problem"] == f"{CONV} const=b"
    assert hone.json("check", path)["checked"] == 1
    assert hone.json("find", path, "--max-plans", 1)["candidates"][0]["status"] == "ok"
    Path("text.onnx").write_text("gemm m=1 n=2 k=3\n")
    assert listed(hone, "text.onnx", path) == ["gemm m=1 n=2 k=3", f"{CONV} const=b"]


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_a_model_in_a_pipe(hone, name):
    contents = Path(save("float[2,300] x", "y = MatMul (x, w)", {"w": (300, 400)})).read_bytes()
    whole, cut = (
        subprocess.run([hone.program, "list", name], input=contents[:end], capture_output=True) for end in (None, 99999)
    )
    assert whole.stdout == b"gemm m=2 n=400 k=300 const=b name=y\n"
    assert cut.returncode == 2
    assert b"byte 99999: the model is truncated" in cut.stderr


@pytest.mark.parametrize(
    ("followers", "keys"),
    [
        ("y = Clip (z, zero, six)", "act=relu6"),
        ("y = Clip (z, zero)", "act=relu"),
        ("y = Clip (z, , near)", "act=clip:-inf:1.41"),
        ("y = Clip (z, six, one)", ""),
        ("m = ReduceMax <keepdims = 0> (x) y = Clip (z, zero, m)", ""),
        ("y = LeakyRelu (z)", "act=leaky_relu"),
        ("s = HardSigmoid <alpha = 0.16666667> (z) y = Mul (z, s)", "act=hard_swish"),
        ("s = HardSigmoid (z) y = Mul (z, s)", ""),
        (f"c = Pow (z, three) {TANH_FORM}", "act=gelu_tanh"),
        (f"q = Mul (z, z) c = Mul (z, q) {TANH_FORM}", "act=gelu_tanh"),
        (f"c = Pow (z, six) {TANH_FORM}", ""),
        (f"c = Pow (z, three) {TANH_FORM.replace('y =', 'g =')} y = Add (g, z)", ""),
        ("y = Gelu (z)", "act=gelu"),
        ('y = Gelu <approximate = "tanh"> (z)', "act=gelu_tanh"),
        ("s = Sigmoid (z) y = Mul (s, z)", "act=silu"),
        ("s = Sigmoid (z) y = Mul (s, x)", "act=sigmoid"),
        ("a = Div (z, root) e = Erf (a) s = Add (e, one) p = Mul (z, s) y = Mul (p, half)", "act=gelu"),
        ("h = Mul (z, half) a = Div (z, root) e = Erf (a) s = Add (one, e) y = Mul (h, s)", "act=gelu"),
        ("a = Div (z, six) e = Erf (a) s = Add (e, one) p = Mul (z, s) y = Mul (p, half)", ""),
        ("a = Div (z, near) e = Erf (a) s = Add (e, one) p = Mul (z, s) y = Mul (p, half)", ""),
        ("y = com.microsoft.QuickGelu <alpha = 1.0> (z)", "act=silu"),
        ("y = com.microsoft.QuickGelu (z)", ""),
        ("n = BatchNormalization (z, v, v, v, v) s = Add (x, n) y = Relu (s)", "beta=1 bias=1 act=relu"),
        ("y, mean, variance = BatchNormalization <training_mode = 1> (z, v, v, v, v)", ""),
        ("p = Mul (z, per_channel) y = Add (p, per_channel)", "bias=1"),
        ("y = Add (z, per_column)", ""),
        ("r = Relu (z) y = Add (r, x)", "act=relu"),
        ("s = Add (z, x) t = Add (s, x) y = Relu (t)", "beta=1"),
        ("s = Add (z, x) y = BatchNormalization (s, v, v, v, v)", "beta=1"),
        ("r = Relu (z) y = Add (r, z)", ""),
        ("y = Add (z, z)", ""),
        ("s = Shape (z) d = Dropout (z) y = Relu (d)", "act=relu"),
    ],
)
def test_what_follows_a_layer_is_folded_if_that_keeps_its_meaning(hone, followers, keys):
    path = save(IMAGE, f"z = Conv (x, w) {followers}", WEIGHTS, opset=20)
    assert listed(hone, path) == [" ".join(f"{CONV} {keys} const=b".split())]


def test_a_result_that_the_caller_needs_is_not_folded_away(hone):
    assert listed(hone, save(IMAGE, "z = Conv (x, w) y = Relu (z)", WEIGHTS, outputs="y, z")) == [f"{CONV} const=b"]


def test_two_layers_do_not_both_take_their_sum(hone):
    path = save(IMAGE, "a = Conv (x, w) b = Conv (x, w) s = Add (a, b) y = Relu (s)", WEIGHTS)
    assert listed(hone, path) == [f"{CONV} beta=1 act=relu const=b", f"{CONV} const=b"]


def test_weights_that_are_inputs_are_not_constant_and_cannot_absorb_a_scale(hone):
    path = save(f"{IMAGE}, float[4,4,1,1] u", "z = Conv (x, u) y = BatchNormalization (z, v, v, v, v)", WEIGHTS)
    assert listed(hone, path) == [f"{CONV} bias=1 scale=1"]


def test_equal_layers_merge_after_only_and_set(hone):
    path = save(IMAGE, "a1 = Conv (x, w) a2 = Conv (a1, w) y = Conv (a2, w)", WEIGHTS)
    assert hone("list", path).stdout == f"{CONV} const=b name=a1 count=3\n"
    assert hone("list", path, "--only", "y").stdout == f"{CONV} const=b name=y\n"
    changed = listed(hone, path, "--only", "a*", "--set", "n=8", "--set", "layout=nchw")
    assert changed == ["conv n=8 c=4 k=4 in=8x8 layout=nchw const=b count=2"]


@pytest.mark.parametrize(
    ("a", "b", "problem"),
    [
        ("float16[2,3,4,5]", "float16[5,6]", "gemm m=24 n=6 k=5 dtype=f16"),
        ("double[5]", "double[5]", "gemm m=1 n=1 k=5 dtype=f64"),
        ("bfloat16[2,3,4,5]", "bfloat16[2,3,5,6]", "gemm batch=6 m=4 n=6 k=5 dtype=bf16"),
        ("float[2,1,4,5]", "float[1,3,5,6]", "gemm batch=3 m=4 n=6 k=5 stride_a=0 count=2"),
    ],
)
def test_products(hone, a, b, problem):
    assert listed(hone, save(f"{a} a, {b} b", "y = MatMul (a, b)")) == [problem]


@pytest.mark.parametrize(
    ("node", "problem"),
    [
        ("Gemm (a, b, row)", "gemm m=30 n=4 k=5 bias=1"),
        ("Gemm <transA = 1> (a, b)", "gemm batch=6 m=5 n=4 k=5 a=col stride_b=0"),
        ("com.microsoft.FusedMatMul <alpha = 0.125, transB = 1> (a, a)", "gemm batch=6 m=5 n=5 k=5 b=col alpha=0.125"),
    ],
)
def test_batches_with_attributes(hone, node, problem):
    path = save("float[2,3,5,5] a, float[5,4] b, float[4] row", f"y = {node}", opset=29)
    assert listed(hone, path) == [problem]


ATTENTION = """
    q = MatMul (x, w)
    sizes = Shape (q)
    leading = Slice (sizes, first, third)
    target = Concat <axis = 0> (leading, heads)
    split = Reshape (q, target)
    rows = Transpose <perm = [0,2,1,3]> (split)
    columns = Transpose <perm = [0,2,3,1]> (split)
    y = MatMul (rows, columns)
"""


def test_symbolic_sizes_are_bound_or_named(hone):
    weights = {"w": (32, 32), "first": [0], "third": [2], "heads": [4, -1]}
    path = save("float[batch, tokens, 32] x", ATTENTION, weights)
    assert listed(hone, path, "--dim", "batch=8", "--dim", "tokens=10") == [
        "gemm m=80 n=32 k=32 const=b",
        "gemm batch=32 m=10 n=10 k=8",
    ]
    assert hone.refusal("list", path).endswith("give --dim batch=N --dim tokens=N\n")
    message = hone.refusal("list", path, "--dim", "batch=8", "--dim", "token=10")
    assert "did you mean 'tokens'?" in message
    assert message.endswith("give --dim tokens=N\n")
    for bad in ("batch", "batch=-1", "batch=many"):
        assert "--dim: " in hone.refusal("list", path, "--dim", bad)
    assert "--dim" in hone("list", "gemm m=1 n=1 k=1", "--dim", "batch=8").stderr


def test_a_size_without_a_name_goes_by_its_axis(hone):
    path = save("float[?,4,8,8] x", "y = Conv (x, w)", WEIGHTS)
    assert "--dim x:0=N" in hone.refusal("list", path)
    assert listed(hone, path, "--dim", "x:0=3") == ["conv n=3 c=4 k=4 in=8x8 const=b"]


def test_a_length_that_the_data_decides_can_be_given(hone):
    body = "z = Conv (x, w) r = Range (zero, end, one) u = Unsqueeze (r, axes) y = MatMul (u, row)"
    path = save(f"{IMAGE}, float end", body, WEIGHTS | {"axes": [1], "row": (1, 7)})
    assert re.search("MatMul 'y': left out: .* give --dim r:0=N", hone("list", path).stderr)
    assert listed(hone, path, "--dim", "r:0=50")[1] == "gemm m=50 n=7 k=1 const=b"


def test_the_rows_that_a_mask_keeps_can_be_given(hone):
    path = save("float[9,4] x, bool[9] mask", "t = Compress <axis = 0> (x, mask) y = MatMul (t, w)", {"w": (4, 7)})
    assert "give --dim t:0=N" in hone.refusal("list", path)
    assert listed(hone, path, "--dim", "t:0=5") == ["gemm m=5 n=7 k=4 const=b"]


def test_an_unbound_size_is_named_after_a_computation_on_shapes(hone):
    path = save("float[rows,4] x", "s = Shape (x) t = ConstantOfShape (s) y = MatMul (t, w)", {"w": (4, 7)})
    assert hone.refusal("list", path).endswith("give --dim rows=N\n")


def test_recent_operators(hone):
    body = """
        a = Mish (x)
        b = GroupNormalization <num_groups = 2> (a, v, v)
        c = ReduceMean (b, last)
        d = Pad (c, pads, , last)
        e = Resize <axes = [2]> (d, , , size)
        f, g = Split <axis = 2, num_outputs = 2> (e)
        h = AveragePool <kernel_shape = [2, 1], dilations = [2, 1]> (g)
        y = Conv (h, w)
    """
    path = save(IMAGE, body, WEIGHTS | {"last": [-1], "pads": [1, 3], "size": [15]}, opset=23)
    assert listed(hone, path) == ["conv c=4 k=4 in=5x5 const=b"]


@pytest.mark.parametrize(
    ("inputs", "body", "warning"),
    [
        ("float[] u", "y = Conv (u, w)", "Conv 'y': left out: the model gives no shape for its input 'u'"),
        ("float[1] u", "t = local.Odd (x) y = Conv (t, w)", "Conv 'y': left out: no shape after local.Odd 't'"),
        ("float[1] u", f"t = DepthToSpace <blocksize = {2**32}> (x) y = Conv (t, w)", "after DepthToSpace"),
        ("int64[1] u", "t = MaxUnpool <kernel_shape = [2, 2]> (x, u) y = Conv (t, w)", "after MaxUnpool"),
        ("float[1] u", "y = local.Odd (x)", "local.Odd 'y': left out: hone does not know this operator"),
        ("float[1,1,2,2,2,2] u", "y = Conv (u, u)", "Conv 'y': left out: hone has at most 3 spatial axes"),
        ("int64[2,2] u", "y = MatMul (u, u)", "MatMul 'y': left out: hone has no element type int64"),
        ("float[1] u", 'y = com.microsoft.FusedConv <activation = "Elu"> (x, w)', "no activation like its Elu"),
        ("float[1] u", "y = com.microsoft.MatMulNBits <K = 8, N = 8> (x, u, u)", "MatMulNBits 'y': left out"),
        ("float[2,2] u", 'y = Einsum <equation = "ij,jk"> (u, u)', "Einsum 'y': left out"),
        (
            "bool u",
            "y = If (u) <then_branch = t () => (p) { p = Conv (x, w) }, else_branch = e () => (q) { q = Relu (x) }>",
            "If 'y': left out: it is not known how often its subgraphs run, which hold 1 Conv",
        ),
        ("uint8[2,2] u, uint8 zp", "y = MatMulInteger (u, u, zp)", "MatMulInteger 'y': zero_a is taken as 0"),
        ("int8[2,2] u", "d = DequantizeLinear (u, one) y = MatMul (d, d)", "--set dtype=u8:s8"),
    ],
)
def test_nothing_is_dropped_or_changed_silently(hone, inputs, body, warning):
    assert warning in hone("list", save(f"{IMAGE}, {inputs}", f"first = Conv (x, w) {body}", WEIGHTS)).stderr


def test_many_unknown_operators_give_one_warning_for_each_cause(hone):
    body = " ".join(f"t{i} = local.Odd{i} (x) c{i} = Conv (t{i}, w)" for i in range(10_000))
    lines = hone("list", save(IMAGE, f"{body} y = Conv (x, w)", WEIGHTS)).stderr.splitlines()
    assert len(lines) == 3 and max(map(len, lines)) < 500
    assert "local.Odd0 't0' and 9999 more: left out: " in lines[0] and "local.Odd7" in lines[0]
    assert "Conv 'c0' and 9999 more: left out: " in lines[1]


@pytest.mark.parametrize("length", [520, 20_000])
def test_a_constant_counts_however_long_its_name_is(hone, length):
    six, shape = "s" * length, "t" * length
    body = f"r = Reshape (x, {shape}) z = Conv (r, w) y = Clip (z, zero, {six})"
    path = save(IMAGE, body, WEIGHTS | {six: np.float32(6), shape: [1, 4, 2, 32]})
    assert listed(hone, path) == ["conv c=4 k=4 in=2x32 act=relu6 const=b"]


def test_a_declared_shape_stands_in_after_an_unknown_operator(hone):
    path = save(IMAGE, "t = local.Odd (x) y = Conv (t, w)", WEIGHTS, outputs="y, float[1,4,5,6] t")
    assert listed(hone, path) == ["conv c=4 k=4 in=5x6 const=b"]


def test_a_declared_shape_that_may_be_stale_is_named_and_can_be_overruled(hone):
    body = "t = local.Odd (x) y = Conv (t, w)"
    path = save("float[batch,4,8,8] x", body, WEIGHTS, outputs="y, float[1,4,5,6] t")
    assert "--dim t:0=N overrules" in hone("list", path, "--dim", "batch=8").stderr
    assert listed(hone, path, "--dim", "batch=8", "--dim", "t:0=8") == ["conv n=8 c=4 k=4 in=5x6 const=b"]


@pytest.mark.parametrize(
    ("factor", "is_constant"),
    [("CastLike (w, x)", True), ("Dropout (w)", True), ("Bernoulli (w)", False), ("Dropout (w, half, yes)", False)],
)
def test_a_factor_is_constant_only_if_every_run_has_the_same(hone, factor, is_constant):
    weights = {"w": (100, 100), "half": np.float32(0.5), "yes": np.bool_(True)}
    path = save("float[2,100] x", f"v = {factor} y = MatMul (x, v)", weights)
    assert listed(hone, path) == ["gemm m=2 n=100 k=100" + " const=b" * is_constant]


def test_nothing_is_folded_into_integer_sums(hone):
    weights = {"w": np.ones((4, 2), np.int8), "b": np.int32([2**24 + 1, 0])}
    path = save("uint8[1,4] x", "z = MatMulInteger (x, w) y = Add (z, b)", weights)
    assert listed(hone, path) == ["gemm m=1 n=2 k=4 dtype=u8:s8 const=b"]


def test_every_node_is_accounted_for(hone):
    path = save(IMAGE, "a = Conv (x, w) b = Relu (a) c = Tanh (b) d = Tanh (c) y = Softmax (d)", WEIGHTS)
    assert hone("list", path).stderr == (
        "hone: model.onnx: 5 nodes: 1 layer, 1 folded into them, 3 left out, as no convolution or product: "
        "2 Tanh, 1 Softmax\n"
    )
    assert "there is no problem in model.onnx" in hone.refusal("list", save(IMAGE, "y = Tanh (x)"))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("y = Conv <group = 2> (x, w)", "does not fit the weights [4, 4, 1, 1] with group=2"),
        ("y = Conv <strides = [0, 1]> (x, w)", "strides=[0, 1]"),
        ('y = Conv <auto_pad = "SAME"> (x, w)', "auto_pad=SAME"),
        ("y = Conv (x, absent)", "no input, weight or earlier node gives 'absent'"),
        ("y = MatMul (x, v)", "[1, 4, 8, 8] and [4] cannot be multiplied"),
    ],
)
def test_a_layer_without_meaning_is_refused_by_name(hone, body, cause):
    message = hone.refusal("list", save(IMAGE, body, WEIGHTS))
    assert re.match(r"hone: model.onnx: \w+ 'y': ", message)
    assert cause in message


def test_external_weights_are_not_opened(hone):
    model = onnx.load(save(IMAGE, "y = Conv (x, w)", WEIGHTS))
    onnx.save(model, "model.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    os.remove("weights")
    os.mkfifo("weights")  # Opening it would block.
    assert listed(hone, "model.onnx") == [f"{CONV} const=b"]


def test_a_truncated_model_is_refused_with_file_and_place(hone):
    model = onnx.load(save(IMAGE, "y = Conv (x, w)", {"w": (4, 4, 1, 1)}))
    del model.opset_import[1:]
    contents = model.SerializeToString()
    for size in [*range(1, 12), 50, 100, *range(len(contents) - 8, len(contents))]:
        Path("cut.onnx").write_bytes(contents[:size])
        assert f"cut.onnx: byte {size}: the model is truncated" in hone.refusal("list", "cut.onnx")


def test_a_damaged_model_is_read_or_refused(hone):
    random = np.random.default_rng(8)
    weights = {"w": (4, 4), "first": [0], "third": [2], "heads": [2, -1]}
    contents = Path(save("float[2,3,4] x", ATTENTION, weights)).read_bytes()
    statuses = set()
    for _ in range(50):
        damaged = bytearray(contents)
        damaged[random.integers(1, len(contents))] = random.integers(256)
        statuses.add(subprocess.run([hone.program, "list", "-"], input=damaged, capture_output=True).returncode)
    assert statuses == {0, 2}


def test_weights_take_no_memory(hone):
    """A model of 4 GiB, which is beyond protobuf's own parser, as a sparse file."""

    def head(field, length):
        return bytes([field << 3 | 2, *(length >> shift & 127 | 128 for shift in range(0, 28, 7)), length >> 28])

    size = 4 << 30
    tensor = onnx.TensorProto(name="w", dims=[1 << 15, 1 << 15], data_type=onnx.TensorProto.FLOAT)
    start = tensor.SerializeToString() + head(9, size)
    for field in (5, 7):  # An initializer, in a graph that protobuf merges with the first.
        start = head(field, len(start) + size) + start
    with open(save(f"float[1,{1 << 15}] x", "y = MatMul (x, w)"), "ab") as file:
        file.write(start)
        file.truncate(file.tell() + size)
    command = f"ulimit -v {256 << 10}; exec '{hone.program}' list model.onnx"
    assert subprocess.check_output(["sh", "-c", command]) == b"gemm m=1 n=32768 k=32768 const=b name=y\n"
