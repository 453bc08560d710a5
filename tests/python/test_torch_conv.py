import os
import subprocess
import sys

import pytest
import torch
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional
from torch.testing import assert_close

import hone
import hone.torch


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(1)


@pytest.mark.parametrize(
    ("x_shape", "w_shape", "window"),
    [
        ((2, 3, 7), (4, 3, 3), {"stride": 2}),
        ((1, 4, 5, 6), (2, 2, 3, 2), {"stride": (2, 1), "pad": 1, "groups": 2}),
        ((1, 3, 6, 5), (3, 1, 2, 2), {"dilation": 2, "pad": 0, "pad_end": 1, "groups": 3}),
        ((1, 2, 3, 4, 3), (2, 2, 2, 3, 1), {"pad": (1, 0, 0)}),
    ],
)
def test_gradients_of_the_first_and_second_order(x_shape, w_shape, window):
    tensors = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in (x_shape, w_shape, w_shape[:1])]
    assert gradcheck(lambda *each: hone.torch.conv(*each, **window), tensors)
    assert gradgradcheck(lambda *each: hone.torch.conv(*each, **window), tensors, fast_mode=True)


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_a_training_step_equals_pytorchs(memory_format):
    x = torch.randn(2, 16, 12, 12).contiguous(memory_format=memory_format).requires_grad_()
    w, bias = torch.randn(8, 16, 3, 3, requires_grad=True), torch.randn(8, requires_grad=True)
    ours, theirs = hone.torch.conv(x, w, bias, pad=1).relu_(), functional.conv2d(x, w, bias, padding=1).relu_()
    assert ours.stride() == theirs.stride()
    assert_close(ours, theirs, atol=1e-3, rtol=1e-4)
    assert_close(*(torch.autograd.grad(y.sum(), (x, w, bias)) for y in (ours, theirs)), atol=1e-3, rtol=1e-4)


def test_plain_calls_take_pytorchs_tensors():
    a, b = torch.randn(5, 8), torch.randn(8, 3)
    assert_close(hone.matmul(a, b.numpy()), a @ b)
    assert_close(hone.matmul(a.bfloat16(), b.bfloat16()), a.bfloat16() @ b.bfloat16())
    z = torch.randn(5, 5, dtype=torch.complex64)
    assert_close(hone.matmul(z.conj(), z), z.conj() @ z)
    assert_close(hone.matmul(z[:1, :1].conj().imag, a[:1]), -z[:1, :1].imag @ a[:1])
    with pytest.raises(TypeError, match="^b: it requires a gradient"):
        hone.matmul(a, b.requires_grad_())
    with torch.no_grad():
        assert_close(hone.matmul(a, b), a @ b)
    with pytest.raises(TypeError, match="^a: "):
        hone.matmul(a.to("meta"), b)
    with pytest.raises(TypeError, match="^w: expected a PyTorch tensor"):
        hone.torch.conv(a, a.numpy())


@pytest.mark.parametrize(
    "use",
    [
        lambda f, x, w: torch.func.grad(lambda w: f(x, w).sum())(w),
        lambda f, x, w: torch.func.jvp(f, (x, w), (x + 1, w + 1)),
        lambda f, x, w: torch.vmap(f, (None, 0))(x, torch.stack([w, -w])),
        lambda f, x, w: make_fx(f)(x, w)(x + 1, w),
        lambda f, x, w: f(torch.complex(x, x).conj().imag, w),
        lambda f, x, w: torch.autocast("cpu")(f)(x.bfloat16(), w),
    ],
)
def test_transforms_and_autocast_of_a_convolution(use):
    def ours(x, w):
        return hone.torch.conv(x, w, stride=(1, 2), pad=(1, 0), pad_end=(2, 3))

    def theirs(x, w):
        return functional.conv2d(functional.pad(x, (0, 3, 1, 2)), w, stride=(1, 2))

    x, w = torch.randint(-3, 4, (2, 3, 6, 6)).float(), torch.randint(-3, 4, (4, 3, 3, 3)).float()
    assert_close(use(ours, x, w), use(theirs, x, w), atol=1e-3, rtol=1e-4)


