"""hone kernel --replay: searching Kernel Tuner's cache and T4 files."""

import gzip
import itertools
import json
import math
import os
import random
import statistics
import subprocess
from pathlib import Path

import pytest

KNOBS = {"tile": [1, 2, 4, 8, 16], "share": [0.5, 1.0], "order": ["by rows", "a,b"], "pad": [False, True]}
BEST = {"tile": 4, "share": 1.0, "order": "a,b", "pad": True}
CONFIGURATIONS = [dict(zip(KNOBS, values, strict=True)) for values in itertools.product(*KNOBS.values())]


def recorded(configuration):
    """Milliseconds, or Kernel Tuner's word for the failure."""
    failures = {1: "CompilationFailedConfig", 2: "RuntimeFailedConfig", 16: "InvalidConfig"}
    return failures.get(configuration["tile"], 2.0 + sum(configuration[name] != BEST[name] for name in KNOBS))


def cache():
    entries = {",".join(map(str, each.values())): each | {"time": recorded(each)} for each in CONFIGURATIONS}
    return {"device_name": "A card", "kernel_name": "sum", "tune_params_keys": list(KNOBS), "cache": entries}


def t4():
    words = {"CompilationFailedConfig": "compile", "RuntimeFailedConfig": "runtime", "InvalidConfig": "constraints"}
    results = [
        {
            "configuration": each,
            "invalidity": words.get(recorded(each), "correct"),
            "times": {},
            "measurements": [{"name": "energy", "value": 7}, {"name": "time", "value": recorded(each), "unit": ""}],
        }
        for each in CONFIGURATIONS
    ]
    return {"results": results, "metadata": {"timeunit": "miliseconds"}}


def saved(contents):
    if not isinstance(contents, str | bytes):
        contents = json.dumps(contents)
    Path("recording").write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return "recording"


def t4_of_runtimes():
    document = t4() | {"metadata": {"timeunit": "microseconds"}}
    for entry in document["results"]:
        time = entry.pop("measurements")[1]["value"]
        entry["times"]["runtimes"] = [] if isinstance(time, str) else [time * 500, time * 1500]
    return document


def t4_in_units_of_its_own(objectives):
    document = t4() | {"metadata": {}}
    for entry in document["results"]:
        if not isinstance(time := entry["measurements"].pop()["value"], str):
            overhead = {"name": "Overhead", "value": 1, "unit": "Microseconds"}
            entry["measurements"] += [overhead, overhead | {"name": "TotalDuration", "value": time * 1000}]
            entry |= {"objectives": objectives, "times": {"runtimes": [time * 1000]}}
    return document


def cache_with_error_keys():
    document = cache()
    for entry in document["cache"].values():
        if isinstance(entry["time"], str):
            entry["__error__"] = entry.pop("time")
    return document


FORMS = {
    "cache": cache,
    "cache, its entries first": lambda: json.dumps(cache(), sort_keys=True),
    "cache, never closed": lambda: json.dumps(cache())[:-2] + ",\n",
    "cache with __error__": cache_with_error_keys,
    "cache in UTF-16": lambda: json.dumps(cache()).encode("utf-16"),
    "T4": t4,
    "T4 of runtimes": t4_of_runtimes,
    "T4 with a time of another name": lambda: t4_in_units_of_its_own(["TotalDuration"]),
    "T4 of runtimes in the unit of its measurements": lambda: t4_in_units_of_its_own(["energy"]),
    "T4, gzipped": lambda: gzip.compress(json.dumps(t4()).encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_recorded_results(hone, form):
    found = hone.json("kernel", "--replay", saved(FORMS[form]()))
    assert found["best"] == {"configuration": BEST, "seconds": pytest.approx(0.002)}
    assert found["best"]["configuration"]["pad"] is True
    assert (found["strategy"], found["evaluations"], found["checked"]) == ("exhaustive", 32, False)
    statuses = {"CompilationFailedConfig": "build_failed", "RuntimeFailedConfig": "run_failed"}
    for each in found["candidates"]:
        time = recorded(each["configuration"])
        assert each["status"] == statuses.get(time, "ok")
        assert each["seconds"] == (None if time in statuses else pytest.approx(time / 1e3))
    assert not Path("plans.db").exists()


@pytest.mark.parametrize("strategy", ["random", "local", "model"])
def test_a_search_keeps_to_its_limit_and_its_seed(hone, strategy):
    def tried(seed):
        flags = ("--strategy", strategy, "--max-evaluations", 14, "--seed", seed, "--threads", 4)
        return [str(each["configuration"]) for each in hone.json("kernel", "--replay", path, *flags)["candidates"]]

    path = saved(cache())
    assert len(set(tried(1))) == 14
    assert tried(1) == tried(1) != tried(2)


def test_what_was_not_asked_for_has_no_say(hone):
    def search(document):
        found = hone.json("kernel", "--replay", saved(document), "--max-evaluations", 14)
        assert found["strategy"] == "model"
        return [each["configuration"] for each in found["candidates"]]

    document = cache()
    asked = search(document)
    for entry in document["cache"].values():
        if {name: entry[name] for name in KNOBS} not in asked and entry["time"] != "InvalidConfig":
            entry["time"] = 0.001
    assert search(document) == asked


def test_its_own_output_replays(hone):
    first = hone.json("kernel", "--replay", saved(cache()), "--output", "t4.json", "--header", "best.h")
    second = hone.json("kernel", "--replay", "-", stdin=Path("t4.json").read_text())
    assert (second["best"], second["evaluations"], second["device"]) == (first["best"], 32, "A card")
    assert "#define tile 4\n" in Path("best.h").read_text()


def test_a_replay_is_reported(hone):
    table = hone("kernel", "--replay", saved(cache()), "--report", "report.html", "--csv", "-").stdout
    assert len(table.splitlines()) == 1 + 32
    assert "hone kernel --replay recording" in Path("report.html").read_text()


def one_entry(**entry):
    return {"tune_params_keys": ["a"], "cache": {"1": entry}}


def results(*configurations, **entry):
    usual = {"invalidity": "correct", "times": {"runtimes": [1]}}
    return {"results": [{"configuration": each} | usual | entry for each in configurations]}


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ("", "the file is empty"),
        (json.dumps(cache())[:300], "this is not JSON"),
        (gzip.compress(json.dumps(cache()).encode())[:-20], "cut short"),
        ("[" * 100, "nested more than"),
        ({"ConfigurationSpace": {}}, "this is no recording"),
        ({"cache": {}}, "tune_params_keys: this is missing"),
        (one_entry(time=1), 'cache["1"].a: this is missing'),
        (one_entry(a=1), 'cache["1"].time: this is missing'),
        (one_entry(a=1, time=-1), "cannot be negative"),
        (one_entry(a=1, time="1,5"), 'cache["1"].time: expected one of'),
        (one_entry(a="1\n#error", time=1), "line break"),
        (one_entry(a=1, time="InvalidConfig"), "no configuration"),
        (results({"a": 1}, {"a": 2, "b": 1}), "results[1].configuration: it has more knobs"),
        (results({"a": 1}, {"b": 1}), "results[1].configuration.a: this is missing"),
        (results({"a": 1}, invalidity="fine"), "results[0].invalidity: expected one of"),
        (results({"a": 1}, times={}), "neither a measurement"),
        (results({"a": 1}) | {"metadata": {"timeunit": "hours"}}, "metadata.timeunit: expected one of"),
    ],
    ids=itertools.count(),
)
def test_a_faulty_recording_is_refused_with_its_place(hone, contents, cause):
    message = hone.refusal("kernel", "--replay", saved(contents))
    assert "recording: " in message and cause in message


