import json
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


class Hone:
    """Runs the command line, and checks its exit status."""

    root = ROOT
    program = str(ROOT / "build/bin/hone")

    def __call__(self, *arguments, status=0, stdin=""):
        done = subprocess.run(
            [self.program, *map(str, arguments)], input=stdin, capture_output=True, text=True, timeout=280
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def json(self, *arguments, **keywords):
        return json.loads(self(*arguments, "--json", **keywords).stdout)

    def refusal(self, *arguments, **keywords):
        done = self(*arguments, status=2, **keywords)
        assert done.stdout == ""
        return done.stderr


@pytest.fixture
def hone(tmp_path, monkeypatch):
    """Each test has a folder and a store of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HONE_DB", str(tmp_path / "plans.db"))
    return Hone()
