"""Other tools' lists, in and out. $HONE_LISTS may name a folder with real ones, in benchdnn/ and miopen/."""

import os
import random
import subprocess
from pathlib import Path

import pytest

CONV = "conv n=8 c=16 k=32 in=14x12 filter=3x3 pad=1"
MIOPEN = "MIOpenDriver conv -n 8 -c 16 -k 32 -H 14 -W 12"


def listed(hone, text, *flags):
    Path("list").write_bytes(text if isinstance(text, bytes) else text.encode())
    return hone("list", "list", *flags).stdout.splitlines()


def refusal(hone, text, *flags):
    Path("list").write_bytes(text if isinstance(text, bytes) else text.encode())
    return hone.refusal("list", "list", *flags)


READINGS = {
    'ic3oc8ih9kh3n"a:2"': ["conv n=2 c=3 k=8 in=9x9 filter=3x3 bias=1 name=a:2"],
    '--dir=FWD_D mb1ic3oc8ih224oh112kh7sh2ph3_n"a*4"': [
        "conv c=3 k=8 in=224x224 filter=7x7 stride=2 pad=3 name=a count=4"
    ],
    "--dir=FWD_I g2mb1ic4oc4iw9kw3dw1": ["conv c=4 k=4 in=9 filter=3 dilation=2 groups=2"],
    "--dir=FWD_D mb1ic1oc1id8od8kd2": ["conv c=1 k=1 in=8x8x8 filter=2x2x2 pad_end=1"],
    "--dir=FWD_D mb1ic1oc1iw8ow4kw3pw0": ["conv c=1 k=1 in=8 filter=3 pad_end=-2"],
    "--mb=4 --dir=BWD_D,BWD_W --dt=f32:bf16:bf16 --stag=abx ic1oc1iw8kw1 --reset ic1oc1\\\n iw8kw1 # ic2": [
        "conv dir=dgrad n=4 c=1 k=1 in=8 layout=nchw dtype=bf16 out=f32",
        "conv dir=wgrad n=4 c=1 k=1 in=8 layout=nchw dtype=bf16:f32",
        "conv n=2 c=1 k=1 in=8 bias=1",
    ],
    "./benchdnn --conv --mode=P --cfg=u8s8u8 --attr-post-ops=sum:0.5+relu --match=b$ ic1oc1iw8kw1na ic1oc1iw8kw1nb": [
        "conv n=2 c=1 k=1 in=8 dtype=u8:s8 out=u8 beta=0.5 bias=1 act=relu name=b"
    ],
    "--attr-post-ops=sum+clip:-2:3+tanh 4x5:5x6": ["gemm m=4 n=6 k=5 beta=1 act=clip:-2:3,tanh"],
    "--attr-post-ops=, \\\n  sum:2, \\\n  relu\n4x5:5x6": [
        f"gemm m=4 n=6 k=5{e}" for e in ("", " beta=2", " act=relu")
    ],
    "$ numactl -m 0 ./benchdnn --matmul --dt=f16 \\\n 4x5:5x6 \\\n 1x2:2x3 | tee log": [
        "gemm m=4 n=6 k=5 dtype=f16",
        "gemm m=1 n=3 k=2 dtype=f16",
    ],
    "--dt=f8_e4m3,f32,f32 4x5:5x6": ["gemm m=4 n=6 k=5"],
    "MIOpenDriver conv -z same -p 5 -l 2 -g 0 -F 1 -Z 0": [
        "conv n=100 c=3 k=32 in=32x32 filter=3x3 dilation=2x1 pad=5x0 layout=nchw"
    ],
    "cutlass_profiler --operation=conv2d --input_n=2 --filter_r=1 --stride::h=2 --g=2 --epilogue::beta=1": [
        "conv n=2 c=64 k=64 in=16x16 filter=1x3 stride=2x1 pad=1 groups=2 beta=1"
    ],
    '--wtag=abdc 2x3x4x5:1x1x5x6_n"qk:12"': ["gemm batch=6 m=4 n=6 k=5 b=col stride_b=0 name=qk count=12"],
    f"starting\nMIOpen(HIP): Command [Log] ./bin/{MIOPEN} -u 2 -# 0 -b 1 -w 1 -t 1 2>&1 | tee log\ndone": [
        "conv n=8 c=16 k=32 in=14x12 filter=3x3 stride=2x1 layout=nchw bias=1",
        "conv dir=dgrad n=8 c=16 k=32 in=14x12 filter=3x3 stride=2x1 layout=nchw",
        "conv dir=wgrad n=8 c=16 k=32 in=14x12 filter=3x3 stride=2x1 layout=nchw",
    ],
    f"{MIOPEN} -m trans -u 2 -v 2 -p 1 -q 1 -Y 1 -F 1": [
        "conv dir=dgrad n=8 c=32 k=16 in=28x23 filter=3x3 stride=2 pad=1 layout=nchw"
    ],
    "convbfp16 --spatial_dim 3 --in_d 8 \\\n --pad_mode same -u 2 --forw 4 -I NDHWC -f NDHWC -O NDHWC": [
        "conv dir=wgrad n=100 c=3 k=32 in=8x32x32 filter=3x3x3 stride=1x2x1 pad=1x0x1 dtype=bf16"
    ],
    "$ ./cutlass_profiler --operation=Gemm --m=8:24:8 --k=4 --A=f16:column --B=f16:* --C=f32 --beta=1 --output=a.csv": [
        f"gemm m={m} n=1024 k=4 a=col dtype=f16 out=f32 beta=1" for m in (8, 16, 24)
    ],
    "cutlass_profiler --operation=Conv2d --conv_kind=fprop,dgrad --p=15 --Activation=f32 --Filter=f16 --Output=f16": [
        "conv c=64 k=64 in=16x16 filter=3x3 pad=1 pad_end=0x1 dtype=f32:f16 out=f16",
        "conv dir=dgrad c=64 k=64 in=16x16 filter=3x3 pad=1 pad_end=0x1 dtype=f16 out=f32",
    ],
    "cutlass_profiler --operation=Conv3d --conv_mode=conv": ["conv c=32 k=32 in=8x14x14 filter=3x3x3 pad=1 flip=1"],
    'Layers; 2\n\nName;M;N;K;C;In;Alpha;Bias;Notes\n"A; ""b""";;;8;4.0;7 x 7;0,5;TRUE;"x\ny"\n;;;\nfc;1;2;3;;;;;': [
        'conv c=4 k=8 in=7x7 alpha=0.5 bias=1 name="A; \\"b\\""',
        "gemm m=1 n=2 k=3 name=fc",
    ],
    "model,c,k,in,pad_end\nours,6.4E+01,8,9,\N{MINUS SIGN}1": ["conv c=64 k=8 in=9 pad_end=-1"],
    f"\x1b[1;32m{MIOPEN} -F 1\x1b[0m": ["conv n=8 c=16 k=32 in=14x12 filter=3x3 layout=nchw"],
    "op\tm\tn\tk\nGEMM\t1\t2\t3": ["gemm m=1 n=2 k=3"],
    'GEMM M=1 N=2 K=3 NAME="2×3 MIOpenDriver conv -n"': ['gemm m=1 n=2 k=3 name="2×3 MIOpenDriver conv -n"'],
}


