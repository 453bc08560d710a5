"""hone kernel on C and C++: checks, failures, the store and the outputs."""

import json
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from specifications import N, by_knob, eventually, knob, save, specification, twice, use_compiler, vector

pytest_plugins = ["leftovers"]


@pytest.mark.parametrize("example", ["product", "transpose"])
def test_the_examples_tune(hone, example):
    report = hone.json("kernel", hone.root / f"examples/kernels/{example}.json", "--max-evaluations", 3)
    assert report["checked"] and [each["status"] for each in report["candidates"]] == ["ok"] * 3


def test_finds_the_fastest_and_writes_typed_values_a_header_and_t4(hone):
    knobs = [
        knob("K", [30000, 0, 15000]),
        knob("TYPE", ["unsigned long"], "string"),
        knob("HALF", [0.5], "float"),
        knob("ONE", [1], "float"),
        knob("YES", [True], "bool"),
    ]
    source = twice('usleep(K); puts("chatter"); if (sizeof(TYPE) != 8 || ONE / 2 != HALF || !YES) return;')
    report = hone.json("kernel", save(specification(knobs), source), "--header", "best.h", "--output", "t4.json")
    best = report["best"]["configuration"]
    assert json.dumps(best) == '{"K": 0, "TYPE": "unsigned long", "HALF": 0.5, "ONE": 1.0, "YES": true}'
    assert report["evaluations"] == 3 and report["best"]["seconds"] == by_knob(report, "seconds")[0]
    macros = [line for line in Path("best.h").read_text().splitlines() if not line.startswith("//")]
    assert macros == [f"#define {each}" for each in ["K 0", "TYPE unsigned long", "HALF 0.5", "ONE 1.0", "YES 1"]]
    results = json.loads(Path("t4.json").read_text())["results"]
    assert [each["invalidity"] for each in results] == ["correct"] * 3
    assert min(results[0]["times"]["runtimes"]) >= 30
    assert results[1]["measurements"][0]["value"] == pytest.approx(1000 * report["best"]["seconds"])
    assert "best: K=0," in hone("kernel", "spec.json").stdout


FAULTS = [
    ("", "ok", ""),
    ("*(volatile int*)0 = 1;", "crashed", "signal 11"),
    ("abort();", "crashed", "signal 6"),
    ("exit(0);", "crashed", "exited with status 0"),
    ("for (;;) pause();", "timeout", "more than 2 s"),
    ("this is not C", "build_failed", "kernel.src:"),
    ("void missing(void); missing();", "build_failed", "missing"),
    ("y[7] += 1;", "wrong", "y[7] is 15, and should be 14"),
    ("y[n] = 0;", "wrong", "wrote outside y"),
    ("y[-1] = 0;", "wrong", "wrote outside y"),
    ("y[n] += x[n];", "wrong", "wrote outside y"),
    ("y[0] += 0 * x[n];", "wrong", "y[0] is"),
    ("x[3] = 9;", "wrong", "changed x"),
    ("static int runs; if (++runs > 1) abort();", "crashed", "signal 6"),
    ("if (fork() == 0) pause();", "ok", ""),
    ("", "ok", ""),
]


def test_each_fault_costs_one_candidate(hone, leftovers):
    faults = "".join(f"\n#if K == {i}\n{code}\n#endif\n" for i, (code, _, _) in enumerate(FAULTS))
    document = specification([knob("K", f"range({len(FAULTS)})")])
    report = hone.json("kernel", save(document, twice(after=faults)), "--timeout", 2, "--output", "t4.json")
    assert by_knob(report) == {i: status for i, (_, status, _) in enumerate(FAULTS)}
    for i, (_, _, cause) in enumerate(FAULTS):
        assert cause in by_knob(report, "message")[i]
    eventually(lambda: not leftovers())
    t4 = json.loads(Path("t4.json").read_text())
    assert {(each["status"], each["invalidity"], each["correctness"]) for each in t4["results"]} == {
        ("ok", "correct", 1),
        ("crashed", "runtime", 0),
        ("timeout", "timeout", 0),
        ("build_failed", "compile", 0),
        ("wrong", "correctness", 0),
    }
    if "HONE_TUNING" in os.environ:
        import jsonschema

        for schema in ["results", "metadata"]:
            jsonschema.validate(
                t4, json.loads(Path(os.environ["HONE_TUNING"], f"t1/T4-{schema}-schema.json").read_text())
            )


def test_an_element_that_is_left_out_shows_even_where_it_should_be_zero(hone):
    source = "void twice(int n, float* x, float* y) { for (int i = K; i < n; ++i) y[i] = 2 * x[i]; }"
    report = hone.json("kernel", save(specification(), source))
    assert by_knob(report) == {0: "ok", 1: "wrong"} and "y[0] is unwritten" in by_knob(report, "message")[1]


