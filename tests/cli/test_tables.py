"""Tables of problems as spreadsheets and Python write them, and the names of layers in every format."""

from pathlib import Path

import pytest


def listed(hone, text, *flags):
    Path("list").write_bytes(text if isinstance(text, bytes) else text.encode())
    return hone("list", "list", *flags)


@pytest.mark.parametrize(
    ("cell", "name"),
    [
        ("torch.bfloat16", "bf16"),
        ("FP16", "f16"),
        ("half", "f16"),
        ("np.float64", "f64"),
        ("<class 'numpy.int8'>", "s8"),
        ("<dtype: 'float16'>", "f16"),
        ("torch.complex64", "cf32"),
        ("uint8:int8", "u8:s8"),
    ],
)
def test_types_have_their_usual_names(hone, cell, name):
    assert listed(hone, f"M,N,K,bias,dtype\n12,96,320,False,{cell}").stdout == f"gemm m=12 n=96 k=320 dtype={name}\n"


def test_values_may_be_as_python_prints_them(hone):
    table = "Unnamed: 0,op,c,k,in,filter,stride,pad,act,layout,dir\n"
    table += '0,Conv2d,4,8,"[9, 7]","(3, 1)",2*2,None,ReLU(inplace=True),torch.contiguous_format,fwd'
    done = listed(hone, table)
    assert (done.stdout, done.stderr) == ("conv c=4 k=8 in=9x7 filter=3x1 stride=2 layout=nchw act=relu\n", "")


def test_a_row_of_a_type_that_hone_lacks_is_left_out(hone):
    done = listed(hone, "m,n,k,dtype\n1,2,3,torch.float8_e4m3fn\n4,5,6,float32")
    assert done.stdout == "gemm m=4 n=5 k=6\n" and "list:2: left out: hone has no type float8_e4m3fn" in done.stderr


def test_activations_as_pytorch_prints_them(hone):
    cells = {
        "Hardswish()": "hard_swish",
        "GELU(approximate='none')": "gelu",
        "GELU(approximate='tanh')": "gelu_tanh",
        "LeakyReLU(negative_slope=0.2, inplace=True)": "leaky_relu:0.2",
        "Hardtanh(min_val=-2.0, max_val=3.0)": "clip:-2:3",
        "clip:-0.5:4": "clip:-0.5:4",
    }
    Path("list").write_text("m,n,k,act\n" + "".join(f'1,2,3,"{cell}"\n' for cell in cells))
    assert hone("list", "list").stdout.splitlines() == [f"gemm m=1 n=2 k=3 act={act}" for act in cells.values()]
    Path("list").write_text("m,n,k,act\n1,2,3,GeGLU(approximate='tanh')")
    assert "act=geglu" in hone.refusal("list", "list")


@pytest.mark.parametrize(
    ("titles", "cells"),
    [
        ("A Transpose,B Transpose", "T,N"),
        ("opA,opB", "T,N"),
        ("transA", "maybe"),
        ("Element,Format", "fp16,NCHW"),
        ("Fused", "GELU"),
        ("Has residual", "TRUE"),
        ("Pass,Heads", "wgrad,12"),
    ],
)
def test_every_column_that_may_change_the_problems_is_named(hone, titles, cells):
    Path("list").write_text(f"M,N,K,Model,{titles}\n1,2,3,ours{',' * len(titles.split(','))}\n40,24,56,ours,{cells}")
    message = hone.refusal("list", "list").splitlines()[-1]
    assert ", ".join(f"'{title}'" for title in titles.split(",")) in message and "Model" not in message


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("m,n,k,count,\n1,024,512,64,", "list:2: 1,024 may be one number or two cells"),
        ("name,m,n,k,notes\nb,16,4,096,32", "list:2: 4,096 may be one number or two cells"),
        ("m,n,k,notes\n1,536,512,64", "list:2: 1,536 may be one number or two cells"),
        ("m,n,k,alpha,Comments\n8,16,32,0,5", "list:2: 0,5 may be one number or two cells"),
        ("m,n,k,alpha,\n1,536,32,8,0.5", "list:2: 1,536 may be one number or two cells"),
        ("m,n,k,,\n8,16,32,T,N", "list:2: column 4 holds 'T' but has no name"),
    ],
)
def test_a_spare_column_hides_no_value(hone, table, message):
    Path("list").write_text(table)
    assert message in hone.refusal("list", "list")


@pytest.mark.parametrize(
    "table",
    ["m,n,k,notes\n1,536,512,head", "m,n,k,notes\n1,536,512,", "m,n,k,notes\n1,536,512", "m,n,k,#ms\n1,536,512,64"],
)
def test_sizes_that_look_like_one_number_stay_apart_where_nothing_has_spilt(hone, table):
    assert listed(hone, table).stdout == "gemm m=1 n=536 k=512\n"


def test_a_table_may_be_copied_from_markdown(hone):
    assert listed(hone, "```text\n| m | n | k |\n|---|:-:|--:|\n| 1 | 2 | 3 |\n```").stdout == "gemm m=1 n=2 k=3\n"


def test_a_table_may_mention_a_command(hone):
    assert listed(hone, "m,n,k,notes\n1,2,3,as MIOpenDriver conv -n 8").stdout == "gemm m=1 n=2 k=3\n"


def test_a_stray_quote_is_text_and_never_swallows_a_row(hone):
    assert listed(hone, 'name,m,n,k\n7" screen,1,2,3').stdout == 'gemm m=1 n=2 k=3 name="7\\" screen"\n'
    Path("list").write_text('name,m,n,k\n"a"b,1,2,3\n"c",4,5,6')
    assert "list:2: a double quote is never closed" in hone.refusal("list", "list")


def test_windows_1252_is_converted_and_utf_8_is_left_alone(hone):
    table = "name;c;k;in\nGröße\N{NO-BREAK SPACE}€;4;8;7×7\n"
    assert listed(hone, table.encode("cp1252")).stdout == 'conv c=4 k=8 in=7x7 name="Größe €"\n'
    assert listed(hone, b"gemm m=1 n=2 k=3 name=\x81\xe9").stdout == "gemm m=1 n=2 k=3 name=?é\n"
    assert listed(hone, "name,m,n,k\nשם,1,2,3").stdout == "gemm m=1 n=2 k=3 name=שם\n"


NAMES = [
    "a\N{NO-BREAK SPACE}b",
    "\N{NO-BREAK SPACE}",
    'a\\"\N{NO-BREAK SPACE}#b\\',
    "3×3\N{THIN SPACE}\N{LINE SEPARATOR}\ufeff",
    "a,m,n,k",
    "a;b|c&d'e`(f)",
    "x/benchdnn",
    "./MIOpenDriver\N{NO-BREAK SPACE}conv\N{NO-BREAK SPACE}-n\N{NO-BREAK SPACE}1",
    "0:PASSED_\N{NO-BREAK SPACE}__REPRO:",
    "perf,--ic3oc8",
    "onednn_verbose,exec,cpu,matmul,a,b,c",
    "Provider,OperationKind,",
]


@pytest.mark.parametrize("form", ["hone", "benchdnn", "miopen"])
@pytest.mark.parametrize("name", NAMES)
def test_a_list_reads_its_own_output_whatever_the_names(hone, name, form):
    written = hone("list", "conv c=4 k=8 in=7x7", "--set", f"name={name}", "--format", form).stdout
    Path("list").write_text(written)
    (problem,) = hone.json("list", "list")["problems"]
    assert problem["problem"] == "conv c=4 k=8 in=7x7"
    assert problem["name"] == (name.replace('"', "_") if form == "benchdnn" else name)
