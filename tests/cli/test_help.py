"""`hone COMMAND --help` names the fields that the command's --json prints."""

import re

import pytest

GEMM = "gemm m=8 n=8 k=8"


@pytest.mark.parametrize(
    ("command", "arguments"),
    [
        ("tune", [GEMM, "--max-plans=1"]),
        ("find", [GEMM, "--max-plans=1"]),
        ("bench", [GEMM, "--mode=heuristic"]),
        ("check", [GEMM, "--max-plans=1"]),
        ("list", [GEMM]),
        ("devices", []),
        ("db list", []),
        ("db export", ["plans.txt"]),
        ("db prune", []),
    ],
)
def test_help_names_the_fields(hone, command, arguments):
    described = hone(*command.split(), "--help").stdout.partition("--json prints")[2]
    assert set(hone.json(*command.split(), *arguments)) <= set(re.findall(r"\w+", described))