def test_a_compiler_that_hangs_or_crashes_costs_one_candidate(hone, monkeypatch, leftovers):
    use_compiler(monkeypatch, "is 1 && sleep 1000\nis 2 && kill -SEGV $$")
    report = hone.json("kernel", save(specification([knob("K", "range(4)")])), "--timeout", 1)
    assert by_knob(report) == {0: "ok", 1: "timeout", 2: "crashed", 3: "ok"}
    eventually(lambda: not leftovers())


@pytest.mark.parametrize("isolate", [1, 0])
def test_a_killed_run_resumes_past_the_culprit(hone, leftovers, isolate):
    source = twice('if (K == 2) { fclose(fopen("reached", "w")); for (;;) pause(); }')
    command = ["kernel", save(specification([knob("K", "range(4)")]), source), "--threads", "1"]
    command += ["--isolate", str(isolate), "--timeout", "200"]
    for _ in range(2):  # The first death may be the user's doing.
        with subprocess.Popen([hone.program, *command]) as tuner:
            eventually(Path("reached").exists)
            tuner.kill()
        Path("reached").unlink()
        if isolate:
            eventually(lambda: not leftovers())
    report = hone.json(*command)
    assert by_knob(report) == {0: "ok", 1: "ok", 2: "crashed", 3: "ok"}
    assert by_knob(report, "stored")[1] and not Path("reached").exists()


