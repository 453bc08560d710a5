"""The public names of the package."""

from hone import _core, _log  # noqa: F401  (Importing _log routes the library's warnings.)
from hone._attention import attention
from hone._autotune import Autotuned, autotune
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
from hone._measurer import Runner, measure, tune_kernel, tune_space
from hone._plan import Candidate, Failure, Plan, Ranking, find, read_problems, tune
from hone._problem import Operand, Problem
from hone._progress import Progress
from hone._results import Result, Results, fastest
from hone._tensors import Tensor

__version__ = _core.version()

__all__ = [
    "Autotuned", "Buffer", "Candidate", "Context", "DeviceError", "Error", "Failure", "Graph", "GraphPlan",
    "GraphTensor", "InvalidError", "NoPlanError", "Operand", "OutOfMemoryError", "Plan", "PlanCache", "Port", "Problem",
    "Progress", "Ranking", "Result", "Results", "Runner", "Size", "Step", "StoreError", "Tensor", "UnsupportedError",
    "attention", "autotune", "conv", "conv_dgrad", "conv_wgrad", "default_context", "fastest", "find", "matmul",
    "measure", "read_problems", "tune", "tune_kernel", "tune_space",
]  # fmt: skip
