"""scripts/gpu-check, with the stand-ins for NVIDIA's libraries in place of a GPU."""

import io
import math
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
MOCK = ROOT / "build/mock_cuda"
sys.path.append(str(ROOT / "bench"))

from gpu_check import bundle, correctness, libraries, speed  # noqa: E402
from gpu_check.runner import Runner  # noqa: E402

needs_stand_ins = pytest.mark.skipif(not MOCK.exists(), reason="the build has no CUDA")


@pytest.fixture
def runner(tmp_path):
    variables = {"HONE_OPTIONS": f'cuda_libraries="{MOCK}"', "HONE_DB": str(tmp_path / "plans.db")}
    return Runner(ROOT / "build", os.environ | variables, io.StringIO(), deadline=time.monotonic() + 100)


def table_of(runner):
    """The cells of the report's last table."""
    lines = runner.report.getvalue().rsplit("| --- |\n", 1)[1].strip().splitlines()
    return [line.strip("| ").split(" | ") for line in lines]


def gpu_check(*arguments, status=0):
    command = [ROOT / "scripts/gpu-check", "--programs", ROOT / "build", *arguments]
    environment = os.environ | {"HONE_OPTIONS": f'cuda_libraries="{MOCK}"'}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=280)
    assert done.returncode == status, done.stdout + done.stderr
    return done


@needs_stand_ins
def test_it_runs_the_chosen_checks_and_prints_its_report(tmp_path):
    report = tmp_path / "report.md"
    done = gpu_check(report, "--sections=conformance,devices", "--only=On/GpuGraphs.Refuse*/CudaGpu")
    assert done.stdout == report.read_text()
    assert done.stdout.index("## devices") < done.stdout.index("## conformance") < done.stdout.index("1 of 1 passed")
    assert "## speed" not in done.stdout


def test_a_slip_in_a_sections_name_is_refused():
    assert "'sped' is none of devices" in gpu_check("--sections=sped", status=2).stderr


def test_a_time_limit_loses_no_earlier_result_and_a_test_that_finds_no_gpu_fails(runner):
    def check(title, script):
        return correctness.Check(title, ["sh", "-c", script], correctness.TEST_PASSED)

    runner.deadline = time.monotonic() + 2
    scripts = {
        "quick": "echo '[  PASSED  ] 1 test.'",
        "idle": "echo 'there is no GPU'; echo '[  SKIPPED ] 1 test.'",
        "unfit": "echo 'only Hopper has wgmma'; echo '[  SKIPPED ] 1 test.'",
        "slow": "echo so far; sleep 100",
    }
    correctness.run_checks(runner, [check(*each) for each in scripts.items()])
    assert sorted(runner.failures) == ["idle (it skipped its work)", "slow (stopped at the time limit)"]
    assert "s: quick" in runner.report.getvalue() and "so far" in runner.report.getvalue()


@needs_stand_ins
def test_the_three_comparisons_share_one_tuning(runner):
    runner.budget, runner.environment["HONE_OPTIONS"] = 80, runner.environment["HONE_OPTIONS"] + " max_plans=1"
    speed.on_gpu(runner, [speed.Workload("tiny", "cublaslt", (("gemm m=8 n=8 k=8 name=one count=7",),))])
    assert not runner.failures
    assert [(cells[0][:3], *cells[4:7]) for cells in table_of(runner)] == [
        ("(a)", "0", "0.97", "1"),
        ("(b)", "0", "1.05", "1.2"),
        ("(c)", "0", "0.6", "1"),
    ]


def test_the_lists_have_all_their_layers_at_batch_64(runner):
    resnet, bert, large_bert, depthwise = (speed.layers_of(runner, each) for each in speed.workloads_in("tf32"))
    assert [len(each) for each in (resnet, bert, large_bert, depthwise)] == [24, 6, 6, 10]
    assert all("n=64 " in layer and "dtype=tf32" in layer for layer in resnet + depthwise)
    assert all(("m=8192 " in layer) != ("batch=768 " in layer) for layer in large_bert)
    assert sorted(sum(speed.shards_of(resnet), [])) == sorted(resnet)


def test_a_verdict_is_of_the_geometric_mean_of_all_the_layers(runner):
    def row(name, ratio, source="stored"):
        fields = dict(name=name, tag="own", seconds=1, against_seconds=ratio, source="stored", against_source=source)
        return speed.Row(fields)

    dense, depthwise = speed.Workload("dense", "", ()), speed.Workload("depthwise", "", (), is_depthwise=True)
    measured = speed.GpuSpeed(runner, [])
    measured.layers = {dense: ["a", "b"], depthwise: ["a", "b"]}
    tuned, own = speed.AFTER_TUNING
    measured.rows[tuned, dense] = [row("a", 9)]
    measured.rows[own, dense] = measured.rows[own, depthwise] = [row("a", 2), row("b", 0.25, "heuristic")]
    runner.say(measured.summary())
    assert [cells[2:] for cells in table_of(runner)] == [
        ["9.00", "9.00 (a)", "0", "1.05", "1.2", "only 1 of 2 layers"],
        [f"{math.sqrt(0.5):.2f}", "0.25 (b)", "1", "0.6", "1", "floor met"],
        [f"{math.sqrt(0.5):.2f}", "0.25 (b)", "1", "1", "1.5", "MISSED"],
    ]


def test_the_vendors_best_is_never_slower_than_its_first_choice():
    def rows(*ratios):
        return [speed.Row(dict(name=i, tag="own", seconds=2, against_seconds=2 * x)) for i, x in enumerate(ratios)]

    assert [row.ratio for row in speed.at_its_best(rows(3, 0.5, 4), rows(1, 2))] == [1, 0.5, 4]


def test_it_finds_the_libraries_of_nvidias_wheels(tmp_path):
    for name in (
        "cudnn/lib/libcudnn.so.9",
        "cu13/lib/libcublasLt.so.13",
        "cu13/lib/libnvrtc.so.13",
        "nccl/lib/libnccl.so.2",
    ):
        (tmp_path / "nvidia" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "nvidia" / name).touch()
    assert libraries.pip_folders(["/absent", str(tmp_path)]) == [
        f"{tmp_path}/nvidia/{n}/lib" for n in ("cudnn", "cu13")
    ]


def test_a_stale_bundle_is_packed_again_only_beside_a_build_tree_and_a_large_one_is_refused(tmp_path, monkeypatch):
    folder, builds = tmp_path / "build/gpu-check", []
    for name, path in dict(ROOT=tmp_path, FOLDER=folder, ARCHIVE=folder / "a.tar.gz", STAMP=folder / "stamp").items():
        monkeypatch.setattr(bundle, name, path)
    monkeypatch.setattr(bundle, "build", lambda: builds.append(1) or [Path("bin/hone")])
    (tmp_path / "build/bin").mkdir(parents=True)
    (tmp_path / "build/bin/hone").symlink_to("/bin/true")
    (tmp_path / "CMakeLists.txt").write_text("first")
    assert bundle.refresh() and bundle.refresh() and len(builds) == 1
    subprocess.run(bundle.unpack(tmp_path / "unpacked") / "bin/hone", check=True)
    (tmp_path / "CMakeLists.txt").write_text("second")
    assert not bundle.refresh()
    (tmp_path / "build/CMakeCache.txt").touch()
    assert bundle.refresh() and len(builds) == 2
    with (tmp_path / "large").open("wb") as file:
        file.truncate(bundle.MOST_BYTES)
    with pytest.raises(bundle.BundleError, match="60 MB is the most"):
        bundle.pack()
