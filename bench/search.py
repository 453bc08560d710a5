"""Prints how near each strategy comes to the best of recorded spaces: the best time over the time found."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import permutations
from pathlib import Path
from typing import Any

BUDGETS = (100, 200)
HONE = {
    "model": ("model", 1),
    "model, batches of 4": ("model", 4),
    "local": ("local", 1),
    "random": ("random", 1),
}
IN_KERNEL_TUNER = (
    "hone.kernel_tuner.Strategy",
    "bayes_opt",
    "genetic_algorithm",
    "diff_evo",
    "dual_annealing",
    "simulated_annealing",
    "pso",
    "greedy_ils",
    "hybrid_vndx",
    "adaptive_tabu_greywolf",
)

# For a seed, the least time within each budget.
Search = Callable[[int], list[float]]


def replay(path: Path, *flags: object) -> tuple[Any, float, int]:
    """The output, the processor seconds that it took, and the peak memory in bytes."""
    command = ["build/bin/hone", "kernel", "--replay", str(path), "--json", *map(str, flags)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout and process.stderr
        output, errors = process.stdout.read(), process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(errors.decode())
    return json.loads(output), usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024


def with_hone(path: Path, strategy: str, batch: int, seed: int) -> list[float]:
    """No strategy of hone knows its budget, so a shorter run is the start of a longer."""
    flags = ("--strategy", strategy, "--threads", batch, "--seed", seed, "--max-evaluations", max(BUDGETS))
    times = [each["seconds"] or float("inf") for each in replay(path, *flags)[0]["candidates"]]
    return [min(times[:budget]) for budget in BUDGETS]


def print_row(label: str, searches: list[Search], bests: list[float], seeds: int) -> None:
    shares = []
    for search, best in zip(searches, bests, strict=True):
        runs = [search(seed) for seed in range(seeds)]
        shares.append([statistics.mean(best / found for found in budget) for budget in zip(*runs, strict=True)])
    means = [f"**{statistics.mean(budget):.3f}**" for budget in zip(*shares, strict=True)]
    spaces = ["; ".join(f"{share:.2f}" for share in space) for space in shares]
    print("|", " | ".join([label, *means, *spaces]), "|", flush=True)


def print_warm_starts(paths: list[Path], spaces: list[Any], seeds: int) -> None:
    """For each pair of recordings of one kernel. The search that is started from has 100 evaluations."""
    budgets = (10, 25, 50, 100)
    print(f"\n| search of | started from | {' | '.join(map(str, budgets))} |\n" + "|---" * (2 + len(budgets)) + "|")
    for (path, space), (other, its_space) in permutations(zip(paths, spaces, strict=True), 2):
        if space["best"]["configuration"].keys() != its_space["best"]["configuration"].keys():
            continue
        for is_warm in False, True:
            shares = []
            for seed in range(seeds):
                with tempfile.TemporaryDirectory() as folder:
                    earlier = Path(folder, "earlier.json")
                    if is_warm:
                        replay(other, "--max-evaluations", 100, "--seed", seeds + seed, "--output", earlier)
                    flags = ("--start-from", earlier) * is_warm
                    found = replay(path, "--max-evaluations", max(budgets), "--seed", seed, *flags)[0]["candidates"]
                times = [each["seconds"] or float("inf") for each in found]
                shares.append([space["best"]["seconds"] / min(times[:budget]) for budget in budgets])
            means = [f"{statistics.mean(budget):.2f}" for budget in zip(*shares, strict=True)]
            print("|", " | ".join([name_of(path), name_of(other) if is_warm else "nothing", *means]), "|", flush=True)


def print_costs(paths: list[Path]) -> None:
    print("\n| space | a choice, up to 200 | a choice, up to 2,000 | peak memory |\n|---|---|---|---|")
    for path in paths:
        reading = replay(path, "--dry-run")[1]
        runs = [replay(path, "--strategy", "model", "--max-evaluations", count) for count in (200, 2000)]
        choices = [f"{(seconds - reading) / output['evaluations'] * 1e3:.1f} ms" for output, seconds, _ in runs]
        print("|", " | ".join([name_of(path), *choices, f"{runs[-1][2] / 1e6:.0f} MB"]), "|", flush=True)


def name_of(path: Path) -> str:
    return path.name.partition(".")[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the recordings, as .json or .json.gz")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--only", nargs="+", choices=["hone", "costs", "left-out", "warm", *IN_KERNEL_TUNER])
    arguments = parser.parse_args()
    wanted = arguments.only or ["hone", "costs", "left-out", "warm", *IN_KERNEL_TUNER]
    paths = sorted([*arguments.folder.glob("*.json"), *arguments.folder.glob("*.json.gz")])
    if not paths:
        sys.exit(f"{arguments.folder} holds no recording")
    if "costs" in wanted:  # First, as a child's peak memory is never below its parent's.
        print_costs(paths)

    if "left-out" in wanted:
        print(flush=True)
        subprocess.run(["build/bin/hone_fit_search", *paths], check=True)

    spaces = [replay(path, "--strategy", "exhaustive")[0] for path in paths]
    if "warm" in wanted:
        print_warm_starts(paths, spaces, arguments.seeds)
    bests = [space["best"]["seconds"] for space in spaces]
    columns = ["strategy", *map(str, BUDGETS), *map(name_of, paths)]
    print("\n|", " | ".join(columns), "|\n" + "|---" * len(columns) + "|")
    for label, settings in HONE.items() if "hone" in wanted else ():
        print_row(f"hone: {label}", [partial(with_hone, path, *settings) for path in paths], bests, arguments.seeds)
    import kernel_tuner_search  # Only now, as its memory would count towards the costs.

    simulations = [kernel_tuner_search.Simulation(space["candidates"]) for space in spaces]
    for strategy in IN_KERNEL_TUNER:
        if strategy in wanted:
            searches: list[Search] = [partial(each.search, strategy, BUDGETS) for each in simulations]
            print_row(f"Kernel Tuner: {strategy}", searches, bests, arguments.seeds)


if __name__ == "__main__":
    main()
