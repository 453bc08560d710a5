"""These run on real Ray clusters, which are local and listen on loopback alone."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import onnx
import pytest
import ray
from ray.cluster_utils import Cluster

import hone
from hone import fleet
from hone._command import run_command
from hone.fleet._cluster import loopback_only
from hone.fleet._program import run

PROBLEMS = [f"gemm m={m} n=8 k=8" for m in range(2, 12)]


@pytest.fixture
def ray_folder(monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # The paths of sockets must be short.
        monkeypatch.setenv("RAY_TMPDIR", folder)
        monkeypatch.setenv("HOME", folder)  # Ray keeps a token there.
        monkeypatch.delenv("RAY_ADDRESS", raising=False)
        yield folder


@pytest.fixture
def cluster(ray_folder):
    """A head that offers nothing, to which tests add nodes."""
    quick = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500, "health_check_failure_threshold": 3}
    with loopback_only():
        started = Cluster(enable_token_auth=False)
        try:
            started.add_node(num_cpus=0, include_dashboard=False, no_monitor=True, _system_config=quick)
            assert started.address.startswith("127.0.0.1:")
            yield started
        finally:
            started.shutdown()


def lose(cluster, node):
    """As a machine is lost: with its workers, which would outlive their raylet for a moment and go on answering."""
    raylet = node.all_processes["raylet"][0].process.pid
    children = subprocess.check_output(["pgrep", "--parent", str(raylet)], text=True).split()
    cluster.remove_node(node, allow_graceful=False)
    for child in children:
        with suppress(ProcessLookupError):
            os.kill(int(child), signal.SIGKILL)


def stored(db):
    return sorted((plan["device"], plan["problem"]) for plan in run_command("db", "list", f"--db={db}")["plans"])


def candidates(db):
    return run("db", "export", "-", f"--db={db}").count(b" tag=")


def tunings():
    """The devices on which `hone tune` now runs for a fleet."""
    devices = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            words = path.read_text().split("\0")
            if words[1:2] == ["tune"] and any("hone-fleet-" in word for word in words):
                devices += [word for word in words if word.startswith("--device=")]
    return devices


def test_the_work_of_a_lost_node_is_done_elsewhere_and_only_once(cluster, tmp_path):
    doomed, _ = cluster.add_node(num_cpus=1), cluster.add_node(num_cpus=1)
    db, killed_at = tmp_path / "plans.db", []

    def kill_midway(state):
        # One node has just answered, so a tuning that runs is the other's. And results are stored as they come.
        if not killed_at and state.done >= 4 and tunings() and stored(db):
            killed_at.append(state.done)
            lose(cluster, doomed)

    problems = [f"gemm m={m} n=8 k=8" for m in range(2, 26)]
    (first,) = fleet.tune(problems, address=cluster.address, db=db, devices=["cpu"], progress=kill_midway)
    assert killed_at[0] < len(problems)
    assert (first.devices, first.tuned, first.stored, first.complete) == (2, len(problems), 0, True)
    assert first.repeated >= 1
    assert stored(db) == sorted((first.fingerprint, problem) for problem in problems)

    (second,) = fleet.tune([*problems, "gemm m=1 n=8 k=8"], address=cluster.address, db=db, devices=["cpu"])
    assert (second.devices, second.tuned, second.stored) == (1, 1, len(problems))
    plan = hone.Plan(problems[0], hone.Context(db=db), mode="frozen")
    assert plan.source == "stored"


def test_each_kind_gets_every_problem_and_a_node_runs_one_back_end_at_a_time(cluster, tmp_path):
    cluster.add_node(num_cpus=1)
    seen, over = set(), threading.Event()

    def watch():
        while not over.wait(0.02):
            seen.add(frozenset(tunings()))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        kinds = fleet.tune(PROBLEMS[:2], address=cluster.address, db=tmp_path / "plans.db", max_plans=1, lws="none")
    finally:
        over.set()
        watcher.join()
    assert [kind.fingerprint.partition(":")[0] for kind in kinds] == ["cpu", "opencl"]
    assert stored(tmp_path / "plans.db") == [(kind.fingerprint, problem) for kind in kinds for problem in PROBLEMS[:2]]
    assert max(map(len, seen)) == 1

    # A search that was cut short goes on, and a kind that cannot do the work does not hold up the other.
    before = candidates(tmp_path / "plans.db")
    options = {"engines": "im2col,gemm", "max_plans": 1, "lws": "none"}
    cpu, opencl = fleet.tune(PROBLEMS[:1], address=cluster.address, db=tmp_path / "plans.db", **options)
    assert "no engine 'im2col'" in cpu.error
    assert (opencl.tuned, opencl.complete) == (1, True)
    assert candidates(tmp_path / "plans.db") == before + 1


def test_losing_the_last_node_of_a_kind_keeps_what_was_done(cluster, tmp_path):
    node = cluster.add_node(num_cpus=1)

    def kill(state):
        if state.done == 2:
            lose(cluster, node)

    (outcome,) = fleet.tune(PROBLEMS, address=cluster.address, db=tmp_path / "plans.db", devices="cpu", progress=kill)
    assert outcome.error == "every device of this kind was lost"
    assert outcome.tuned == len(stored(tmp_path / "plans.db")) == 2


def hone_fleet(*arguments, status, stdin=""):
    command = [Path(sys.executable).with_name("hone-fleet"), *arguments]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=280)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def test_the_command_starts_a_local_ray_and_reports_what_failed(ray_folder, tmp_path):
    too_large = "gemm m=1000000 n=1000000 k=8"
    flags = ["--db", tmp_path / "plans.db", "--devices", "cpu", "--threads", "1", "--set", "act=relu", "--json"]
    (kind,) = json.loads(hone_fleet("-", too_large, *flags, stdin=PROBLEMS[0], status=1).stdout)["kinds"]
    assert (kind["threads"], kind["tuned"]) == (1, 1)
    assert "too large" in kind["failed"][too_large + " act=relu"]
    assert stored(tmp_path / "plans.db") == [(kind["fingerprint"], PROBLEMS[0] + " act=relu")]
    # Ray's API server, which would ask the clouds' metadata addresses, never ran.
    logs = {path.name for path in Path(ray_folder).glob("ray/session_latest/logs/*")}
    assert "raylet.out" in logs and "dashboard.log" not in logs


def test_the_command_takes_what_hone_tune_takes_of_a_model(ray_folder, tmp_path):
    model, db = tmp_path / "model.onnx", tmp_path / "plans.db"
    text = '<ir_version: 10, opset_import: ["": 23]> main (float[1, 2, 4, 8] x) => (y) { y = Attention(x, x, x) }'
    onnx.save(onnx.parser.parse_model(text), model)
    hone_fleet(model, "--db", db, "--devices", "cpu", status=0)
    assert [problem.split()[0] for _, problem in stored(db)] == ["attention"]


def test_bad_input_is_refused_before_ray_starts(ray_folder, tmp_path):
    db = tmp_path / "plans.db"
    assert "m=x" in hone_fleet("gemm m=x n=1 k=1", "--db", db, status=2).stderr
    for options, cause in [
        ({"budget": "soon"}, "budget=soon"),
        ({"mode": "frozen"}, "tune or retune"),
        ({"tag": "gemm"}, "tag: a fleet takes only"),
        ({"devices": ["tpu"]}, "devices=tpu"),
        ({"db": tmp_path}, "cannot be written"),
        ({"db": "none"}, "need a store"),
    ]:
        with pytest.raises(hone.InvalidError, match=cause):
            fleet.tune(PROBLEMS, **{"db": db, **options})
    assert not ray.is_initialized() and os.listdir(ray_folder) == []
