"""The measurements of the performance page. Each is a ratio within one run, or a plain count."""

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

    device: str
    peak: float
    seconds: float
    rate: float  # By the multiply-adds of the textbook method.
    whole_pass: float
    layers: dict[str, float]

    @property
    def geomean(self) -> float:
        return statistics.geometric_mean(self.layers.values())


def against_onednn(suite: str, runs: int) -> Standing:
    """The run with the median ratio. The runs share one tuning."""
    standings = []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(runs):
            report = hone("bench", path_of(suite), "--against", "onednn", "--db", f"{folder}/plans.db")
            flops = sum(each["flops"] * each["count"] for each in report["problems"])
            standings.append(
                Standing(
                    device=f"{report['device']}; {report['threads']} threads",
                    peak=report["peak_flops"],
                    seconds=report["seconds"],
                    rate=flops / report["seconds"],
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


def spread_of_tunings(suite: str) -> tuple[float, float]:
    """The slowest pass of five tunings over the fastest; and of five copies of one, which is the machine's noise."""
    layers, tunings = layers_of(suite), [Hone() for _ in range(5)]
    times = race([in_turn(each.prepare(layers)) for each in tunings + 4 * tunings[-1:]], turns=60, turn_seconds=0.05)
    return max(times[:5]) / min(times[:5]), max(times[4:]) / min(times[4:])


def with_a_core_taken(suite: str) -> float:
    run, ratios = in_turn(Hone().prepare(layers_of(suite))), []
    for _ in range(5):
        (alone,) = race([run], turns=4)
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as rival:
            os.sched_setaffinity(rival.pid, [max(os.sched_getaffinity(0))])
            ratios.append(race([run], turns=4)[0] / alone)
            rival.kill()
    return statistics.median(ratios)


def at_ten_times_the_batch(suite: str) -> tuple[float, float]:
    """How the time and the largest workspace grow, with heuristic plans."""
    lists = [[Layer(each.text.replace("conv", f"conv n={n}")) for each in layers_of(suite)] for n in (1, 10)]
    one, ten = race([in_turn(Hone().prepare(layers, "mode=heuristic")) for layers in lists], turns=6)
    plans = [hone("tune", *(each.text for each in layers), "--mode", "heuristic")["problems"] for layers in lists]
    small, large = (max(plan["workspace"] for plan in each) for each in plans)
    return ten / one, large / small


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
        figures[f"slowest {kind}"] = max(plan[kind] for plan in report["plans"])
    return figures | {"execute": report["execute"]}
