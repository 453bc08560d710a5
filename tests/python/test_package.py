import json
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

import hone

PACKAGE = Path(hone._core.__file__).parent
ROOT = Path(__file__).resolve().parents[2]


def test_the_command_is_installed():
    command = Path(sys.executable).with_name("hone")
    listed = subprocess.check_output([command, "list", "gemm k=3 n=2 m=1", "--json"])
    assert json.loads(listed)["problems"][0]["problem"] == "gemm m=1 n=2 k=3"
    assert subprocess.run([sys.executable, "-m", "hone", "list", "gemm"], capture_output=True).returncode == 2
    assert metadata.version("hone") == hone.__version__
    assert (PACKAGE / "py.typed").exists()
    assert "manylinux" in metadata.distribution("hone").read_text("WHEEL")


@pytest.mark.parametrize("binary", [hone._core.__file__, "bin/hone", "lib/hone-worker", "lib/libhone_onnxruntime.so"])
def test_the_package_carries_all_but_the_languages_libraries(binary):
    needed = dict(re.findall(r"(\S+) => (\S+)", subprocess.check_output(["ldd", PACKAGE / binary], text=True)))
    outside = {name.partition(".")[0] for name, path in needed.items() if not path.startswith(str(PACKAGE))}
    assert outside <= {"libc", "libm", "libdl", "librt", "libpthread", "libgcc_s", "libstdc++"}
    assert len(needed) > len(outside)


def test_importing_it_leaves_pytorch_alone():
    subprocess.check_call([sys.executable, "-c", "import hone, sys; assert 'torch' not in sys.modules"])


@pytest.mark.parametrize("first", ["from hone import *", "import hone._command", "import hone; hone.__version__"])
def test_each_way_into_the_package_routes_warnings_and_finds_every_name(first):
    check = "assert 'hone._log' in sys.modules; assert {'conv', 'Error'} <= set(dir(hone)); assert hone.Plan"
    subprocess.check_call([sys.executable, "-c", f"{first}; import sys, hone; {check}; assert not hasattr(hone, 'x')"])


def test_a_missing_dependency_is_named_with_its_command(tmp_path):
    hidden = [f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY"]
    done = subprocess.run(["cmake", "-S", ROOT, "-B", tmp_path, "-DSKBUILD=2", *hidden], capture_output=True, text=True)
    assert done.returncode != 0 and "sudo apt-get install libhwy-dev libcpuinfo-dev" in done.stderr
