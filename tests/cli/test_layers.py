"""Includes point one way: down the table of docs/architecture.md."""

import re
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[2] / "src"
# What each folder may include, beside itself and all that those may.
BELOW = {
    "problem": [],
    "engine": ["problem"],
    "backends": ["engine"],
    "backends/cpu": ["backends"],
    "backends/onednn": ["backends"],
    "backends/gpu": ["backends"],
    "backends/opencl": ["backends/gpu"],
    "backends/cuda": ["backends/gpu"],
    "verify": ["engine"],
    "measure": ["verify"],
    "search": ["measure"],
    "store": ["measure"],
    "formats/listing": ["search"],
    "formats/table": ["problem"],
    "formats/lists": ["formats/listing", "formats/table"],
    "formats": ["formats/lists", "store"],
    "plan": ["search", "store", "backends/cpu", "backends/onednn", "backends/opencl", "backends/cuda"],
    "custom": ["plan", "formats"],
    "api": ["custom"],
}


def folder_of(path):
    return max((folder for folder in BELOW if str(path).startswith(folder + "/")), key=len)


def reach_of(folder):
    return {folder}.union(*map(reach_of, BELOW[folder]))


def includes():
    for file in SOURCES.rglob("*.[ch]*"):
        for included in re.findall(r'^#include "(\w+/[^"]+)"', file.read_text(), re.MULTILINE):
            if not included.startswith("hone/"):
                yield file.relative_to(SOURCES), included


def test_no_folder_includes_one_above_it():
    found = list(includes())
    assert len(found) > 500
    assert [(file, header) for file, header in found if folder_of(header) not in reach_of(folder_of(file))] == []


def test_only_the_context_names_a_back_end_to_the_planner():
    naming = {str(file) for file, header in includes() if folder_of(file) == "plan" and header.startswith("backends/")}
    assert naming == {"plan/context.cc"}
