import re
import sqlite3
import subprocess
from pathlib import Path

import numpy as np
import pytest

SMALL, OTHER = "gemm m=8 n=8 k=8", "gemm m=4 n=16 k=8 alpha=2"


def exported(hone, *flags):
    return hone("db", "export", "-", *flags).stdout


def planned(hone, problem, *flags, mode="cached"):
    (plan,) = hone.json("tune", problem, "--mode", mode, *flags)["problems"]
    return plan["source"], plan["tag"]


def missing(hone, *arguments):
    done = subprocess.run([hone.program, "db", "missing", *arguments], capture_output=True, text=True)
    lines = done.stdout.splitlines()
    assert done.returncode == (3 if lines else 0), done.stderr
    assert (f"has not finished {len(lines)} of" in done.stderr) == bool(lines)
    return lines


@pytest.fixture
def shipped(hone):
    """SMALL, tuned into shipped.db and exported to shipped.txt. Gives its tag."""
    _, tag = planned(hone, SMALL, "--db", "shipped.db", mode="tune")
    hone("db", "export", "shipped.txt", "--db", "shipped.db")
    return tag


def edited(pattern, replacement):
    text, count = re.subn(pattern, replacement, Path("shipped.txt").read_text())
    assert count > 0
    Path("edited.txt").write_text(text)
    return "edited.txt"


def test_an_import_of_an_export_or_a_store_gives_the_same_plans(hone, shipped):
    text = Path("shipped.txt").read_text()
    assert hone.json("db", "import", "-", stdin=text) == {"problems": 1, "local_sizes": 0, "changed": 1}
    assert hone.json("db", "import", "shipped.db", "shipped.txt")["changed"] == 0
    assert exported(hone) == text
    assert hone.json("db", "list") == hone.json("db", "list", "--db", "shipped.db")
    assert planned(hone, SMALL, mode="tune") == ("stored", shipped)


def test_another_problem_only_adds_lines(hone, shipped):
    hone("tune", OTHER, "--db", "shipped.db")
    after = iter(exported(hone, "--db", "shipped.db").splitlines())
    assert all(line in after for line in Path("shipped.txt").read_text().splitlines())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_export_may_have_been_through_windows(hone, shipped, encoding):
    text = Path("shipped.txt").read_text()
    Path("saved.txt").write_text("# For release 2.\n" + text, encoding=encoding, newline="\r\n")
    hone("db", "import", "saved.txt")
    assert exported(hone) == text


@pytest.mark.parametrize(
    ("pattern", "replacement", "cause"),
    [
        (r"end\n$", "", "cut short"),
        ("hone store 1", "hone store 2", "line 1: expected 'hone store 1'"),
        ("hone store 1", "hello", "no store, no export"),
        (r"device=.*\n", "", "must come under one that starts with device="),
        (r"seconds=\S+", "seconds=-1", "seconds=-1: expected 0 or more"),
        (r" seconds=\S+", "", "seconds= is missing"),
        ("chosen=1", "chosen=1 colour=red", "colour=red"),
        ("tag=", "tag=x", "comes under engine="),
        ("version=", "version=%z", "hexadecimal"),
    ],
)
def test_a_damaged_export_changes_nothing(hone, shipped, pattern, replacement, cause):
    message = hone.refusal("db", "import", "shipped.txt", edited(pattern, replacement))
    assert "edited.txt" in message and cause in message
    assert hone.json("db", "list")["plans"] == []


def test_refuses_what_would_do_harm(hone, shipped):
    assert "the store itself" in hone.refusal("db", "export", "shipped.db", "--db", "shipped.db")
    sqlite3.connect("theirs.db").execute("CREATE TABLE theirs (x)")
    assert "another program's" in hone.refusal("db", "import", "theirs.db")
    assert "is empty" in hone("db", "import", "-").stderr
    assert "--keep=0" in hone.refusal("db", "prune", "--keep", 0)


@pytest.mark.parametrize("base", ["shipped.db", "shipped.txt"])
def test_a_base_answers_until_the_users_own_store_does(hone, shipped, base):
    before = Path(base).read_bytes()
    for mode in "frozen", "tune":
        assert planned(hone, SMALL, "--base-db", base, mode=mode) == ("stored", shipped)
    assert not Path("plans.db").exists()
    assert missing(hone, SMALL, OTHER, "--base-db", base) == [OTHER]
    hone("db", "import", edited(r"seconds=\S+", "seconds=7"))
    assert hone.json("tune", SMALL, "--base-db", base)["problems"][0]["seconds"] == 7
    assert planned(hone, SMALL, "--base-db", base, mode="retune")[0] == "tuned"
    assert Path(base).read_bytes() == before


@pytest.mark.parametrize(("pattern", "replacement"), [(r"version=\S+", "version=0"), (r" +searched=all\n", "")])
def test_a_stale_or_unfinished_entry_does_not_hide_the_base(hone, shipped, pattern, replacement):
    hone("db", "import", edited(pattern, replacement))
    assert missing(hone, SMALL) == [SMALL]
    assert planned(hone, SMALL, "--base-db", "shipped.db", mode="tune") == ("stored", shipped)


def test_a_base_that_is_absent_is_one_warning(hone):
    done = hone("tune", SMALL, OTHER, "--mode", "cached", "--base-db", "absent.db")
    assert done.stderr.count("absent.db") == 1 and done.stdout.count("heuristic") == 2
    assert not Path("absent.db").exists()


