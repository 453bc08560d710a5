"""`torch.compile(model, backend="hone")`. PyTorch finds `backend` by its entry point."""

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
    """Compiles one of Dynamo's graphs. Afterwards, `forward` and `metadata` describe what it has made of it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = replace(settings, is_frozen=settings.is_frozen or is_parameter_freezing())
        self.forward: Assembly | None = None
        self.metadata: Any = None

    def __call__(self, module: fx.GraphModule, inputs: Sequence[Any]) -> Callable[..., Any]:
        keep_interpolations_whole(module)
        compilers = {"inference_compiler": self._infer, "fw_compiler": self._train, "bw_compiler": self._differentiate}
        return aot_autograd(**compilers)(module, inputs)

    def _weights_of(self, module: fx.GraphModule, are_trained: bool) -> set[fx.Node]:
        """The parameters and buffers, but for those that change in each call or step."""
        self.metadata = metadata = TracingContext.get().fw_metadata
        inputs = module.graph.find_nodes(op="placeholder")
        if metadata is None or len(inputs) != len(metadata.input_info):  # It has also tokens, or a subclass's parts.
            return set()
        infos = {inputs[place]: metadata.input_info[place] for place in metadata.static_input_indices}
        return {node for node, info in infos.items() if not (info.mutates_data or (are_trained and info.requires_grad))}

    def _infer(self, module: fx.GraphModule, _: Sequence[Any]) -> Callable[..., Any]:
        self.forward = Assembly(module, self._settings, self._weights_of(module, are_trained=False))
        return self.forward.function()

    def _train(self, module: fx.GraphModule, _: Sequence[Any]) -> Callable[..., Any]:
        weights = self._weights_of(module, are_trained=True)
        self.metadata.bw_donated_idxs = []  # hone writes over nothing that is saved, so `retain_graph` may be used.
        self.forward = Assembly(module, self._settings, weights, first_saved=self.metadata.num_forward)
        return self.forward.function()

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