@pytest.mark.parametrize("text", READINGS)
def test_each_format_is_told_by_its_content(hone, text):
    assert listed(hone, text) == READINGS[text]


def test_an_argument_may_be_in_any_format(hone):
    assert hone("list", "4x5:5x6", f"{MIOPEN} -F 1").stdout.splitlines() == [
        "gemm m=4 n=6 k=5",
        "conv n=8 c=16 k=32 in=14x12 filter=3x3 layout=nchw",
    ]
    assert "cannot read ic3oc8.txt" in hone.refusal("list", "ic3oc8.txt")


@pytest.mark.parametrize(
    "text",
    [
        CONV,
        "n,c,k,in,filter,pad\n8,16,32,14x12,3x3,1",
        "--dir=fwd_d mb8ic16oc32ih14iw12kh3kw3ph1pw1\n4x5:5x6",
        "MIOpenDriver conv --in_h 7 --forw 1 --mode trans",
        "cutlass_profiler --operation=conv2d --h=7",
        "listing",
    ],
)
def test_files_as_people_save_them_read_as_clean_ones(hone, text):
    if text == "listing":
        hone("check", "gemm m=8 n=16 k=32", "--write-listing", "listing")
        text = Path("listing").read_text()
    clean = listed(hone, text)
    spaced = "\r\n" + text.replace("\n", "\r\n\r\n").replace(" ", "\t") + " \r\n"
    for saved in (text.upper(), text.replace("x", "×"), text.replace("x", "×").encode("cp1252"), spaced):
        assert listed(hone, saved) == clean
    assert listed(hone, text.replace(" ", "\N{NO-BREAK SPACE}")) == clean
    for encoding in ("utf-8", "utf-16-le", "utf-16-be"):
        assert listed(hone, ("\ufeff" + spaced).encode(encoding)) == clean


