"""Tensors of PyTorch and CuPy on a real GPU. Without one, these are skipped."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import hone

torch = pytest.importorskip("torch")
functional = torch.nn.functional
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch has no GPU")


def assert_close(got, wanted, tolerance):
    assert got.is_cuda
    assert_allclose(got.double().cpu(), wanted.cpu(), atol=tolerance * float(wanted.abs().max()))


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float16", 2e-3), ("bfloat16", 1e-2)])
@pytest.mark.parametrize("memory", [torch.contiguous_format, torch.channels_last])
def test_a_convolution_and_its_gradients(noise, dtype, tolerance, memory):
    x, w, dy = (
        torch.tensor(noise(*shape), device="cuda").to(getattr(torch, dtype), memory_format=memory)
        for shape in [(4, 32, 20, 20), (64, 32, 3, 3), (4, 64, 20, 20)]
    )
    bias = torch.tensor(noise(64), device="cuda")
    exact_x, exact_w = x.double().requires_grad_(), w.double().requires_grad_()
    exact = functional.conv2d(exact_x, exact_w, bias.double(), padding=1)
    exact.backward(dy.double())
    assert_close(hone.conv(x, w, bias, pad=1, act="relu"), exact.detach().relu(), tolerance)
    assert_close(hone.conv_dgrad(dy, w, (20, 20), pad=1), exact_x.grad, tolerance)
    assert_close(hone.conv_wgrad(dy, x, (3, 3), pad=1), exact_w.grad, tolerance)


def test_products_keep_their_place_among_the_operations_of_a_side_stream():
    shift = torch.eye(64, device="cuda", dtype=torch.float16).roll(1, 1)
    start = (torch.arange(4096 * 64, device="cuda") % 509).view(4096, 64).half()
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        x = hone.matmul(start, shift)
        torch.cuda._sleep(100_000_000)  # So that all the rest is enqueued before any of it runs.
        for _ in range(50):
            x = hone.matmul(hone.matmul(x, shift), shift) @ shift + 1
    stream.synchronize()
    assert torch.equal(x, start.roll(151, 1) + 50)


def test_products_are_captured_in_a_graph_of_pytorch(noise):
    x, w = (torch.tensor(noise(128, 128), device="cuda").half() for _ in range(2))
    hone.matmul(x, w, act="relu")
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        y = hone.matmul(hone.matmul(x, w, act="relu"), w, act="relu")
    x.neg_()
    hone.default_context("cuda").cache.clear()
    captured.replay()
    assert_close(y, ((x.double() @ w.double()).relu() @ w.double()).relu(), 3e-3)


def test_a_graph_at_two_sizes(noise):
    w, head = noise(16, 3, 3, 3), noise(16, 10)
    graph = hone.Graph()
    features = graph.input("x", (graph.size("batch", "1..32"), 3, 32, 32)).conv(graph.constant(w), stride=2, pad=1)
    graph.output((features.relu().mean((2, 3)) @ head).softmax(), "scores")
    plan = hone.GraphPlan(graph, hone.Context(device="cuda"))
    for batch in 3, 20:
        x = torch.tensor(noise(batch, 3, 32, 32))
        wanted = functional.conv2d(x, torch.tensor(w), stride=2, padding=1).relu().mean((2, 3)) @ torch.tensor(head)
        assert_close(plan(x.cuda()), wanted.softmax(-1), 1e-5)


def test_arrays_of_cupy(noise):
    cupy = pytest.importorskip("cupy")
    a, b = noise(70, 130), noise(130, 90)
    with cupy.cuda.Stream(non_blocking=True):
        product = hone.matmul(cupy.asarray(a), cupy.asarray(b), mode="tune", max_plans=4).get()
    assert_allclose(product, a.astype(np.float64) @ b, atol=1e-4)


def test_a_graph_with_a_workspace_is_captured_by_cupy(noise):
    cupy = pytest.importorskip("cupy")
    graph, w = hone.Graph(), noise(32, 32)
    graph.output((graph.input("x", (8, 32)) @ w).relu() @ w)
    plan, x = hone.GraphPlan(graph, hone.Context(device="cuda")), cupy.zeros((8, 32), np.float32)
    assert plan.workspace_size > 0
    with cupy.cuda.Stream(non_blocking=True) as stream:
        cupy.cuda.Device().synchronize()
        stream.begin_capture()
        y = plan(x)
        captured = stream.end_capture()
        x.set(values := noise(8, 32))
        captured.launch()
        assert_allclose(y.get(), np.maximum(values @ w, 0) @ w, atol=1e-4)


def test_a_users_kernel_is_tuned_and_its_faults_cost_one_candidate(tmp_path):
    (tmp_path / "twice.cu").write_text("""__global__ void twice(const float* x, float* y) {
      const int i = blockIdx.x * blockDim.x + threadIdx.x;
      (K == 3 ? (float*)8 : y)[i] = (K == 2 ? 3 : 2) * x[i];
    }""")
    vector = {"Type": "float", "MemoryType": "Vector", "Size": 256}
    kernel = {
        "Language": "CUDA",
        "KernelFile": "twice.cu",
        "KernelName": "twice",
        "GlobalSize": {"X": "4"},
        "LocalSize": {"X": "64"},
        "Arguments": [
            vector | {"Name": "x", "AccessType": "ReadOnly", "FillType": "Generator", "DataSource": "i"},
            vector | {"Name": "y", "AccessType": "WriteOnly"},
        ],
        "ReferenceArguments": [{"Name": "wanted", "TargetName": "y", "FillType": "Generator", "DataSource": "2 * i"}],
    }
    space = {"TuningParameters": [{"Name": "K", "Type": "int", "Values": "[1, 2, 3, 4]"}]}
    (tmp_path / "twice.json").write_text(json.dumps({"ConfigurationSpace": space, "KernelSpecification": kernel}))
    statuses = {each.configuration["K"]: each.status for each in hone.tune_kernel(tmp_path / "twice.json")}
    assert statuses == {1: "ok", 2: "wrong", 3: "run_failed", 4: "ok"}


def right_ones(results):
    return {each.configuration["block"] for each in results if each.ok}


def test_a_triton_kernel_is_autotuned_on_a_side_stream():
    triton = pytest.importorskip("triton")
    tl = triton.language

    @triton.jit
    def add(x, y, block: tl.constexpr):
        places = tl.program_id(0) * block + tl.arange(0, block)
        tl.store(y + places, tl.load(x + places) + tl.load(y + places))

    @hone.autotune({"block": [32, 1024, 1000, 8192]}, reference=lambda x, y: y.add_(x))
    def accumulate(x, y, block):
        add[(len(x) // block,)](x, y, block)

    with torch.cuda.stream(torch.cuda.Stream()):
        x, y = torch.ones(2**26 + 1024, device="cuda"), torch.ones(2**26 + 1024, device="cuda")
        accumulate(x, y)
        assert (y == 2).all()
    results = accumulate.tune(x, y)
    assert [each.status for each in results] == ["ok", "ok", "run_failed", "wrong"]
    assert results.fastest.seconds > 3 * x.nbytes / 20e12  # No memory is that fast, so the kernel was waited for.


def test_a_kernel_of_cupy_is_autotuned():
    cupy = pytest.importorskip("cupy")
    bump = cupy.RawKernel('extern "C" __global__ void f(float* x) { x[blockIdx.x * blockDim.x + threadIdx.x]++; }', "f")

    @hone.autotune({"block": [64, 256, 768, 4096]})
    def launch(x, block):
        bump((len(x) // block,), (block,), (x,))

    launch(x := cupy.ones(2**26, "f4"))
    assert (x == 2).all() and right_ones(launch.tune(x)) == {64, 256}
    assert launch.tune(x).fastest.seconds > 2 * x.nbytes / 20e12


def test_a_kernel_of_numba_is_autotuned():
    cuda = pytest.importorskip("numba.cuda")

    @cuda.jit
    def bump(x):
        x[cuda.grid(1)] += 1

    launch = hone.autotune({"block": [64, 256, 768]})(lambda x, block: bump[len(x) // block, block](x))
    launch(x := cuda.to_device(np.ones(2**20, "f4")))
    assert (x.copy_to_host() == 2).all() and right_ones(launch.tune(x)) == {64, 256}
