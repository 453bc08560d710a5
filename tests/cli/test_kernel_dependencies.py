"""The stored results of a user's kernel hold only while the files that its compiler read stay as they were."""

import shutil
import subprocess
from pathlib import Path

import pytest
from specifications import N, by_knob, knob, save, specification, use_compiler

GRID = {"GlobalSize": {"X": str(N)}, "LocalSize": {"X": "8"}}
IN_C = "void twice(int n, float* x, float* y) { while (n--) y[n] = FACTOR * x[n]; }"
IN_OPENCL = """
    __kernel void twice(int n, __global float* x, __global float* y) {
      y[get_global_id(0)] = FACTOR * x[get_global_id(0)];
    }
"""


def factor(path, value):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(f"#define FACTOR {value}\n")


def measured(hone, path):
    """The statuses of the candidates that did not come from the store."""
    report = hone.json("kernel", path, "--sampling", "once")
    return {key: status for key, status in by_knob(report).items() if not by_knob(report, "stored")[key]}


@pytest.mark.parametrize(
    ("language", "source"),
    [
        ("C", "#include K\n" + IN_C),
        ("OpenCL", "#if __OPENCL_VERSION__ >= CL_VERSION_1_1 && defined GIVEN\n#include K\n#endif\n" + IN_OPENCL),
    ],
    ids=["C", "OpenCL"],
)
def test_a_header_that_a_knob_names_counts_for_those_that_read_it(hone, language, source):
    one, other = '"one.h"', '"an $odd #name.h"'
    document = specification(
        [knob("K", [one, other], "string")], Language=language, CompilerOptions=["-DGIVEN"], **GRID
    )
    path = save(document, source, "a folder")
    factor("a folder/one.h", 2)
    Path("a folder/an $odd #name.h").write_text('#define INNER "inner.h"\n#include INNER\n')
    factor("a folder/inner.h", 2)
    assert measured(hone, path) == {one: "ok", other: "ok"}
    assert measured(hone, path) == {}
    factor("a folder/inner.h", 3)
    assert measured(hone, path) == {other: "wrong"}
    Path("a folder/an $odd #name.h").write_text("#error no\n")
    assert measured(hone, path) == {other: "build_failed"}
    assert measured(hone, path) == {}
    Path("a folder/an $odd #name.h").unlink()
    assert measured(hone, path) == {other: "build_failed"}
    factor("a folder/an $odd #name.h", 2)
    assert measured(hone, path) == {other: "ok"}


def choosy(folder=".", before="#include <factor.h>\n", **kernel):
    """Only K=1 depends on FACTOR."""
    return save(specification(**kernel), before + IN_C.replace("FACTOR", "(K ? FACTOR : 2)"), folder)


def test_a_new_header_that_hides_the_old_counts(hone):
    path = choosy(CompilerOptions=["-Ifirst", "-Isecond"])
    factor("second/factor.h", 2)
    assert measured(hone, path) == {0: "ok", 1: "ok"}
    factor("first/factor.h", 3)
    assert measured(hone, path) == {0: "ok", 1: "wrong"}


def test_a_copy_of_the_folder_is_judged_by_its_own_headers(hone):
    factor("one/factor.h", 2)
    assert measured(hone, choosy("one")) == {0: "ok", 1: "ok"}
    shutil.copytree("one", "other")
    assert measured(hone, "other/spec.json") == {}
    factor("other/factor.h", 3)
    assert measured(hone, "other/spec.json") == {0: "ok", 1: "wrong"}


def test_an_export_carries_the_lists_of_files(hone, monkeypatch):
    factor("factor.h", 2)
    assert measured(hone, choosy())
    hone("db", "export", "export.txt")
    monkeypatch.setenv("HONE_DB", "other.db")
    hone("db", "import", "export.txt")
    assert measured(hone, "spec.json") == {}


def test_a_header_of_the_reference_counts_for_all(hone):
    Path("plain.c").write_text('#include "factor.h"\n' + IN_C)
    reference = {"KernelName": "twice", "KernelFile": "plain.c"}
    path = save(specification(ReferenceArguments=None, ReferenceKernel=reference), IN_C.replace("FACTOR", "(2 + K)"))
    factor("factor.h", 2)
    assert measured(hone, path) == {0: "ok", 1: "wrong"}
    factor("factor.h", 3)
    assert measured(hone, path) == {0: "wrong", 1: "ok"}


