"""Whole models on ONNX Runtime with hone's provider, on ONNX Runtime alone, and on OpenVINO.

A MODEL is FILE.onnx, timm:NAME with random weights, or hf:REPOSITORY of Hugging Face. Its symbolic sizes follow it, as
in `model.onnx,batch=1,tokens=8..128`. With a range, the calls take turns at several sizes. A model of Hugging Face has
the size `tokens` if it reads text, and `samples` if it reads raw sound. With `,bits=8` or `,bits=4`, ONNX Runtime's
tools quantise the model first.
"""

import argparse
import hashlib
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from processes import THREADS, Result, print_header, print_row, race, summarise, take_turns

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # OpenVINO sends nothing if this import fails.

MODELS = [
    "timm:resnet50",
    "timm:mobilenetv2_100",
    "timm:efficientnet_b0",
    "timm:convnext_tiny",
    "timm:vit_small_patch16_224",
    "hf:google-bert/bert-base-uncased,tokens=128",
    "hf:sentence-transformers/all-MiniLM-L6-v2,tokens=8..128",
    "hf:openai/whisper-tiny",
    "timm:resnet50,bits=8",
    "timm:mobilenetv2_100,bits=8",
    "timm:vit_small_patch16_224,bits=8",
    "hf:google-bert/bert-base-uncased,tokens=128,bits=4",
]
PEERS = "ONNX Runtime", "OpenVINO"
CALLS_IN_A_RANGE = 16
MOST_ERROR = 1e-3  # Of the norm of an output. Rounding gives about a thousandth of that.

Sizes = dict[str, tuple[int, int]]  # The two ends of each.
Feed = dict[str, Any]
Session = Callable[[Feed], Any]


def parse_model(model: str) -> tuple[str, Sizes]:
    source, *words = model.split(",")
    ends = {name: value.split("..") for name, _, value in (word.partition("=") for word in words)}
    return source, {name: (int(each[0]), int(each[-1])) for name, each in ends.items()}


def title(model: str) -> str:
    return model.partition(":")[2].rpartition("/")[2].replace(",", ", ") or model


def from_timm(name: str) -> tuple[Any, Any]:
    import timm
    import torch

    model: Any = timm.create_model(name)
    image = torch.randn(4, *model.pretrained_cfg["input_size"])
    for parameter in model.parameters():
        if parameter.abs().max() < 1e-3:  # A factor that starts at zero would hide its branch from the check.
            parameter.normal_(0, 0.1)
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm1d | torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    model.train()(image)  # Without true statistics, the activations fade into subnormal numbers.
    return model, image[:1]


def from_hugging_face(name: str, sizes: Sizes) -> tuple[Any, Any]:
    """Of a model with a decoder, only the encoder."""
    import torch
    import transformers

    model: Any = transformers.AutoModel.from_pretrained(name, dtype=torch.float32)
    config = model.config
    config.use_cache = False
    examples: dict[str, Callable[[], Any]] = {
        "input_ids": lambda: torch.ones(1, sizes["tokens"][1], dtype=torch.int64),
        "input_values": lambda: torch.randn(1, sizes["samples"][1]),
        "input_features": lambda: torch.randn(1, config.num_mel_bins, 2 * config.max_source_positions),
        "pixel_values": lambda: torch.randn(1, config.num_channels, config.image_size, config.image_size),
    }
    try:
        return model.get_encoder() if config.is_encoder_decoder else model, examples[model.main_input_name]()
    except KeyError as missing:
        sys.exit(f"{name} needs {missing}; see --help")


def export(source: str, sizes: Sizes, path: Path) -> None:
    import torch

    torch.manual_seed(1)
    torch.set_grad_enabled(False)
    hub, name = source.split(":", 1)
    model, example = from_timm(name) if hub == "timm" else from_hugging_face(name, sizes)
    varying = [{1: torch.export.Dim(size, max=high)} for size, (low, high) in sizes.items() if low < high]
    torch.onnx.export(model.eval(), (example,), path, dynamic_shapes=varying or None, dynamo=True, external_data=False)


def feeds_of(session: Any, sizes: Sizes) -> list[Feed]:
    """Real inputs are random. The others are ones, which are valid as tokens and as masks."""
    random = np.random.default_rng(1)

    def tensor(port: Any, bound: dict[str, int]) -> Any:
        if unbound := [size for size in port.shape if not isinstance(size, int) and size not in bound]:
            sys.exit(f"The input {port.name} needs the sizes {unbound}; see --help")
        shape, kind = [bound.get(size, size) for size in port.shape], port.type[len("tensor(") : -1]
        return random.standard_normal(shape, np.float32) if kind == "float" else np.ones(shape, kind)

    calls = CALLS_IN_A_RANGE if any(low < high for low, high in sizes.values()) else 1
    values = {size: np.linspace(low, high, calls, dtype=int) for size, (low, high) in sizes.items()}
    bounds = [{size: int(each[call]) for size, each in values.items()} for call in random.permutation(calls)]
    return [{port.name: tensor(port, bound) for port in session.get_inputs()} for bound in bounds]


def quantise(path: Path, target: Path, bits: int, feeds: list[Feed]) -> None:
    from onnxruntime import quantization
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    if bits == 4:
        grouped = MatMulNBitsQuantizer(str(path), block_size=32, is_symmetric=True, accuracy_level=4)
        grouped.process()
        grouped.model.save_model_to_file(str(target))
    else:  # The weights get seven bits, as the peers' sums would otherwise saturate on processors without VNNI.
        samples = SimpleNamespace(get_next=partial(next, iter(feeds), None))
        unsigned = quantization.QuantType.QUInt8
        quantization.quantize_static(
            path, target, samples, per_channel=True, reduce_range=True, activation_type=unsigned
        )


