"""The sections that time hone against the vendors. Every ratio is of two passes that one `hone bench` interleaves.

On a GPU nearly all the time goes into compiling, so many commands run at once. The device lock lets one time at a time.
"""

import json
import math
import shutil
import statistics
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpu_check.runner import CPUS, Result, Runner, pinned_to, side_by_side

UNTUNED = 3  # The exit status of a command whose budget has left a problem without a time.


@dataclass(frozen=True)
class Workload:
    title: str
    vendor: str
    inputs: tuple[tuple[str, ...], ...]  # The arguments of one or more `hone list`.
    is_depthwise: bool = False


@dataclass(frozen=True)
class Comparison:
    title: str
    flags: tuple[str, ...]
    dense: tuple[float, float]  # The floor and the goal of the geometric mean, on an H100.
    depthwise: tuple[float, float]
    tuned: tuple[bool, bool]  # Whether hone's plans and the vendor's are to come from the store.


FIRST_CHOICE = "--against-options=mode=heuristic"
BEFORE_TUNING = Comparison(
    "(a) first choice / untuned plan", ("--mode=heuristic", FIRST_CHOICE), (0.97, 1), (0.97, 1), (False, False)
)
AFTER_TUNING = (
    Comparison(
        "(b) first choice / tuned plan", ("--mode=cached", FIRST_CHOICE), (1.05, 1.2), (1.05, 1.2), (True, False)
    ),
    Comparison(
        "(c) vendor's best / own kernels",
        ("--mode=cached", "--engines=native", "--against-options=mode=cached"),
        (0.6, 1),
        (1, 1.5),
        (True, True),
    ),
)


def workloads_in(dtype: str) -> list[Workload]:
    resnet, bert, mobilenet = (
        (f"suites/{name}.txt", f"--set=dtype={dtype}") for name in ("resnet50", "bert-base", "mobilenet-v2")
    )
    # Two occurrences of a layer at this size already outgrow the caches, and twelve would only take memory.
    tokens = (*bert, "--set=count=2", "--set=m=8192", "--only=qkv", "--only=attn_out", "--only=ffn_*")
    heads = (*bert, "--set=count=2", "--set=batch=768", "--only=scores", "--only=context")
    return [
        Workload(f"resnet50 n=64 {dtype}", "cudnn", ((*resnet, "--set=n=64"),)),
        Workload(f"bert n=1 {dtype}", "cublaslt", (bert,)),
        Workload(f"bert n=64 {dtype}", "cublaslt", (tokens, heads)),
        Workload(f"depthwise n=64 {dtype}", "cudnn", ((*mobilenet, "--set=n=64", "--only=*depthwise"),), True),
    ]


WORKLOADS = workloads_in("f16") + workloads_in("tf32")


@dataclass
class Row:
    """A layer of `hone bench --against --json`."""

    fields: dict[str, Any]

    @property
    def ratio(self) -> float:
        return float(self.fields["against_seconds"] / self.fields["seconds"])

    def lacks_tuning(self, tuned: tuple[bool, bool]) -> bool:
        sources = self.fields["source"], self.fields["against_source"]
        return any(wanted and source not in ("stored", "tuned") for wanted, source in zip(tuned, sources, strict=True))

    def __str__(self) -> str:
        return (
            f"{self.fields['name']:18} {self.fields['seconds'] * 1e6:9.1f} us "
            f"{self.fields['against_seconds'] * 1e6:9.1f} us {self.ratio:5.2f}  "
            f"{self.fields['tag']} ({self.fields['source']}) | "
            f"{self.fields['against_tag']} ({self.fields['against_source']})"
        )


ROW_LEGEND = "A row has the layer, hone's time, the vendor's, the vendor's over hone's, and the two plans."


def mean_of(rows: Sequence[Row]) -> float:
    return statistics.geometric_mean(row.ratio for row in rows)


def at_its_best(rows: Sequence[Row], against_first_choice: Sequence[Row]) -> list[Row]:
    """A short search may leave the vendor with a plan that is slower than its first choice, which then counts."""
    others = {(row.fields["name"], row.fields["tag"]): row for row in against_first_choice}
    best = []
    for row in rows:
        ratio = min(row.ratio, others.get((row.fields["name"], row.fields["tag"]), row).ratio)
        best.append(Row(row.fields | {"against_seconds": ratio * row.fields["seconds"]}))
    return best


