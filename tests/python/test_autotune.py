"""What `autotune` runs and times. No test depends on which of two near times is the shorter."""

import pickle
import random
import threading
import time
from unittest import mock

import numpy as np
import pytest
from autotuned import dawdle, statuses

import hone


def test_the_first_call_for_a_key_tunes_and_later_ones_run_the_winner(noise):
    calls = []

    @hone.autotune(knobs={"block": [1, 2, 3]})
    def double(x, scale=2, *, block):
        """Doubles."""
        calls.append(block)
        dawdle(block == len(x) % 4)
        return x * scale

    assert (double.__name__, double.__doc__) == ("double", "Doubles.")
    for x in noise(2), noise(3), noise(3, dtype=np.float64):
        assert np.array_equal(double(x), 2 * x)
        assert set(calls) == {1, 2, 3}
        calls.clear()
        assert np.array_equal(double(x + 1, scale=3), 3 * (x + 1)) and np.array_equal(double(x=x), 2 * x)
        assert calls == [len(x)] * 2
    assert len(double.results) == 3


def test_the_usual_key_finds_arrays_in_containers_and_objects(noise):
    tuned = hone.autotune({"k": [0]})(lambda given, k: 1)
    for size in 2, 3, 3:
        for given in [1, noise(size)], {"x": (noise(size),)}, Filter(size), list(range(100 * size)):
            tuned(given)
    assert len(tuned.results) == 7


