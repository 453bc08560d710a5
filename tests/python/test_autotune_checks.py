"""What `autotune` checks and restores."""

import dataclasses
import functools
import io
import random
from collections import UserDict, deque

import numpy as np
import pandas
import pytest
import scipy.sparse
from autotuned import dawdle, statuses

import hone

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
