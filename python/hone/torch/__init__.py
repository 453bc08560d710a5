"""hone for PyTorch. docs/models.md introduces it.

`torch.compile(model, backend="hone", options=...)` takes hone's options, and two more. `freezing=True` promises that no
weight will change, as `TORCHINDUCTOR_FREEZING=1` does too. `context` is one from `hone.torch.context`, and stands in
place of `threads`, `db` and `base_db`.

The backend takes float32, float64, bfloat16 and float16, and does not round to 16 bits within a fused step.
Convolutions, products and attention may treat subnormal numbers as zero unless `denormals="keep"`, whatever
`torch.set_flush_denormal` says. In training, a parameter that leads only to an unused result gets a gradient of zeros,
where eager PyTorch leaves None.

A size that has changed is planned as a range without an end, which `mode="tune"` measures at a few common values. If
you know the range, tune its problems beforehand, as in `hone tune "gemm m=1..512 n=1536 k=384 b=col bias=1 const=b"`.
Plans that were tuned from the model's ONNX export serve too. PyTorch compiles a size of 1 by itself.
"""

from importlib.util import find_spec

if find_spec("torch") is None:
    raise ModuleNotFoundError("hone.torch needs PyTorch; install it with: pip install torch", name="torch")

from hone.torch._autograd import conv
from hone.torch._context import context
from hone.torch._optimize import optimize
from hone.torch._trial import LayerReport

__all__ = ["LayerReport", "context", "conv", "optimize"]
