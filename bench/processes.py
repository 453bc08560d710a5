"""A race between whole runtimes.

Each contestant has a process of its own, for its peak memory and so that no two thread pools meet. They take short
turns, and each ratio is the median over those, so that the machine's drift cancels.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reads it as it loads.

THREADS = len(os.sched_getaffinity(0))
TURN_SECONDS, PAUSE_SECONDS = 0.25, 0.25  # In the pause, the last contestant's threads stop spinning.

Run = Callable[[], Any]


@dataclass
class Result:
    turns: list[float]
    figures: dict[str, float]  # Its `peak` of memory, and those that it gave to `take_turns`.

    @property
    def seconds(self) -> float:
        return statistics.median(self.turns)

    @property
    def milliseconds(self) -> str:
        """Of one call."""
        return f"{self.seconds / self.figures['calls'] * 1e3:.3g} ms"

    def over(self, other: "Result") -> float:
        return statistics.median(own / theirs for own, theirs in zip(self.turns, other.turns, strict=True))


def memory(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def take_turns(run: Run, **figures: float) -> None:
    """The contestant's side: it takes one turn for each line of input."""
    for _ in sys.stdin:
        times: list[float] = []
        while sum(times) < TURN_SECONDS:
            start = time.perf_counter()
            run()
            times.append(time.perf_counter() - start)
        print(json.dumps({"seconds": statistics.median(times), "peak": memory("VmHWM"), **figures}), flush=True)


def race(commands: Mapping[str, Sequence[str]], turns: int) -> dict[str, Result]:
    pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes: dict[str, Any] = {}

    def turn(name: str) -> Any:
        time.sleep(PAUSE_SECONDS)
        print(file=processes[name].stdin, flush=True)
        return json.loads(processes[name].stdout.readline() or sys.exit(f"The process of {name} has failed"))

    with ExitStack() as stack:
        for name, command in commands.items():
            processes[name] = stack.enter_context(subprocess.Popen(command, **pipes))
            turn(name)  # So each loads with the machine to itself.
        rounds = [{name: turn(name) for name in commands} for _ in range(turns)]
    return {name: Result([each[name]["seconds"] for each in rounds], rounds[-1][name]) for name in commands}


def print_row(*cells: str | float) -> None:
    print("|", " | ".join(cell if isinstance(cell, str) else f"{cell:.2f}" for cell in cells), "|", flush=True)


def print_header(*names: str) -> None:
    print_row(*names)
    print("|---" * len(names) + "|")


def summarise(standings: Sequence[Mapping[str, float]]) -> None:
    """Each has the same ratios, for one model."""
    print()
    for name in standings[0]:
        values = [standing[name] for standing in standings]
        mean = statistics.geometric_mean(values)
        print(f"{name} has a geometric mean of {mean:.2f}, and is {min(values):.2f} at worst.")
