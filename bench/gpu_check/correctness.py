"""The sections that prove the back ends. They spend their time compiling, so they run on every core."""

import re
import shutil
from dataclasses import dataclass, field

from gpu_check.runner import CPUS, TIMED_OUT, Runner, excerpt, side_by_side

# The programs, and the tests of each that run on a device.
CUDA_TESTS = {"hone_tests": "*/Gpu", "hone_graph_tests": "*/CudaGpu"}
OPENCL_TESTS = {
    "hone_tests": "Opencl.EveryEngine:Opencl.LocalMemory*:Opencl.Ch*:Opencl.RandomProblems",
    "hone_graph_tests": "On/*/Opencl",
}
# Several processes share the cases of the tests whose names begin so (tests/support/parts.h).
LONG_TEST = re.compile(r"\.(Every|Chunks|RandomProblems|RandomGraphs|TensorCores|Wgmma|CudnnInEvery|CudnnWith16)")
PARTS = 8

CONV, DEPTHWISE = "conv c=16 k=40 in=19x17 filter=3 pad=1 bias=1", "conv c=19 k=19 groups=19 in=7x7 filter=3 pad=1"
# Their sizes leave a ragged edge in every tile.
SANITIZED = [
    ("tensor", f"{CONV} dtype=f16"),
    ("tensor", "gemm m=130 n=72 k=264 bias=1 beta=1 dtype=f16"),
    ("tensor", "gemm m=67 n=70 k=300 a=col b=col dtype=tf32"),
    ("tensor", "gemm batch=2 m=17 n=35 k=288 dtype=u8:s8"),
    ("wgmma", "conv n=2 c=64 k=136 in=13x11 filter=3 pad=1 bias=1 beta=1 const=b dtype=f16"),
    ("wgmma", "gemm m=200 n=136 k=264 b=col dtype=tf32"),
    ("wgmma", "conv n=300 c=24 k=40 in=13x11 bias=1 beta=1 dtype=f16"),
    ("patches", "conv n=40 c=40 k=24 in=29x27 filter=3 pad=1 bias=1 beta=1 dtype=f16"),
    ("patches", "conv n=40 c=3 k=24 in=59x56 filter=5 stride=2 pad=2 bias=1 dtype=tf32"),
    ("depthwise", DEPTHWISE),
    ("depthwise", "conv n=2 c=24 k=24 groups=24 in=15x13 filter=3 pad=1 stride=2 dtype=f16"),
    ("implicit", f"{CONV} dtype=f16"),
    ("gemm", "gemm m=67 n=70 k=300"),
    ("dot", "gemm m=3 n=70 k=300 b=col"),
    ("im2col", CONV),
    ("winograd", CONV),
]
TEST_PASSED, CHECK_PASSED = r"^\[  PASSED  \] [1-9]", r"^1 checked, 0 failed"

# All else that a check prints is shown even if it passes, as are racecheck's warnings.
ROUTINE = re.compile(r"\[|Note: |Running main|1 checked|=+ (COMPUTE-SANITIZER|\w+ SUMMARY: 0 )")


@dataclass
class Check:
    title: str
    command: list[str]
    proof: str  # What it must print, so that one which has skipped its work does not pass.
    variables: dict[str, str] = field(default_factory=dict)


def tests_of(runner: Runner, filters: dict[str, str]) -> list[Check]:
    checks = []
    for name, pattern in filters.items():
        program, suite = runner.program(name), ""
        listing = runner.run([program, "--gtest_list_tests", f"--gtest_filter={pattern}"])
        if not re.search(r"^  \w", listing.output, re.MULTILINE):
            runner.fail(f"{name} has no tests like {pattern}", listing.errors)
        for indent, word in re.findall(r"^( *)(\S+)", listing.output, re.MULTILINE):
            if indent:
                checks.append(Check(suite + word, [program, f"--gtest_filter={suite}{word}"], TEST_PASSED))
            else:
                suite = word
    return checks


def in_parts(check: Check) -> list[Check]:
    if not LONG_TEST.search(check.title):
        return [check]
    return [
        Check(f"{check.title}, part {i + 1}", check.command, check.proof, {"HONE_TEST_PART": f"{i}/{PARTS}"})
        for i in range(PARTS)
    ]


def run_checks(runner: Runner, checks: list[Check]) -> None:
    checks = [check for check in checks if runner.wants(check.title)]
    passed = not_begun = 0
    for check, result in side_by_side(lambda each: runner.run(each.command, each.variables), checks, len(CPUS)):
        if result.status == 0 and re.search(check.proof, result.output, re.MULTILINE):
            passed += 1
            runner.say(f"- passed in {result.seconds:.0f} s: {check.title}")
            remarks = (line for line in result.output.splitlines() if line and not ROUTINE.match(line))
            runner.quote(excerpt("\n".join(remarks)))
        elif result.status == 0 and "[  SKIPPED ]" in result.output and "there is no GPU" not in result.output:
            runner.say(f"- skipped, as it is not for this device: {check.title}")
        elif result.status == TIMED_OUT and not result.seconds:
            not_begun += 1
        else:
            why = result.ending if result.status != 0 else "it skipped its work"
            runner.fail(f"{check.title} ({why})", result.output + result.errors)
    if not_begun:
        runner.fail(f"{not_begun} checks were not begun within the time limit")
    runner.say(f"\n{passed} of {len(checks)} passed.")


def devices(runner: Runner) -> None:
    if shutil.which("nvidia-smi"):
        fields = "name,driver_version,memory.total,clocks.max.sm,power.limit"
        runner.quote(runner.run(["nvidia-smi", f"--query-gpu={fields}", "--format=csv"]).output)
    if folders := runner.environment.get("HONE_CUDA_PATH"):
        runner.say(f"NVIDIA's libraries are looked for in {folders}.")
    result = runner.run([runner.program("hone"), "devices"])
    runner.quote(result.output + result.errors)
    runner.require_cuda()


def conformance(runner: Runner) -> None:
    tests = tests_of(runner, CUDA_TESTS) if runner.require_cuda() else []
    checks = [part for test in tests for part in in_parts(test)]
    # The tests that cannot be shared begin first, so that none is left to run alone at the end.
    checks.sort(key=lambda check: bool(check.variables))
    if runner.has_device("opencl"):
        for check in (part for test in tests_of(runner, OPENCL_TESTS) for part in in_parts(test)):
            check.variables["HONE_TEST_ROUNDS"] = "2"  # With fewer, OpenCL gets only a sample of the kernels.
            checks.append(check)
    else:
        runner.say("There is no OpenCL device, so nothing runs on OpenCL.\n")
    run_checks(runner, checks)


def sanitizer(runner: Runner) -> None:
    program = shutil.which("compute-sanitizer", path=runner.environment["PATH"])
    if program is None:
        runner.say("compute-sanitizer is not installed, so it did not run.")
        return
    if not runner.require_cuda():
        return
    hone = [runner.program("hone"), "check", "--device=cuda", "--db=none", "--math=fast", "--max-plans=5"]
    subjects = [Check(f"{name}: {text}", [*hone, f"--engines={name}", text], CHECK_PASSED) for name, text in SANITIZED]
    subjects += tests_of(runner, {"hone_graph_tests": "On/GpuPrimitives.*/CudaGpu"})
    checks = [
        Check(f"{tool}, {each.title}", [program, "--tool", tool, "--error-exitcode", "1", *each.command], each.proof)
        for each in subjects
        for tool in ("memcheck", "racecheck")
    ]
    run_checks(runner, checks)
