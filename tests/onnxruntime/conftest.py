import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))  # Its models and cases serve here too.


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Each test has a folder and a store of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HONE_DB", str(tmp_path / "plans.db"))


@pytest.fixture
def log(monkeypatch, capfd):
    """Gives what hone has logged since the last call."""
    monkeypatch.setenv("HONE_LOG", "1")
    return lambda: capfd.readouterr().err
