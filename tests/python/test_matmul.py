import random
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import hone


def stored_at_random(array, chance):
    """The same values, with the axes in any order, and with gaps, steps and reversals."""
    order = chance.sample(range(array.ndim), array.ndim) if chance.random() < 0.5 else list(range(array.ndim))
    steps = [chance.choice([1, 1, 1, 1, 2, -1]) for _ in order]
    room = [size * abs(step) + chance.choice([0, 0, 2]) for size, step in zip(array.shape, steps, strict=True)]
    view = np.zeros([room[axis] for axis in order], array.dtype).transpose(np.argsort(order))
    view = view[(..., *(slice(None, None, step) for step in steps))][(..., *map(slice, array.shape))]
    view[...] = array
    return view


@pytest.mark.parametrize("seed", range(200))
def test_it_equals_numpy_on_any_shapes_and_strides(noise, seed):
    chance = random.Random(seed)
    m, n, k = (chance.choice([1, 3, 8]) for _ in range(3))
    batches = [(), (), (1,), (3,), (2, 3), (2, 1)]
    a = noise(k) if chance.random() < 0.15 else noise(*chance.choice(batches), m, k)
    b = noise(k) if chance.random() < 0.15 else noise(*chance.choice(batches), k, n)
    expected = np.asarray(a @ b)
    residual = np.asarray(noise(*expected.shape))
    out = stored_at_random(np.zeros_like(expected), chance) if chance.random() < 0.5 else None
    a, b, residual = (stored_at_random(each, chance) for each in (a, b, residual))
    for _ in range(2):  # The second call may take a shortcut.
        result = hone.matmul(a, b, residual=residual, out=out)
        assert result.shape == expected.shape and (out is None or result is out)
        assert_allclose(result, expected + residual, atol=1e-5)
        result[...] = np.nan


def test_transposes_slices_and_broadcasts_are_not_copied(noise):
    big, thin = noise(512, 512), noise(256, 2)
    for a in big[:, :256], big.T[:, 256:], big.reshape(4, 256, 256), np.broadcast_to(big[:256, :256], (2, 256, 256)):
        tracemalloc.start()
        result = hone.matmul(a, thin)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 200_000
        assert_allclose(result, a @ thin, atol=1e-4)


def test_types_and_edges(noise):
    a, b, bias = noise(3, 4) + 1j * noise(3, 4), noise(4, 5) + 1j * noise(4, 5), noise(5) + 1j
    assert_allclose(hone.matmul(a, b, bias), a @ b + bias, atol=1e-5)
    a, b = noise(3, 4, dtype=np.float64), noise(4, 5, dtype=np.float64)
    assert_allclose(hone.matmul(a, b, act="relu"), np.maximum(a @ b, 0), atol=1e-14)
    assert_allclose(hone.matmul(a, b, act="relu,tanh"), np.tanh(np.maximum(a @ b, 0)), atol=1e-14)
    assert hone.matmul(a[:0], b).shape == (0, 5)
    assert hone.matmul(a[None][:0], b).shape == (0, 3, 5)
    misaligned = np.frombuffer(b"\0" + a.tobytes(), np.float64, offset=1).reshape(3, 4)
    assert_allclose(hone.matmul(misaligned, b), a @ b)


class Foreign:
    """A tensor that has nothing but DLPack."""

    def __init__(self, array, device=(1, 0)):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, lambda: device


def test_any_dlpack_tensor_serves(noise):
    a, b = noise(3, 4), noise(4, 5)
    assert_allclose(hone.matmul(Foreign(a), Foreign(b[::-1])), a @ b[::-1], atol=1e-5)


def test_bfloat16_of_another_library_serves(noise):
    a, b, bias = (torch.from_numpy(noise(*shape)).bfloat16() for shape in ((3, 8), (4, 10), (5,)))
    a, b, out = a[:, ::2], b[:, ::2], torch.zeros(3, 10, dtype=torch.bfloat16)[:, ::2]
    expected = hone.matmul(a, b, bias=bias)
    got = hone.matmul(Foreign(a), Foreign(b), bias=Foreign(bias))
    assert torch.equal(torch.from_dlpack(got), expected) and (np.asarray(got) == expected.float().numpy()).all()
    hone.matmul(Foreign(a), Foreign(b), bias=Foreign(bias), out=Foreign(out))
    assert torch.equal(out, expected)
    assert torch.equal(torch.from_dlpack(hone.matmul(Foreign(a[0]), Foreign(b))), hone.matmul(a[0], b))


def test_an_error_names_the_argument(noise):
    with pytest.raises(ValueError, match=r"^b: its shape is \(5, 2\), expected 4 rows"):
        hone.matmul(noise(3, 4), noise(5, 2))
    with pytest.raises(ValueError, match="^b: its batch"):
        hone.matmul(noise(2, 3, 4), noise(3, 4, 2))
    with pytest.raises(ValueError, match="^a: it is a scalar"):
        hone.matmul(np.array(1, np.float32), noise(1))
    with pytest.raises(TypeError, match="^b: it is on a device of DLPack's kind 8"):
        hone.matmul(noise(3, 4), Foreign(noise(4, 2), (8, 0)))


def test_the_cache_keeps_recent_plans_within_its_bound(noise):
    context = hone.Context(cache_bytes=300_000)
    for m in [1, 1, 2]:
        hone.matmul(noise(m, 8), noise(8, 8), context=context)
    assert len(context.cache) == 2
    for m in range(1, 60):
        hone.matmul(noise(m, 8), noise(8, 8), context=context)
        assert 0 < context.cache.nbytes <= 300_000
    assert 2 < len(context.cache) < 59
    context.cache.limit = 0
    a = noise(8, 8)
    assert_allclose(hone.matmul(a, a, context=context), a @ a, atol=1e-5)
    assert (len(context.cache), context.cache.nbytes) == (0, 0)


def test_threads_share_a_context(noise):
    context, b = hone.Context(cache_bytes=500_000), noise(64, 64)
    inputs = [noise(8 + i % 20, 64) for i in range(200)]
    with ThreadPoolExecutor(4) as pool:
        for a, result in zip(inputs, pool.map(lambda a: hone.matmul(a, b.T, context=context), inputs), strict=True):
            assert_allclose(result, a @ b.T, atol=1e-4)
