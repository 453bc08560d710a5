"""Whole models in f32 under torch.compile with hone, with Inductor, and in eager PyTorch. Images are channels last.

A MODEL is timm:NAME with random weights, or hf:REPOSITORY of Hugging Face with its lengths, as in `,tokens=8..128`.
With `,train=16` after one of timm's, a call is a step of training on a batch of that size.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from models import CALLS_IN_A_RANGE, MOST_ERROR, from_hugging_face, from_timm, parse_model, title
from processes import THREADS, Result, print_header, print_row, race, summarise, take_turns

MODELS = [
    "timm:resnet50",
    "timm:mobilenetv2_100",
    "timm:convnext_tiny",
    "timm:vit_small_patch16_224",
    "hf:google-bert/bert-base-uncased,tokens=128",
    "hf:sentence-transformers/all-MiniLM-L6-v2,tokens=8..128",
    "timm:resnet18,train=16",
]
COMPILERS = "hone", "hone, not frozen", "Inductor"
CONTESTANTS = *COMPILERS, "eager"


def load(text: str) -> tuple[Any, list[Any], bool]:
    """The model, the inputs of one round, and whether it is trained."""
    import torch

    torch.manual_seed(1)
    torch.set_num_threads(THREADS)
    source, sizes = parse_model(text)
    hub, name = source.split(":", 1)
    with torch.no_grad():
        model, example = from_timm(name) if hub == "timm" else from_hugging_face(name, sizes)
    if "tokens" in sizes:
        low, high = sizes["tokens"]
        lengths = torch.linspace(low, high, CALLS_IN_A_RANGE if low < high else 1).int()
        return (
            model.eval(),
            [torch.randint(1000, 20000, (1, int(n))) for n in lengths[torch.randperm(len(lengths))]],
            False,
        )
    batch = torch.randn(sizes.get("train", (1,))[0], *example.shape[1:])
    if batch.ndim == 4:
        model, batch = model.to(memory_format=torch.channels_last), batch.contiguous(memory_format=torch.channels_last)
    return model.train("train" in sizes), [batch], "train" in sizes


def step_of(model: Any, forward: Any) -> Callable[[Any], Any]:
    import torch

    optimizer = torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9)

    def step(images: Any) -> Any:
        optimizer.zero_grad()
        logits = forward(images)
        torch.nn.functional.cross_entropy(logits, torch.arange(len(images))).backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        return logits.detach()

    return step


def serve(contestant: str, text: str, folder: Path) -> None:
    os.environ["TORCHINDUCTOR_FREEZING"] = "0" if contestant == "hone, not frozen" else "1"
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(folder / "inductor")
    import torch

    model, inputs, is_trained = load(text)
    torch.set_grad_enabled(is_trained)
    with torch.no_grad():
        expected = model(inputs[0])
    start = time.perf_counter()
    if contestant.startswith("hone"):
        forward = torch.compile(model, backend="hone", options={"mode": "tune", "db": str(folder / "plans.db")})
    else:
        forward = torch.compile(model) if contestant == "Inductor" else model
    call = step_of(model, forward) if is_trained else forward
    got = call(inputs[0])
    first = time.perf_counter() - start
    got, expected = (each if isinstance(each, torch.Tensor) else each[0] for each in (got, expected))

    error = float((got - expected).norm() / expected.norm())
    if contestant.startswith("hone") and not error < MOST_ERROR:
        sys.exit(f"{contestant} is wrong by {error:.1e}")

    def run() -> None:
        for x in inputs:
            call(x)

    run()
    take_turns(run, calls=len(inputs), first=first)


def report(model: str, results: dict[str, Result]) -> dict[str, float]:
    """Prints the model's row, and returns hone's standing."""
    ours, peers = results["hone"], [results["Inductor"], results["eager"]]
    ratios = [peer.over(ours) for peer in peers]
    unfrozen = min(peer.over(results["hone, not frozen"]) for peer in peers)
    memory = ours.figures["peak"] / min(peer.figures["peak"] for peer in peers)
    start = ours.figures["first"] / results["Inductor"].figures["first"]
    print_row(title(model), ours.milliseconds, *ratios, unfrozen, memory, start)
    return {"The speed-up over the faster peer": min(ratios)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=MODELS, metavar="MODEL", help="by default, those of the manual")
    parser.add_argument("--turns", type=int, default=11)
    parser.add_argument("--folder", type=Path, help="keeps the tuning and Inductor's cache for another run")
    parser.add_argument("--role", choices=CONTESTANTS, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.role:
        return serve(arguments.role, arguments.models[0], arguments.folder)

    print_header("Model", "hone", "Inductor", "Eager", "Not frozen", "Memory", "Start")
    standings = []
    with tempfile.TemporaryDirectory() as temporary:
        for model in arguments.models:
            command = [sys.executable, __file__, model, "--folder", str(arguments.folder or temporary), "--role"]
            for each in COMPILERS:  # These runs fill hone's store and Inductor's cache.
                subprocess.run([*command, each], stdin=subprocess.DEVNULL, check=True)
            standings.append(report(model, race({each: [*command, each] for each in CONTESTANTS}, arguments.turns)))
    summarise(standings)


if __name__ == "__main__":
    main()
