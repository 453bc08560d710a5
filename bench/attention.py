"""PyTorch's scaled_dot_product_attention over hone.attention, in f32, with both on PyTorch's threads.

Each side is timed in every form that it has for a case, and its fastest counts. All forms take short turns, and each
ratio is the median over those, so that the machine's drift cancels.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

import hone
import hone.torch

TURN_SECONDS = 0.02
MOST_SCORES_UNFUSED = 1 << 22  # PyTorch's unfused form loses by far beyond this.

Run = Callable[[], Any]


class Case(NamedTuple):
    batch: int
    heads: int
    kv_heads: int
    queries: int
    keys: int
    features: int
    mask: str = ""  # "causal", "padding" for a boolean one of the keys, or "bias" for an additive one of all scores.


CASES = [
    Case(1, 12, 12, 64, 64, 64),
    Case(1, 12, 12, 128, 128, 64),
    Case(8, 12, 12, 128, 128, 32, "padding"),
    Case(1, 12, 12, 197, 197, 64),
    Case(1, 12, 12, 512, 512, 64, "padding"),
    Case(1, 8, 8, 512, 512, 64, "bias"),
    Case(1, 8, 8, 1024, 1024, 80),
    Case(1, 4, 4, 2048, 2048, 128),
    Case(1, 2, 2, 4096, 4096, 40),
    Case(1, 12, 12, 64, 64, 64, "causal"),
    Case(1, 32, 8, 256, 256, 128, "causal"),
    Case(1, 12, 12, 1024, 1024, 64, "causal"),
    Case(1, 4, 1, 4096, 4096, 64, "causal"),
    Case(1, 12, 12, 1, 512, 64),
    Case(1, 32, 32, 1, 2048, 128),
    Case(1, 32, 8, 1, 4096, 128),
    Case(8, 14, 2, 1, 1024, 64, "padding"),
    Case(1, 8, 1, 1, 4096, 128),
]


def tensors_of(case: Case) -> tuple[Any, Any, Any, Any]:
    q = torch.randn(case.batch, case.heads, case.queries, case.features)
    k, v = torch.randn(2, case.batch, case.kv_heads, case.keys, case.features)
    mask = None
    if case.mask == "padding":  # Up to an eighth of the keys.
        mask = torch.arange(case.keys) < case.keys - torch.randint(1, case.keys // 8, (case.batch, 1, 1, 1))
    if case.mask == "bias":
        mask = torch.randn(1, case.heads, case.queries, case.keys)
    return q, k, v, mask


def forms_on_pytorch(case: Case, q: Any, k: Any, v: Any, mask: Any) -> list[Run]:
    group = case.heads // case.kv_heads
    if case.mask == "padding":  # Otherwise it converts the mask in each call.
        mask = torch.where(mask, 0.0, -torch.inf)
    attend = partial(scaled_dot_product_attention, attn_mask=mask, is_causal=case.mask == "causal")
    forms: list[Run] = [partial(attend, q, k, v, enable_gqa=group > 1)]
    if group > 1 and case.queries == 1:  # The heads of a group can pose as queries, which reads K and V once.
        forms.append(partial(attend, q.view(case.batch, case.kv_heads, group, -1), k, v))
    if case.batch * case.heads * case.queries * case.keys <= MOST_SCORES_UNFUSED:
        forms.append(partial(unfused, forms[-1]))
    return forms


def unfused(run: Run) -> Any:
    with sdpa_kernel(SDPBackend.MATH):
        return run()


def take_turn(run: Run) -> float:
    times: list[float] = []
    while sum(times) < TURN_SECONDS:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def race(case: Case, context: hone.Context, turns: int, options: dict[str, Any]) -> tuple[float, float, float]:
    """PyTorch's time, hone's, and their ratio."""
    tensors = tensors_of(case)
    own = partial(hone.attention, *tensors, causal=case.mask == "causal", context=context, **options)
    rivals = forms_on_pytorch(case, *tensors)
    result = own()
    for rival in rivals:
        torch.testing.assert_close(rival().reshape(result.shape), result, atol=1e-5, rtol=1e-4)
    forms: list[Run] = [*rivals, own]
    *theirs, ours = zip(*([take_turn(run) for run in forms] for _ in range(turns)), strict=True)
    best = min(theirs, key=statistics.median)
    ratio = statistics.median(rival / time for rival, time in zip(best, ours, strict=True))
    return statistics.median(best), statistics.median(ours), ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=15)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--budget", type=float, default=5, help="seconds to tune each case; 0 leaves it untuned")
    parser.add_argument("--cases", type=int, nargs="+", default=range(len(CASES)), help="by their numbers, from 0")
    arguments = parser.parse_args()
    torch.manual_seed(1)
    torch.set_num_threads(arguments.threads)
    torch.set_grad_enabled(False)
    context = hone.torch.context(db="none")
    options = {"mode": "tune", "budget": arguments.budget} if arguments.budget > 0 else {"mode": "heuristic"}
    print("| Batch | Heads | Queries × keys | Features | Mask | PyTorch, ms | hone, ms | Ratio |")
    print("|---" * 8 + "|")
    ratios = []
    for case in (CASES[number] for number in arguments.cases):
        theirs, ours, ratio = race(case, context, arguments.turns, options)
        ratios.append(ratio)
        heads = case.heads if case.heads == case.kv_heads else f"{case.heads} on {case.kv_heads}"
        print(
            f"| {case.batch} | {heads} | {case.queries} × {case.keys} | {case.features} | {case.mask} "
            f"| {theirs * 1e3:.3g} | {ours * 1e3:.3g} | {ratio:.2f} |",
            flush=True,
        )
    mean, worst = statistics.geometric_mean(ratios), min(ratios)
    print(f"\nOver {len(ratios)} cases, the speed-up has a geometric mean of {mean:.2f}, and is {worst:.2f} at worst.")


if __name__ == "__main__":
    main()
