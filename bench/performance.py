"""Fills bench/performance.md.in with fresh figures, and writes docs/performance.md and its chart."""

import argparse
import importlib.metadata
import os
import string
import sys
from pathlib import Path

import measure
from chart import chart

SUITES = "resnet50 vgg16 mobilenet-v2 bert-base gemm unet3d families resnet50-backward"
# Without these features of the processor, oneDNN refuses bf16, and its sums of bytes saturate.
NEEDS = {"resnet50-bf16": "+bf16", "resnet50-int8": "+dot8"}
WITH_PEERS = "resnet50 vgg16 mobilenet-v2 bert-base gemm"
WITH_AVX2 = "resnet50 vgg16 mobilenet-v2 bert-base"
MODEL = "resnet50"
LOSS = 0.95


def standings(suites: str, runs: int) -> dict[str, measure.Standing]:
    found = {}
    for suite in suites.split():
        print(f"Measuring {suite}", file=sys.stderr)
        found[suite] = measure.against_onednn(suite, runs)
    return found


def table(found: dict[str, measure.Standing]) -> str:
    rows = ["| list | hone's time | GFLOP/s | speed-up | layers' geometric mean | worst layer |", "|---" * 6 + "|"]
    for suite, each in found.items():
        ratios = f"**{each.whole_pass:.2f}** | {each.geomean:.2f} | {min(each.layers.values()):.2f}"
        rows.append(f"| {suite} | {each.seconds * 1e3:.1f} ms | {each.rate / 1e9:.0f} | {ratios} |")
    return "\n".join(rows)


def losses(found: dict[str, measure.Standing]) -> str:
    lost = {
        suite: [f"{name} {ratio:.2f}" for name, ratio in each.layers.items() if ratio < LOSS]
        for suite, each in found.items()
    }
    return "\n".join(f"- {suite}: {', '.join(layers)}" for suite, layers in lost.items() if layers) or "None."


def capped_to_avx2(runs: int) -> str:
    before = dict(os.environ)
    os.environ.update(HONE_MAX_ISA="avx2", ONEDNN_MAX_CPU_ISA="AVX2")
    found = standings(WITH_AVX2, runs)
    os.environ.clear()
    os.environ.update(before)
    return "With both libraries held to AVX2 (`HONE_MAX_ISA=avx2 ONEDNN_MAX_CPU_ISA=AVX2`):\n\n" + table(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="timed runs of each list against oneDNN")
    runs = parser.parse_args().runs
    onednn = next(each for each in measure.hone("devices")["devices"][0]["engines"] if each["name"] == "onednn")
    if not onednn["available"]:
        sys.exit(f"oneDNN is needed: {onednn['reason']}")
    found = standings(SUITES, runs)
    model = found[MODEL]
    found |= standings(" ".join(suite for suite, feature in NEEDS.items() if feature in model.device), runs)
    avx2 = capped_to_avx2(runs) if "avx512" in model.device else ""
    print("Measuring the other peers, overheads and steadiness", file=sys.stderr)
    costs = measure.overheads(MODEL)
    peers = {suite: measure.against_peer(suite) for suite in WITH_PEERS.split()}
    time_growth, workspace_growth = measure.at_ten_times_the_batch(MODEL)
    spread, noise = measure.spread_of_tunings(MODEL)
    figures = {
        "device": model.device,
        "peak": f"{model.peak / 1e9:.0f}",
        "runs": runs,
        "onednn_version": onednn["version"],
        "ncnn_version": importlib.metadata.version("ncnn"),
        "numpy_version": importlib.metadata.version("numpy"),
        "onednn": table(found),
        "avx2": avx2,
        "loss": LOSS,
        "losses": losses(found),
        "peers": "\n".join(f"| {suite} | {peer} | **{ratio:.2f}** |" for suite, (peer, ratio, _) in peers.items()),
        "untuned": "\n".join(f"| {suite} | {share:.2f} |" for suite, (_, _, share) in peers.items()),
        "tuning": f"{costs['tuning']:.0f} s, or {costs['tuning'] / (model.seconds * model.whole_pass):.0f}",
        "memory": f"{costs['memory'] / 1e6:.0f} MB",
        "execute": f"{costs['execute'] * 1e9:.0f} ns",
        "spread": f"{spread - 1:.1%}",
        "noise": f"{noise - 1:.1%}",
        "core_taken": f"{measure.with_a_core_taken(MODEL):.2f}",
        "time_growth": f"{time_growth:.1f}",
        "workspace_growth": f"{workspace_growth:.1f}",
    } | {
        kind: f"{costs[kind] * 1e3:.2f} ms; {costs[f'slowest {kind}'] * 1e3:.2f} ms" for kind in ("heuristic", "stored")
    }
    page = string.Template(Path("bench/performance.md.in").read_text()).substitute(figures)
    Path("docs/performance.md").write_text(page)
    bars = [(suite, "oneDNN", each.whole_pass) for suite, each in found.items()]
    bars += [(suite, peer, ratio) for suite, (peer, ratio, _) in peers.items()]
    Path("docs/performance.svg").write_text(chart(bars))


if __name__ == "__main__":
    main()