def summary_cells(rows: Sequence[Row], tuned: tuple[bool, bool]) -> list[str]:
    """The geometric mean, the worst layer, and the number of layers that a budget has left untuned."""
    worst = min(rows, key=lambda row: row.ratio)
    untuned = sum(row.lacks_tuning(tuned) for row in rows)
    return [f"{mean_of(rows):.2f}", f"{worst.ratio:.2f} ({worst.fields['name']})", str(untuned)]


def table(headings: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [headings, ["---"] * len(headings), *lines])


def json_of(runner: Runner, title: str, result: Result) -> Any:
    """None, and a failure, if the command gave none."""
    if result.status not in (0, UNTUNED):
        runner.fail(f"{title} ({result.ending})", result.errors)
        return None
    return json.loads(result.output)


def layers_of(runner: Runner, workload: Workload) -> list[str]:
    layers = []
    for arguments in workload.inputs:
        listed = json_of(runner, workload.title, runner.run([runner.program("hone"), "list", "--json", *arguments]))
        for each in listed["problems"] if listed else []:
            layers.append(f"{each['problem']} name={each['name']} count={each['count']}")
    return layers


def shards_of(layers: list[str]) -> list[list[str]]:
    """Each has enough layers that none finds its tensors in the cache, and takes some from every stage of the list."""
    count = math.ceil(len(layers) / 6)
    return [layers[i::count] for i in range(count)]


