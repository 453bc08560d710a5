"""What a call of the Python package costs where the arrays are tiny. It fails if one misses its floor."""

import statistics
import sys
import time
import timeit
from collections.abc import Callable

import numpy as np

import hone

FLOORS = {"matmul": 10, "what autotune adds to three arrays": 5}  # Microseconds.


def microseconds(call: Callable[[], object], number: int = 2000) -> float:
    call()
    return statistics.median(timeit.repeat(call, number=number, repeat=9)) / number * 1e6


def at_new_sizes(call: Callable[[int], object]) -> float:
    """The median microseconds of the first call with each number of rows."""
    times = []
    for rows in range(5, 305):
        start = time.perf_counter()
        call(rows)
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def added_by_autotune(*arguments: object, key: Callable[..., object] | None = None) -> float:
    def first(*given: object, block: int, unroll: bool) -> object:
        return given[0]

    tuned = hone.autotune({"block": [8, 16], "unroll": [False, True]}, key=key, db="none")(first)
    return microseconds(lambda: tuned(*arguments)) - microseconds(lambda: first(*arguments, block=8, unroll=False))


def main() -> None:
    a, tall, x = (np.ones(shape, np.float32) for shape in ((4, 4), (512, 4), (1, 4, 4, 4)))
    out, w, reversed_rows = np.empty_like(a), np.ones((4, 4, 3, 3), np.float32), a[::-1]
    ranged = hone.Plan("gemm m=1..512 n=4 k=4 const=b")
    ranged.set_constant(a)
    figures = {
        "matmul": microseconds(lambda: hone.matmul(a, a)),
        "matmul with out": microseconds(lambda: hone.matmul(a, a, out=out)),
        "numpy.matmul": microseconds(lambda: np.matmul(a, a)),
        "conv": microseconds(lambda: hone.conv(x, w, pad=1)),
        "matmul that has to copy an operand": microseconds(lambda: hone.matmul(reversed_rows, a), 200),
        "matmul at a new size": at_new_sizes(lambda rows: hone.matmul(tall[:rows], a)),
        "Plan.reshape": at_new_sizes(lambda rows: ranged.reshape(m=rows)),
        "Plan.execute with ranges, at a new size": at_new_sizes(lambda rows: ranged.execute(a=tall[:rows])),
        "what autotune adds to three arrays": added_by_autotune(a, tall, x, 0.5),
        "the same with a key of its own": added_by_autotune(a, tall, x, 0.5, key=lambda a, *_: a.shape),
    }
    for name, figure in figures.items():
        print(f"{name:40} {figure:7.1f} µs")
    for name, floor in FLOORS.items():
        if figures[name] > floor:
            sys.exit(f"{name} misses its floor of {floor} µs")


if __name__ == "__main__":
    main()
