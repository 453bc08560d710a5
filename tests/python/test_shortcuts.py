"""A repeated call on NumPy arrays skips Python's checks, and must behave as the first did."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import hone
from hone import _call


def test_a_repeated_call_takes_the_shortcut(context, noise, monkeypatch):
    def calls():
        x, w, y = noise(2, 5, 6, 3).transpose(0, 3, 1, 2), noise(4, 2, 2, 3).transpose(0, 3, 1, 2), noise(2, 4, 4, 5)
        a, b, d = noise(3, 4), noise(5, 4).T, noise(3, 5)
        return [
            lambda **more: hone.matmul(a, b, **more),
            lambda **more: hone.matmul(a[0], a[1], mode="heuristic", **more),
            lambda **more: hone.matmul(a, b, d[0], residual=d, act="relu", out=np.empty_like(d), **more),
            lambda **more: hone.conv(x, w, d[0, :4], stride=[2, 1], pad=1, **more),
            lambda **more: hone.conv_dgrad(y, w.copy(), (5, 6), **more),
            lambda **more: hone.conv_wgrad(y, x.copy(), 2, **more),
        ]

    for call in calls():
        call(context=context)
    again = calls()
    expected = [call(context=hone.Context(cache_bytes=0, threads=2)) for call in again]
    monkeypatch.setattr(_call.Call, "__init__", lambda *_: pytest.fail("it went the whole way"))
    for call, right in zip(again, expected, strict=True):
        first, second = call(context=context), call(context=context)
        assert (first.shape, first.strides, first.dtype) == (right.shape, right.strides, right.dtype)
        assert np.array_equal(first, right) and not np.shares_memory(first, second)


def test_no_check_is_lost(context, noise):
    a, b, out, x = noise(4, 4), noise(4, 4), noise(4, 4), noise(1, 2, 5)
    hone.matmul(a, b, context=context), hone.matmul(a, b, out=out, context=context)
    hone.matmul(a, b, context=context, max_plans=1), hone.conv(x, x, stride=1, context=context)
    read_only = out.copy()
    read_only.flags.writeable = False
    for error, message, call in [
        (ValueError, "^out overlaps a", lambda: hone.matmul(a, b, out=a, context=context)),
        (ValueError, "^out: it is read-only", lambda: hone.matmul(a, b, out=read_only, context=context)),
        (TypeError, "^b: its type is int32", lambda: hone.matmul(a, b.view(np.int32), context=context)),
        (TypeError, "^b: ", lambda: hone.matmul(a, b.astype(">f4"), context=context)),
        (TypeError, "^b: ", lambda: hone.matmul(a, memoryview(b), context=context)),
        (TypeError, "^b: ", lambda: hone.matmul(a, np.zeros((4, 4), "M8[s]"), context=context)),
        (TypeError, "^context: ", lambda: hone.matmul(a, b, context="cpu")),
        (ValueError, "max_plans=1.0", lambda: hone.matmul(a, b, context=context, max_plans=1.0)),
        (hone.NoPlanError, "frozen", lambda: hone.matmul(a, b, context=context, mode="frozen")),
        (TypeError, "^stride: ", lambda: hone.conv(x, x, stride=1.0, context=context)),
    ]:
        with pytest.raises(error, match=message):
            call()
    misaligned = np.frombuffer(b"\0" + a.tobytes(), np.float32, offset=1).reshape(4, 4)
    for left in a.T, a[::-1], misaligned, a, misaligned, a[::-1], a.T:
        assert_allclose(hone.matmul(left, b, context=context), left @ b, atol=1e-5)


def test_a_residual_that_has_to_be_copied_is_copied_each_time(context, noise):
    a, room = noise(4, 4), noise(4, 8)
    for _ in range(2):
        out, residual = room[:, :4], room.ravel()[:16].reshape(4, 4).T  # They start at one address.
        expected = a @ a + residual
        assert_allclose(hone.matmul(a, a, residual=residual, out=out, context=context), expected, atol=1e-5)


def test_shortcuts_go_with_their_plans(context, noise):
    a, b = noise(720, 4), noise(4, 4)
    for rows in filter(lambda rows: 720 % rows == 0, range(2, 721)):
        hone.matmul(a.reshape(-1, rows, 4), b, context=context)
    assert (len(context.cache), len(context.cache._shortcuts)) == (1, 8)
    context.cache.clear()
    assert not context.cache._shortcuts and not context.cache._signatures