class GpuSpeed:
    def __init__(self, runner: Runner, workloads: Sequence[Workload]):
        self.runner = runner
        self.layers = {each: layers_of(runner, each) for each in workloads if runner.wants(each.title)}
        self.rows: dict[tuple[Comparison, Workload], list[Row]] = defaultdict(list)
        self.width = len(CPUS)
        if shutil.which("nvidia-smi"):
            mebibytes_for_a_command = 5000
            free = runner.run(["nvidia-smi", "--query-gpu=memory.free", "--format=csv,noheader,nounits"]).output.split()
            if free and free[0].isdigit():
                self.width = max(1, min(self.width, int(free[0]) // mebibytes_for_a_command))

    def bench(self, workload: Workload, *arguments: str) -> list[str]:
        return [
            self.runner.program("hone"),
            "bench",
            "--json",
            "--device=cuda",
            "--against",
            workload.vendor,
            *arguments,
        ]

    def compare(self, comparisons: Sequence[Comparison]) -> None:
        def run(job: tuple[Comparison, Workload, list[str]]) -> Result:
            comparison, workload, layers = job
            return self.runner.run(self.bench(workload, *comparison.flags, *layers))

        jobs = [
            (comparison, workload, shard)
            for workload, layers in self.layers.items()
            for shard in shards_of(layers)
            for comparison in comparisons
        ]
        for (comparison, workload, _), result in side_by_side(run, jobs, self.width):
            title = f"{workload.title}, {comparison.title}"
            if report := json_of(self.runner, title, result):
                rows = [Row(each) for each in report["problems"]]
                self.rows[comparison, workload] += rows
                self.runner.quote("\n".join([f"{title}, in {result.seconds:.0f} s", *map(str, rows), result.errors]))
        self.runner.say(self.summary() + "\n")

    def tune(self, seconds: float) -> None:
        """One command tunes both sides of one layer, and is given an even share of the time that is left."""
        # A command compiles as many candidates at once as it has cores, and two share each group of cores, so that one
        # compiles while the other checks.
        group = min(4, len(CPUS))
        width = max(1, min(self.width, 2 * (len(CPUS) // group)))
        places = [CPUS[i // 2 * group :][:group] for i in range(width)]
        jobs = [(workload, layer) for workload, layers in self.layers.items() for layer in layers]
        end = time.monotonic() + seconds
        least_share = 10  # In fewer seconds no candidate is timed, so a small budget rather leaves out the last layers.

        def run(index: int) -> Result | None:
            workload, layer = jobs[index]
            if (left := end - time.monotonic()) <= 0:
                return None
            share = max(least_share, left / math.ceil((len(jobs) - index) / width))
            # The rest of the share goes into starting, and into the command's own pass.
            budgets = f"--budget={0.4 * share:.3f}", f"--against-options=budget={0.4 * share:.3f}"
            cpus = places.pop()
            try:
                command = self.bench(workload, "--engines=native", *budgets, "--set=count=1", layer)
                return self.runner.run([*pinned_to(cpus), *command], limit=share + 60)
            finally:
                places.append(cpus)

        ours = theirs = 0
        for index, result in side_by_side(run, range(len(jobs)), width):
            title = f"{jobs[index][0].title}, tuning"
            if result and (report := json_of(self.runner, f"{title} {jobs[index][1]}", result)):
                ours += not report["untuned"] and not report["unfinished"]
                theirs += not report["against_untuned"] and not report["against_unfinished"]
                row = Row(report["problems"][0])
                self.runner.say(f"- {title} for {result.seconds:.0f} s: {row.fields['name']}, alone {row.ratio:.2f}")
        self.runner.say(f"\nOf {len(jobs)} searches each, hone's has finished {ours} and the vendor's {theirs}.")

    def summary(self) -> str:
        lines = []
        for comparison in BEFORE_TUNING, *AFTER_TUNING:
            for workload, layers in self.layers.items():
                if not (rows := self.rows.get((comparison, workload))):
                    continue
                if comparison.tuned[1]:
                    rows = at_its_best(rows, self.rows.get((AFTER_TUNING[0], workload), []))
                floor, goal = comparison.depthwise if workload.is_depthwise else comparison.dense
                verdict = "goal met" if mean_of(rows) >= goal else "floor met" if mean_of(rows) >= floor else "MISSED"
                if len(rows) < len(layers):
                    verdict = f"only {len(rows)} of {len(layers)} layers"
                cells = summary_cells(rows, comparison.tuned)
                lines.append([comparison.title, workload.title, *cells, f"{floor:g}", f"{goal:g}", verdict])
        return table(["Times", "List", "Geometric mean", "Worst layer", "Untuned", "Floor", "Goal", "Verdict"], lines)


def on_gpu(runner: Runner, workloads: Sequence[Workload] = WORKLOADS) -> None:
    if not runner.require_cuda():
        return
    runner.say(ROW_LEGEND)
    speed, start = GpuSpeed(runner, workloads), time.monotonic()
    speed.compare([BEFORE_TUNING])
    # Each of the two later comparisons takes about as long as the first.
    kept = 2.5 * (time.monotonic() - start)
    speed.tune(min(runner.budget * runner.factor, runner.deadline - time.monotonic() - kept))
    speed.compare(AFTER_TUNING)


CPU_WORKLOADS = [Workload(name, "onednn", ((f"suites/{name}.txt",),)) for name in ("resnet50", "bert-base")]


def cpus_by_core() -> list[int]:
    """One hardware thread of each core, and then their siblings."""

    def rank(cpu: int) -> int:
        path = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        return int(path.exists() and path.read_text().replace("-", ",").split(",")[0].strip() != str(cpu))

    return sorted(CPUS, key=rank)


def on_cpu(runner: Runner, workloads: Sequence[Workload] = CPU_WORKLOADS) -> None:
    seconds_for_each_side = 2 * runner.factor
    facts = (
        "Model name",
        "CPU(s)",
        "Thread(s)",
        "Core(s)",
        "Socket(s)",
        "NUMA node(s)",
        "Hypervisor",
        "L1d",
        "L2",
        "L3",
    )
    lscpu = runner.run(["lscpu"], {"LC_ALL": "C"}).output.splitlines()
    runner.quote("\n".join(line for line in lscpu if line.strip().startswith(facts)))
    if not (runner.programs / "lib/libhone_onednn.so").exists():
        runner.say("The programs were built without oneDNN, so there is nothing to compare with.")
        return
    runner.say(ROW_LEGEND + " Each layer occurs once in the pass.")
    named = [(each.title, layer) for each in workloads if runner.wants(each.title) for layer in layers_of(runner, each)]
    lines = []
    # The first run computes the references for all, so it is the one with most threads.
    for threads in (count for count in (16, 8, 4, 2, 1) if count <= len(CPUS) and named):
        command = [runner.program("hone"), "bench", "--json", "--against=onednn", "--set=count=1"]
        command += [f"--threads={threads}", f"--budget={seconds_for_each_side}", *(layer for _, layer in named)]
        result = runner.run([*pinned_to(cpus_by_core()[:threads]), *command])
        if not (report := json_of(runner, f"threads={threads}", result)):
            continue
        rows = [Row(each) for each in report["problems"]]
        runner.quote(
            "\n".join([f"threads={threads} on {report['device']}, in {result.seconds:.0f} s", *map(str, rows)])
        )
        for title in dict(named):
            own = [row for row, (its_title, _) in zip(rows, named, strict=True) if its_title == title]
            rate = sum(row.fields["flops"] for row in own) / sum(row.fields["seconds"] for row in own)
            lines.append([title, str(threads), f"{rate / 1e9:.0f}", *summary_cells(own, (True, True))])
    headings = ["List", "Threads", "hone's GFLOP/s", "oneDNN / hone, geometric mean", "Worst layer", "Untuned"]
    runner.say(table(headings, sorted(lines, key=lambda cells: (cells[0], int(cells[1])))))
