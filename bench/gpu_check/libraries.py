"""Shows the programs where this machine keeps NVIDIA's libraries and OpenCL."""

import ctypes
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from gpu_check.bundle import OPENCL_LOADER

NVIDIAS_OPENCL = "libnvidia-opencl.so.1"


def pip_folders(sites: Iterable[str]) -> list[str]:
    """Where NVIDIA's wheels, such as those that come with PyTorch, have cuDNN, cuBLASLt and NVRTC."""
    patterns = [f"nvidia/*/lib/lib{stem}.so.*" for stem in ("cudnn", "cublasLt", "nvrtc")]
    found = (path for site in sites for pattern in patterns for path in sorted(Path(site).glob(pattern)))
    return list(dict.fromkeys(str(path.parent.resolve()) for path in found))


def loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def environment_for(programs: Path, scratch: Path) -> dict[str, str]:
    environment = dict(os.environ)

    def append(variable: str, *folders: str | Path) -> None:
        environment[variable] = ":".join(filter(None, [environment.get(variable), *map(str, folders)]))

    append("PATH", "/usr/local/cuda/bin")
    append("LD_LIBRARY_PATH", programs / "lib", *([] if loads(OPENCL_LOADER) else [programs / "spare"]))
    append("HONE_CUDA_PATH", *pip_folders(sys.path))
    # A container is often given the driver's OpenCL without the file that tells the loader of it.
    is_known = "OCL_ICD_VENDORS" in environment or any(Path("/etc/OpenCL/vendors").glob("*nvidia*.icd"))
    if not is_known and loads(NVIDIAS_OPENCL):
        (scratch / "nvidia.icd").write_text(NVIDIAS_OPENCL + "\n")
        environment["OCL_ICD_VENDORS"] = f"{scratch}/"
    return environment
