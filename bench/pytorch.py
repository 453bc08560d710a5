"""A whole pretrained model at batch 1 on hone, on PyTorch at its best eager setting, and on ONNX Runtime."""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from processes import THREADS, Run, memory, race, take_turns

IMAGE = np.random.default_rng(1).standard_normal((1, 3, 224, 224), np.float32)


def load(name: str) -> tuple[Any, Any]:
    """The model and its input. PyTorch is imported late, as ONNX Runtime's process must not carry it."""
    import timm
    import torch

    torch.set_num_threads(THREADS)
    torch.set_grad_enabled(False)
    return timm.create_model(name, pretrained=True).eval(), torch.from_numpy(IMAGE)


def load_prepared(name: str) -> tuple[Any, Any]:
    """With batch norm folded, and channels last."""
    import torch
    from torch.fx.experimental.optimization import fuse

    model, image = load(name)
    fused: Any = fuse(model, inplace=True)
    return fused.to(memory_format=torch.channels_last), image.contiguous(memory_format=torch.channels_last)


def on_pytorch(name: str, _: Path) -> Run:
    import torch

    model, image = load_prepared(name)
    return torch.inference_mode()(lambda: model(image))


def on_hone(name: str, folder: Path, loader: Callable[[str], tuple[Any, Any]] = load_prepared) -> Run:
    import torch

    import hone.torch

    model, image = loader(name)
    optimized = hone.torch.optimize(model, image, context=hone.torch.context(db=folder / "plans.db"))
    return torch.inference_mode()(lambda: optimized(image))


def on_onnx_runtime(_: str, folder: Path) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, providers=["CPUExecutionProvider"])
    return lambda: session.run(None, {"image": IMAGE})[0]


CONTESTANTS: dict[str, Callable[[str, Path], Run]] = {
    "PyTorch": on_pytorch,
    "ONNX Runtime": on_onnx_runtime,
    "hone": on_hone,
    "hone, on the model as it comes": partial(on_hone, loader=load),
}


def prepare(name: str, folder: Path) -> None:
    """Writes the unchanged model's logits and its ONNX file, and tunes hone."""
    import torch

    model, image = load(name)
    np.save(folder / "logits.npy", model(image).numpy())
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(model, (image,), folder / "model.onnx", input_names=["image"], dynamo=False)
    start = time.perf_counter()
    on_hone(name, folder)
    print(f"optimize() took {time.perf_counter() - start:.0f} s, with a peak of {memory('VmHWM') / 1e6:.0f} MB")
    on_hone(name, folder, load)


def serve(contestant: str, name: str, folder: Path) -> None:
    for module in ["onnxruntime"] if contestant == "ONNX Runtime" else ["timm"]:
        __import__(module)
    imported = memory("VmRSS")
    run = CONTESTANTS[contestant](name, folder)
    error = float(np.abs(np.asarray(run()) - np.load(folder / "logits.npy")).max())
    take_turns(run, error=error, imported=imported)


def report(command: list[str], turns: int) -> None:
    results = race({each: [*command, "--role", each] for each in CONTESTANTS}, turns)
    print("| | Time | Its time over hone's | Largest error of a logit | Peak memory | Less that of the imports |")
    print("|---|---|---|---|---|---|")
    for contestant, result in results.items():
        figures = result.figures
        print(
            f"| {contestant} | {result.seconds * 1e3:.1f} ms | {result.over(results['hone']):.2f} "
            f"| {figures['error']:.0e} | {figures['peak'] / 1e6:.0f} MB "
            f"| {(figures['peak'] - figures['imported']) / 1e6:.0f} MB |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="resnet50.a1_in1k", help="one of timm's, for 224 x 224 pixels")
    parser.add_argument("--turns", type=int, default=20)
    parser.add_argument("--folder", type=Path, help="keeps the tuning and the ONNX file for another run")
    parser.add_argument("--role", choices=["prepare", *CONTESTANTS], help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.role == "prepare":
        return prepare(arguments.model, arguments.folder)
    if arguments.role:
        return serve(arguments.role, arguments.model, arguments.folder)
    with tempfile.TemporaryDirectory() as temporary:
        folder = (arguments.folder or Path(temporary)) / arguments.model
        command = [sys.executable, __file__, "--model", arguments.model, "--folder", str(folder)]
        if not (folder / "plans.db").exists():
            folder.mkdir(parents=True, exist_ok=True)
            subprocess.check_call([*command, "--role", "prepare"])
        report(command, arguments.turns)


if __name__ == "__main__":
    main()
