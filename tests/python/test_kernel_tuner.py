"""hone's search inside the real Kernel Tuner."""

import itertools
import json

import kernel_tuner
import numpy as np
import pytest

import hone
from hone.kernel_tuner import Strategy

KNOBS = {"block_size_x": [8, 16, 32, 64, 128, 256], "tile": list(range(1, 13)), "kind": ["a", "b"], "pad": [0, 1, 2]}
BEST = {"block_size_x": 64, "tile": 4, "kind": "b", "pad": 1}


def milliseconds(block_size_x, tile, kind, pad):
    return 1 + abs(np.log2(block_size_x) - 6) + abs(tile - 4) / 4 + (kind == "a") + abs(pad - 1) / 2


@pytest.fixture
def simulate(tmp_path):
    cache = {}
    for values in itertools.product(*KNOBS.values()):
        entry = dict(zip(KNOBS, values, strict=True))
        entry["time"] = "RuntimeFailedConfig" if entry["tile"] % 5 == 0 else milliseconds(**entry)
        cache[",".join(map(str, values))] = entry | {"compile_time": 1e3, "verification_time": 0, "benchmark_time": 0}
    head = {"device_name": "made up", "kernel_name": "k", "tune_params_keys": list(KNOBS), "tune_params": KNOBS}
    (path := tmp_path / "cache.json").write_text(json.dumps(head | {"objective": "time", "cache": cache}))

    def search(options, seed=0, **more):
        more |= {"cache": str(path), "simulation_mode": True, "quiet": True, "strategy_options": options}
        source = "__global__ void k(int n) {}"
        results, summary = kernel_tuner.tune_kernel(
            "k", source, 1, [np.int32(1)], KNOBS, strategy=Strategy(seed), **more
        )
        return [tuple(each[knob] for knob in KNOBS) for each in results], {k: summary["best_config"][k] for k in KNOBS}

    return search


def test_it_finds_the_best_within_the_budget_and_repeats_itself(simulate):
    tried, best = simulate({"max_fevals": 50})
    assert len(tried) == len(set(tried)) == 50 and best == BEST
    assert tried == simulate({"max_fevals": 50})[0] != simulate({"max_fevals": 50}, seed=1)[0]
    assert len(simulate({"time_limit": 9.9})[0]) <= 10


def test_it_keeps_the_restrictions_and_reaches_every_configuration(simulate):
    tried, best = simulate(None, restrictions=["block_size_x * tile <= 40", "pad != 1"])
    admitted = {each for each in itertools.product(*KNOBS.values()) if each[0] * each[1] <= 40 and each[3] != 1}
    assert sorted(tried) == sorted(admitted)
    assert best["block_size_x"] == 32


def test_it_follows_the_objective(simulate):
    metrics = {"slowness": lambda result: result["time"]}
    best = simulate({"max_fevals": 50}, metrics=metrics, objective="slowness", objective_higher_is_better=True)[1]
    assert (best["block_size_x"], best["tile"], best["kind"]) == (8, 12, "a")


def test_it_starts_where_it_is_told_to_and_names_what_it_cannot_do(simulate):
    assert simulate({"max_fevals": 2, "x0": [16, 7, "a", 2]})[0][0] == (16, 7, "a", 2)
    for options, more, cause in [
        ({"x0": [16, 7, "a", 3]}, {}, "x0="),
        ({"popsize": 3}, {}, "popsize"),
        ({}, {"objectives": {"time": False, "tile": True}}, "objectives"),
    ]:
        with pytest.raises(hone.InvalidError, match=cause):
            simulate(options, **more)


def test_it_tunes_an_opencl_kernel():
    source = """
        #if tile == 3
        #error "too many resources requested: uses too much shared data"
        #endif
        __kernel void twice(__global float* y, __global const float* x) {
          for (int i = 0; i < tile; ++i) y[get_global_id(0) * tile + i] = 2 * x[get_global_id(0) * tile + i];
        }
    """
    x = np.arange(4096, dtype=np.float32)
    results, summary = kernel_tuner.tune_kernel(
        "twice",
        source,
        len(x),
        [np.zeros_like(x), x],
        {"block_size_x": [16, 64], "tile": [1, 2, 3]},
        grid_div_x=["block_size_x", "tile"],
        answer=[2 * x, None],
        lang="OpenCL",
        strategy=hone.kernel_tuner.Strategy(),
        quiet=True,
    )
    assert sorted(each["tile"] for each in results if "__error__" in each) == [3, 3]
    assert len(results) == 6 and summary["best_config"]["time"] > 0
