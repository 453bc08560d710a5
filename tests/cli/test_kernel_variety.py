"""One kernel at several sizes, with compiler options as knobs, and on bfloat16."""

import json
from pathlib import Path

import numpy as np
import pytest
from specifications import by_knob, knob, save, specification, twice, vector


def sized(knobs=None, size=(8, 8)):
    count = "ProblemSize[0] * ProblemSize[1]"
    arguments = [
        {"Name": "n", "Type": "int32", "MemoryType": "Scalar", "FillValue": count},
        vector("x", "ReadOnly", FillType="Generator", DataSource="i", Size=count),
        vector("y", "WriteOnly", Size=count),
    ]
    return specification(knobs, ProblemSize=size, Arguments=arguments)


def test_each_size_is_checked_stored_and_written_by_itself(hone):
    spec = save(sized(), twice(after="if (K == 1 && n > 100) y[100] = 0;"))
    sizes = ("--size", "4x4", "--size", "16x8")
    found = hone.json("kernel", *sizes, spec, "--header", "best.h", "--output", "all.json", "--report", "page.html")
    assert [(each["size"], by_knob(each)) for each in found["sizes"]] == [
        ("4x4", {0: "ok", 1: "ok"}),
        ("16x8", {0: "ok", 1: "wrong"}),
    ]
    assert "#define K 0" in Path("best-16x8.h").read_text() and Path("best-4x4.h").exists()
    assert json.loads(Path("all-4x4.json").read_text()) != json.loads(Path("all-16x8.json").read_text())
    assert "--size 16x8" in Path("page-16x8.html").read_text()
    assert hone.json("kernel", spec, "--size", "16x8")["stored"] == 2
    assert hone.json("kernel", spec)["stored"] == 0
    assert "twice at the size 16x8 on" in hone("kernel", spec, *sizes).stdout


def test_a_size_at_which_nothing_works_fails_the_command_and_loses_no_other(hone):
    spec = save(sized(), twice(after="if (n == 4) y[0] = 1;"))
    done = hone("kernel", spec, "--size", "2x2", "--size", "3x3", "--header", "best.h", status=1)
    assert "no candidate worked at the size 2x2" in done.stderr
    assert [each.name for each in Path().glob("best*")] == ["best-3x3.h"]


@pytest.mark.parametrize(
    ("document", "size", "cause"),
    [
        (specification(), "4", "--size replaces its ProblemSize, and it has none"),
        (sized(), "4", "it has 2 sizes, and --size 4 has 1"),
        (sized(), "4x0", "size=0"),
    ],
)
def test_a_size_that_does_not_fit_is_refused(hone, document, size, cause):
    assert cause in hone("kernel", save(document), "--size", size, status=2).stderr


def test_the_winner_of_one_size_starts_the_search_of_the_next(hone):
    spec = save(sized([knob("K", "range(9)")]), twice(after="if (K != 6) y[0] = 1;"))
    hone("kernel", spec, "--output", "first.json")
    for flags in (), ("--db", "none", "--start-from", "first.json"):
        found = hone.json("kernel", spec, "--size", "2x2", "--max-evaluations", 1, *flags)
        assert by_knob(found) == {6: "ok"}
    other = save(sized([knob("J", [1])]), folder="other")
    assert "no configuration that works in" in hone("kernel", other, "--start-from", "first.json", status=2).stderr


@pytest.mark.parametrize("language", ["C", "OpenCL"])
def test_knobs_stand_in_the_options_of_the_compiler(hone, language):
    knobs = [knob("K", ["", "-DA", "-DA -DB"], "string"), knob("level", [2])]
    launch = {"GlobalSize": {"X": "64"}, "LocalSize": {"X": "1"}} if language == "OpenCL" else {}
    source = """
        #if defined(B) && defined(A)
        #error both
        #elif defined(A)
        #define TIMES 3
        #else
        #define TIMES FACTOR
        #endif
        #ifdef __OPENCL_VERSION__
        kernel void twice(int n, global float* x, global float* y) {
          y[get_global_id(0)] = TIMES * x[get_global_id(0)];
        }
        #else
        void twice(int n, float* x, float* y) { while (n--) y[n] = TIMES * x[n]; }
        #endif
    """
    document = specification(knobs, Language=language, CompilerOptions=["{K}", "-DFACTOR={level}"], **launch)
    assert by_knob(hone.json("kernel", save(document, source))) == {"": "ok", "-DA": "wrong", "-DA -DB": "build_failed"}


def test_bfloat16_is_filled_and_compared_as_such(hone):
    np.save("x.npy", np.arange(64, dtype=np.float32) * 2.0**40)  # Beyond any half.
    arguments = [
        {"Name": "two", "Type": "bfloat16", "MemoryType": "Scalar", "FillValue": 2},
        vector("x", "ReadOnly", Type="bfloat16", FillType="BinaryRaw", DataSource="x.npy"),
        vector("y", "WriteOnly", Type="bfloat16"),
    ]
    wanted = [{"TargetName": "y", "FillType": "Generator", "DataSource": "i * 2.0**41"}]
    source = """
        typedef union { unsigned bits; float value; } Word;
        static float widened(unsigned bits) { return (Word){bits << 16}.value; }
        void twice(unsigned short two, const unsigned short* x, unsigned short* y) {
          for (int i = 0; i < 64; ++i) y[i] = ((Word){.value = widened(two) * widened(x[i])}.bits >> 16) + K * (i > 0);
        }
    """
    document = specification([knob("K", [0, 1, 40])], Arguments=arguments, ReferenceArguments=wanted)
    assert by_knob(hone.json("kernel", save(document, source))) == {0: "ok", 1: "ok", 40: "wrong"}
    misread = save(document, source.replace("const unsigned short* x", "const float* x"))
    assert "x has the Type bfloat16, and the kernel declares it with float" in hone("kernel", misread, status=1).stdout


@pytest.mark.parametrize(
    ("names", "most", "condition", "size"),
    [
        ("ABCDEFGHI", 10, "A+B+C+D+E+F+G+H+I>=88", 55),
        ("ABC", 1000, "1000%A==0 and A%B==0 and B%C==0", 400),
        ("ABC", 1000, "A*B*C==512", 55),
    ],
)
def test_a_tiny_share_of_a_vast_space_is_counted_exactly(hone, names, most, condition, size):
    document = specification([knob(name, f"range(1, {most + 1})") for name in names], [condition])
    space = hone.json("kernel", save(document), "--dry-run")["space"]
    assert (space["size"], space["exact"]) == (size, True)
