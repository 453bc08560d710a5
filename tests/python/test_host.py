"""What hone makes of the processor, the affinity and the limits that a process starts with."""

import json
import os
import platform
import resource
import subprocess
import sys

import pytest

from hone._command import PROGRAM
from hone.fleet._tuner import Tuner

CPUS = sorted(os.sched_getaffinity(0))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it emulates x86 processors")
@pytest.mark.parametrize(
    ("processor", "isa"),
    [("Haswell,-aes,-pclmulqdq", "avx2"), ("Haswell,-f16c", "sse4"), ("Nehalem", "sse4"), ("qemu64", "portable")],
)
def test_vector_kernels_need_no_instructions_for_cryptography(processor, isa):
    emulated = ["qemu-x86_64", "-cpu", processor, PROGRAM]
    devices = json.loads(subprocess.check_output([*emulated, "devices", "--device=cpu", "--json"]))["devices"]
    assert f", {isa}, " in devices[0]["fingerprint"]
    subprocess.check_call([*emulated, "check", "gemm m=8 n=32 k=16", "--max-plans=2"])


# It prints the CPUs of the calling thread and those of each thread that a context starts.
PINNED = """
import ctypes, os, sys
runtime = ctypes.CDLL(sys.argv[1])
runtime.GOMP_parallel(ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: None), None, 2, 0)
import hone
before = set(os.listdir("/proc/self/task"))
context = hone.Context(sys.argv[2])
print([sorted(os.sched_getaffinity(int(each))) for each in [0, *set(os.listdir("/proc/self/task")) - before]])
"""


def affinities(runtime, variables, options="", cpus=CPUS[:2]):
    command = ["taskset", "--cpu-list", ",".join(map(str, cpus)), sys.executable, "-c", PINNED, runtime, options]
    environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    return json.loads(subprocess.check_output(command, env=environment | variables))


@pytest.mark.skipif(len(CPUS) < 2, reason="it needs two CPUs")
@pytest.mark.parametrize(
    ("runtime", "variables"),
    [
        ("/usr/lib/{}-linux-gnu/libgomp.so.1", {"OMP_PROC_BIND": "true"}),
        ("/usr/lib/{}-linux-gnu/libgomp.so.1", {"OMP_PLACES": "threads"}),
        ("libomp.so.5", {"OMP_PROC_BIND": "spread", "OMP_PLACES": "threads"}),
        ("libomp.so.5", {"KMP_AFFINITY": "granularity=fine,compact"}),
    ],
)
def test_openmp_pins_the_caller_but_only_taskset_confines_hone(runtime, variables):
    """Under conda, NumPy loads a second runtime, which would abort the process if it were started."""
    runtime = runtime.format(platform.machine())
    for options in "", "threads=2":
        caller, *helpers = affinities(runtime, variables, options)
        assert len(caller) == 1 and helpers == [CPUS[:2]]
    assert affinities(runtime, variables, cpus=CPUS[1:2]) == [CPUS[1:2]]
    assert affinities(runtime, variables, "threads=2", CPUS[1:2]) == [CPUS[1:2]] * 2


@pytest.mark.skipif(len(CPUS) < 2, reason="it needs two CPUs")
@pytest.mark.parametrize(
    "start",
    [
        "print(json.dumps(_command.run_command('devices')))",
        "sys.argv[1:] = 'devices', '--json'; _command.main()",
        "print(_program.run('devices', '--json').decode())",
    ],
)
def test_the_command_line_does_not_inherit_the_core_of_a_pinned_thread(start):
    program = f"""
import ctypes, json, os, sys
ctypes.CDLL("/usr/lib/{platform.machine()}-linux-gnu/libgomp.so.1")
from hone import _command
from hone.fleet import _program
assert len(os.sched_getaffinity(0)) == 1
{start}
"""
    command = ["taskset", "--cpu-list", ",".join(map(str, CPUS[:2])), sys.executable, "-c", program]
    printed = subprocess.check_output(command, env=os.environ | {"OMP_PROC_BIND": "true", "OMP_NUM_THREADS": "2"})
    assert json.loads(printed)["devices"][0]["threads"] == 2


def test_a_fleet_tunes_for_a_nodes_cpus_whatever_ray_sets(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    tuner = Tuner("cpu", [], [])
    kind = tuner.identify()
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert tuner.identify() == kind
    tuner.close()


@pytest.mark.parametrize("limit", [resource.RLIMIT_AS, resource.RLIMIT_DATA])
def test_a_problem_beyond_a_resource_limit_is_refused_at_once(limit):
    done = subprocess.run(
        [PROGRAM, "check", "gemm m=20000 n=20000 k=1", "--threads=1"],
        preexec_fn=lambda: resource.setrlimit(limit, (10**9, 10**9)),
        capture_output=True,
        text=True,
    )
    assert done.returncode != 0 and "the device has 1 GB" in done.stderr
