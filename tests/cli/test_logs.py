"""Scripts and logs of benchdnn, oneDNN, MIOpenDriver and cutlass_profiler, as the tools print them."""

from pathlib import Path

import pytest

FLAGS = "-n 4 -c 12 -H 20 -W 20 -k 24 -y 3 -x 3 -p 1 -q 1 -F 1"
DRIVER = f"./bin/MIOpenDriver conv {FLAGS}"
LAYER = "conv n=4 c=12 k=24 in=20x20 filter=3x3 pad=1 layout=nchw"
STATS = "stats: name, n, c, ho, wo, x, y, k, flopCnt, timeMs\nstats: fwd-conv3x3u1, 4, 12, 20, 20, 3, 3, 24, 99, 0.01"
GEMM = "cutlass_profiler --operation=Gemm --m=96 --n=48 --k=24"
RESULTS = """Problem,Provider,OperationKind,Operation,Disposition,Status,gemm_kind,m,n,k,A,B,C,alpha,beta,cta_m,Runtime
1,CUTLASS,gemm,one,passed,success,universal,96,48,24,f16:row,f16:column,f32:column,1,0,64,0.004
1,CUTLASS,gemm,two,passed,success,universal,96,48,24,f16:row,f16:column,f32:column,1,0,128,0.003
2,CUTLASS,gemm,one,passed,success,universal,8,48,24,f16:row,f16:row,f16:row,1,0.5,64,0.002"""
RESULT_PROBLEMS = ["gemm m=96 n=48 k=24 b=col d=col dtype=f16 out=f32", "gemm m=8 n=48 k=24 dtype=f16 beta=0.5"]
ARGUMENTS = """   OperationKind: conv2d
       Arguments: --conv_kind=dgrad --n=8 --h=14 --w=14 --c=16 --k=32 --r=1 --s=1 --p=14 --q=14 --g=1  \\
                  --pad_h=0 --pad_w=0 --Activation=f16:nhwc --Filter=f16:nhwc --Output=f16:nhwc --cta_m=64

           Bytes: 1130  bytes
"""
SIZES = "mb1_ic12oc32_ih20oh10kh3sh2dh0ph1_iw20ow10kw3sw2dw0pw1"
STRIDED = "c=12 k=32 in=20x20 filter=3x3 stride=2 pad=1"


def verbose(primitive, direction, tensors, sizes, attributes="", stage="exec"):
    """`tensors` are name:type:tag, or name:type:tag:strides."""
    parts = [[*tensor.split(":"), ""] for tensor in tensors.split()]
    tensors = " ".join(f"{p[0]}:{p[1]}::blocked:{p[2]}:{p[3]}:f0" for p in parts)
    return f"onednn_verbose,v1,primitive,{stage},cpu,{primitive},jit,{direction},{tensors},{attributes},,{sizes},0.05\n"


def convolution(direction="forward_inference", attributes="", stage="exec"):
    return verbose("convolution", direction, "src:f32:acdb wei:f32:Acdb16a dst:f32:acdb", SIZES, attributes, stage)


def product(tensors, sizes):
    return verbose("matmul", "undef", tensors, sizes)


def read(hone, text, status=0):
    Path("log").write_text(text)
    return hone("list", "log", status=status)


MIOPEN_LOGS = [
    f"#!/bin/sh\n./bin/MIOpenDriver conv \\\n  {FLAGS[:16]} \\\n\n  {FLAGS[17:]}\n",
    f"./bin/MIOpenDriver \\\n  conv {FLAGS}",
    f"C:\\bin\\MIOpenDriver.exe conv ^\n {FLAGS}",
    f"./bin/MIOpenDriver conv {FLAGS[:16]}\n{FLAGS[17:]}",
    f"$ ./bin/MIOpenDriver conv {FLAGS[:16]} \\\n> {FLAGS[17:]} \\\n> out.log",
    f"PS> MIOpenDriver.exe `\n>> conv {FLAGS}",
    f"> > ./bin/MIOpenDriver conv {FLAGS[:16]}\n> > {FLAGS[17:]}",
    DRIVER.replace("-", "\N{EN DASH}"),
    DRIVER.replace("-n", "\N{EM DASH}batchsize"),
    f"host:/opt/rocm # {DRIVER}",
    f"[rank #0] {DRIVER}",
    f"#8 0.512 {DRIVER}",
    f'"{DRIVER}"',
    f"commands = [\n  '{DRIVER}',\n]",
    f'{{"command": "{DRIVER} -I \\"NCHW\\"", "ms": 3}}',
    f"It's slow: `{DRIVER}` takes 3 ms.",
    f"| stem | {DRIVER} | 0.3 |",
    f'layer,command,ms\nstem,"{DRIVER}",0.3',
    f'echo "{DRIVER}"\nbash -c "cd build; {DRIVER}"',
    f'"$ROCM/my tools/MIOpenDriver" conv {FLAGS};true',
    f"DRIVER=./bin/MIOpenDriver\n$DRIVER conv {FLAGS} 2>/dev/null|tee log",
    f"{DRIVER} --gpubuffer_check 1 -M 1 -N 1 '-&' 3 --use_hip_graph 1",
    f"MIOpenDriver conv {FLAGS}\n{STATS}",
    f"$ {DRIVER}\nMIOpenDriver conv {FLAGS}\n{STATS}",
    f"MIOpen(HIP): Command [LogCmdFindConvolution] {DRIVER}\nMIOpen(HIP): Command [LogCmdConvolution] {DRIVER}",
]


