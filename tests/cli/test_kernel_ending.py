"""An interrupt or the budget ends hone kernel in the middle of steps that would take hours."""

import json
import signal
import subprocess
from pathlib import Path

import pytest
from specifications import by_knob, eventually, knob, save, specification, twice, use_compiler

pytest_plugins = ["leftovers"]

HANG = '{ fclose(fopen("reached", "w")); while (access("mended", F_OK) != 0) usleep(1000); }'
PATIENT = ["--timeout", "10000", "--threads", "1", "--sampling", "once"]


def interrupted(hone, *flags):
    """The report of a tuning that is interrupted when the file `reached` appears."""
    command = [hone.program, "kernel", "spec.json", "--json", *PATIENT, *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as tuner:
        try:
            eventually(Path("reached").exists)
            tuner.send_signal(signal.SIGINT)
            output = tuner.communicate(timeout=60)[0]
        finally:
            tuner.kill()
    Path("reached").unlink()
    assert tuner.returncode == 130
    return json.loads(output)


@pytest.mark.parametrize("isolate", ["1", "0"])
def test_an_interrupt_gives_up_a_run_and_does_not_blame_it(hone, leftovers, isolate):
    save(specification([knob("K", "range(3)")]), twice(f"if (K == 2) {HANG}"))
    for stored in [0, 2]:
        report = interrupted(hone, "--isolate", isolate, "--header", "best.h")
        assert by_knob(report) == {0: "ok", 1: "ok"} and report["stored"] == stored
        assert f"#define K {report['best']['configuration']['K']}" in Path("best.h").read_text()
    if isolate == "1":
        eventually(lambda: not leftovers())
    Path("mended").touch()
    assert by_knob(hone.json("kernel", "spec.json")) == {0: "ok", 1: "ok", 2: "ok"}


def test_an_interrupt_gives_up_a_compiler(hone, monkeypatch, leftovers):
    use_compiler(monkeypatch, "is 1 && touch reached && sleep 10000")
    save(specification())
    assert by_knob(interrupted(hone)) == {0: "ok"}
    eventually(lambda: not leftovers())


def test_an_interrupt_gives_up_the_reference_and_shows_what_the_store_has(hone, leftovers):
    source = twice() + f"void plain(int n, float* x, float* y) {{ {HANG} while (n--) y[n] = 2 * x[n]; }}"
    save(specification(ReferenceArguments=None, ReferenceKernel={"KernelName": "plain"}), source)
    Path("mended").touch()
    hone("kernel", "spec.json", "--max-evaluations", 1)
    Path("mended").unlink()
    Path("reached").unlink()
    assert by_knob(interrupted(hone)) == {0: "ok"}
    eventually(lambda: not leftovers())


def test_the_budget_gives_up_a_run(hone):
    path = save(specification(), twice(f"if (K == 1) {HANG}"))
    hone("kernel", path, "--max-evaluations", 1)
    assert by_knob(hone.json("kernel", path, "--budget", 0.1, *PATIENT)) == {0: "ok"}


def test_a_candidate_that_the_budget_gave_up_is_named_and_tried_last(hone):
    path = save(specification([knob("K", "range(4)")]), twice(f"if (K == 1) {HANG}"))
    flags = ["--strategy", "exhaustive", *PATIENT]
    hone("kernel", path, "--max-evaluations", 1, *flags)
    assert "K=1 was given up" in hone("kernel", path, "--budget", 0.1, *flags).stderr
    Path("mended").touch()
    assert list(by_knob(hone.json("kernel", path, "--budget", 1000, *flags))) == [0, 2, 3, 1]


@pytest.mark.parametrize("step", ["reference", "space"])
def test_the_budget_ends_a_tuning_that_has_found_nothing(hone, step):
    knobs = [knob(name, "range(1000)") for name in "KLM"]
    conditions = ["(K + L + M + sum(range(50000))) % 2 < 0"] if step == "space" else []
    path = save(specification(knobs, conditions, ReferenceArguments=None), twice(HANG))
    Path("t4.json").write_text("earlier")
    assert "the budget ended" in hone("kernel", path, "--budget", 0.1, "--output", "t4.json", *PATIENT, status=1).stderr
    assert Path("t4.json").read_text() == "earlier"
