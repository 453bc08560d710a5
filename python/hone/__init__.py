"""Self-tuning convolutions and matrix products. docs/python.md describes the package."""

# A process has one libstdc++, the first that is asked for. NumPy finds that of its environment, where hone would find
# the system's, which is too old for conda's PyTorch.
import numpy  # noqa: F401

from hone import _core, _log, _nvidia  # noqa: F401  (Importing _log routes the library's warnings.)
from hone._attention import attention
from hone._cache import PlanCache
from hone._context import Buffer, Context, default_context
from hone._conv import conv, conv_dgrad, conv_wgrad
from hone._core import Size
from hone._errors import (
    DeviceError,
    Error,
    InvalidError,
    NoPlanError,
    OutOfMemoryError,
    StoreError,
    UnsupportedError,
)
from hone._graph import Graph
from hone._graph_plan import GraphPlan, Port, Step
from hone._graph_tensor import GraphTensor
from hone._matmul import matmul
from hone._measurer import Result, Runner, fastest, measure, tune_kernel, tune_space
from hone._plan import Candidate, Failure, Plan, Ranking, find, read_problems, tune
from hone._problem import Operand, Problem
from hone._progress import Progress
from hone._tensors import Tensor

_nvidia.add_to_search_path()

__version__ = _core.version()

__all__ = [
    "Buffer", "Candidate", "Context", "DeviceError", "Error", "Failure", "Graph", "GraphPlan", "GraphTensor",
    "InvalidError", "NoPlanError", "Operand", "OutOfMemoryError", "Plan", "PlanCache", "Port", "Problem", "Progress",
    "Ranking", "Result", "Runner", "Size", "Step", "StoreError", "Tensor", "UnsupportedError", "attention", "conv",
    "conv_dgrad", "conv_wgrad", "default_context", "fastest", "find", "matmul", "measure", "read_problems", "tune",
    "tune_kernel", "tune_space",
]  # fmt: skip
