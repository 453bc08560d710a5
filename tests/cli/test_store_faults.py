"""A job goes on without its store, and a `hone db` command says why it cannot."""

import os
import re
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

TUNE = ("tune", "--threads", "1", "--sampling", "once", "--max-plans", "1")
COMMANDS = [("list",), ("export", "out.txt"), ("import", "empty.txt"), ("prune",)]


def expect_job_goes_on_and_commands_fail(hone, cause):
    warnings = hone(*TUNE, "gemm m=2 n=2 k=2", "gemm m=3 n=3 k=3").stderr
    assert warnings.count("warning") == 1
    assert cause in warnings
    Path("empty.txt").write_text("hone store 1\nend\n")
    for command in COMMANDS:
        done = subprocess.run([hone.program, "db", *command], capture_output=True, text=True)
        assert done.returncode != 0
        assert cause in done.stderr


@pytest.mark.parametrize("home", [None, "nonexistent"])
def test_no_home_folder(hone, monkeypatch, home):
    for variable in ("HONE_DB", "XDG_CACHE_HOME", "HOME"):
        monkeypatch.delenv(variable, raising=False)
    if home:
        monkeypatch.setenv("HOME", os.path.abspath(home))
    expect_job_goes_on_and_commands_fail(hone, "no home folder")
    assert not Path("nonexistent").exists()


def test_a_file_that_is_no_store(hone):
    Path("plans.db").write_text("A letter.\n")
    expect_job_goes_on_and_commands_fail(hone, "not a database")
    assert Path("plans.db").read_text() == "A letter.\n"


def interrupt_when_it_waits(job):
    """Sends Ctrl-C once the process has its handler and sleeps. Gives what it said."""

    def waits():
        status = Path(f"/proc/{job.pid}/status").read_text()
        return "State:\tS" in status and int(re.search(r"SigCgt:\t(\w+)", status)[1], 16) >> (signal.SIGINT - 1) & 1

    while job.poll() is None and not waits():
        time.sleep(0.005)
    job.send_signal(signal.SIGINT)
    assert job.wait(60) == 130
    return job.stderr.read()


@pytest.mark.parametrize("command", [*COMMANDS, ("missing", "gemm m=2 n=2 k=2")], ids=lambda command: command[0])
def test_ctrl_c_ends_a_command_that_waits_for_a_lock(hone, command):
    hone(*TUNE, "gemm m=2 n=2 k=2")
    Path("empty.txt").write_text("hone store 1\nend\n")
    Path("out.txt").write_text("An earlier export.")
    with closing(sqlite3.connect("plans.db", isolation_level=None)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        with subprocess.Popen([hone.program, "db", *command], stderr=subprocess.PIPE, text=True) as job:
            assert "locked" not in interrupt_when_it_waits(job)
    assert sorted(os.listdir()) == ["empty.txt", "out.txt", "plans.db"]
    assert Path("out.txt").read_text() == "An earlier export."


def test_ctrl_c_ends_an_import_that_waits_for_its_input(hone):
    with subprocess.Popen([hone.program, "db", "import", "-"], stdin=subprocess.PIPE, stderr=subprocess.PIPE) as job:
        interrupt_when_it_waits(job)
    assert os.listdir() == []


KILLED_WRITER = """
import os, sqlite3
store = sqlite3.connect("shipped.db")
store.execute("PRAGMA cache_size = 1")
store.execute("DELETE FROM results")
store.execute("INSERT INTO artefacts VALUES ('kind', 'key', zeroblob(200000))")
os._exit(0)
"""


def test_a_store_is_read_beside_a_killed_writers_journal(hone):
    hone(*TUNE, "gemm m=2 n=2 k=2", "--db", "shipped.db")
    before = hone("db", "export", "-", "--db", "shipped.db").stdout
    subprocess.run([sys.executable, "-c", KILLED_WRITER], check=True)
    Path("link.db").symlink_to("shipped.db")
    assert hone(*TUNE, "gemm m=2 n=2 k=2", "--mode", "frozen", "--base-db", "link.db").stderr == ""
    hone("db", "import", "shipped.db")
    assert hone("db", "export", "-").stdout == before
    assert Path("shipped.db-journal").exists()


def test_thirty_two_tuners_at_once(hone):
    tuners = [
        subprocess.Popen(
            [hone.program, *TUNE, f"gemm m={m} n=2 k=2"], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
        for m in range(1, 33)
    ]
    assert [(tuner.communicate()[1], tuner.returncode) for tuner in tuners] == [(b"", 0)] * 32
    assert len(hone.json("db", "list")["plans"]) == 32
