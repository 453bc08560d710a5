"""NVIDIA's libraries as pip installs them, in folders that the loader does not know."""

import os
import sys

# Those of CUDA 13 share one folder, and those of CUDA 12 have one each.
_PACKAGES = ("cudnn", "cu13", "cublas", "cuda_nvrtc")


def add_to_search_path() -> None:
    """Through the environment they also reach hone's workers and its command line."""
    known = [folder for folder in os.environ.get("HONE_CUDA_PATH", "").split(":") if folder]
    places = (os.path.abspath(f"{place or '.'}/nvidia/{name}/lib") for place in sys.path for name in _PACKAGES)
    if found := [folder for folder in places if os.path.isdir(folder)]:
        os.environ["HONE_CUDA_PATH"] = ":".join(dict.fromkeys(known + found))
