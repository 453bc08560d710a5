"""Tensors on a GPU, with a stand-in for CuPy on the stand-in for CUDA's driver, whose memory is the host's."""

import ctypes
import math
import os
import subprocess
import sys
import weakref
from contextlib import contextmanager, nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import hone

MOCK = Path(__file__).resolve().parents[2] / "build/mock_cuda"
pytestmark = pytest.mark.skipif(
    not (MOCK / "libcuda.so.1").exists(), reason="scripts/test builds the stand-in for CUDA's driver"
)


class DeviceArray:
    def __init__(self, values, buffer):
        self.values, self.buffer, self.streams = values, buffer, set()

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, stream=None):
        self.streams.add(stream)
        return self.values.__dlpack__()

    def __setitem__(self, index, source):
        self.values[index] = source.values

    def transpose(self, axes):
        return DeviceArray(self.values.transpose(axes), self.buffer)


@pytest.fixture
def gpu(monkeypatch):
    context = hone.Context(device="cuda", cuda_libraries=MOCK)

    def empty(shape, dtype):
        buffer = hone.Buffer(context, math.prod(shape) * np.dtype(dtype).itemsize)
        memory = (ctypes.c_char * buffer.nbytes).from_address(buffer._native.address)
        return DeviceArray(np.frombuffer(memory, dtype).reshape(shape), buffer)

    def array(values):
        made = empty(values.shape, values.dtype)
        made.values[...] = values
        return made

    stream = SimpleNamespace(ptr=context.queue, is_capturing=lambda: False)
    cuda = SimpleNamespace(Device=nullcontext, get_current_stream=lambda: stream)
    cupy = SimpleNamespace(ndarray=DeviceArray, empty=empty, float32=np.float32, uint8=np.uint8, cuda=cuda)
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    return SimpleNamespace(context=context, array=array, stream=stream, cupy=cupy)


def test_it_works_on_the_librarys_stream(gpu, noise):
    a, b = gpu.array(noise(8, 16)), gpu.array(noise(16, 4))
    x, w = gpu.array(noise(1, 5, 5, 16)).transpose((0, 3, 1, 2)), gpu.array(noise(8, 16, 3, 3))
    product, y = hone.matmul(a, b, context=gpu.context), hone.conv(x, w, context=gpu.context)
    gpu.context.sync()
    assert a.streams == b.streams == {gpu.context.queue}
    assert_allclose(product.values, a.values @ b.values, atol=1e-5)
    assert_allclose(y.values, hone.conv(x.values, w.values), atol=1e-4)


def test_during_a_capture_the_library_allocates_the_workspace_and_it_is_kept(gpu, noise):
    a, b = gpu.array(noise(8, 16)), gpu.array(noise(16, 4))
    made, empty = [], gpu.cupy.empty

    def watched_empty(shape, dtype):
        array = empty(shape, dtype)
        made.append((dtype, weakref.ref(array)))
        return array

    gpu.cupy.empty, gpu.stream.is_capturing = watched_empty, lambda: True
    product = hone.matmul(a, b, context=gpu.context)
    gpu.context.cache.clear()
    gpu.context.sync()
    assert [dtype for dtype, array in made if array() is not None] == [np.float32, np.uint8]
    assert_allclose(product.values, a.values @ b.values, atol=1e-5)


def test_a_tensor_on_another_device_is_named(gpu, noise):
    with pytest.raises(ValueError, match="^b: it is on the device cpu, expected cuda:0"):
        hone.matmul(gpu.array(noise(4, 4)), noise(4, 4), context=gpu.context)
    with pytest.raises(ValueError, match="^b: it is on the device cuda:0, expected cpu"):
        hone.matmul(noise(4, 4), gpu.array(noise(4, 4)))


def test_a_graph_works_on_the_librarys_stream(gpu, noise):
    graph, x, w = hone.Graph(), gpu.array(noise(8, 16)), noise(16, 4)
    graph.output((graph.input("x", (graph.size("rows", "1..8"), 16)) @ w).relu())
    y = hone.GraphPlan(graph, gpu.context)(x)
    gpu.context.sync()
    assert x.streams == {gpu.context.queue}
    assert_allclose(y.values, np.maximum(x.values @ w, 0), atol=1e-5)


def test_a_tensor_of_pytorch_may_be_on_a_gpu_that_is_not_current(gpu, noise, monkeypatch):
    torch = pytest.importorskip("torch")
    current = [1]

    @contextmanager
    def device(index):
        current.append(index)
        yield
        current.pop()

    class OnGpu(torch.Tensor):
        def __dlpack_device__(self):
            return 2, 0

        def __dlpack__(self, *, stream, max_version):
            if current[-1] != 0:  # As PyTorch does.
                raise BufferError("Can't export tensors on a different CUDA device index")
            return super().__dlpack__(max_version=max_version)

    monkeypatch.setattr(torch.cuda, "device", device)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda _: SimpleNamespace(cuda_stream=gpu.context.queue))
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: False)
    arrays = [gpu.array(noise(*shape)) for shape in [(1, 4, 5, 5), (2, 4, 3, 3), (1, 2, 3, 3)]]
    x, w, y = (torch.from_numpy(each.values).as_subclass(OnGpu) for each in arrays)
    hone.conv(x, w, out=y, context=gpu.context)
    gpu.context.sync()
    assert_allclose(arrays[2].values, hone.conv(arrays[0].values, arrays[1].values), atol=1e-4)
    assert current == [1]


def test_the_libraries_that_pip_installed_are_found(tmp_path):
    for library in MOCK.glob("lib*.so.*"):
        folder = tmp_path / "nvidia" / ("cudnn" if "cudnn" in library.name else "cu13") / "lib"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / library.name).symlink_to(library)
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    environment = {**os.environ, "PYTHONPATH": path, "HONE_CUDA_PATH": ""}
    problem = "conv c=4 k=4 in=4"
    for arguments in (
        ["-c", f"import hone; print(hone.Plan('{problem}', hone.Context(device='cuda', engines='cudnn')).tag)"],
        ["-m", "hone", "find", problem, "--device", "cuda", "--engines", "cudnn"],
    ):
        done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True, check=True)
        assert "cudnn:plan=eng5" in done.stdout