@pytest.mark.parametrize("text", MIOPEN_LOGS)
def test_a_command_is_found_however_it_is_written(hone, text):
    done = read(hone, text)
    assert (done.stdout, done.stderr) == (LAYER + "\n", "")


READINGS = {
    f"{DRIVER}\n{DRIVER}": [LAYER] * 2,
    f"{DRIVER} -M 0": [LAYER + " dtype=tf32"],
    f"{GEMM} --A=f16:row --C=f16:column --D=f16": ["gemm m=96 n=48 k=24 d=col dtype=f16"],
    f"{GEMM} --A=f16 --C=f32 --D=*:column": ["gemm m=96 n=48 k=24 d=col dtype=f16 out=f32"],
    f"{GEMM} --A=f16 --C=void:column --D=bf16": ["gemm m=96 n=48 k=24 d=col dtype=f16 out=bf16"],
    "$PROFILER --operation=Gemm --m=8,\\\n16 --n=2 --k=3": ["gemm m=8 n=2 k=3", "gemm m=16 n=2 k=3"],
    "cutlass_profiler --operation=Conv2d --conv_kind=dgrad --Activation=f16 --Output=*:nchw": [
        "conv dir=dgrad c=64 k=64 in=16x16 filter=3x3 pad=1 layout=nchw dtype=f16"
    ],
    f"$ ./{GEMM} --A=f16\n\nCSV Results:\n\n{RESULTS}": ["gemm m=96 n=48 k=24 dtype=f16"],
    f"$ {GEMM} \\\n> --A=f16": ["gemm m=96 n=48 k=24 dtype=f16"],
    "$ benchdnn --matmul 1x2:2x3 \\\n> 4x5:5x6": ["gemm m=1 n=3 k=2", "gemm m=4 n=6 k=5"],
    "cutlass_profiler --m=96 --n=48\n --operation=Gemm --k=24\n--operation=Gemm --m=1 --n=2 --k=3": [
        "gemm m=96 n=48 k=24",
        "gemm m=1 n=2 k=3",
    ],
    "Taken from MIOpenDriver conv\nm,n,k\n1,2,3": ["gemm m=1 n=2 k=3"],
    "Shapes for cutlass_profiler --operation=Gemm\nm,n,k\n1,2,3": ["gemm m=1 n=2 k=3"],
    RESULTS: RESULT_PROBLEMS,
    RESULTS.replace(",", ";").replace(".", ","): RESULT_PROBLEMS,
    "\n".join(",".join(reversed(row.split(","))) for row in RESULTS.splitlines()): RESULT_PROBLEMS,
    ARGUMENTS * 2: ["conv dir=dgrad n=8 c=16 k=32 in=14x14 dtype=f16"],
    "./benchdnn --mode=P --matmul --dt=bf16 --wtag=ba 48x80:80x16\n"
    "Output template: perf,%engine%,%impl%,%name%,%prb%,%Gops%\n"
    "perf,cpu,brg,,--mode=P --matmul --dt=bf16:bf16:bf16 --wtag=ba 48x80:80x16,0.0001\n"
    "tests:1 passed:1 skipped:0\ntotal perf: min(ms):0.002": ["gemm m=48 n=16 k=80 b=col dtype=bf16"],
    "run: --matmul --wtag=ba 24x56:56x40\n[  0][DST][0:0] exp: 1 got: 2\n"
    "7:FAILED (errors:12 total:960) __REPRO: --matmul --wtag=ba 24x56:56x40\n"
    "8:PASSED (3 ms) __REPRO: --matmul 10x32:32x18\n": ["gemm m=24 n=40 k=56 b=col", "gemm m=10 n=18 k=32"],
    '$ benchdnn --conv --batch=elsewhere\nperf,cpu,jit,"a,b",--conv --dir=BWD_D ic3iw9oc8ow7kw3pw0n"a,b*2",0.1': [
        "conv dir=dgrad n=2 c=3 k=8 in=9 filter=3 name=a,b count=2"
    ],
    "#!/bin/sh\nset -e\nmake benchdnn -j8\n$B --matmul 1x2:2x3\n./benchdnn --matmul '4x5:5x6_nfc'\necho done": [
        "gemm m=1 n=3 k=2",
        "gemm m=4 n=6 k=5 name=fc",
    ],
    "--deconv ic8iw5oc4kw3sw2pw1 --dir=BWD_D --dt=f32:bf16:bf16 ic8iw5oc4ow10kw3sw2pw1": [
        "conv dir=dgrad n=2 c=4 k=8 in=9 filter=3 stride=2 pad=1 bias=1",
        "conv n=2 c=4 k=8 in=10 filter=3 stride=2 pad=1 dtype=bf16 out=f32",
    ],
    "--ip --wtag=abx --dir=FWD_B,BWD_D,BWD_W mb7ic3ih2oc5": [
        "gemm m=7 n=5 k=12 b=col bias=1",
        "gemm m=7 n=12 k=5",
        "gemm m=5 n=12 k=7 a=col",
    ],
    "--matmul --attr-scales= --strides=8x4x1::21x1x3 --wtag=bac 3x2x4:3x4x6": [
        "gemm batch=3 m=2 n=6 k=4 d=col stride_b=6 stride_d=21 ldb=18 ldd=3"
    ],
    "--attr-post-ops=eltwise_hardswish:0.166667:0.5,eltwise_relu:0.1,tanh_dst,logistic,clip:-2:3 4x5:5x6": [
        f"gemm m=4 n=6 k=5 act={act}" for act in ("hard_swish", "leaky_relu:0.1", "tanh", "sigmoid", "clip:-2:3")
    ],
    "--attr-post-ops=sum:1:0:f32+eltwise_clip_v2:0.0:6.0,swish:1:0,'sum;relu' 4x5:5x6": [
        f"gemm m=4 n=6 k=5 {epilogue}" for epilogue in ("beta=1 act=relu6", "act=silu", "beta=1 act=relu")
    ],
    "onednn_verbose,v1,info,cpu,runtime:OpenMP,nthr:2\n"
    + verbose("reorder", "undef", "src:f32:abcd dst:f32:acdb", "1x12x20x20")
    + convolution(attributes="attr-scratchpad:user attr-post-ops:eltwise_relu"): [f"conv {STRIDED} act=relu"],
    convolution(stage="create:cache_miss")
    + convolution() * 2
    + "epoch 1: "
    + convolution("forward_training")
    + convolution("backward_data")
    + convolution("backward_weights"): [
        f"conv {STRIDED} count=3",
        f"conv dir=dgrad {STRIDED}",
        f"conv dir=wgrad {STRIDED}",
    ],
    convolution(stage="create:cache_miss") + convolution("backward_data", stage="create:dispatch"): [f"conv {STRIDED}"],
    "dnnl_verbose,1693533460314.07,exec,cpu,convolution,gemm:jit,forward_training,src_bf16::blocked:abcd:f0 "
    f"wei_bf16::blocked:abcd:f0 bia_f32::blocked:a:f0 dst_f32::blocked:abcd:f0,,alg:convolution_direct,{SIZES},4.2": [
        f"conv {STRIDED} layout=nchw dtype=bf16 out=f32 bias=1"
    ],
    verbose("convolution", "forward_inference", "src:f32:abc wei:f32:abc dst:f32:acb", "mb1_ic1oc2_iw4ow4kw1pw0"): [
        "conv c=1 k=2 in=4"
    ],
    verbose("inner_product", "forward_inference", "src:u8:ab wei:s8:ab bia:f32:a dst:f32:ab", "mb6ic16oc8"): [
        "gemm m=6 n=8 k=16 b=col dtype=u8:s8 out=f32 bias=1"
    ],
    product("src:f32:ab:8x1 wei:f32:ba dst:f32:ab", "2x3:3x4:2x4"): ["gemm m=2 n=4 k=3 b=col lda=8"],
}