@pytest.mark.parametrize("key", [lambda x: len(x) > 4, lambda x: [np.int64(len(x) // 5)], lambda x: {"a": len(x) > 4}])
def test_a_key_says_which_calls_share_a_winner(key, noise):
    tuned = hone.autotune({"k": [0, 1]}, key=key)(lambda x, k: x + 1)
    for size in 2, 3, 7, 8:
        tuned(noise(size))
    assert len(tuned.results) == 2


def test_restrictions_and_the_callable_get_values_of_any_type(noise):
    knobs = {"tile": [(1, 2), (2, 2)], "order": [None, "None?"], "kind": [np.float32, np.float64], "add": [np.add]}

    @hone.autotune(knobs, restrictions=lambda tile, order: tile[0] == 2 or order is None)
    def tuned(x, tile, order, kind, add):
        return add(x.astype(kind), 1)

    results = tuned.tune(noise(4))
    assert {(each.configuration["tile"], each.configuration["order"]) for each in results if each.ok} == {
        ((1, 2), None),
        ((2, 2), None),
        ((2, 2), "None?"),
    }


def test_a_configuration_that_raises_costs_only_itself(noise):
    @hone.autotune({"k": [0, 1, 2]})
    def tuned(x, k):
        return x + 1 // k

    assert tuned.tune(noise(3)).fastest.configuration == {"k": 1}
    assert statuses(tuned) == {0: "run_failed", 1: "ok", 2: "wrong"}


def test_if_all_raise_the_error_shows_why_and_nothing_is_lost(tmp_path):
    @hone.autotune({"k": range(5)}, db=tmp_path / "plans.db")
    def tuned(x, k):
        x += 1
        if x[0] < 0:
            raise ValueError("negative" if k < 4 else "also negative")

    x = np.full(2, -9)
    with pytest.raises(hone.NoPlanError, match=r"(?s)none of 5 .*ValueError: negative.*also negative") as caught:
        tuned(x)
    assert isinstance(caught.value.__cause__, ValueError) and x.tolist() == [-9, -9]
    tuned(x := np.ones(2, int))
    assert x.tolist() == [2, 2]


@pytest.mark.parametrize("error", [KeyboardInterrupt, SystemExit, None])
def test_an_interrupt_or_a_failing_reference_ends_the_call_with_the_arguments_restored(error):
    def bump(x, k=None):
        x += 1
        if k == (1 if error else None):
            raise error or OSError

    x = np.ones(3)
    with pytest.raises(error or OSError):
        hone.autotune({"k": [0, 1, 2]}, reference=bump)(bump)(x)
    assert x.tolist() == [1, 1, 1]


def test_work_that_goes_on_after_the_call_is_waited_for():
    threads = []

    def launch(out, delay):
        threads.append(threading.Timer(delay, out.fill, [3]))
        threads[-1].start()

    tuned = hone.autotune({"delay": [0.02, 0.0]}, synchronize=lambda: [each.join() for each in threads])(launch)
    results = tuned.tune(out := np.zeros(2))
    assert [each.ok for each in results] == [True, True] and results[0].seconds >= 0.02 and not out.any()

    class Pending:
        def block_until_ready(self):
            time.sleep(0.02)

    assert hone.autotune({"k": [0]})(lambda k: (1, Pending())).tune()[0].seconds >= 0.02


def test_the_first_run_is_not_timed():
    compiled = set()

    @hone.autotune({"k": [0, 1]})
    def tuned(k):
        time.sleep(0 if k in compiled else 0.3)
        compiled.add(k)
        return 1

    assert all(sample < 0.3 for each in tuned.tune() for sample in each.samples)


class Filter:
    def __init__(self, size=2):
        self.total = np.zeros(size)

    @hone.autotune({"k": [0, 1]})
    def add(self, x, k):
        self.total += x


@hone.autotune({"base": [1, 2]}, key=lambda n: 0)
def triangle(n, base):
    return n * (n + 1) // 2 if n <= base else n + triangle(n - 1)


def test_methods_recursion_pickles_and_threads():
    filters = [Filter() for _ in range(4)]
    threads = [threading.Thread(target=each.add, args=[np.ones(2)]) for each in filters]
    for step in threading.Thread.start, threading.Thread.join:
        list(map(step, threads))
    assert [each.total.tolist() for each in filters] == [[1, 1]] * 4
    assert triangle(5) == 15 and pickle.loads(pickle.dumps(triangle)) is triangle
    spy = mock.Mock(return_value=1)
    assert hone.autotune({"k": [0]})(lambda k: spy(k))() == 1


def test_results_make_a_table():
    results = hone.autotune({"status": ["<b>", "x"]})(lambda status: 1 / (status == "x")).tune()
    first, second = results.rows()
    assert first == {"status": "x", "status_": "ok", "seconds": results.fastest.seconds, "message": ""}
    assert second["status_"] == "run_failed" and second["seconds"] is None
    assert str(results).splitlines()[2].split()[:3] == ["<b>", "run_failed", "ZeroDivisionError:"]
    assert "<td>&lt;b&gt;</td>" in results._repr_html_()


def test_a_vast_space_gets_a_limited_search_that_includes_the_first_configuration():
    tuned = hone.autotune({name: range(10) for name in "abcdef"}, sampling="once")(lambda **knobs: sum(knobs.values()))
    assert tuned() == 0
    assert len(tuned.tune()) == 200


@pytest.mark.parametrize(
    ("attempt", "error", "cause"),
    [
        (lambda: hone.autotune(dawdle), TypeError, "knobs: expected a dictionary"),
        (lambda: hone.autotune({"k": 3}), TypeError, "k needs a list"),
        (lambda: hone.autotune({"k": [1]}, restriction=[]), TypeError, "did you mean 'restrictions'"),
        (lambda: hone.autotune({"k": [1]}, restrictions=["k > 1"]), TypeError, "restrictions: expected a function"),
        (lambda: hone.autotune({"k": [1]})(lambda k: (yield)), TypeError, "generator"),
        (lambda: hone.autotune({"k": [1]})(lambda x, k: 1)(), TypeError, "missing a required argument: 'x'"),
        (lambda: hone.autotune({"k": [1]})(lambda j=1: 1)(), TypeError, "unexpected keyword argument 'k'"),
        (lambda: hone.autotune({"k": [1]})(lambda k: 1)(k=1), TypeError, "k is a knob"),
        (lambda: hone.autotune({"k": [1]}, key=object)(lambda k: 1)(), TypeError, "differs between processes"),
        (lambda: hone.autotune({"k": [1]})(lambda rows, k: 1)(iter([])), TypeError, "rows: an iterator"),
        (lambda: hone.autotune({"k": [1]})(lambda k: random.random())(), hone.NoPlanError, "from one run to the next"),
        (lambda: hone.autotune({"k": [1]}, mode="fast")(lambda k: 1)(), hone.InvalidError, "mode=fast"),
        (lambda: hone.autotune({"k": []})(lambda k: 1)(), hone.InvalidError, "'k' has no values"),
        (lambda: hone.autotune({"k": [1]}, restrictions=lambda k: 0)(lambda k: 1)(), hone.InvalidError, "empty"),
    ],
)
def test_a_slip_is_named(attempt, error, cause):
    with pytest.raises(error, match=cause):
        attempt()