def test_an_interrupt_keeps_what_was_found(hone, leftovers):
    source = twice('if (K == 2) fclose(fopen("reached", "w"));')
    command = [hone.program, "kernel", save(specification([knob("K", "range(999)")]), source), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as tuner:
        eventually(Path("reached").exists)
        tuner.send_signal(signal.SIGINT)
        report = json.load(tuner.stdout)
    assert tuner.returncode == 130 and report["best"] and report["evaluations"] < 999
    eventually(lambda: not leftovers())


def test_only_what_is_new_is_measured(hone):
    def evaluations(values, *flags, header="", **kernel):
        Path("inner.h").write_text(header)
        document = specification([knob("K", values)], **kernel)
        document["KernelSpecification"]["Arguments"][1]["Size"] = f"{N} + max(K)"
        report = hone.json("kernel", save(document, '#include "outer.h"\n' + twice()), *flags)
        assert sorted(by_knob(report)) == sorted(values)
        return report["evaluations"]

    Path("outer.h").write_text("# include <inner.h>\n")
    assert evaluations([1, 5]) == 2
    assert evaluations([1, 5]) == 0
    assert evaluations([3, 5, 1]) == 1
    assert evaluations([5]) == 0
    assert evaluations([5], "--mode", "retune") == 1
    assert evaluations([5], "--db", "none") == 1
    assert evaluations([5, 6]) == 2  # The argument has grown.
    assert evaluations([5], header="// Changed.") == 1
    assert evaluations([5], CompilerOptions=["-O1"]) == 1


def test_a_timeout_is_tried_again_under_a_longer_limit(hone):
    path = save(specification(), twice("if (K == 1) sleep(1);"))
    assert by_knob(hone.json("kernel", path, "--timeout", 0.7)) == {0: "ok", 1: "timeout"}
    assert hone.json("kernel", path, "--timeout", 0.7)["evaluations"] == 0
    report = hone.json("kernel", path, "--sampling", "once")
    assert report["evaluations"] == 1 and by_knob(report) == {0: "ok", 1: "ok"}
    assert by_knob(hone.json("kernel", path, "--timeout", 0.7)) == {0: "ok", 1: "ok"}


def test_inputs_are_restored_before_every_run(hone):
    source = "#include <stdlib.h>\nvoid twice(float* y) { if (y[5] != 3) abort(); y[5] *= 2; }"
    document = specification(
        Arguments=[vector("y", "ReadWrite", FillType="Constant", FillValue=3)],
        ReferenceArguments=None,
        Baseline={"K": 0},
    )
    assert by_knob(hone.json("kernel", save(document, source))) == {0: "ok", 1: "ok"}


def test_a_baseline_or_a_reference_kernel_decides_what_is_right(hone):
    source = (
        twice(after="y[1] += K == 2;") + "void plain(int n, float* x, float* y) { while (n--) y[n] = x[n] + x[n]; }"
    )
    knobs = [knob("K", [0, 1, 2], Default=1)]
    path = save(specification(knobs, ReferenceArguments=None), source)
    assert by_knob(hone.json("kernel", path, "--baseline", "K=2")) == {0: "wrong", 1: "wrong", 2: "ok"}
    report = hone.json("kernel", path, "--baseline", "default")
    assert list(by_knob(report).items()) == [(1, "ok"), (0, "ok"), (2, "wrong")] and "baseline K=1" in report["check"]
    document = specification(knobs, ReferenceArguments=None, ReferenceKernel={"KernelName": "plain"})
    assert by_knob(hone.json("kernel", save(document, source))) == {0: "ok", 1: "ok", 2: "wrong"}
    document["KernelSpecification"]["ValidationThreshold"] = 1.5
    assert by_knob(hone.json("kernel", save(document, source))) == {0: "ok", 1: "ok", 2: "ok"}


@pytest.mark.parametrize(
    ("code", "cause"),
    [("return;", "left no number in y"), ("abort();", "signal 6"), ("y[n] = 1;", "outside y"), ("not C", "error")],
)
def test_a_faulty_reference_ends_the_command(hone, code, cause):
    path = save(specification(ReferenceArguments=None, Baseline={"K": 0}), twice(code))
    message = hone("kernel", path, status=1).stderr
    assert "the baseline K=0" in message and cause in message


def test_guard_zones_serve_without_a_reference(hone):
    path = save(specification(ReferenceArguments=None, Baseline="none"), twice(after="y[K * n] = 7;"))
    assert by_knob(hone.json("kernel", path)) == {0: "ok", 1: "wrong"}


def test_when_no_candidate_works_there_is_no_header(hone):
    report = hone.json("kernel", save(specification(KernelName="absent")), "--header", "best.h", status=1)
    assert report["best"] is None and "absent" in by_knob(report, "message")[0] and not Path("best.h").exists()


def test_cpp_with_every_scalar_type_and_data_from_files(hone):
    scalars = {"bool": 1, "int8": -5, "uint16": 65535, "int64": -(2**62) - 1, "uint64": 2**64 - 1, "double": 0.1}
    source = """
        namespace own {
        template <int kExtra> static void sum(bool a, signed char b, unsigned short c, long long d, unsigned long e,
                                              double f, const short* x, long long* __restrict y) {
          if (a && b == -5 && c == 65535 && e == ~0UL && f == 0.1)
            for (int i = 0; i < 3; ++i) y[i] = d + x[i] + kExtra;
        }}
    """
    arguments = [{"Type": kind, "MemoryType": "Scalar", "FillValue": value} for kind, value in scalars.items()]
    arguments += [
        {"Type": "int16", "MemoryType": "Vector", "FillType": "BinaryRaw", "DataSource": "x.bin"},
        vector("y", "WriteOnly", Type="int64", Size=3),
    ]
    wanted = [{"Name": "want", "TargetName": "y", "FillType": "BinaryRaw", "DataSource": "y.bin"}]
    document = specification(Language="C++", KernelName="own::sum<K>", Arguments=arguments, ReferenceArguments=wanted)
    path = save(document, source, "some folder")
    x = np.array([1, -2, 3], np.int16)
    x.tofile("some folder/x.bin")
    (x.astype(np.int64) + scalars["int64"]).tofile("some folder/y.bin")
    assert by_knob(hone.json("kernel", path)) == {0: "ok", 1: "wrong"}


def test_a_kernel_may_use_openmp_and_a_name_of_the_c_library(hone):
    source = twice('_Pragma("omp parallel for")').replace("twice", "step")
    document = specification([knob("K", "range(6)")], KernelName="step", CompilerOptions=["-fopenmp", "-fno-inline"])
    assert set(by_knob(hone.json("kernel", save(document, source), "--sampling", "once", "--isolate", 0)).values()) == {
        "ok"
    }


def test_options_reach_the_compiler_as_they_are(hone):
    text = "$(touch marker) `touch marker`; touch marker"
    source = "#include <string.h>\n#include <own.h>\n" + twice(f'if (strcmp(TEXT, "{text}")) return;')
    path = save(specification(CompilerOptions=[f'-DTEXT="{text}"', "-I", "more headers"]), source, "kernel")
    Path("kernel/more headers").mkdir()
    Path("kernel/more headers/own.h").touch()
    assert by_knob(hone.json("kernel", path)) == {0: "ok", 1: "ok"} and not list(Path().rglob("marker"))


@pytest.mark.parametrize("strategy", ["exhaustive", "random", "local", "model"])
def test_a_billion_combinations_are_sampled(hone, strategy):
    document = specification([knob(name, "range(1000)") for name in ["K", "L", "M"]], ["(K + L + M) % 7 == 3"])
    report = hone.json("kernel", save(document), "--strategy", strategy, "--max-evaluations", 3)
    assert report["strategy"] == strategy and report["evaluations"] == 3 and report["space"]["combinations"] == 10**9
    assert all(sum(each["configuration"].values()) % 7 == 3 for each in report["candidates"])


def test_limits_come_from_flags_or_from_the_specification(hone):
    def tried(*flags):
        return list(by_knob(hone.json("kernel", "spec.json", "--db", "none", *flags)))

    document = specification([knob("K", "range(100)")])
    document["Budget"] = [{"Type": "ConfigurationFraction", "BudgetValue": 0.03}]
    document["Search"] = {"Name": "random_sample"}
    document["General"] = {"OutputFile": "results", "TimeUnit": "Seconds"}
    save(document)
    first = tried("--seed", 5)
    assert len(first) == 3 and first == tried("--seed", 5) != tried("--seed", 6)
    assert tried("--strategy", "exhaustive", "--max-evaluations", 2) == [0, 1]
    assert len(tried("--budget", 0)) == 1
    assert json.loads(Path("results.json").read_text())["results"][0]["measurements"][0]["unit"] == "s"
