"""hone, ncnn and OpenBLAS, each as a function that runs a list of layers once, and a race between such functions."""

import ctypes
import math
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import ncnn
import numpy as np
from numpy.typing import NDArray

Run = Callable[[], object]
THREADS = len(os.sched_getaffinity(0))
RANDOM = np.random.default_rng(1)


class Layer:
    """An f32 product or forward convolution in channels-last layout, from its canonical text."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.keys = dict(word.split("=") for word in text.split()[1:])

    def number(self, key: str, default: int = 1) -> int:
        return int(self.keys.get(key, default))

    def extents(self, key: str, default: int = 1) -> list[int]:
        values = [int(part) for part in self.keys.get(key, str(default)).split("x")]
        return values if len(values) > 1 else values * (self.keys["in"].count("x") + 1)

    def elements(self) -> tuple[int, int, int]:
        """Of A, B and D."""
        n, k = self.number("n"), self.number("k")
        if "m" in self.keys:
            batch, m = self.number("batch"), self.number("m")
            return batch * m * k, batch * k * n, batch * m * n
        sizes, taps, c = self.extents("in"), self.extents("filter"), self.number("c")
        axes = zip(sizes, taps, self.extents("stride"), self.extents("dilation"), self.extents("pad", 0), strict=True)
        out = math.prod((size + 2 * pad - gap * (r - 1) - 1) // stride + 1 for size, r, stride, gap, pad in axes)
        return n * math.prod(sizes) * c, k * math.prod(taps) * c // self.number("groups"), n * out * k


def noise(*shape: int) -> NDArray[np.float32]:
    return RANDOM.uniform(-0.5, 0.5, shape).astype(np.float32)


def in_turn(steps: Sequence[Run]) -> Run:
    return lambda: [step() for step in steps]


class Hone:
    """A context with an empty store."""

    def __init__(self) -> None:
        self.library = ctypes.CDLL("build/lib/libhone.so")
        self.library.hone_last_error.restype = ctypes.c_char_p
        self.library.hone_plan_workspace_size.restype = ctypes.c_size_t
        self.context = self.create("hone_context_create", b"db=none")

    def call(self, name: str, *arguments: object) -> None:
        if self.library[name](*arguments) != 0:
            raise RuntimeError(self.library.hone_last_error().decode())

    def create(self, name: str, *arguments: object) -> ctypes.c_void_p:
        made = ctypes.c_void_p()
        self.call(name, *arguments, ctypes.byref(made))
        return made

    def allocate(self, size: int) -> ctypes.c_void_p:
        return self.create("hone_malloc", self.context, ctypes.c_size_t(size))

    def tensor(self, elements: int) -> int:
        memory, data = self.allocate(4 * elements), noise(elements)
        ctypes.memmove(memory, data.ctypes.data, data.nbytes)
        return memory.value or 0

    def prepare(self, layers: Sequence[Layer], options: str = "mode=tune") -> list[Run]:
        plans = [self.create("hone_plan_create", self.context, each.text.encode(), options.encode()) for each in layers]
        workspace = self.allocate(max(map(self.library.hone_plan_workspace_size, plans)))
        steps: list[Run] = []
        for layer, plan in zip(layers, plans, strict=True):
            tensors = dict(zip((1, 2, 4), map(self.tensor, layer.elements()), strict=True))
            if "const" in layer.keys:
                self.call("hone_plan_set_constant", plan, ctypes.c_int64(2), b := ctypes.c_void_p(tensors.pop(2)))
                self.library.hone_free(self.context, b)
            if "beta" in layer.keys:
                tensors[3] = tensors[4]
            if "bias" in layer.keys:
                tensors[5] = self.tensor(layer.number("n" if "m" in layer.keys else "k"))
            words = [word for uid, address in tensors.items() for word in (uid, address, 0)]
            arguments = plan, (ctypes.c_int64 * len(words))(*words), ctypes.c_size_t(len(tensors)), workspace
            self.call("hone_plan_execute", *arguments)
            steps.append(partial(self.library.hone_plan_execute, *arguments))
        return steps


def ncnn_step(layer: Layer) -> Run:
    """A 2-D convolution, in ncnn's own packed layout on both sides. It is spared the addition of C."""
    c, k, groups, weights = layer.number("c"), layer.number("k"), layer.number("groups"), layer.elements()[1]
    settings = [f"0={k} 5=1 6={weights} 7={groups}"]
    for number, key, default in (1, "filter", 1), (2, "dilation", 1), (3, "stride", 1), (4, "pad", 0):
        down, across = layer.extents(key, default)
        settings.append(f"{number}={across} {number + 10}={down}")
    settings.append({"relu": "9=1", "relu6": "9=3 -23310=2,0.0,6.0", "none": ""}[layer.keys.get("act", "none")])
    kind = "ConvolutionDepthWise" if groups > 1 else "Convolution"
    net: Any = ncnn.Net()
    net.opt.num_threads, net.opt.openmp_blocktime, net.opt.use_vulkan_compute = THREADS, 5, False
    net.opt.use_bf16_storage = net.opt.use_fp16_storage = net.opt.use_fp16_packed = False
    with tempfile.NamedTemporaryFile() as model:
        model.write(bytes(4) + noise(weights + k).tobytes())  # A zero tag marks plain f32.
        model.flush()
        description = f"7767517\n2 2\nInput x 0 1 x\n{kind} y 1 1 x y {' '.join(settings)}\n"
        if net.load_param_mem(description) != 0 or net.load_model(model.name) != 0:
            raise RuntimeError(f"ncnn refuses {layer.text}")
    with open("/proc/cpuinfo") as facts:
        widest = 16 if "avx512f" in facts.read() else 8 if ncnn.cpu_support_x86_avx() else 4
    lanes = next(count for count in (16, 8, 4, 1) if count <= widest and c % count == 0)
    data = noise(c, *layer.extents("in"))
    x = ncnn.convert_packing(ncnn.Mat(data).clone(), lanes, net.opt)

    def step() -> None:
        extractor = net.create_extractor()
        if extractor.input("x", x) != 0 or extractor.extract("y", 1)[0] != 0:
            raise RuntimeError(f"ncnn fails on {layer.text}")

    return step


def openblas_step(layer: Layer) -> Run:
    """A product through NumPy's OpenBLAS. It is spared the epilogue."""
    batch, m, n, k = map(layer.number, ("batch", "m", "n", "k"))

    def matrices(key: str, rows: int, columns: int) -> NDArray[np.float32]:
        return noise(batch, columns, rows).swapaxes(1, 2) if key in layer.keys else noise(batch, rows, columns)

    a, b, d = matrices("a", m, k), matrices("b", k, n), noise(batch, m, n)
    return lambda: np.matmul(a, b, out=d)


def race(runs: Sequence[Run], turns: int = 12, turn_seconds: float = 0.1) -> list[float]:
    """The median seconds of each. They take turns, with a pause in which the last one's threads go to sleep."""
    samples: list[list[float]] = [[] for _ in runs]
    for _ in range(turns):
        for run, own in zip(runs, samples, strict=True):
            time.sleep(0.02)
            run()
            start, count = time.perf_counter(), 0
            while count < 2 or time.perf_counter() - start < turn_seconds:
                run()
                count += 1
            own.append((time.perf_counter() - start) / count)
    return [statistics.median(own) for own in samples]