REFUSALS = [
    ("ic3oc8ih9kh3\nic3oc8ih9kh3zz1", "list:2: benchdnn descriptor 'ic3oc8ih9kh3zz1': 'zz' is no key"),
    ("ic3oc8ih9kh3ph-1", "ph=-1"),
    ("ic3oc8ih9", "both ih and kh"),
    ("ic3oc8id9kd3ih9kh3", "both height and width"),
    ("4x5:6x7", "K is 5 in the first matrix and 6 in the second"),
    ("--pool mb2ic8ih9kh3", "no problem like benchdnn --pool"),
    ("--ip ic3oc8ih9kh3", "only mb, ic, id, ih, iw and oc"),
    ("--match=a[ 4x5:5x6", "list:1: --match=a[: expected a regular expression"),
    ("--batch=absent", "list:1: --batch=absent: there is no such file"),
    ("4x5:5x6\n--batch=./list", "list:2: --batch=./list: this file includes itself"),
    (f"{MIOPEN} -N 8", "upper and lower case"),
    (f"{MIOPEN} --pad_hh 1", "did you mean '--pad_h'?"),
    (f"{MIOPEN} -F", "list:1: -F has no value"),
    ("cutlass_profiler --m=1:1001 --n=1:1000", "list:1: the list expands to 1001000 problems"),
    ("cutlass_profiler --m=8:4", "rising range"),
    ("cutlass_profiler --m 8", "expected --name=value"),
    ("c,k,in,strid\n1,1,1,2", "list:1: the column 'strid' is no key"),
    ("c,k,in,activation\n1,1,1,relu", "list:1: the column 'activation' is no key"),
    ("c,k,in,kernel\n1,1,9,3x3", "list:1: the column 'kernel' is no key"),
    ("name,m,n,k\na,1,2,3\nTotal,1,2,3", "list:3: 'Total' looks like a row of sums"),
    ("Dear reader", "no mark of another format"),
    ("m,n,k\n1,024,2,3", "list:2: this row has 4 cells and the header 3"),
    ("m;n;k\n1.000;2;3", "list:2: m=1.000: the mark may set off thousands or decimals"),
    ("gem m=1 n=2 k=3", "list:1: 'gem' is no operation"),
    (CONV.encode("utf-16")[:-1], "list: this UTF-16 text is damaged or cut short"),
    (CONV.encode("utf-16-le"), "save it as UTF-8"),
]


@pytest.mark.parametrize(("text", "message"), REFUSALS)
def test_a_refusal_names_place_and_cause(hone, text, message):
    assert message in refusal(hone, text)