def test_an_old_export_replaces_no_result_and_edits_do_not_pile_up(hone):
    def rows():
        hone("db", "export", "now.txt")
        return Path("now.txt").read_text().count("K=1")

    factor("factor.h", 2)
    assert measured(hone, choosy())
    hone("db", "export", "old.txt")
    count = rows()
    factor("factor.h", 3)
    assert measured(hone, "spec.json") == {0: "ok", 1: "wrong"}
    assert rows() == count > 0
    hone("db", "import", "old.txt")
    assert measured(hone, "spec.json") == {}


@pytest.mark.parametrize("of_reference", [True, False])
def test_a_header_that_is_edited_during_the_search_leaves_no_result(hone, monkeypatch, of_reference):
    use_compiler(monkeypatch, 'is 1 && [ -e new.h ] && { cc "$@"; mv new.h factor.h; exit; }')
    if of_reference:
        Path("plain.c").write_text('#include "factor.h"\n' + IN_C)
        reference = {"KernelName": "twice", "KernelFile": "plain.c"}
        path = save(specification(ReferenceArguments=None, ReferenceKernel=reference), IN_C.replace("FACTOR", "2"))
    else:
        path = choosy()
    factor("factor.h", 2)
    factor("new.h", 3)
    assert by_knob(hone.json("kernel", path, "--threads", 1)) == {0: "ok", 1: "ok"}
    assert by_knob(hone.json("kernel", path, status=int(of_reference)))[1] == "wrong"


@pytest.mark.parametrize(
    ("lines", "is_stored"),
    [
        ('#include "outer.h"', True),
        ('#define NAME "outer.h"\n#include NAME', True),
        ("#define QUOTED(name) #name\n#include QUOTED(outer.h)", False),
    ],
)
def test_a_header_counts_under_a_macro_that_only_the_driver_has(hone, lines, is_stored):
    source = f"#ifdef __clang__\n{lines}\n#else\n#define FACTOR 2\n#endif\n" + IN_OPENCL
    path = save(specification(Language="OpenCL", **GRID), source.replace("FACTOR *", "(K ? FACTOR : 2) *"))
    Path("outer.h").write_text('#include "factor.h"\n')
    factor("factor.h", 2)
    assert measured(hone, path) == {0: "ok", 1: "ok"}
    assert (measured(hone, path) == {}) == is_stored
    factor("factor.h", 3)
    assert measured(hone, path).keys() == {0, 1}


def test_a_library_that_is_linked_counts(hone):
    def make_library(value):
        Path("own.c").write_text(f"int factor(void) {{ return {value}; }}")
        subprocess.run(["cc", "-fPIC", "-c", "own.c"], check=True)
        subprocess.run(["ar", "rcs", "libown.a", "own.o"], check=True)

    path = choosy(before="int factor(void);\n#define FACTOR factor()\n", CompilerOptions=["-L.", "-lown"])
    assert hone.json("kernel", path, status=1)["best"] is None
    make_library(2)
    assert measured(hone, path) == {0: "ok", 1: "ok"}
    make_library(3)
    assert measured(hone, path) == {0: "ok", 1: "wrong"}


@pytest.mark.parametrize(
    ("compiler", "making", "using"),
    [
        ("g++", ["-fmodules-ts", "-c", "own.cc"], "-fmodules-ts"),
        ("clang++", ["-xc++-module", "--precompile", "own.cc", "-o", "own.pcm"], "-fprebuilt-module-path=."),
    ],
)
def test_an_imported_module_counts(hone, monkeypatch, compiler, making, using):
    def make_module(value):
        Path("own.cc").write_text(f"export module own;\nexport enum Factor {{ FACTOR = {value} }};\n")
        subprocess.run([compiler, "-std=c++20", "-O2", "-fPIC", "-fvisibility=hidden", *making], check=True)

    if not shutil.which(compiler):
        pytest.skip(f"there is no {compiler}")
    monkeypatch.setenv("CXX", compiler)
    objects = ["own.o"] if compiler == "g++" else []
    path = choosy(before="import own;\n", Language="C++", CompilerOptions=["-std=c++20", using, *objects])
    make_module(2)
    assert measured(hone, path) == {0: "ok", 1: "ok"}
    assert measured(hone, path) == {}
    make_module(3)
    assert measured(hone, path) == {0: "ok", 1: "wrong"}
