"""What hone kernel checks candidates against, and on which data."""

import json
from pathlib import Path

import numpy as np
import pytest
from specifications import N, by_knob, knob, save, specification, twice, vector


def test_without_a_reference_the_default_configuration_decides(hone):
    knobs = [knob("K", [0, 1, 2], Default=1)]
    path = save(specification(knobs, ReferenceArguments=None), twice("if (K != 2) usleep(3000);", "y[1] += K == 2;"))
    unchecked = hone.json("kernel", path, "--baseline", "none")
    assert unchecked["checked"] is False and set(by_knob(unchecked).values()) == {"ok"}
    assert "nothing was checked" in unchecked["check"]

    report = hone.json("kernel", path, "--header", "best.h", "--output", "t4.json")
    assert list(by_knob(report).items()) == [(1, "ok"), (0, "ok"), (2, "wrong")]
    assert report["checked"] and report["stored"] == 0
    said = "y is checked against the default configuration K=1, as no reference is named"
    assert all(said in text for text in [hone("kernel", path).stdout, Path("best.h").read_text(), report["check"]])
    assert json.loads(Path("t4.json").read_text())["metadata"]["check"] == said


def test_one_huge_element_does_not_loosen_the_check_of_the_others(hone):
    path = save(specification(ReferenceArguments=None), twice(after="y[0] = -1e30f; y[9] += K;"))
    assert by_knob(hone.json("kernel", path)) == {0: "ok", 1: "wrong"}


def test_a_default_that_the_conditions_refuse_gives_way_to_the_first_they_admit(hone):
    path = save(specification([knob("K", "range(4)")], ["K > 1"], ReferenceArguments=None))
    assert "default configuration K=2" in hone.json("kernel", path)["check"]


def test_a_default_that_fails_ends_the_command_and_names_the_cure(hone):
    path = save(specification(ReferenceArguments=None), twice("if (K == 0) abort();"))
    message = hone("kernel", path, "--header", "best.h", status=1).stderr
    assert "the default configuration K=0" in message and "--baseline" in message and not Path("best.h").exists()
    assert by_knob(hone.json("kernel", path, "--baseline", "K=1")) == {0: "crashed", 1: "ok"}


def test_a_kernel_without_outputs_is_tuned_only_on_request(hone):
    path = save(specification(Arguments=[], ReferenceArguments=None), "void twice(void) {}")
    assert "nothing can be checked" in hone.refusal("kernel", path)
    assert hone.json("kernel", path, "--baseline", "none")["best"]


# K=1 drops a third of each row, and K=2 forgets what y held.
ROW_SUMS = """
    void twice(const float* x, float* y) {
      for (int row = 0; row < 8; ++row) {
        if (K == 2) y[row] = 0;
        for (int i = 0; i < (K == 1 ? 4 : 6); ++i) y[row] += x[row * 6 + i];
      }
    }
"""


def row_sums(x, y, references=None):
    arguments = [vector("x", "ReadOnly", Size=48) | x, vector("y", "ReadWrite", Size=8) | y]
    return save(specification([knob("K", [0, 1, 2])], Arguments=arguments, ReferenceArguments=references), ROW_SUMS)


def test_a_vector_without_a_fill_is_random(hone):
    report = hone.json("kernel", row_sums({}, {}))
    assert by_knob(report) == {0: "ok", 1: "wrong", 2: "wrong"} and "x has no fill" in report["check"]
    assert by_knob(hone.json("kernel", row_sums({}, {"FillValue": 0}))) == {0: "ok", 1: "wrong", 2: "ok"}


@pytest.mark.parametrize(
    ("x", "y", "references"),
    [
        ({"FillType": "Constant"}, {"FillValue": 0}, None),
        ({"FillValue": 0}, {"FillType": "Random"}, None),
        ({}, {}, [{"TargetName": "y", "FillType": "Constant", "FillValue": 0}]),
    ],
)
def test_a_check_that_could_not_fail_is_refused(hone, x, y, references):
    message = hone.refusal("kernel", row_sums(x, y, references))
    assert "the check could not fail" in message and "FillValue: x" in message


def test_a_kernel_whose_work_is_to_clear_its_output_is_checked(hone):
    document = specification(Arguments=[vector("y", "WriteOnly")], ReferenceArguments=None)
    source = f"void twice(float* y) {{ for (int i = K; i < {N}; ++i) y[i] = 0; }}"
    assert by_knob(hone.json("kernel", save(document, source))) == {0: "ok", 1: "wrong"}


