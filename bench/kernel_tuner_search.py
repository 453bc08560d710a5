"""Kernel Tuner's strategies, with their default options, and hone's, in its simulation mode."""

import json
import random
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import kernel_tuner
import numpy as np
from kernel_tuner.searchspace import Searchspace

from hone.kernel_tuner import Strategy


class Simulation:
    """Takes a whole space, as the candidates of `hone kernel --json`."""

    def __init__(self, candidates: list[dict[str, Any]]) -> None:
        names = list(candidates[0]["configuration"])
        self.knobs = {name: sorted({each["configuration"][name] for each in candidates}) for name in names}
        self.points = {tuple(each["configuration"].values()) for each in candidates}
        entries = {
            ",".join(map(str, each["configuration"].values())): each["configuration"]
            | {"time": each["seconds"] * 1e3 if each["status"] == "ok" else "RuntimeFailedConfig"}
            for each in candidates
        }
        head = {"device_name": "recorded", "kernel_name": "kernel", "tune_params_keys": names}
        cache = head | {"tune_params": self.knobs, "objective": "time", "cache": entries}
        self.cache = json.dumps(cache)
        # Listing the space anew for each run would take far longer than searching it.
        self.space = Searchspace(None, None, None, from_cache=cache)

    def search(self, strategy: str, budgets: Sequence[int], seed: int) -> list[float]:
        """Each budget has a run of its own, since some strategies pace themselves by it."""
        return [self.least_time(strategy, budget, seed) for budget in budgets]

    def least_time(self, strategy: str, budget: int, seed: int) -> float:
        random.seed(seed)
        np.random.seed(seed)
        with (
            tempfile.TemporaryDirectory() as folder,
            warnings.catch_warnings(),
            mock.patch("kernel_tuner.interface.Searchspace", return_value=self.space),
        ):
            warnings.simplefilter("ignore")
            cache = Path(folder, "cache.json")
            cache.write_text(self.cache)
            results, _ = kernel_tuner.tune_kernel(
                "kernel",
                "__global__ void kernel() {}",
                1,
                [],
                self.knobs,
                restrictions=lambda knobs: tuple(knobs[name] for name in self.knobs) in self.points,
                cache=str(cache),
                simulation_mode=True,
                strategy=Strategy(seed) if strategy.startswith("hone") else strategy,
                strategy_options={"max_fevals": budget},
                quiet=True,
            )
        times = {tuple(each[name] for name in self.knobs): each.get("time") for each in results}
        tried = [time for point, time in times.items() if point in self.points][:budget]
        return min((time for time in tried if isinstance(time, float)), default=float("inf")) / 1e3
