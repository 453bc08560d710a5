import json
import os
import signal
from itertools import product

import numpy as np
import pytest

import hone


def takes(seconds, check=None):
    return hone.Runner(lambda: seconds, check, own_clock=True)


def test_each_failure_is_a_result():
    def build(kind):
        if kind == "unbuildable":
            raise OSError("no compiler")
        runners = {"wrong": takes(1e-3, lambda: "the sums differ"), "raises": lambda: 1 / 0, "plain": lambda: None}
        return runners.get(kind, takes(1.0))

    kinds = ["unbuildable", "wrong", "raises", "plain", "slow"]
    results = hone.measure([{"kind": kind} for kind in kinds], build)
    assert [(each.status, each.message) for each in results] == [
        ("build_failed", "OSError: no compiler"),
        ("wrong", "the sums differ"),
        ("run_failed", "ZeroDivisionError: division by zero"),
        ("ok", ""),
        ("ok", ""),
    ]
    assert hone.fastest(results).configuration == {"kind": "plain"}
    with pytest.raises(hone.NoPlanError, match="no compiler"):
        hone.fastest(results[:3])


def test_a_space_is_searched_within_its_constraints_and_keeps_its_types():
    knobs = {"tile": range(1, 9), "unroll": [False, True], "ratio": [0.5], "name": ["x"]}
    results = hone.tune_space(
        knobs, lambda tile, unroll, **_: takes(1e-3 * (2 + abs(tile - 5) - unroll)), [lambda tile: tile % 2 == 1]
    )
    assert len(results) == 8
    assert repr(hone.fastest(results).configuration) == "{'name': 'x', 'ratio': 0.5, 'tile': 5, 'unroll': True}"
    with pytest.raises(ZeroDivisionError):
        hone.tune_space(knobs, takes, [lambda tile: tile / 0])
    with pytest.raises(hone.InvalidError, match="tyle"):
        hone.tune_space(knobs, takes, [lambda tyle: True])
    with pytest.raises(TypeError, match="^tile: "):
        hone.tune_space({"tile": [None]}, takes)


def test_ctrl_c_is_no_failure_of_the_candidate_that_it_meets(tmp_path):
    def interrupting(tile):
        return takes(1e-3, lambda: os.kill(os.getpid(), signal.SIGINT) if tile == 3 else None)

    store, built = {"name": "k", "db": tmp_path / "plans.db", "strategy": "exhaustive"}, []
    with pytest.raises(KeyboardInterrupt):
        hone.tune_space({"tile": range(20)}, interrupting, **store)
    results = hone.tune_space({"tile": range(20)}, lambda tile: built.append(tile) or takes(1e-3), **store)
    assert [each.status for each in results] == ["ok"] * 20
    assert 3 not in built and 19 in built


def test_a_kernel_in_a_file_is_tuned(tmp_path):
    (tmp_path / "k.c").write_text("void k(int* out) { if (MODE == 2) __builtin_trap(); *out = MODE == 1 ? 6 : 7; }")
    argument = {"Name": "out", "Type": "int32", "MemoryType": "Vector", "AccessType": "WriteOnly", "Size": 1}
    kernel = {"Language": "C", "KernelFile": "k.c", "KernelName": "k", "Arguments": [argument]}
    space = {"TuningParameters": [{"Name": "MODE", "Type": "int", "Values": [0, 1, 2]}]}
    (tmp_path / "k.json").write_text(json.dumps({"ConfigurationSpace": space, "KernelSpecification": kernel}))
    results = hone.tune_kernel(tmp_path / "k.json", baseline="MODE=0", max_evaluations=3)
    assert {each.configuration["MODE"]: each.status for each in results} == {0: "ok", 1: "wrong", 2: "crashed"}
    with pytest.raises(hone.InvalidError, match="absent.json"):
        hone.tune_kernel(tmp_path / "absent.json")


def configurations(knobs, constraint):
    results = hone.tune_space(knobs, lambda **_: takes(1e-3), [constraint], strategy="exhaustive", sampling="once")
    return {tuple(each.configuration[knob] for knob in knobs) for each in results}


def test_a_constraint_over_a_vast_space_is_pruned_exactly():
    nine = dict.fromkeys("ABCDEFGHI", range(1, 11))
    assert len(configurations(nine, lambda **knobs: sum(knobs.values()) >= 88)) == 55
    three = dict.fromkeys("ABC", range(1, 1001))
    assert len(configurations(three, lambda A, B, C: B % C == 0 and 1000 % A == 0 and A % B == 0)) == 400
    assert len(configurations(dict.fromkeys("ABCD", range(1, 101)), lambda A, B, C, D: A * B * C * D == 16)) == 35


@pytest.mark.parametrize(
    "constraint",
    [
        lambda a, b, c, flag: flag is True and a == b == c,
        lambda a, b, c, flag: isinstance(c, int) and a + 39 < c - b,
        lambda a, b, c, flag: type(c) is int and a + 39 < c - b,
        lambda a, b, c, flag: c in {1, 2} and f"{b}" == "7" and not a // c,
        lambda a, b, c, flag: max(a, b, c) < 2 or np.int64(a) * -b > 41 - c,
        lambda a, b, c, flag: (c != 0 and a / c == 20 if b > 38 else divmod(b, 50)[1] == a == c)
        or 2 << a == c + b + 99,
    ],
)
def test_pruning_loses_no_configuration(constraint):
    knobs = {"a": range(40), "b": range(-2, 40), "c": range(-1, 40), "flag": [False, True]}
    assert configurations(knobs, constraint) == {each for each in product(*knobs.values()) if constraint(*each)}