def filled_from(name, **more):
    document = specification([knob("K", [0])])
    given = vector("x", "ReadOnly", FillType="BinaryRaw", DataSource=name, Size=None)
    document["KernelSpecification"]["Arguments"][1] = given | more
    return save(document)


@pytest.mark.parametrize(
    "array",
    [
        np.arange(N, dtype=np.float32),
        np.arange(N, dtype=">f8").reshape(2, -1),
        np.asfortranarray(np.arange(N, dtype=np.uint16).reshape(2, 4, -1)),
        np.asfortranarray(np.arange(N, dtype=np.float32).view(np.complex64).reshape(4, -1)),
    ],
    ids=["as it is", "converted", "in Fortran's order", "complex"],
)
def test_an_npy_file_gives_its_array(hone, array):
    np.save("x.npy", array)
    assert by_knob(hone.json("kernel", filled_from("x.npy"))) == {0: "ok"}
    assert f"has {N} elements" in hone.refusal("kernel", filled_from("x.npy", Size=N + 32))


def test_a_file_of_data_that_would_be_misread_is_refused(hone):
    np.savez("x.npz", np.arange(N))
    assert "x.npz is neither" in hone.refusal("kernel", filled_from("x.npz"))
    np.save("x.npy", np.arange(N) / 2)
    assert "int32 cannot hold 0.5" in hone.refusal("kernel", filled_from("x.npy", Type="int32"))
    assert "is an input" in hone.refusal("kernel", filled_from("x.npy"), "--output", "x.npy")
    Path("x.npy").write_bytes(Path("x.npy").read_bytes()[:-8])
    assert "its shape takes" in hone.refusal("kernel", filled_from("x.npy"))


def passing(kind, parameter, language):
    arguments = [vector("x", "ReadOnly", Type=kind), vector("y", "WriteOnly", Size=1)]
    document = specification([knob("K", [0])], Language=language, Arguments=arguments, ReferenceArguments=None)
    types = "typedef float real; struct pair { float a, b; };"
    return save(document, f"{types}\nvoid twice({parameter}, float* y) {{ (void)x; *y = 1; }}")


@pytest.mark.parametrize("language", ["C", "C++"])
@pytest.mark.parametrize(
    ("kind", "parameter", "declared"),
    [
        ("double", "float* x", "float"),
        ("int32", "const real* x", "float"),
        ("float", "const double x[][8]", "double"),
        ("int64", "unsigned* x", "int"),
    ],
)
def test_an_argument_of_another_type_than_its_parameter_is_named(hone, language, kind, parameter, declared):
    message = hone("kernel", passing(kind, parameter, language), status=1).stderr
    assert f"Arguments[0]: x has the Type {kind}, and the kernel declares it with {declared}" in message


@pytest.mark.parametrize("language", ["C", "C++"])
@pytest.mark.parametrize(
    ("kind", "parameter"),
    [("float2", "struct pair* x"), ("float", "real x[][8]"), ("int64", "unsigned long long* x"), ("double", "char* x")],
)
def test_a_parameter_may_group_its_numbers_or_take_their_bytes(hone, language, kind, parameter):
    assert by_knob(hone.json("kernel", passing(kind, parameter, language))) == {0: "ok"}


def test_a_vector_is_no_number(hone):
    assert "integer" in hone("kernel", passing("int64", "long x", "C"), status=1).stderr


@pytest.mark.parametrize("text", ["a\\ ", "a\\", "a /* b", "a??/"])
def test_a_string_knob_leaves_the_next_macro_alone(hone, text):
    knobs = [knob("TEXT", "[]", "string") | {"Values": [text]}, knob("K", [7])]
    options = ["-trigraphs"]
    hone("kernel", save(specification(knobs, CompilerOptions=options), twice("n += K - 7;")), "--header", "best.h")
    assert f"#define TEXT {text}" in Path("best.h").read_text()
    source = '#include "best.h"\n' + twice("n += K - 7;")
    assert hone.json("kernel", save(specification([knob("L", [0])], CompilerOptions=options), source))["best"]


def test_a_template_takes_its_types_from_kernel_type_names(hone):
    source = "template <class T, int M> void twice(int n, T* x, T* y) { while (n--) y[n] = M * x[n]; }"
    document = specification([knob("K", [2, 3])], Language="C++", KernelTypeNames=["float", "K"])
    assert by_knob(hone.json("kernel", save(document, source))) == {2: "ok", 3: "wrong"}
