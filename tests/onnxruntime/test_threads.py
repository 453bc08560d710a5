"""The provider works on the session's threads, and threads may run a session at once."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from networks import convolutions, perceptron
from onnx_models import assert_same, session_of
from onnx_networks import reals
from sessions import assert_as_host, with_hone


def thread_ids():
    return set(os.listdir("/proc/self/task"))


@pytest.mark.parametrize("mode", ["cached", "tune"])
def test_it_keeps_no_threads_of_its_own(mode):
    path = perceptron("float[batch, 256] x, float[other, 256] z", "h = Add (x, z)")
    before = thread_ids()
    session = with_hone(path, alone=True, intra_op=3, threads=5, mode=mode, max_plans=1, budget=0.3)
    for rows in (200, 200, 1):  # The last call needs a new plan.
        session.run(None, {"x": reals(200, 256), "z": reals(rows, 256)})
    assert len(thread_ids() - before) == 2


@pytest.mark.parametrize("intra_op, threads", [(1, 1), (1, 4), (2, 2), (2, 7), (5, 2)])
def test_the_session_may_have_any_number_of_threads(intra_op, threads):
    session = with_hone(path := convolutions("n, 3, 64, 64"), alone=True, intra_op=intra_op, threads=threads)
    assert_as_host(session, path, *({"x": reals(n, 3, 64, 64)} for n in (4, 4, 1, 4)))


def test_calls_at_once():
    path = perceptron("float[batch, 256] x, float[other, 256] z", "h = Add (x, z)")
    session, host = with_hone(path, alone=True, intra_op=3, threads=3), session_of(path)
    random = np.random.default_rng(1)
    feeds = [{"x": reals(n, 256), "z": reals(n if n % 8 else 1, 256)} for n in random.integers(1, 40, 200)]
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda feed: session.run(None, feed)[0], feeds))
    for feed, got in zip(feeds, results, strict=True):
        assert_same(got, host.run(None, feed)[0])


def test_sessions_start_and_end_at_once():
    path, feed = convolutions(), {"x": reals(1, 3, 24, 24)}
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: assert_as_host(with_hone(path, alone=True), path, feed), range(12)))
