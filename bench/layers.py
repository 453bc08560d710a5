"""The layers of whole networks against oneDNN, ncnn and OpenBLAS, and what tuning and planning them costs."""

import argparse
import importlib.metadata
import sys

import measure
from processes import print_header, print_row

SUITES = "resnet50 vgg16 mobilenet-v2 bert-base gemm unet3d families resnet50-backward"
# Without these features of the processor, oneDNN refuses bf16, and its sums of bytes saturate.
NEEDS = {"resnet50-bf16": "+bf16", "resnet50-int8": "+dot8"}
WITH_PEERS = "resnet50 vgg16 mobilenet-v2 bert-base gemm"
LOSS = 0.95


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="timed runs of each list against oneDNN")
    runs = parser.parse_args().runs
    cpu = measure.hone("devices")["devices"][0]
    onednn = next(each for each in cpu["engines"] if each["name"] == "onednn")
    if not onednn["available"]:
        sys.exit(f"oneDNN is needed: {onednn['reason']}")

    print_header("List", "hone", "oneDNN", "Its worst layer", "Other peer", "Untuned")
    losses = []
    for suite in SUITES.split() + [suite for suite, feature in NEEDS.items() if feature in cpu["fingerprint"]]:
        standing = measure.against_onednn(suite, runs)
        losses += [f"`{name}` of {suite} ({ratio:.2f})" for name, ratio in standing.layers.items() if ratio < LOSS]
        others: list[str | float] = ["", ""]
        if suite in WITH_PEERS.split():
            peer, ratio, untuned = measure.against_peer(suite)
            others = [f"{ratio:.2f}, {peer}", untuned]
        print_row(
            suite, f"{standing.seconds * 1e3:.3g} ms", standing.whole_pass, min(standing.layers.values()), *others
        )
    print(
        f"\nThe layers below {LOSS} against oneDNN are {', '.join(losses)}."
        if losses
        else f"\nNo layer is below {LOSS}."
    )
    ncnn, numpy = map(importlib.metadata.version, ("ncnn", "numpy"))
    print(f"The peers are oneDNN {onednn['version']}, ncnn {ncnn} and the OpenBLAS of NumPy {numpy}.")

    costs = measure.overheads("resnet50")
    print(
        f"\nTuning ResNet-50's layers from an empty store takes {costs['tuning']:.0f} s and "
        f"{costs['memory'] / 1e6:.0f} MB. Planning one takes {costs['heuristic'] * 1e3:.2f} ms without the store and "
        f"{costs['stored'] * 1e3:.2f} ms from it, in the median. "
        f"Executing the smallest product takes {costs['execute'] * 1e9:.0f} ns."
    )


if __name__ == "__main__":
    main()
