"""Self-tuning kernels and graphs for deep learning. docs/api.md introduces the package.

The names of `_api` are loaded when the first of them is used. `hone.onnxruntime` needs none, so a program that only
runs models in ONNX Runtime is spared their time and memory.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

# A process has one libstdc++, the first that is asked for. NumPy finds that of its environment, where hone would find
# the system's, which is too old for conda's PyTorch.
import numpy  # noqa: F401

from hone import _nvidia

_nvidia.add_to_search_path()

if TYPE_CHECKING:
    from hone._api import *  # noqa: F403

    __version__: str
else:

    def __getattr__(name):
        if name == "_core":
            _import_module("hone._core")
            _import_module("hone._log")  # It routes the library's warnings.
        elif name == "kernel_tuner":
            _import_module("hone.kernel_tuner")
        elif name in ("__all__", "__version__") or not (name.startswith("_") or name == "onnxruntime"):
            api = _import_module("hone._api")
            for each in ("__all__", "__version__", *api.__all__):
                globals().setdefault(each, getattr(api, each))  # What a program has put there stays.
        if name not in globals():
            raise AttributeError(f"module 'hone' has no attribute {name!r}")
        return globals()[name]

    def __dir__():
        return sorted({*__getattr__("__all__"), *globals()})
