"""Each page of the manual is followed as a reader would follow it, block by block, in a folder of its own."""

import os
import re
import shlex
import subprocess
import sys
from itertools import groupby
from pathlib import Path

import numpy as np
import onnx
import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)

# The checkout has been compiled already. So pip takes its wheel, and scripts/test, which CI runs itself, is left out.
PRELUDE = f"""
set -euxo pipefail
pip() {{ local wheel=({shlex.quote(str(ROOT))}/build/dist/*.whl); command pip "${{@/#.[/$wheel[}}"; }}
scripts/build() {{ PATH={shlex.quote(os.environ["PATH"])} {shlex.quote(str(ROOT))}/scripts/build; }}
scripts/test() {{ test -x {shlex.quote(str(ROOT))}/scripts/test; }}
"""


def blocks_of(page):
    return [(language, code) for language, code in BLOCK.findall(page.read_text()) if language != "text"]


def written(name, text):
    return f"cat > {name} <<'END_OF_BLOCK'\n{text}END_OF_BLOCK\n"


def commands_for(language, code):
    if language == "sh":
        return code
    if language == "python":
        return written("example.py", code) + "python example.py\n"
    if language == "cpp":  # It is the body of main(), after its includes.
        includes, _, body = code.partition("\n\n")
        program = f"#include <algorithm>\n#include <iostream>\n{includes}\nint main() {{\n{body}}}\n"
        flags = '-std=c++20 -I "$CHECKOUT/include" -Lbuild/lib -lhone -Wl,-rpath,"$PWD/build/lib"'
        return written("example.cc", program) + f"c++ example.cc {flags} -o example\n./example\n"
    assert language == "cmake", "a block that is no example has the language text"
    start = "cmake_minimum_required(VERSION 3.25)\nproject(example C)\nadd_executable(program examples/product.c)\n"
    build = "cmake -B example-build -DCMAKE_PREFIX_PATH=~/.local\ncmake --build example-build\nexample-build/program\n"
    return written("CMakeLists.txt", start + code) + build


def script_of(page):
    """Blocks of Python that follow each other are one program."""
    script = PRELUDE
    for language, run in groupby(blocks_of(page), key=lambda block: block[0]):
        codes = [code for _, code in run]
        script += "".join(
            commands_for(language, code) for code in (["".join(codes)] if language == "python" else codes)
        )
    # Under `set -e`, only the last command of a line with && could fail the script.
    return script.replace(" && ", "; ")


def save_model(path):
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 17]>
        main (float[batch, 3, 224, 224] image) => (float[batch, 10] logits) {
            sums = Conv <strides = [4, 4]> (image, filter)
            features = Relu(sums)
            pooled = GlobalAveragePool(features)
            flat = Flatten(pooled)
            logits = MatMul(flat, head)
        }
    """)
    for name, shape in ("filter", (32, 3, 4, 4)), ("head", (32, 10)):
        weights = np.random.default_rng(1).standard_normal(shape, np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    onnx.save(model, path)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks_of(page)], ids=lambda page: page.name)
def test_its_examples_run(page, tmp_path):
    for name in "build", "examples", "suites":
        (tmp_path / name).symlink_to(ROOT / name)
    save_model(tmp_path / "model.onnx")
    (tmp_path / "page.sh").write_text(script_of(page))
    environment = os.environ | {
        "CHECKOUT": str(ROOT),
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "HOME": str(tmp_path),
        "HONE_DB": str(tmp_path / "store.db"),
        "HONE_CUDA_PATH": str(ROOT / "build/mock_cuda"),
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
    }
    subprocess.check_call(["bash", "page.sh"], cwd=tmp_path, env=environment, timeout=900)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_its_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def test_the_pages_that_the_code_names_exist():
    folders = ["bench", "cmake", "examples", "frontends", "include", "python", "scripts", "src", "tests", "tools"]
    named = subprocess.check_output(["grep", "-rIoh", r"docs/[a-z-]*\.md", *folders], cwd=ROOT, text=True).split()
    assert {name for name in named if not (ROOT / name).exists()} == set()
