"""Small whole models, spelled as exporters spell them."""

import numpy as np
from onnx_models import assert_same, by_onnx_runtime, save, whole_flags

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