def test_oversized_text_is_refused(hone):
    Path("list").write_text(CONV)
    os.truncate("list", 2**28 + 1)
    assert "list: this is over 256 MiB" in hone.refusal("list", "list")


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (f"{MIOPEN} -O NHWC\n{MIOPEN} -O NHWC", "taking nhwc (2 times in all)"),
        (f"{MIOPEN}\nMIOpenDriver bnorm -n 8", "list:2: left out"),
        (f"{MIOPEN}\n{MIOPEN} --in_cast_type fp8", "list:2: left out"),
        (f"{MIOPEN} -m trans -z same", "--pad_mode is ignored"),
        ("--dt=f32,f8_e5m2 4x5:5x6", "left out: hone has no type f8_e5m2"),
        ("model,m,n,k\nours,1,2,3", "list:1: the column 'model' is no key, and is passed over"),
        ("--attr-fpmath=bf16 4x5:5x6", "--attr-fpmath=bf16"),
        ("--attr-post-ops=elu:1 4x5:5x6", "--attr-post-ops=elu:1"),
        ("--attr-post-ops=relu+sum 4x5:5x6", "--attr-post-ops=relu+sum"),
        ("--attr-post-ops=hardswish:0.2:0.5 4x5:5x6", "--attr-post-ops=hardswish"),
        ("--attr-scales=src:common:2 4x5:5x6", "--attr-scales is ignored"),
        ("2x1x4x5:2x3x5x6", "its own copy"),
        ("cutlass_profiler --m=8 --kk=8", "--kk is ignored"),
    ],
)
def test_what_is_not_read_exactly_is_warned_of(hone, text, warning):
    Path("list").write_text(text)
    assert hone("list", "list").stderr.count(warning) == 1


def test_includes_are_found_beside_the_file_and_share_its_options(hone):
    Path("in").mkdir()
    Path("in/top").write_text("--dt=f16 --batch=Shapes 1x2:2x3 --batch=Shapes")
    Path("in/Shapes").write_text("4x5:5x6 --dt=bf16")
    assert hone("list", "in/top").stdout.splitlines() == [
        "gemm m=4 n=6 k=5 dtype=f16",
        "gemm m=1 n=3 k=2 dtype=bf16",
        "gemm m=4 n=6 k=5 dtype=bf16",
    ]


def test_includes_have_an_end(hone):
    for i in range(40):
        Path(f"f{i}").write_text(f"--batch=f{i + 1} " * 4)
    Path("f40").write_text("")
    assert "f32:1: --batch=f33: includes are nested more than 32 deep" in hone.refusal("list", "f0")
    assert "10000 files" in hone.refusal("list", "f20")


def test_set_and_only(hone):
    both = f"{CONV} bias=1 name=stem\ngemm m=1 n=2 k=3 name=fc[0]"
    assert listed(hone, both, "--set", "n=4", "--set", "N=4", "--set", "pad=2", "--set", "dtype=bf16") == [
        "conv n=4 c=16 k=32 in=14x12 filter=3x3 pad=2 dtype=bf16 bias=1 name=stem",
        "gemm m=1 n=2 k=3 dtype=bf16 name=fc[0]",
    ]
    assert listed(hone, both, "--only", "fc[0]", "--set", "n=4") == ["gemm m=1 n=4 k=3 name=fc[0]"]
    assert listed(hone, both, "--only", "s*", "--set", "dir=wgrad") == [f"conv dir=wgrad {CONV[5:]} name=stem"]
    assert len(listed(hone, both, "--only", "s*", "--only", "f*")) == 2
    assert "the first name is 'stem'" in refusal(hone, both, "--only", "head")
    assert "no key 'stride'" in refusal(hone, both, "--only", "f*", "--set", "stride=2")
    assert "did you mean 'stride'?" in refusal(hone, both, "--set", "strid=2")
    assert "list:1: with --set: groups=3" in refusal(hone, both, "--set", "groups=3")
    assert "--set: the key 'n' is given twice, as 2 and as 4" in refusal(hone, both, "--set", "n=2", "--set", "N=4")
    assert "--dim: 'b' is given twice, as 2 and as 4" in refusal(hone, both, "--dim", "b=2", "--dim", "b=4")