def test_a_result_that_is_recorded_as_incorrect_cannot_win(hone):
    document = results({"a": 1}, {"a": 2})
    document["results"][0] |= {"correctness": 0, "times": {"runtimes": [0.5]}}
    assert hone.json("kernel", "--replay", saved(document))["best"]["configuration"] == {"a": 2}


def test_a_recorded_value_leaves_the_next_macro_alone(hone):
    hone("kernel", "--replay", saved(results({"a": "x\\ ", "b": 7})), "--header", "best.h")
    assert "#define b 7" in subprocess.check_output(["cc", "-E", "-dM", "best.h"], text=True).splitlines()


def test_wrong_uses_are_refused(hone):
    path = saved(cache())
    assert "--replay" in hone.refusal("kernel")
    assert "at most 1" in hone.refusal("kernel", "--replay", path, "--replay", path).lower()
    assert "excludes" in hone.refusal("kernel", "spec.json", "--replay", path)
    assert "is an input" in hone.refusal("kernel", "--replay", path, "--output", path)
    assert "no candidate worked" in hone("kernel", "--replay", saved(one_entry(a=1, time=1e20)), status=1).stderr


@pytest.mark.skipif("HONE_TUNING" not in os.environ, reason="$HONE_TUNING is not set")
@pytest.mark.parametrize(
    ("name", "size"), [("convolution_A100", 4362), ("convolution_MI250X_T4", 4362), ("gemm_RTX_3090", 17956)]
)
def test_real_recordings_are_read_whole(hone, name, size):
    path = Path(os.environ["HONE_TUNING"], f"spaces/{name}.json.gz")
    assert hone.json("kernel", "--replay", path, "--dry-run")["space"]["size"] == size


def made_up_times(seed):
    """Milliseconds by configuration. Knobs have a best value or arbitrary ones, some pairs interact, and a tenth fails.

    No constant of the search was chosen on these spaces, and none may be.
    """
    draw = random.Random(seed)
    counts = [8, 6, 5, 4, 3]
    draw.shuffle(counts)

    def effects(count):
        best, weight = draw.randrange(count), draw.uniform(0.3, 1.5)
        is_ordered = draw.random() < 0.6
        return [weight * (abs(i - best) / count if is_ordered else draw.random()) for i in range(count)]

    alone = [effects(count) for count in counts]
    pairs = [(*draw.sample(range(len(counts)), 2), [draw.gauss(0, 0.15) for _ in range(64)]) for _ in range(3)]

    def time(point):
        joint = sum(table[point[one] * 8 + point[other]] for one, other, table in pairs)
        return math.exp(sum(map(list.__getitem__, alone, point)) + joint + draw.gauss(0, 0.02))

    points = itertools.product(*map(range, counts))
    return {point: time(point) if draw.random() > 0.1 else "RuntimeFailedConfig" for point in points}


def test_the_model_beats_random_search_on_spaces_that_it_has_not_seen(hone):
    shares = {"model": [], "random": []}
    for seed in range(12):
        times = made_up_times(seed)
        entries = {str(point): dict(zip("abcde", point, strict=True), time=time) for point, time in times.items()}
        path = saved({"tune_params_keys": list("abcde"), "cache": entries})
        best = min(time for time in times.values() if not isinstance(time, str)) / 1e3
        for strategy, found in shares.items():
            flags = ("--strategy", strategy, "--max-evaluations", 60, "--seed", seed)
            found.append(best / hone.json("kernel", "--replay", path, *flags)["best"]["seconds"])
    # A search that learns nothing wins ten of twelve by chance in one try of fifty.
    assert sum(ours > theirs for ours, theirs in zip(shares["model"], shares["random"], strict=True)) >= 10, shares
    assert 1 - statistics.mean(shares["model"]) < (1 - statistics.mean(shares["random"])) / 2, shares