def largest_error(session: Session, calls: list[tuple[Feed, Any]]) -> float:
    pairs = (pair for feed, wanted in calls for pair in zip(session(feed), wanted, strict=True))
    return float(np.max([np.linalg.norm(1.0 * got - wanted) / (np.linalg.norm(wanted) or 1) for got, wanted in pairs]))


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def prepare(model: str, folder: Path) -> None:
    """Writes the ONNX file, the calls with ONNX Runtime's results, the error that is allowed, and hone's store."""
    import onnxruntime

    source, sizes = parse_model(model)
    bits = sizes.pop("bits", None)
    path = (
        folder.with_name(f"{digest(f'{source}{sizes}')}.onnx") if source.startswith(("timm:", "hf:")) else Path(source)
    )
    if path != Path(source) and not path.exists():
        export(source, sizes, path)
    host = original = onnxruntime.InferenceSession(path)
    feeds = feeds_of(host, sizes)
    if bits:
        quantise(path, path := folder / "quantised.onnx", bits[0], feeds)
        host = onnxruntime.InferenceSession(path)
    calls = [(feed, host.run(None, feed)) for feed in feeds]
    # Ties in rounding make two runtimes differ by about as much as quantising has changed the model.
    allowed = MOST_ERROR + 2 * largest_error(partial(original.run, None), calls)
    (folder / "calls.pickle").write_bytes(pickle.dumps((path, calls, allowed)))
    tuning = on_hone(folder, mode="tune")(path)
    for feed, _ in calls:
        tuning(feed)


# Each of these imports its runtime, and returns the function that creates a session, which is timed.
def on_onnx_runtime(_: Path, create: Any = None) -> Callable[[Path], Session]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    return lambda path: partial((create or onnxruntime.InferenceSession)(path, options).run, None)


def on_hone(folder: Path, mode: str = "cached") -> Callable[[Path], Session]:
    import hone.onnxruntime

    return on_onnx_runtime(folder, partial(hone.onnxruntime.session, mode=mode, db=folder / "plans.db"))


def on_openvino(_: Path) -> Callable[[Path], Session]:
    import openvino

    def create(path: Path) -> Session:
        core = openvino.Core()
        core.set_property("CPU", {"INFERENCE_NUM_THREADS": THREADS, "INFERENCE_PRECISION_HINT": "f32"})
        compiled = core.compile_model(path, "CPU", {"PERFORMANCE_HINT": "LATENCY"})
        return lambda feed: compiled(feed, share_inputs=True).to_tuple()

    return create


CONTESTANTS: dict[str, Callable[[Path], Callable[[Path], Session]]] = {
    "hone": on_hone,
    "hone, untuned": partial(on_hone, mode="heuristic"),
    "ONNX Runtime": on_onnx_runtime,
    "OpenVINO": on_openvino,
}


def serve(contestant: str, folder: Path) -> None:
    path, calls, allowed = pickle.loads((folder / "calls.pickle").read_bytes())
    create, start = CONTESTANTS[contestant](folder), time.perf_counter()
    session = create(path)
    created = time.perf_counter() - start
    error = largest_error(session, calls)
    if contestant not in PEERS and not error < allowed:
        sys.exit(f"{contestant} is wrong by {error:.1e}")

    def run() -> None:
        for feed, _ in calls:
            session(feed)

    take_turns(run, calls=len(calls), created=created)


def report(model: str, results: dict[str, Result]) -> dict[str, float]:
    """Prints the model's row, and returns hone's standing."""
    ours, peers = results["hone"], [results[name] for name in PEERS]
    untuned = min(peer.over(results["hone, untuned"]) for peer in peers)
    memory = ours.figures["peak"] / min(peer.figures["peak"] for peer in peers)
    start = ours.figures["created"] / results["ONNX Runtime"].figures["created"]
    ratios = [*(peer.over(ours) for peer in peers), untuned, memory, start]
    print_row(title(model), ours.milliseconds, *ratios)
    return {"The speed-up over the faster peer": min(ratios[: len(peers)]), "The same, untuned,": untuned}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=MODELS, metavar="MODEL", help="by default, those of the manual")
    parser.add_argument("--turns", type=int, default=11)
    parser.add_argument("--folder", type=Path, help="keeps the ONNX files and the tuning for another run")
    parser.add_argument("--role", choices=["prepare", *CONTESTANTS], help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.role == "prepare":
        with redirect_stdout(sys.stderr):  # The exporter talks.
            return prepare(arguments.models[0], arguments.folder)
    if arguments.role:
        return serve(arguments.role, arguments.folder)

    print_header("Model", "hone", *PEERS, "Untuned", "Memory", "Start")
    standings = []
    with tempfile.TemporaryDirectory() as temporary:
        for model in arguments.models:
            folder = (arguments.folder or Path(temporary)) / digest(model)
            folder.mkdir(parents=True, exist_ok=True)
            command = [sys.executable, __file__, model, "--folder", str(folder), "--role"]
            if subprocess.call([*command, "prepare"]) != 0:
                sys.exit(f"{model} could not be prepared")
            standings.append(report(model, race({each: [*command, each] for each in CONTESTANTS}, arguments.turns)))
    summarise(standings)


if __name__ == "__main__":
    main()