def test_cached_borrows_from_another_processor_and_frozen_does_not(hone, shipped, monkeypatch):
    hone("db", "import", edited(r"cpu: .*(, \S+, L2 )\d+", r"cpu: Another\g<1>1"))
    assert planned(hone, SMALL) == ("borrowed", shipped)
    assert planned(hone, SMALL, "--cache", "cold")[0] == "heuristic"
    assert planned(hone, SMALL, "--exclude", shipped)[1] != shipped
    assert "mode=frozen" in hone("tune", SMALL, "--mode", "frozen", status=1).stderr
    monkeypatch.setenv("HONE_LOG", "1")
    assert "borrowed from cpu: Another" in hone("tune", SMALL, "--mode", "cached").stderr
    assert planned(hone, SMALL, mode="tune")[0] == "tuned"


@pytest.mark.parametrize(("pattern", "replacement"), [(r", \S+, L2", ", sve, L2"), (r"version=\S+", "version=0")])
def test_nothing_is_borrowed_from_another_instruction_set_or_version(hone, shipped, pattern, replacement):
    assert planned(hone, SMALL, "--base-db", edited(pattern, replacement), "--threads", 61)[0] == "heuristic"


def test_a_plan_borrowed_from_fewer_threads_uses_more(hone):
    problem = "gemm m=256 n=256 k=256"
    hone("tune", problem, "--threads", 1, "--max-plans", 2)
    a = np.random.default_rng(0).integers(-4, 5, (256, 256)).astype(np.float32)
    np.save("a.npy", a)
    plan = hone.json("run", problem, "--threads", 4, "--in", "a=a.npy", "--in", "b=a.npy", "--out", "d=d.npy")
    assert plan["source"] == "borrowed" and "threads=1" not in plan["tag"]
    np.testing.assert_array_equal(np.load("d.npy"), a @ a)


def test_a_gpu_borrows_from_another_driver_but_no_other_model(hone):
    gpu = ["--device", "opencl"]
    _, tag = planned(hone, "gemm m=4 n=4 k=4", *gpu, "--max-plans", 1, "--db", "shipped.db", mode="tune")
    hone("db", "export", "shipped.txt", "--db", "shipped.db")
    assert planned(hone, "gemm m=4 n=4 k=4", *gpu, "--base-db", edited("driver ", "driver 0.")) == ("borrowed", tag)
    assert planned(hone, "gemm m=4 n=4 k=4", *gpu, "--base-db", edited("opencl: ", "opencl: X"))[0] == "heuristic"
    hone("db", "import", "shipped.txt", "edited.txt")
    assert exported(hone, "--fingerprint", "opencl: X") == Path("edited.txt").read_text()
    hone("db", "prune", "--other-devices")
    assert exported(hone) == Path("shipped.txt").read_text()


def test_prune_removes_what_is_stale_and_what_is_asked(hone, shipped):
    text = Path("shipped.txt").read_text()
    results = text.count(" tag=")
    assert hone.json("db", "prune")["removed"] == 0 and not Path("plans.db").exists()
    hone("db", "import", edited(r"version=\S+", "version=0"))
    assert hone.json("db", "prune")["removed"] == results
    hone("db", "import", "shipped.txt", edited("cpu: ", "cpu: Another "))
    assert hone.json("db", "prune", "--older-than", 1)["removed"] == 0
    assert hone.json("db", "prune", "--other-devices")["removed"] == results
    assert exported(hone) == text
    hone("db", "prune", "--keep", 1)
    assert exported(hone).count(" tag=") == text.count(" engine=") < results
    assert planned(hone, SMALL, mode="tune") == ("stored", shipped)
    with sqlite3.connect("plans.db") as store:
        store.execute("UPDATE results SET stored_at = stored_at - 2 * 86400")
    hone("db", "prune", "--older-than", 1)
    assert exported(hone) == "hone store 1\n\nend\n"


def test_shards_part_a_list_evenly_whatever_its_order(hone):
    lines = hone("list", hone.root / "suites/resnet50.txt", hone.root / "suites/vgg16.txt").stdout.splitlines()
    shards = [hone("list", "-", "--shard", f"{i}/3", stdin="\n".join(lines)).stdout.splitlines() for i in (1, 2, 3)]
    assert sorted(sum(shards, [])) == sorted(lines)
    assert hone("list", "-", "--shard", "2/3", stdin="\n".join(lines[::-1])).stdout.splitlines() == shards[1][::-1]
    large = "gemm m=2048 n=2048 k=2048"
    assert hone("list", SMALL, large, OTHER, "--shard", "1/2").stdout == large + "\n"
    for bad in "0/2", "3/2", "2", "a/b", "1/2/3":
        assert "from 1 to N" in hone.refusal("tune", SMALL, "--shard", bad)


def test_shards_tuned_apart_merge_into_the_whole(hone):
    problems = [SMALL, OTHER, OTHER.replace("alpha=2", "alpha=3")]
    counts = [len(hone.json("tune", *problems, "--shard", f"{i}/3", "--db", f"{i}.db")["problems"]) for i in (1, 2, 3)]
    assert sorted(counts) == [0, 1, 2]
    assert missing(hone, *problems) == [SMALL, OTHER]
    hone("db", "import", *Path().glob("?.db"))
    assert missing(hone, *problems) == []
