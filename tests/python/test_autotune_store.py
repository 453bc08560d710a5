"""What later processes know of an autotuned callable."""

import json
import os
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest

import hone

SCRIPT = """
import json, time
import numpy as np
import hone
import helpers
{above}
tried = []

@hone.autotune(knobs={{"k": {values}}}, {options})
def shifted(x, k):
    tried.append(k)
    time.sleep(0 if k == 2 else 0.005)
    return helpers.shift(x) {tail}

assert shifted(np.ones({size})).shape == ({size},)
print(json.dumps(tried))
"""


@pytest.fixture
def run(tmp_path):
    (tmp_path / "helpers.py").write_text("STEP = 1\ndef shift(x):\n    return x + STEP\n")

    def tried(values="[1, 2, 3]", options="", above="", tail="", size=3, db="plans.db", environment=""):
        (tmp_path / "job.py").write_text(SCRIPT.format(**locals()))
        variables = os.environ | {"HONE_DB": db, "HONE_OPTIONS": environment}
        done = subprocess.run(
            [sys.executable, "-B", "job.py"], cwd=tmp_path, env=variables, capture_output=True, text=True
        )
        return json.loads(done.stdout) if done.returncode == 0 else done.stderr

    return tried


def test_a_new_value_keeps_the_timings_and_new_code_drops_them(run, tmp_path):
    assert set(run()) == {1, 2, 3}
    assert run(above="# A comment moves the lines.\ndef unrelated(): pass") == [2]
    first, *trials, last = run(values="[1, 2, 3, 4]")
    assert (first, set(trials), last) == (1, {4}, 2)  # The first is what the new one is checked against.
    assert run(values="[4, 3]")[-1] in (3, 4)
    assert set(run(tail="+ 1")) == {1, 2, 3}
    (tmp_path / "helpers.py").write_text("STEP = 2\ndef shift(x):\n    return x + STEP\n")
    assert set(run()) == {1, 2, 3}
    assert set(run(options="reference=lambda x: x + 2")) == {1, 2, 3}


def test_an_export_serves_a_frozen_program(run, tmp_path):
    assert "mode=frozen, and the store has no winner" in run(options="mode='frozen'")
    assert run(options="mode='cached'") == [1]
    run()
    subprocess.run([sys.executable, "-m", "hone", "db", "export", "--db=plans.db", "out.txt"], cwd=tmp_path, check=True)
    assert run(options="mode='frozen', base_db='out.txt'", db="none") == [2]
    assert run(environment="mode=frozen base_db=out.txt", db="none") == [2]
    assert "(4)" in run(environment="mode=frozen", size=4)
    assert run(options="mode='heuristic'") == [1]
    assert set(run(options="mode='retune'")) == {1, 2, 3}


def plus_one(x, k):
    time.sleep(0.001 + 0.01 * (k != 37))
    return x + 1


def test_a_budget_is_spent_once_unless_the_mode_is_tune(tmp_path):
    def count(**options):
        return len(hone.autotune({"k": range(500)}, db=tmp_path / "plans.db", **options)(plus_one).tune(np.ones(2)))

    assert count(budget=0) == count(budget=0) == 1
    assert count(budget=0, mode="tune") == 2
    assert 2 < count(budget=0.3) < 100


def test_the_search_of_another_size_starts_the_next(tmp_path):
    def tuned(**options):
        return hone.autotune({"k": range(40)}, db=tmp_path / "plans.db", sampling="once", **options)(plus_one)

    tuned().tune(np.ones(2))
    assert [each.configuration["k"] for each in tuned(max_evaluations=2).tune(np.ones(3))] == [0, 37]


def test_callables_from_one_factory_have_winners_of_their_own(tmp_path):
    def made(right):
        return hone.autotune({"k": [0, 1]}, db=tmp_path / "plans.db")(lambda k: 1 / (k == right))

    assert [made(right).tune().fastest.configuration["k"] for right in (0, 1)] == [0, 1]


def test_a_new_first_configuration_overrules_a_stored_winner(tmp_path):
    def scaled(x, k):
        time.sleep(0.01 * (k == 1))
        return x * k

    for values in [2], [1, 2]:
        assert hone.autotune({"k": values}, db=tmp_path / "plans.db")(scaled)(np.ones(1)) == values[0]


@pytest.mark.parametrize(
    "code",
    [
        "SOURCE = '/* kernel */ {}'\ndef f(x, k): return len(SOURCE)",
        "SCALE = np.float32({})\ndef f(x, k): return SCALE",
        "settings = SimpleNamespace(scale={})\ndef f(x, k): return settings.scale",
        "helper = np.vectorize(lambda x: x * {})\ndef f(x, k): return helper(1)",
        "class Holder:\n  def __matmul__(self, k): return {}\nx = Holder()\ndef f(x, k): return x @ k",
        "class Wrapper:\n  def __call__(self, x, k): return self.inner()\nf = Wrapper()\nf.inner = lambda: {}",
    ],
)
def test_a_change_to_what_the_callable_uses_drops_its_timings(code, tmp_path):
    def samples(number):
        names = {"__name__": "__main__", "np": np, "SimpleNamespace": SimpleNamespace, "x": 0}
        exec(code.format(number), names)
        return hone.autotune({"k": [0]}, db=tmp_path / "plans.db")(names["f"]).tune(names["x"])[0].samples

    assert samples(1) == samples(1) != samples(2)
