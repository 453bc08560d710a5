"""Checks and times the GPU back ends, offline, and writes one report.

Run it with --pack on any machine that can build hone. Then copy the checkout with build/gpu-check, at most 60 MB, to
the GPU's machine, and run it there. That machine needs Python 3.10, and C and C++ libraries as new as the builder's.
cuDNN, cuBLASLt and NVRTC may be pip's, as they come with PyTorch. Programs that are older than the sources are packed
again where there is a build tree, and elsewhere the report calls them stale.

sections:
  devices      Lists the devices, their engines and the libraries' versions.
  conformance  Runs the tests of problems, graphs and capture on the GPU, and OpenCL's if there is a device.
  sanitizer    Runs hone's own kernels under memcheck and racecheck, if compute-sanitizer is installed.
  speed        Times ResNet-50 and MobileNetV2's depthwise layers at batch 64 against cuDNN, and BERT's products at
               batch 1 and 64 against cuBLASLt, in f16 and tf32. The default budget leaves most searches unfinished.
  cpu          Times ResNet-50 and BERT against oneDNN on 1, 2, 4, 8 and 16 cores, after two seconds of tuning.

Each result is printed and added to the report as it comes. What a section has not finished within its limit counts as
failed. A missed target of speed is reported, and is no failure.

With the wheel installed, `pytest tests/python/test_gpu.py` also tests PyTorch's and CuPy's tensors on the GPU.

$HONE_OPTIONS may name cuda_libraries. $HONE_TIME_FACTOR, such as 5 or 0.5, multiplies every budget and time limit.
"""

import argparse
import math
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from gpu_check import bundle, correctness, speed
from gpu_check.libraries import environment_for
from gpu_check.runner import Runner

SECTIONS: dict[str, Callable[[Runner], None]] = {
    "devices": correctness.devices,
    "conformance": correctness.conformance,
    "sanitizer": correctness.sanitizer,
    "speed": speed.on_gpu,
    "cpu": speed.on_cpu,
}


def section_names(text: str) -> list[str]:
    for name in text.split(","):
        if name not in SECTIONS:
            raise argparse.ArgumentTypeError(f"'{name}' is none of {', '.join(SECTIONS)}")
    return text.split(",")


def amount(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise ValueError
    return float(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "scripts/gpu-check", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("report", metavar="REPORT", nargs="?", type=Path, default="gpu-report.md", help="(default: %(default)s)")
    add("--pack", action="store_true", help="only build, and gather the programs in build/gpu-check")
    add("--sections", metavar="LIST", type=section_names, default=list(SECTIONS), help=f"of {','.join(SECTIONS)}")
    add("--only", metavar="GLOB", action="append", help="keep the checks and lists whose title matches; may recur")
    add("--limit", metavar="SECONDS", type=amount, default=520, help="for each section (default: %(default)s)")
    add("--budget", metavar="SECONDS", type=amount, default=240, help="for tuning on the GPU (default: %(default)s)")
    add("--store", metavar="FILE", type=Path, help="keep the plans there, and go on from those that it has")
    add("--programs", metavar="FOLDER", type=Path, help="run those of this build tree, and not the packed ones")
    arguments = parser.parse_args()
    try:
        arguments.factor = amount(os.environ.get("HONE_TIME_FACTOR") or "1")
    except ValueError:
        parser.error("$HONE_TIME_FACTOR must be a number, such as 5 or 0.5")
    return arguments


def check(arguments: argparse.Namespace, scratch: Path) -> bool:
    with arguments.report.open("w") as report:
        is_current = arguments.programs or bundle.refresh()
        programs = arguments.programs.resolve() if arguments.programs else bundle.unpack(scratch / "programs")
        environment = environment_for(programs, scratch)
        environment["HONE_DB"] = str((arguments.store or scratch / "plans.db").resolve())
        runner = Runner(programs, environment, report, arguments.only or ["*"], arguments.factor, arguments.budget)
        runner.say("# GPU check")
        if not is_current:
            runner.say("\nSTALE: the programs were packed from other sources than these, which cannot be built here.")
        try:
            for name in filter(arguments.sections.__contains__, SECTIONS):
                runner.say(f"\n## {name}\n")
                start = time.monotonic()
                runner.deadline = start + arguments.limit * arguments.factor
                SECTIONS[name](runner)
                runner.say(f"\nThe section took {time.monotonic() - start:.0f} s.")
        finally:
            runner.stop()
        runner.say(
            "\n## Result\n\n" + ("\n".join(f"- FAILED: {each}" for each in runner.failures) or "Nothing failed.")
        )
        return not runner.failures


def main() -> None:
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if arguments.pack:
            bundle.pack()
            return
        with tempfile.TemporaryDirectory() as scratch:
            sys.exit(0 if check(arguments, Path(scratch)) else 1)
    except (bundle.BundleError, OSError) as error:
        sys.exit(f"gpu-check: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


main()