@pytest.mark.parametrize("text", READINGS)
def test_each_problem_of_a_log_is_read_once(hone, text):
    done = read(hone, text)
    assert (done.stdout.splitlines(), done.stderr) == (READINGS[text], "")


@pytest.mark.parametrize(
    ("other", "warning"),
    [
        (f"{GEMM} --A=fe4m3:row --B=fe4m3:column", "hone has no type fe4m3"),
        (f"{GEMM} --A=s8:nk32", "hone has no interleaved layout nk32"),
        (f"{GEMM} --gemm_kind=spgemm", "--gemm_kind=spgemm"),
        (f"{DRIVER} -f CHWN", "--fil_layout chwn"),
        ("0:PASSED __REPRO: --reorder --sdt=f32 2x3", "benchdnn --reorder"),
        ("benchdnn --matmul --encoding=csr+0.9:: 2x3:3x4", "sparse"),
        (product("src:f8_e4m3:ab wei:f8_e4m3:ab dst:f32:ab", "2x3:3x4"), "hone has no type f8_e4m3"),
        (convolution()[:-60], "cut short"),
        ("mb2ic8ih8oc8kh3", "this problem is in a script or log"),
        ("gemm m=1 n=2 k=3", "this problem is in a script or log"),
        ("m,n,k\n1,2,3", "this table is in a script or log"),
        (f"root@host ~ # {DRIVER}", "taken as a comment"),
    ],
)
def test_what_hone_lacks_or_cannot_place_is_left_out_with_a_warning(hone, other, warning):
    done = read(hone, f"{DRIVER}\n{other}")
    assert done.stdout == LAYER + "\n"
    assert "log:2: left out: " in done.stderr and warning in done.stderr


