"""What `autotune` runs, checks and restores. No test depends on which of two near times is the shorter."""

import dataclasses
import functools
import io
import pickle
import random
import threading
import time
from collections import UserDict, deque
from unittest import mock

import numpy as np
import pandas
import pytest
import scipy.sparse

import hone


def dawdle(is_fast):
    time.sleep(0 if is_fast else 0.01)


def statuses(tuned):
    (results,) = tuned.results.values()
    return {next(iter(each.configuration.values())): each.status for each in results}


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


FAULTS = {
    "right": lambda y: y,
    "rounded": lambda y: y * np.float32(1 + 1e-6),
    "last": lambda y: np.append(y[:-1], np.float32(7)),
    "nan": lambda y: y * np.nan,
    "short": lambda y: y[:1],
    "none": lambda y: None,
    "pair": lambda y: (y, y),
}


@pytest.mark.parametrize("reference", [None, lambda x: x.astype(np.float64) * 3])
def test_a_wrong_configuration_never_wins(reference, noise):
    @hone.autotune({"fault": list(FAULTS)}, reference=reference)
    def triple(x, fault):
        dawdle(fault not in ("right", "rounded"))
        return FAULTS[fault](x * 3)

    x = noise(100)
    assert np.allclose(triple(x), 3 * x)
    assert statuses(triple) == {fault: "ok" if fault in ("right", "rounded") else "wrong" for fault in FAULTS}
    assert any(each.message.startswith("the result[99] is 7.0, and should be") for each in triple.tune(x))


def test_a_reference_overrules_the_first_configuration_and_a_tolerance_widens_the_check(noise):
    def scaled(x, by):
        return {"sum": float(np.abs(x).sum()) * by, "name": "x"}

    for options, right in [
        ({}, {1.01}),
        ({"reference": lambda x: scaled(x, 1)}, {1.0}),
        ({"tolerance": 0.02}, {1.0, 1.01}),
    ]:
        tuned = hone.autotune({"by": [1.01, 1.0, 2.0]}, **options)(scaled)
        tuned(noise(9))
        assert {by for by, status in statuses(tuned).items() if status == "ok"} == right


def test_whole_numbers_and_a_buffer_that_is_returned_again_are_compared_exactly():
    buffer = np.zeros(2, np.int64)

    @hone.autotune({"off": [0, 1]})
    def tuned(x, off):
        buffer[:] = x + off
        return buffer

    tuned(np.array([2**60, 5]))
    assert statuses(tuned) == {0: "ok", 1: "wrong"}


def fill(x, out, count):
    dawdle(count < len(x))
    out[:count] = 2 * x[:count]


@pytest.mark.parametrize("reference", [None, lambda x, out: 2 * x, lambda x, out: fill(x, out, len(x))])
@pytest.mark.parametrize("start", ["garbage", "the result", "all zeros"])
def test_what_is_written_is_checked_even_on_data_that_would_hide_a_fault(reference, start, noise):
    x = noise(8) * (start != "all zeros")
    out = np.full(8, np.nan, np.float32) if start == "garbage" else 2 * x
    tuned, given = hone.autotune({"count": [8, 7, 0]}, reference=reference)(fill), x.copy()
    tuned(x, out)
    assert statuses(tuned) == {8: "ok", 7: "wrong", 0: "wrong"}
    assert np.array_equal(x, given) and np.array_equal(out, 2 * x)


def test_a_configuration_that_spoils_an_input_is_wrong_unless_that_is_scratch(noise):
    def spoiling(x, spare, spoils):
        spare += spoils
        return x + 1

    for scratch, status in ((), "wrong"), ("spare", "ok"):
        tuned = hone.autotune({"spoils": [0, 1]}, reference=lambda x, spare: x + 1, scratch=scratch)(spoiling)
        tuned(noise(3), noise(3))
        assert statuses(tuned) == {0: "ok", 1: status}


def test_a_check_that_cannot_fail_is_told_of(caplog):
    hone.autotune({"k": [0, 1]})(lambda k: None)()
    assert "its check cannot fail" in caplog.text


@dataclasses.dataclass(slots=True)
class Tally:
    count: int
    rows: list


