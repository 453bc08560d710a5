"""The measurements of layers.py. Each is a ratio within one run, or a plain count."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from typing import Any

from contestants import Hone, Layer, in_turn, ncnn_step, openblas_step, race


def hone(*arguments: str) -> Any:
    return json.loads(subprocess.check_output(["build/bin/hone", *arguments, "--json"]))


def path_of(suite: str) -> str:
    return f"suites/{suite}.txt"


def layers_of(suite: str) -> list[Layer]:
    return [Layer(each["problem"]) for each in hone("list", path_of(suite))["problems"] for _ in range(each["count"])]


@dataclass
class Standing:
    """The ratios are oneDNN's time over hone's."""

    seconds: float
    whole_pass: float
    layers: dict[str, float]


def against_onednn(suite: str, runs: int) -> Standing:
    """The run with the median ratio. The runs share one tuning."""
    standings = []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(runs):
            report = hone("bench", path_of(suite), "--against", "onednn", "--db", f"{folder}/plans.db")
            standings.append(
                Standing(
                    seconds=report["seconds"],
                    whole_pass=report["against_seconds"] / report["seconds"],
                    layers={each["name"]: each["against_seconds"] / each["seconds"] for each in report["problems"]},
                )
            )
    return sorted(standings, key=lambda standing: standing.whole_pass)[runs // 2]


def against_peer(suite: str) -> tuple[str, float, float]:
    """The peer, its time over hone's for the pass, and the tuned plans' time over the heuristic ones'."""
    layers = layers_of(suite)
    peer, step = ("OpenBLAS", openblas_step) if "m" in layers[0].keys else ("ncnn", ncnn_step)
    passes = Hone().prepare(layers), Hone().prepare(layers, "mode=heuristic"), [step(layer) for layer in layers]
    tuned, heuristic, theirs = race([in_turn(steps) for steps in passes])
    return peer, theirs / tuned, tuned / heuristic


def overheads(suite: str) -> dict[str, float]:
    """Seconds and peak bytes to tune from an empty store; the seconds to make a plan and to execute the smallest."""
    with tempfile.TemporaryDirectory() as folder:
        environment, start = os.environ | {"HONE_DB": f"{folder}/plans.db"}, time.perf_counter()
        # A child's peak memory starts from its parent's, so a small process stands between.
        report_peak = (
            "import resource, subprocess, sys; subprocess.check_output(sys.argv[1:]);"
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
        )
        command = [sys.executable, "-c", report_peak, "build/bin/hone", "tune", path_of(suite)]
        memory = 1024 * int(subprocess.check_output(command, env=environment))
        figures = {"tuning": time.perf_counter() - start, "memory": memory}
        problems = "\n".join({layer.text for layer in layers_of(suite)})
        report = json.loads(
            subprocess.check_output("build/bin/hone_overheads", input=problems, env=environment, text=True)
        )
    for kind in "heuristic", "stored":
        figures[kind] = statistics.median(plan[kind] for plan in report["plans"])
    return figures | {"execute": report["execute"]}
