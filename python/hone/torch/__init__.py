"""hone for PyTorch. docs/pytorch.md describes it."""

from importlib.util import find_spec

if find_spec("torch") is None:
    raise ModuleNotFoundError("hone.torch needs PyTorch; install it with: pip install torch", name="torch")

from hone.torch._autograd import conv
from hone.torch._context import context
from hone.torch._optimize import optimize
from hone.torch._trial import LayerReport

__all__ = ["LayerReport", "context", "conv", "optimize"]