def test_sizes_that_a_cut_line_may_have_shortened_are_not_taken(hone):
    line = product("src:f32:ab wei:f32:ab dst:f32:ab", "2x3:3x400")
    done = read(hone, line + line[:-7])
    assert done.stdout == "gemm m=2 n=400 k=3\n" and "log:2: left out: this line is cut short" in done.stderr


def test_a_flag_of_a_later_driver_is_ignored_with_a_warning(hone):
    done = read(hone, f"{DRIVER} --trace_level 2")
    assert done.stdout == LAYER + "\n" and "--trace_level is ignored" in done.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{DRIVER} -h 8", "upper and lower case"),
        (f"{DRIVER} --stride 2", "'--stride' is no flag"),
        (f"{DRIVER}\nMIOpenDriver conv $SIZES -F 1", "log:2: '$SIZES': expected a flag"),
        (f"{GEMM}\ncutlass_profiler $SIZES", "log:2: '$sizes': expected --name=value"),
        ("benchdnn --conv --batch=elsewhere\ntests:0 passed:0", "log:1: --batch=elsewhere: there is no such file"),
        (f"{DRIVER}\nMIOpenDriver convfp16 n 2 -F 1", "log:2: 'n': expected a flag"),
        ("benchdnn --conv ic8ih8oc8kz3\n0:PASSED __REPRO: --conv ic8ih8oc8kh3", "log:1: benchdnn descriptor"),
        (RESULTS[:-30], "log:4: this row has 12 cells"),
    ],
)
def test_a_command_that_cannot_be_read_is_refused(hone, text, message):
    assert message in read(hone, text, status=2).stderr


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        (".*kh3[^0-9].*", "ab"),  # The padding follows, whether or not it was typed.
        ("oh6", "a"),
        ("mb2", ""),
        ("^mb4", "b"),
        ("iw", "c"),
        ("dir=BWD_D", "c"),
        (r"kh\(1\|5\)", "c"),
        ("kh(1|5)", "c"),
        ("sum+relu", "b"),
        ("((a*)*)*b{2,900}", ""),
    ],
)
def test_match_sees_the_line_that_benchdnn_would_print(hone, pattern, names):
    layers = "mb2ic16ih8oc16kh3na --attr-post-ops=sum+relu --mb=4 ic8ih8iw8oc8kh3kw3ph1pw1nb "
    layers += "--attr-post-ops= --mb=0 --dir=BWD_D ic8ih8iw9oc8kh5kw5nc"
    Path("list").write_text(f"--match={pattern} {layers} --reset 1x1:1x1")
    assert "".join(problem["name"] for problem in hone.json("list", "list")["problems"]) == names