def test_a_pending_negation_or_conjugation_of_an_output_is_honoured():
    a, z = torch.randn(4, 4), torch.randn(4, 4, dtype=torch.complex64)
    negated, conjugated = torch._neg_view(torch.zeros(4, 4)), torch.zeros_like(z).conj()
    assert hone.matmul(a, a, out=negated) is negated
    assert_close(negated, a @ a)
    assert_close(hone.matmul(a, a, residual=negated, out=negated), 2 * a @ a)
    assert_close(hone.matmul(z, z, out=conjugated), z @ z)
    assert_close(hone.conv(a[None], a[..., None], out=negated[None])[0], a @ a)
    assert_close(hone.Plan("gemm m=4 n=4 k=4").execute(a=torch._neg_view(a), b=a, d=negated), -a @ a)
    assert_close(hone.Buffer(hone.default_context(), torch._neg_view(a)).download(negated.zero_()), -a)


@pytest.mark.parametrize(
    "write",
    [
        lambda a, y: hone.matmul(a, a, out=y),
        lambda a, y: hone.conv(a[None], a[..., None], out=y[None]),
        lambda a, y: hone.Plan("gemm m=4 n=4 k=4").execute(a=a, b=a, d=y),
        lambda a, y: hone.Buffer(hone.default_context(), a).download(y),
    ],
)
def test_autograd_notices_a_write_to_a_tensor_that_it_has_saved(write):
    a, y = torch.randn(4, 4), torch.zeros(4, 4)
    loss = (torch.ones(4, 4, requires_grad=True) * y).sum()
    write(a, y)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with torch.inference_mode():
        assert write(a, torch.zeros(4, 4)).any()


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_plain_calls_refuse_to_drop_a_tangent_or_to_be_traced():
    def square(a):
        return hone.matmul(a, a)

    a = torch.randn(4, 4)
    with forward_ad.dual_level(), pytest.raises(TypeError, match="^a: it has a tangent"):
        square(forward_ad.make_dual(a, a))
    for trace in make_fx(square), make_fx(square, pre_dispatch=True), lambda a: torch.jit.trace(square, a):
        with pytest.raises(TypeError, match="^a: it is being traced"):
            trace(a)


def test_a_new_thread_heeds_pytorchs_number_of_threads():
    """It also imports hone before PyTorch, so that hone's libraries are loaded first."""
    program = """if True:
        import os, threading, hone.torch, torch
        torch.set_num_threads(2)
        a, context = torch.randn(256, 256), hone.torch.context()
        def work():
            before = set(os.listdir("/proc/self/task"))
            hone.matmul(a.numpy(), a.numpy(), context=context)
            print(len(set(os.listdir("/proc/self/task")) - before))
        threading.Thread(target=work).start()
    """
    environment = os.environ | {"OMP_NUM_THREADS": "8", "MKL_NUM_THREADS": "8", "MKL_DYNAMIC": "false"}
    assert int(subprocess.check_output([sys.executable, "-c", program], env=environment)) == 1


def cpu_ticks(thread):
    with open(f"/proc/self/task/{thread}/stat") as file:
        return sum(map(int, file.read().rpartition(")")[2].split()[11:13]))


def test_a_context_works_on_pytorchs_threads_and_not_on_its_own():
    torch.set_num_threads(2)
    a = torch.randn(512, 512)
    expected, before = a @ a, set(os.listdir("/proc/self/task"))
    context = hone.torch.context()
    (own_thread,) = set(os.listdir("/proc/self/task")) - before
    for _ in range(200):
        result = hone.matmul(a, a, context=context)
    assert_close(result, expected, atol=1e-3, rtol=1e-4)
    assert cpu_ticks(own_thread) <= 1
    with pytest.raises(hone.InvalidError, match="^openmp: this process has not loaded"):
        hone.Context(openmp="libnonesuch.so")


def test_a_front_end_flushes_subnormal_numbers_unless_it_is_told_to_keep_them():
    x, layer = torch.ones(1, 8, 4, 4), torch.nn.Conv2d(8, 8, 1, bias=False).eval().requires_grad_(False)
    layer.weight.fill_(2.0**-140)

    def results(**keywords):
        optimized = hone.torch.optimize(layer, x * 0, race=False, mode="heuristic", **keywords)
        return {each.max().item() for each in (optimized(x), hone.torch.conv(x, layer.weight, **keywords))}

    assert results() == results(context=hone.Context(db="none")) == {0}
    assert results(denormals="keep") == results(context=hone.torch.context(denormals="keep")) == {2.0**-137}
    assert hone.conv(x, layer.weight, context=hone.torch.context()).max().item() == 2.0**-137
