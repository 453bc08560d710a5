"""Includes point one way, as docs/architecture.md describes."""

import os
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BACK_ENDS = [f"src/backends/{name}" for name in ("cpu", "onednn", "opencl", "cuda")]
# What each folder may include, beside itself and all that those may. A subfolder without a row belongs to its parent,
# so the operations' folders and the files at the top of src/ops may include each other.
BELOW = {
    "src/base": ["include"],
    "src/graph": ["src/base"],
    "src/ops": ["src/graph"],
    "src/engine": ["src/ops"],
    "src/backends": ["src/engine"],
    "src/backends/cpu/machine": ["src/backends"],
    "src/backends/cpu/microkernels": ["src/backends/cpu/machine"],
    "src/backends/cpu/pack": ["src/backends/cpu/microkernels"],
    "src/backends/cpu/engines": ["src/backends/cpu/pack"],
    "src/backends/cpu/primitives": ["src/backends/cpu/microkernels"],
    "src/backends/cpu": ["src/backends/cpu/engines", "src/backends/cpu/primitives"],
    "src/backends/onednn": ["src/backends"],
    "src/backends/gpu": ["src/backends"],
    "src/backends/opencl": ["src/backends/gpu"],
    "src/backends/cuda": ["src/backends/gpu"],
    "src/partition": ["src/engine"],
    "src/verify": ["src/engine"],
    "src/tune/measure": ["src/verify"],
    "src/tune/worker": ["src/tune/measure"],
    "src/tune/search": ["src/tune/measure"],
    "src/store": ["src/tune/measure"],
    "src/plan": ["src/partition", "src/tune/worker", "src/tune/search", "src/store", *BACK_ENDS],
    "src/api": ["src/plan"],
    "include": [],
    "frontends/onnx": ["src/plan"],
    "frontends/onnxruntime": ["frontends/onnx"],
    "tools/formats": ["src/tune/search", "src/store"],
    "tools/kernel_tuner": ["src/plan", "tools/formats"],
    "tools/fit": ["tools/kernel_tuner"],
    "tools/cli": ["tools/kernel_tuner", "frontends/onnx"],
}
# The readers of lists pass a model's types along, and the command line links the reader of models itself.
MODEL_TYPES = {"frontends/onnx/model.h", "frontends/onnx/terms.h"}


def folder_of(path):
    folders = [folder for folder in BELOW if path.startswith(folder + "/")]
    assert folders, f"{path} lies in no folder of BELOW"
    return max(folders, key=len)


def reach_of(folder):
    return {folder}.union(*map(reach_of, BELOW[folder]))


def may_include(file, header):
    if header in MODEL_TYPES and folder_of(file) == "tools/formats":
        return True
    return folder_of(header) in reach_of(folder_of(file))


def includes():
    """Each of the project's files with each that it includes, however the path is spelt, as paths from the root."""
    for top in ("include", "src", "frontends", "tools"):
        for file in (ROOT / top).rglob("*.[ch]*"):
            for name in re.findall(r'^\s*#\s*include\s*["<]([^">]+)[">]', file.read_text(), re.MULTILINE):
                places = [folder / name for folder in (file.parent, ROOT / "include", ROOT / "src", ROOT)]
                if header := next((place for place in places if place.is_file()), None):
                    yield os.path.relpath(file, ROOT), os.path.relpath(header, ROOT)


def test_no_folder_includes_one_above_it():
    found = list(includes())
    assert len(found) > 1000
    assert {folder_of(path) for pair in found for path in pair} == set(BELOW)
    assert [(file, header) for file, header in found if not may_include(file, header)] == []


@pytest.mark.parametrize("top, forbidden", [("src/", ("frontends/", "tools/")), ("frontends/", ("tools/",))])
def test_the_table_keeps_the_library_and_the_front_ends_free_of_what_is_built_on_them(top, forbidden):
    reached = set().union(*(reach_of(folder) for folder in BELOW if folder.startswith(top)))
    assert [folder for folder in reached if folder.startswith(forbidden)] == []


def test_only_the_context_names_a_back_end_to_the_planner():
    naming = {file for file, header in includes() if folder_of(file) == "src/plan" and "/backends/" in header}
    assert naming == {"src/plan/context.cc"}
