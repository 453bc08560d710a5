import itertools
import random
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hone


def reference(x, w, stride=1, pad=0, dilation=1, groups=1):
    """Channels first, in double precision, a tap at a time."""
    x = np.pad(x.astype(np.float64), [(0, 0)] * 2 + [(pad, pad)] * (x.ndim - 2))
    sizes = [(size - dilation * (r - 1) - 1) // stride + 1 for size, r in zip(x.shape[2:], w.shape[2:], strict=True)]
    y = np.zeros((len(x), groups, len(w) // groups, *sizes))
    for tap in itertools.product(*map(range, w.shape[2:])):
        window = [
            slice(t * dilation, t * dilation + (o - 1) * stride + 1, stride) for t, o in zip(tap, sizes, strict=True)
        ]
        patch = x[(..., *window)].reshape(len(x), groups, w.shape[1], *sizes)
        y += np.einsum("ngc...,gkc->ngk...", patch, w[(..., *tap)].reshape(groups, -1, w.shape[1]))
    return y.reshape(len(x), len(w), *sizes)


def last(array):
    return np.moveaxis(array, 1, -1)


def channels_last(array):
    return np.moveaxis(last(array).copy(), -1, 1)


def with_gaps(array):
    wide = np.zeros((*last(array).shape[:-1], array.shape[1] + 3), array.dtype)
    wide[..., 1:-2] = last(array)
    return np.moveaxis(wide[..., 1:-2], -1, 1)


def backwards(array):
    return array[..., ::-1].copy()[..., ::-1]


STORAGES = [np.copy, channels_last, with_gaps, backwards, np.asfortranarray]


@pytest.mark.parametrize("seed", range(60))
def test_any_window_on_any_strides(noise, seed):
    choose = random.Random(seed).choice
    rank, groups, n = choose([1, 2, 3]), choose([1, 1, 2]), choose([1, 2])
    window = {"stride": choose([1, 2]), "pad": choose([0, 1]), "dilation": choose([1, 2]), "groups": groups}
    taps = [choose([1, 2, 3]) for _ in range(rank)]
    x = noise(n, groups * choose([1, 3]), *(2 * r - 1 + choose([0, 3]) for r in taps))
    w = noise(groups * choose([1, 5]), x.shape[1] // groups, *taps)
    plain = reference(x, w, **window)
    bias, residual, dy = noise(len(w)), noise(*plain.shape), noise(*plain.shape)
    out = choose([None, *(store(np.zeros_like(residual)) for store in STORAGES)])
    x, w, residual, dy = (choose(STORAGES)(each) for each in (x, w, residual, dy))

    hone.conv(x, w, bias, residual=residual, act="relu", out=out, **window).fill(np.nan)
    y = hone.conv(x, w, bias, residual=residual, act="relu", out=out, **window)  # It may take a shortcut.
    assert out is None or y is out
    assert_allclose(y, np.maximum(plain + residual + bias.reshape(-1, *[1] * rank), 0), atol=1e-4)
    assert_allclose(hone.conv(last(x), last(w), layout="nhwc", **window), last(plain), atol=1e-4)
    # Each gradient is the adjoint of the convolution.
    assert np.sum(hone.conv_dgrad(dy, w, x.shape[2:], **window) * x) == pytest.approx(np.sum(plain * dy), abs=1e-3)
    assert np.sum(hone.conv_wgrad(dy, x, taps, **window) * w) == pytest.approx(np.sum(plain * dy), abs=1e-3)


@pytest.mark.parametrize("store", [np.copy, channels_last, with_gaps, backwards])
def test_it_copies_only_where_the_strides_demand(noise, store):
    x, w = store(noise(1, 16, 128, 128)), noise(1, 16, 3, 3)
    tracemalloc.start()
    hone.conv(x, w)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (peak >= x.nbytes) == (store is backwards)


def test_the_result_lies_as_the_input_does(noise):
    x, w = noise(2, 4, 6, 6), noise(5, 4, 3, 3)
    assert hone.conv(x, w).flags.c_contiguous
    assert last(hone.conv(channels_last(x), w)).flags.c_contiguous


def test_gaps_in_out_stay_and_it_may_be_the_residual(noise):
    x, w, wide = noise(1, 6, 6, 4), noise(5, 1, 1, 4), np.ones((1, 6, 6, 9), np.float32)
    hone.conv(x, w, layout="nhwc", out=wide[..., 2:7], residual=wide[..., 2:7])
    assert_allclose(wide[..., 2:7], x @ w[:, 0, 0].T + 1, atol=1e-5)
    assert (wide[..., :2] == 1).all() and (wide[..., 7:] == 1).all()


def test_a_setting_may_be_an_array_without_axes():
    x, w = np.ones((1, 1, 8, 8), "f"), np.ones((1, 1, 3, 3), "f")
    for stride, side in (1, 6), (2, 3), (1, 6), (2, 3):
        assert hone.conv(x, w, stride=np.array(stride)).shape == (1, 1, side, side)


def test_types_and_edges(noise):
    x, w = (noise(1, 4, 6, 6) * 100 + 100).astype(np.uint8), (noise(5, 4, 3, 3) * 100).astype(np.int8)
    assert hone.conv(x, w).dtype == np.int32
    assert_array_equal(hone.conv(x, w), reference(x, w))
    x, w, bias = noise(1, 4, 6, dtype=np.float16), noise(5, 4, 3, dtype=np.float16), noise(5, dtype=np.float16)
    assert_allclose(hone.conv(x, w, bias), reference(x, w) + bias[:, None], atol=1e-2)
    assert hone.conv(x[:0], w).shape == (0, 5, 4)
    assert_allclose(hone.conv(x, w, pad=0, pad_end=1), reference(x, w, pad=1)[..., 1:], atol=1e-2)


X, W = np.zeros((1, 4, 6, 6), np.float32), np.zeros((5, 4, 3, 3), np.float32)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"x": [1, 2]}, TypeError, "^x: expected a DLPack tensor.* not list"),
        ({"x": X.astype(np.int64)}, TypeError, "^x: its type is int64"),
        ({"x": X.astype(">f4")}, TypeError, "^x: "),
        ({"x": X[0, 0]}, ValueError, r"^x: its shape is \(6, 6\)"),
        ({"w": W.astype(np.float64)}, TypeError, "^w: its type is float64, expected float32"),
        ({"w": W[:, :3]}, ValueError, r"^w: its shape is \(5, 3, 3, 3\), expected \(5, 4, 3, 3\)"),
        ({"w": W[0]}, ValueError, "^w: .* expected 4 axes"),
        ({"w": W[:0]}, ValueError, "^w: .* only a batch may be empty"),
        ({"dilation": 3}, ValueError, "^w: a filter of .* does not fit"),
        ({"bias": np.zeros(4, np.float32)}, ValueError, r"^bias: .* expected \(5,\)"),
        ({"residual": X}, ValueError, r"^residual: .* expected \(1, 5, 4, 4\)"),
        ({"out": np.zeros((1, 5, 4, 4))}, TypeError, "^out: its type is float64"),
        ({"out": np.broadcast_to(np.float32(0), (1, 5, 4, 4))}, (TypeError, ValueError), "^out: .*read-?only"),
        ({"w": W[:4], "pad": 1, "out": X}, ValueError, "^out overlaps x"),
        ({"stride": 0}, ValueError, "^stride: 0"),
        ({"stride": 1.5}, TypeError, "^stride: "),
        ({"pad": (1, 2, 3)}, ValueError, "^pad: .* expected 1 or 2"),
        ({"groups": 2}, ValueError, "^w: groups=2"),
        ({"layout": "chwn"}, ValueError, "^layout: "),
        ({"act": "elu"}, ValueError, "act=elu"),
        ({"padding": 1}, ValueError, "padding"),
        ({"context": "cpu"}, TypeError, "^context: "),
    ],
)
def test_an_error_names_the_argument(arguments, error, message):
    with pytest.raises(error, match=message):
        hone.conv(**{"x": X, "w": W} | arguments)
