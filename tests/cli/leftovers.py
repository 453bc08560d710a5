"""A fixture for tests that end a tuner or its worker."""

from pathlib import Path

import pytest


@pytest.fixture
def leftovers(tmp_path, monkeypatch):
    """Lists the processes and the temporary files that the tuners of this test have left."""
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))

    def is_ours(process):
        try:
            return f"TMPDIR={scratch}".encode() in (process / "environ").read_bytes()
        except OSError:
            return False

    return lambda: [*filter(is_ours, Path("/proc").glob("[0-9]*")), *filter(Path.is_dir, scratch.iterdir())]
