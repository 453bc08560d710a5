"""What a call of the Python package costs where the arrays are tiny. It fails if `matmul` misses its floor."""

import statistics
import sys
import time
import timeit
from collections.abc import Callable

import numpy as np

import hone

MATMUL_FLOOR = 10  # Microseconds.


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
    }
    for name, figure in figures.items():
        print(f"{name:40} {figure:7.1f} µs")
    if figures["matmul"] > MATMUL_FLOOR:
        sys.exit(f"matmul misses its floor of {MATMUL_FLOOR} µs")


if __name__ == "__main__":
    main()
