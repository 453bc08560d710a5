"""Autotuned callables that work with other libraries. test_gpu.py has those that need a GPU."""

import jax
import jax.numpy as jnp
import numba
import numpy as np
import pyopencl
import pyopencl.array
import pytest
import torch

import hone


def right_ones(results):
    return {next(iter(each.configuration.values())) for each in results if each.ok}


def test_numba_and_a_change_to_its_kernel(tmp_path):
    def tuned(**compiling):
        @numba.njit(**compiling)
        def add(x, y, block):
            for start in range(0, len(x) - block + 1, block):
                y[start : start + block] += x[start : start + block]

        return hone.autotune({"block": [1, 4, 5]}, db=tmp_path / "plans.db")(lambda x, y, block: add(x, y, block))

    x, y = np.arange(12.0), np.ones(12)
    tuned()(x, y)
    assert np.array_equal(y, x + 1)
    assert right_ones(tuned().tune(x, y)) == {1, 4}
    assert tuned().tune(x, y) == tuned().tune(x, y) != tuned(fastmath=True).tune(x, y)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int32, torch.complex64])
def test_pytorch_tensors_of_any_layout_are_restored_and_compared(dtype):
    @hone.autotune({"by": [2, 3]})
    def scale(x, row, total, by):
        total += 1
        return x.mul_(by) + row

    with torch.inference_mode():
        x = torch.ones(4, 6, dtype=dtype).T[::2]
    row, total = torch.ones(4, dtype=dtype).expand(3, 4), torch.tensor(0)
    with torch.inference_mode():
        assert (scale(x, row, total) == 3).all() and (x == 2).all() and total == 1
    assert right_ones(scale.tune(x, row, total)) == {2}


def test_gradients_and_a_module_see_one_call():
    weight = torch.ones(3, requires_grad=True)
    hidden = weight * 1
    hone.autotune({"k": [0, 1]})(lambda h, k: h.mul_(2))(hidden).sum().backward()
    assert weight.grad.tolist() == [2, 2, 2]
    hone.autotune({"k": [0, 1]})(lambda w, k: (w * 3).sum().backward())(weight)
    assert weight.grad.tolist() == [5, 5, 5]
    norm = torch.nn.BatchNorm1d(2)
    hone.autotune({"k": [0, 1]})(lambda module, x, k: module(x))(norm, torch.randn(4, 2))
    assert norm.num_batches_tracked == 1


def test_jax_is_waited_for():
    results = []

    @hone.autotune({"scale": [1.0, 2.0]})
    def square(x, scale):
        assert all(each.is_ready() for each in results)
        results.append(jax.jit(jnp.matmul)(x, x * scale))
        return results[-1]

    assert [each.status for each in square.tune(jnp.ones((300, 300)))] == ["ok", "wrong"]


def test_pyopencl_is_waited_for_and_restored():
    queue = pyopencl.CommandQueue(pyopencl.Context(pyopencl.get_platforms()[0].get_devices()[:1]))
    source = "kernel void bump(global float* x) { x[get_global_id(0)] += 1; }"
    bump = pyopencl.Program(queue.context, source).build().bump

    @hone.autotune({"count": [64, 32]})
    def launch(x, count):
        return bump(queue, (count,), None, x.data)

    x = pyopencl.array.to_device(queue, np.ones(64, np.float32))
    launch(x).wait()
    assert (x.get() == 2).all() and right_ones(launch.tune(x)) == {64}