SHARED = [
    f"{CONV} bias=1 name=a*2",
    "conv dir=dgrad c=8 k=8 in=9x8x7 filter=3x2x1 stride=2 dilation=1x2x1 groups=4 layout=nchw dtype=f16 count=3",
    "conv dir=wgrad c=8 k=8 in=224x224 filter=7x7 stride=2 pad=3 dtype=bf16",
]
BENCHDNN_ALONE = [
    "conv c=8 k=8 in=10 filter=3 stride=2 pad_end=1 dtype=u8:s8 out=u8 beta=1 act=relu6",
    "gemm batch=3 m=4 n=5 k=6 a=col stride_b=0 dtype=tf32 bias=1 act=gelu name=layer:2",
    *(f"gemm m=1 n=2 k=3 act={act}" for act in ("sigmoid", "tanh", "gelu_tanh", "hard_swish", "hard_sigmoid")),
    *(f"gemm m=1 n=2 k=3 act={act}" for act in ("hard_sigmoid:0.2:0.4", "leaky_relu:0.1", "clip", "clip:-inf:1e+20")),
]


@pytest.mark.parametrize(("name", "problems"), [("benchdnn", SHARED + BENCHDNN_ALONE), ("miopen", SHARED)])
def test_written_lists_read_back(hone, name, problems):
    written = hone("list", *problems, "--format", name)
    assert "differs" not in written.stdout + written.stderr
    assert listed(hone, written.stdout) == problems


