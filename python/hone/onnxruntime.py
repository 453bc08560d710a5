"""hone as an execution provider of ONNX Runtime. Only `session` imports that package. See docs/models.md."""

import os
import threading
import weakref
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from hone._errors import InvalidError, UnsupportedError
from hone._words import Setting, value_text

if TYPE_CHECKING:
    from onnxruntime import InferenceSession, SessionOptions

__all__ = ["get_ep_name", "get_ep_names", "get_library_path", "session"]

_NAME = "HoneExecutionProvider"
_LIBRARY = "lib/libhone_onnxruntime.so"  # From the folder of the binding, which is not loaded.

_lock = threading.Lock()
# The session options that the provider was added to, with its own options there.
_added_to: "weakref.WeakKeyDictionary[SessionOptions, dict[str, str]]" = weakref.WeakKeyDictionary()


def get_library_path() -> str:
    """The file to give to `onnxruntime.register_execution_provider_library`."""
    binding: Any = find_spec("hone._core")
    path = os.path.join(os.path.dirname(binding.origin), _LIBRARY)
    if not os.path.isfile(path):
        raise UnsupportedError(
            "this hone was built without its provider for ONNX Runtime, whose headers the build fetches from "
            "conda-forge; install it again with access to that, or name a folder of headers with pip's "
            "-Ccmake.define.HONE_ONNXRUNTIME_ROOT=FOLDER"
        )
    return path


def get_ep_name() -> str:
    """The `ep_name` of hone's device in `onnxruntime.get_ep_devices()`."""
    return _NAME


def get_ep_names() -> list[str]:
    """The names of all providers in the library, as ONNX Runtime's plugin packages list them."""
    return [_NAME]


def _runtime() -> Any:
    try:
        import onnxruntime
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"{error}; pip install 'hone[onnxruntime]'", name=error.name) from None
    if tuple(map(int, onnxruntime.__version__.split(".")[:2])) < (1, 23):
        raise UnsupportedError(f"the provider needs ONNX Runtime 1.23 or later, and this is {onnxruntime.__version__}")
    return onnxruntime


def _devices(runtime: Any) -> list[Any]:
    """hone's. It registers the library, unless that has been done under any name."""
    if not any(device.ep_name == _NAME for device in runtime.get_ep_devices()):
        runtime.register_execution_provider_library(_NAME, get_library_path())
    return [device for device in runtime.get_ep_devices() if device.ep_name == _NAME]


def session(
    model: str | os.PathLike[str] | bytes, session_options: "SessionOptions | None" = None, **options: Setting
) -> "InferenceSession":
    """A session of ONNX Runtime in which hone runs what it claims. The keywords are hone's options, such as `mode`.

    `threads` defaults to the `intra_op_num_threads` of `session_options`. ONNX Runtime 1.23 and 1.24 take a plugin
    only through that object, which then keeps the provider. Later versions leave it as it is.

    A bad option fails the session. `device` must be `cpu`, `tag` is refused, and a `budget` holds for each region. ONNX
    Runtime cannot save a model whose nodes hone has taken, so `optimized_model_filepath` fails, and there are no
    `EPContext` nodes. Its warning about the nodes that are left to it is silenced by `log_severity_level = 3`.

    As ONNX Runtime does, hone computes in f32 where a model says f16. It also takes the nodes for which that runtime
    has no kernel: those in bf16, whose results are rounded to bf16 between hone's steps, and convolutions in f64.

    Each weight is freed as soon as it is packed. With an ONNX Runtime later than 1.32, all are in memory twice while
    the session is made. A node that is planned only when it runs keeps its weights beside the packed ones.
    """
    runtime = _runtime()
    if not isinstance(session_options, runtime.SessionOptions | None):
        raise TypeError(f"session_options: expected onnxruntime.SessionOptions, not {type(session_options).__name__}")
    host = session_options or runtime.SessionOptions()
    if options.get("threads") is None and host.intra_op_num_threads > 0:
        options["threads"] = host.intra_op_num_threads
    texts = {key: value_text(key, value) for key, value in options.items() if value is not None}

    providers = None
    with _lock:
        devices = _devices(runtime)
        if _NAME in runtime.get_available_providers():
            providers = [(_NAME, texts)]
        elif host not in _added_to:
            host.add_provider_for_devices(devices, texts)
            _added_to[host] = texts
        elif _added_to[host] != texts:
            raise InvalidError(f"session_options: it holds the provider with {_added_to[host]}; make new ones")
    # With its fallback, ONNX Runtime would answer an error of hone's, such as a miss of mode=frozen, by leaving it out.
    return runtime.InferenceSession(model, host, providers, enable_fallback=False)