def test_the_caller_gets_the_effect_of_one_call():
    def step(x, overlap, nested, log, tally, draws, *, raw, k):
        x += 1
        overlap *= 2
        nested["a"][0][::2] -= 1
        nested["calls"] = nested.get("calls", 0) + 1
        log.append("called")
        tally.count += 1
        tally.rows[0].add(tally.count)
        raw[0] += 1
        if k == 1:
            raise ValueError("half way")
        return draws.random()

    def outcome(function, **knob):
        x, constant = np.arange(12.0).reshape(3, 4).T, np.broadcast_to(1, (3,))
        arguments = (
            x,
            x[1],
            {"a": (np.ones(5, np.int8), constant)},
            deque(),
            Tally(0, [set()]),
            np.random.default_rng(1),
        )
        raw = bytearray(2)
        return repr((function(*arguments, raw=raw, **knob), arguments[:-1], raw))

    tuned = hone.autotune({"k": [0, 1, 2]})(step)
    assert outcome(tuned) == outcome(step, k=0)
    assert statuses(tuned) == {0: "ok", 1: "run_failed", 2: "ok"}


class Slotted:
    __slots__ = ("x",)

    def __init__(self):
        self.x = np.ones(2)

    def add(self, k):
        self.x += 1

    def __repr__(self):
        return repr(self.x)


@pytest.mark.parametrize(
    ("make", "write"),
    [
        (lambda: pandas.DataFrame({"a": [0.0, 1.0]}), lambda frame: frame.__setitem__("a", frame["a"] + 1)),
        (lambda: pandas.Series([0, 1]), lambda series: series.__iadd__(1)),
        (lambda: scipy.sparse.eye(2, format="csr"), lambda matrix: matrix.data.__imul__(2)),
        (lambda: np.ma.arange(4.0), lambda x: x.__setitem__(x.argmax(), np.ma.masked)),
        (lambda: np.array([np.ones(1), np.ones(2)], object), lambda rows: rows[1].__iadd__(1)),
        (lambda: UserDict(x=np.ones(2)), lambda entries: entries["x"].__iadd__(1)),
        (lambda: random.Random(1), random.Random.random),
        (lambda: np.random.RandomState(1), np.random.RandomState.rand),
        (io.BytesIO, lambda file: file.write(b"x")),
        (Slotted, lambda holder: holder.add(0)),
    ],
)
def test_other_kinds_of_argument_see_one_call(make, write):
    tuned, given, wanted = hone.autotune({"k": [0, 1]})(lambda x, k: write(x)), make(), make()
    assert str(tuned(given)) == str(write(wanted))
    assert hasattr(given, "getvalue") or str(write(given)) == str(write(wanted))
    assert statuses(tuned) == {0: "ok", 1: "ok"}


def test_what_a_callable_brings_along_sees_one_call():
    for bind in lambda holder: holder.add, lambda holder: functools.partial(Slotted.add, holder):
        hone.autotune({"k": [0, 1]})(bind(holder := Slotted()))()
        assert holder.x.tolist() == [2, 2]


@pytest.mark.parametrize(
    "result",
    [
        lambda by: np.array([1e30, by, by]),
        lambda by: (10**9 + int(by), 0.5),
        lambda by: (np.zeros(3, np.float32) + by, 3),
        lambda by: np.ma.masked_array([1.0, 1.0], [False, by > 1.5]),
        lambda by: np.array([(np.nan, by)], "f8, f8"),
        lambda by: pandas.DataFrame({"a": [1.0], "b": ["text"]}, index=[by]),
        lambda by: scipy.sparse.eye(300_000) * by,
        lambda by: np.full(2, 1.0004).astype(np.float16 if by > 1.5 else np.float64),
    ],
)
def test_a_fault_in_any_part_of_a_result_is_found_and_rounding_is_not(result):
    tuned = hone.autotune({"by": [1.0, 1 + 1e-14, 2.0]})(result)
    assert [each.status for each in tuned.tune()] == ["ok", "ok", "wrong"]


def test_a_reference_may_return_what_the_callable_writes_beside_a_status(noise):
    @hone.autotune({"count": [3, 2]}, reference=lambda x, total: x.sum())
    def add_up(x, total, count):
        total[0] = x[:count].sum()
        return "done"

    assert add_up(noise(3), np.zeros(1)) == "done" and statuses(add_up) == {3: "ok", 2: "wrong"}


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
        (lambda: hone.autotune(fill), TypeError, "knobs: expected a dictionary"),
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
