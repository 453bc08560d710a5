"""Runs programs side by side until a deadline, and reports each result as it comes."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TextIO, TypeVar

ROOT = Path(__file__).resolve().parents[2]
CPUS = sorted(os.sched_getaffinity(0))
TIMED_OUT = 124
Job = TypeVar("Job")
Value = TypeVar("Value")


@dataclass
class Result:
    status: int
    output: str = ""
    errors: str = ""
    seconds: float = 0

    @property
    def ending(self) -> str:
        if self.status != TIMED_OUT:
            return f"status {self.status}"
        return "stopped at the time limit" if self.seconds else "not begun within the time limit"


def excerpt(text: str, first: int = 40, last: int = 15, width: int = 400) -> str:
    lines = [line[:width] for line in text.strip().splitlines()]
    if len(lines) > first + last:
        lines[first:-last] = [f"... {len(lines) - first - last} lines are left out ..."]
    return "\n".join(lines)


def pinned_to(cpus: Iterable[int]) -> list[str]:
    return ["taskset", "--cpu-list", ",".join(map(str, cpus))]


def side_by_side(work: Callable[[Job], Value], jobs: Iterable[Job], width: int) -> Iterator[tuple[Job, Value]]:
    """Begins the jobs in their order, and yields each when it ends."""
    pool = ThreadPoolExecutor(width)
    try:
        futures = {pool.submit(work, job): job for job in jobs}
        for future in as_completed(futures):
            yield futures[future], future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@dataclass
class Runner:
    programs: Path  # It has bin/ and lib/, as a build tree does.
    environment: Mapping[str, str]
    report: TextIO
    globs: Sequence[str] = ("*",)
    factor: float = 1  # Of every budget.
    budget: float = 0  # Seconds for all the tuning on the GPU.
    deadline: float = 0  # Of the section, by time.monotonic().
    failures: list[str] = field(default_factory=list)
    running: set[subprocess.Popen[bytes]] = field(default_factory=set)

    def program(self, name: str) -> str:
        return str(self.programs / "bin" / name)

    def wants(self, title: str) -> bool:
        return any(fnmatchcase(title, glob) for glob in self.globs)

    def say(self, text: str) -> None:
        print(text, file=self.report, flush=True)
        print(text, flush=True)

    def quote(self, text: str) -> None:
        if text.strip():
            self.say(f"\n~~~\n{text.rstrip()}\n~~~\n")

    def fail(self, what: str, output: str = "") -> None:
        self.failures.append(what)
        self.say(f"- FAILED: {what}")
        self.quote(excerpt(output))

    def run(self, command: Sequence[str], variables: Mapping[str, str] | None = None, limit: float = 1e9) -> Result:
        start = time.monotonic()
        limit = min(limit, self.deadline - start)
        if limit < 0.1:
            return Result(TIMED_OUT)
        # `timeout` also ends what the command has started. Files, unlike pipes, cannot be held open by a survivor.
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            process = subprocess.Popen(
                ["timeout", "--kill-after=1", f"{limit:.1f}", *command],
                cwd=ROOT,
                env={**self.environment, **(variables or {})},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=errors,
            )
            self.running.add(process)
            status, seconds = process.wait(), time.monotonic() - start
            self.running.discard(process)
            output.seek(0)
            errors.seek(0)
            texts = [file.read().decode(errors="replace") for file in (output, errors)]
        return Result(TIMED_OUT if status != 0 and seconds > limit else status, texts[0], texts[1], seconds)

    def stop(self) -> None:
        self.deadline = 0
        for process in list(self.running):
            process.terminate()

    def has_device(self, name: str) -> bool:
        return self.run([self.program("hone"), "devices", "--device", name]).status == 0

    def require_cuda(self) -> bool:
        result = self.run([self.program("hone"), "devices", "--device", "cuda"])
        if result.status != 0:
            self.fail("there is no CUDA device, so nothing ran on CUDA", result.errors or result.ending)
        return result.status == 0