def test_random_shapes_keep_their_meaning_in_benchdnn_lines(hone):
    """The output sizes are worked out here, apart from hone's arithmetic."""
    draw = random.Random(8).randint
    lines, outputs = [], []
    for _ in range(300):
        size, taps, stride, gaps, pad = draw(13, 40), draw(1, 5), draw(1, 4), draw(0, 2), draw(0, 3)
        outputs.append((size + 2 * pad - (taps - 1) * (gaps + 1) - 1) // stride + 1 + draw(0, 2))
        lines.append(f"mb1ic2oc3_iw{size}ow{outputs[-1]}kw{taps}sw{stride}dw{gaps}pw{pad}")
    text = "\n".join(lines)
    for line, expected in zip(listed(hone, text), outputs, strict=True):
        words = (word.split("=") for word in line.split()[1:])
        p = {"filter": 1, "stride": 1, "dilation": 1, "pad": 0} | {key: int(value) for key, value in words}
        padded = p["in"] + p["pad"] + p.get("pad_end", p["pad"])
        assert (padded - p["dilation"] * (p["filter"] - 1) - 1) // p["stride"] + 1 == expected
    assert [line.split()[-1] for line in listed(hone, text, "--format", "benchdnn")] == lines


def test_written_lines_are_the_tools_own(hone):
    assert listed(hone, f"{CONV} name=a count=2", "--format", "benchdnn") == [
        "--reset --dir=FWD_D --stag=axb --dtag=axb --dt=f32:f32:f32 "
        'mb8ic16oc32_ih14oh14kh3sh1dh0ph1_iw12ow12kw3sw1dw0pw1_n"a*2"'
    ]
    assert listed(hone, f"{CONV} layout=nchw", "--format", "miopen") == [
        f"{MIOPEN} -y 3 -x 3 -p 1 -q 1 -u 1 -v 1 -l 1 -j 1 -m conv -g 1 -F 1 -t 1"
    ]


def test_what_a_format_cannot_state_is_never_silent(hone):
    done = hone("list", f"{CONV} act=relu const=b", f"{CONV} pad_end=2", "gemm m=1 n=2 k=3", "--format", "miopen")
    (line,) = done.stdout.splitlines()
    assert line.endswith("# differs in act, const")
    assert all(cause in done.stderr for cause in ("problem's act", "problem's const", "pad_end", "only convolutions"))
    assert "can state none" in hone.refusal("list", "conv c=1 k=1 in=8 pad=-1", "--format", "benchdnn")
    assert "hone, benchdnn, miopen" in hone.refusal("list", CONV, "--format", "cudnn")
    problems = hone.json("list", CONV, "gemm m=1 n=2 k=3", "--format", "miopen")["problems"]
    assert problems[0]["line"].startswith(MIOPEN) and problems[1]["line"] is None


def test_every_command_takes_set_and_only(hone):
    Path("list").write_text("gemm m=1 n=2 k=3 name=a\ngemm m=4 n=5 k=6 name=b")
    flags = ("list", "--only", "b", "--set", "m=2", "--max-plans", 1)
    for command in ("tune", "bench"):
        assert [each["problem"] for each in hone.json(command, *flags)["problems"]] == ["gemm m=2 n=5 k=6"]
    assert hone.json("find", *flags)["problem"] == "gemm m=2 n=5 k=6"
    assert hone.json("check", *flags)["checked"] == 1


def test_misses_of_many_processes_are_recorded_for_tuning(hone, monkeypatch):
    monkeypatch.setenv("HONE_RECORD", "misses")
    problems = [[f"gemm m={m} n={n} k=2 name=layer" for m in range(1, 51)] for n in range(1, 5)]
    runs = [subprocess.Popen([hone.program, "tune", "--mode", "cached", *own, *own]) for own in problems]
    assert [run.wait() for run in runs] == [0] * 4
    assert sorted(hone("list", "misses").stdout.splitlines()) == sorted(sum(problems, []))
    monkeypatch.setenv("HONE_RECORD", "later")
    hone("tune", "misses", "--set", "m=1", "--max-plans", 1)
    hone("tune", "--mode", "cached", problems[0][0], problems[0][1])
    assert Path("later").read_text() == problems[0][1] + "\n"


@pytest.fixture
def samples():
    if "HONE_LISTS" not in os.environ:
        pytest.skip("$HONE_LISTS is not set")
    return Path(os.environ["HONE_LISTS"])


def test_real_lists_have_their_layers(hone, samples):
    def counts(name):
        return [problem["count"] for problem in hone.json("list", samples / name)["problems"]]

    assert sum(counts("benchdnn/shapes_resnet_50")) == 53
    assert counts("benchdnn/shapes_bert") == [12] * 4
    assert len(counts("miopen/Resnet50_v1.5_FP16_BS256.txt")) == 150


@pytest.mark.parametrize(("name", "glob"), [("benchdnn", "shapes_*"), ("miopen", "*_BS*.txt")])
def test_real_lists_read_back(hone, samples, name, glob):
    paths = sorted((samples / name).glob(glob))
    assert listed(hone, hone("list", *paths, "--format", name).stdout) == hone("list", *paths).stdout.splitlines()


@pytest.mark.parametrize(
    "command",
    [MIOPEN + " -F 1 -n {}", "cutlass_profiler --operation=Conv2d --n={}", "benchdnn --conv mb{}ic3oc8ih9kh3"],
)
@pytest.mark.parametrize("script", ["{} && {}", "{} ; {} # ; {}", "{} >log && {} | tail"])
def test_every_command_of_a_line_is_read(hone, command, script):
    lines = listed(hone, script.format(*(command.format(n) for n in (2, 3, 4))))
    assert [line.split()[1] for line in lines] == ["n=2", "n=3"]


def test_a_command_within_a_loop_is_read(hone):
    assert listed(hone, f"for i in 1 2; do {MIOPEN}; done") == listed(hone, MIOPEN)


def test_the_profilers_kernels_may_name_several_directions(hone):
    lines = listed(hone, "cutlass_profiler --operation=Conv2d --kernels=*dgrad*,*wgrad*")
    assert [line.split()[1] for line in lines] == ["dir=dgrad", "dir=wgrad"]


def test_an_empty_shard_lists_nothing(hone):
    assert sorted(listed(hone, CONV, "--shard", f"{i}/2") for i in (1, 2)) == [[], [CONV]]
