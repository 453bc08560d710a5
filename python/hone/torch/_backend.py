"""`torch.compile(model, backend="hone")`. PyTorch finds `backend` by its entry point.

AOTAutograd gives functional ATen graphs, with no decompositions, so that attention and the norms arrive whole.

1. `_survey` tries each node's rule from `_rules/`, and gives the node a role.
2. `_partition` groups the nodes into regions, and `_assembly` writes a function in which those take turns with
   PyTorch's nodes. Between them an image keeps its channels last where it may (`_layouts`).
3. A `Region` is planned in its first call, when the weights are real. Its `Body` is the same nodes as an fx graph,
   which PyTorch runs wherever hone cannot. A `Packing` is its plan for one set of weights, and holds as long as their
   `Seal`s show no write.

In training, PyTorch keeps the norms, max pooling and attention, whose gradients need results that hone does not give.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.utils import is_parameter_freezing
from torch._guards import TracingContext

from hone._errors import UnsupportedError
from hone.torch._assembly import Assembly
from hone.torch._interpolate import keep_interpolations_whole
from hone.torch._seal import forget_promises
from hone.torch._settings import Settings, settings_of

_MODES = {"reduce-overhead": None, "max-autotune": "tune", "max-autotune-no-cudagraphs": "tune"}  # PyTorch's own.


def require_recent_pytorch() -> None:
    if torch.__version__ < "2.8":
        raise UnsupportedError(f"hone needs PyTorch 2.8 or later to see edits of weights, not {torch.__version__}")


class Compiler:
    """Compiles one of Dynamo's graphs. Afterwards, `is_repeatable` says that it only infers, without side effects."""

    def __init__(self, settings: Settings) -> None:
        self._settings = replace(settings, is_frozen=settings.is_frozen or is_parameter_freezing())
        self.is_repeatable = False

    def __call__(self, module: fx.GraphModule, inputs: Sequence[Any]) -> Callable[..., Any]:
        keep_interpolations_whole(module)
        compilers = {"inference_compiler": self._infer, "fw_compiler": self._train, "bw_compiler": self._differentiate}
        return aot_autograd(**compilers)(module, inputs)

    def _infer(self, module: fx.GraphModule, _: Sequence[Any]) -> Callable[..., Any]:
        metadata: Any = TracingContext.get().fw_metadata
        inputs, infos = module.graph.find_nodes(op="placeholder"), metadata.input_info
        # The places do not fit a graph that also takes tokens for its side effects, or the parts of a subclass.
        places = metadata.static_input_indices if len(inputs) == len(infos) else []
        assembly = Assembly(
            module, self._settings, {inputs[place] for place in places if not infos[place].mutates_data}
        )
        self.is_repeatable = assembly.is_repeatable and not any(i.mutates_data or i.mutates_metadata for i in infos)
        return assembly.function()

    def _train(self, module: fx.GraphModule, _: Sequence[Any]) -> Callable[..., Any]:
        """Weights that are trained change in each step, so none is packed."""
        metadata: Any = TracingContext.get().fw_metadata
        metadata.bw_donated_idxs = []  # hone writes over nothing that is saved, so `retain_graph` may be used.
        return Assembly(module, self._settings, weights=set(), first_saved=metadata.num_forward).function()

    def _differentiate(self, module: fx.GraphModule, _: Sequence[Any]) -> Callable[..., Any]:
        inputs = set(module.graph.find_nodes(op="placeholder"))
        return Assembly(module, self._settings, weights=set(), loose_inputs=inputs).function()


def backend(
    module: fx.GraphModule,
    inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: Mapping[str, Any] | None = None,
    **_: Any,
) -> Callable[..., Any]:
    require_recent_pytorch()
    return Compiler(settings_of({"mode": _MODES.get(mode or "", mode), **(options or {})}))(module, inputs)


backend.reset = forget_promises  # type: ignore[attr-defined]
