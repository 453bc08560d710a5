"""--dim NAME=LOW..HIGH: the ranges that the layers of a model get."""

import numpy as np
import pytest
from onnx_models import assert_same, by_onnx_runtime, keys_of, listed, save, tensor_flags

TOKENS = "float[batch, tokens, 32] x"
IMAGE = "float[batch, 4, height, width] x"
ATTENTION = """
    q = MatMul (x, w)
    sizes = Shape (q)
    leading = Slice (sizes, first, third)
    target = Concat <axis = 0> (leading, heads)
    split = Reshape (q, target)
    rows = Transpose <perm = [0,2,1,3]> (split)
    columns = Transpose <perm = [0,2,3,1]> (split)
    scores = MatMul (rows, columns)
    weights = Softmax (scores)
    y = MatMul (weights, rows)
"""


def dims(**sizes):
    return [word for name, size in sizes.items() for word in ("--dim", f"{name}={size}")]


def warnings_of(hone, *arguments):
    return [line for line in hone("list", *arguments).stderr.splitlines() if "warning" in line]


def test_the_ranges_of_an_image_follow_the_strides(hone):
    body = """
        a = Conv <strides = [2,2], pads = [1,1,1,1]> (x, w)
        b = Conv <auto_pad = "SAME_UPPER"> (a, w)
        c = ConvTranspose <strides = [2,2]> (b, w)
        pooled = GlobalAveragePool (c)
        flat = Flatten (pooled)
        y = MatMul (flat, v)
    """
    path = save(IMAGE, body, {"w": (4, 4, 3, 3), "v": (4, 10)})
    flags = dims(batch="1..32", height="16..256", width=20)
    assert listed(hone, path, *flags) == [
        "conv n=1..32 c=4 k=4 in=16..256x20 filter=3x3 stride=2 pad=1 const=b",
        "conv n=1..32 c=4 k=4 in=8..128x10 filter=3x3 pad=1 const=b",
        "conv dir=dgrad n=1..32 c=4 k=4 in=17..257x21 filter=3x3 stride=2 const=b",
        "gemm m=1..32 n=10 k=4 const=b",
    ]
    assert warnings_of(hone, path, *flags) == []


@pytest.mark.parametrize("least", [0, 1])
def test_a_residual_of_one_row_is_not_taken_for_a_bias(hone, least):
    path = save("float[tokens, 32] x", "r = Gemm (x, w, x) y = Gemm (r, w, r)", {"w": (32, 32)})
    flags = dims(tokens=f"{least}..512")
    assert listed(hone, path, *flags) == ["gemm m=1..512 n=32 k=32 beta=1 const=b count=2"]
    assert warnings_of(hone, path, *flags) == []


def test_a_shared_factor_is_the_same_in_a_batch_of_one(hone):
    path = save(TOKENS, "y = MatMul (w, x)", {"w": (5, 7)})
    assert listed(hone, path, *dims(batch="1..8", tokens=7)) == ["gemm batch=1..8 m=5 n=32 k=7 stride_a=0"]


def test_attention_keeps_its_batch_as_a_range_and_warns_once_of_its_tokens(hone):
    path = save(TOKENS, ATTENTION, {"w": (32, 32), "first": [0], "third": [2], "heads": [4, 8]})
    flags = dims(batch="1..8", tokens="1..50", other="1..2")
    assert listed(hone, path, *flags) == [
        "gemm m=1..400 n=32 k=32 const=b",
        "gemm batch=4..32 m=50 n=50 k=8",
        "gemm batch=4..32 m=50 n=8 k=50",
    ]
    unused, fixed = warnings_of(hone, path, *flags)
    assert "--dim other=1..2: the model has no such symbolic size" in unused
    assert "MatMul 'scores' and 1 more" in fixed and fixed.endswith("listed for tokens=50 only")
    assert hone("list", path, *flags).stderr.count("3 layers") == 1


def test_same_padding_is_that_of_the_largest_size(hone):
    path = save(IMAGE, 'y = Conv <auto_pad = "SAME_UPPER", strides = [2,2]> (x, w)', {"w": (4, 4, 3, 3)})
    for least in (15, 16):
        flags = dims(batch=1, height=f"{least}..64", width=9)
        (keys,) = map(keys_of, listed(hone, path, *flags))
        assert (keys["in"], keys["pad"], keys["pad_end"]) == ("16..64x9", "0x1", "1")
        (warning,) = warnings_of(hone, path, *flags)
        assert "SAME padding changes" in warning
    tensors = tensor_flags(a=np.ones((17, 9, 4)), b=np.ones((4, 3, 3, 4)))
    assert "the result would not be the model's" in hone.refusal("run", path, *flags, *tensors)
    assert warnings_of(hone, path, *dims(batch="1..4", height=64, width=9)) == []


def test_a_layer_runs_at_the_size_of_its_files(hone):
    random = np.random.default_rng(0)
    w, v = random.standard_normal((32, 6), np.float32), random.standard_normal(6, np.float32)
    path = save(TOKENS, "p = MatMul (x, w) s = Mul (p, v) y = Add (s, v)", {"w": w, "v": v})
    x = random.standard_normal((1, 13, 32), np.float32)
    hone("run", path, *dims(batch=1, tokens="1..64"), *tensor_flags(a=x, b=w))
    assert_same(np.load("d.npy"), by_onnx_runtime(path, {"x": x})[0])


def test_a_layer_does_not_run_with_a_constant_of_another_size(hone):
    body = "p = MatMul (x, w) s = Shape (x) t = Gather (s, one) f = Cast <to = 1> (t) g = Mul (f, v) y = Mul (p, g)"
    path = save(TOKENS, body, {"w": (32, 6), "v": (6,), "one": np.int64(1)})
    tensors = tensor_flags(a=np.ones((13, 32)), b=np.ones((32, 6)))
    assert "--dim must give one" in hone.refusal("run", path, *dims(batch=1, tokens="1..64"), *tensors)
    hone("run", path, *dims(batch=1, tokens=13), *tensors)
    assert (np.load("d.npy") == 32 * 13).all()


def test_bad_ranges_are_refused(hone):
    path = save(IMAGE, "y = Conv (x, w)", {"w": (4, 4, 3, 3)})
    assert "a range such as 1..512" in hone.refusal("list", path)
    for bad in ("9..1", "4294967296..", "..9", "1..2..3", "1...9", "-1..9", "1-9", "1..4294967296"):
        assert f"--dim: batch={bad}: expected" in hone.refusal("list", path, *dims(batch=bad))
    assert "as 1..8 and as 8" in hone.refusal("list", path, *dims(batch="1..8"), *dims(batch=8))
    message = hone.refusal("list", path, *dims(batch=1, height="2..9", width=9))
    assert "at the lower ends of the ranges: Conv 'y': the filter" in message
    assert "lower ends" not in hone.refusal("list", path, *dims(batch="1..8", height=2, width=9))
