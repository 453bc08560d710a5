import random
import tracemalloc

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from test_matmul import stored_at_random
from torch.nn.functional import scaled_dot_product_attention

import hone


def expected(q, k, v, mask=None, causal=False, scale=None):
    """PyTorch's result in double precision."""
    q, k, v = (torch.as_tensor(each).double() for each in (q, k, v))
    bias = torch.zeros(q.shape[-2], k.shape[-2], dtype=torch.float64)
    if mask is not None:
        mask = torch.as_tensor(mask)
        bias = bias + (torch.where(mask, 0, -torch.inf) if mask.dtype == torch.bool else mask)
    if causal:
        bias = bias.masked_fill(torch.ones(bias.shape[-2:], dtype=torch.bool).triu(1), -torch.inf)
    batch = torch.broadcast_shapes(q.shape[:-3], k.shape[:-3])
    q, k, v = (each.expand(*batch, *each.shape[-3:]) for each in (q, k, v))
    return scaled_dot_product_attention(q, k, v, bias, scale=scale, enable_gqa=q.ndim > 2).numpy()


@pytest.mark.parametrize("seed", range(150))
def test_it_equals_pytorch_on_any_shapes_and_strides(noise, seed):
    chance = random.Random(seed)
    queries, keys, features, values = (chance.choice([1, 3, 8, 37]) for _ in range(4))
    batch, kv_heads = chance.choice([(), (1,), (3,), (2, 3)]), chance.choice([1, 2])
    outer, kv_outer = (*batch, kv_heads * chance.choice([1, 3])), (*(chance.choice([1, n]) for n in batch), kv_heads)
    if chance.random() < 0.1:
        outer = kv_outer = ()
    q, k, v = 4 * noise(*outer, queries, features), noise(*kv_outer, keys, features), noise(*kv_outer, keys, values)
    mask_shape = [chance.choice([1, n, n]) for n in (*outer, queries, keys)][chance.randint(0, len(outer) + 1) :]
    mask = chance.choice([None, noise(*mask_shape), noise(*mask_shape) > -0.5])
    settings = {"causal": chance.random() < 0.4, "scale": chance.choice([None, 0.3, -1])}
    wanted = expected(q, k, v, mask, **settings)
    arrays = [each if each is None or seed % 3 == 0 else stored_at_random(each, chance) for each in (q, k, v, mask)]
    for _ in range(2):  # The second call may take a shortcut.
        result = hone.attention(*arrays, **settings)
        assert result.shape == wanted.shape and result.dtype == np.float32
        assert_allclose(result, wanted, atol=1e-5)
        result[...] = np.nan


@pytest.mark.parametrize(("dtype", "bound"), [(torch.float64, 1e-13), (torch.float16, 1e-3), (torch.bfloat16, 8e-3)])
@pytest.mark.parametrize("queries", [1, 50])
def test_it_takes_pytorch_tensors_of_each_type(noise, dtype, bound, queries):
    shapes = (2, 4, queries, 24), (2, 2, 70, 24), (2, 2, 70, 24), (queries, 70)
    q, k, v, mask = (torch.from_numpy(noise(*shape)).to(dtype) for shape in shapes)
    result = hone.attention(q, k, v, mask)
    assert result.dtype == dtype
    assert_allclose(result.double(), expected(q, k, v, mask), atol=bound)


@pytest.mark.filterwarnings("ignore")
def test_a_repeated_call_on_pytorch_tensors_skips_no_check(noise, context, monkeypatch):
    q, k, other = (torch.from_numpy(noise(1, 5, 2, 8)).transpose(1, 2) for _ in range(3))
    first = hone.attention(q, k, k, context=context)
    with monkeypatch.context() as patch:
        patch.setattr("hone._attention.Call", None)
        again = hone.attention(other, k, q, context=context)
    assert again.stride() == first.stride()
    assert_allclose(again, expected(other, k, q), atol=1e-6)
    assert_allclose(hone.attention(torch._neg_view(q), k, k, context=context), expected(-q, k, k), atol=1e-6)
    assert_allclose(hone.attention(q, k, k, scale=2, context=context), expected(q, k, k, scale=2), atol=1e-6)

    def attend(x):
        return hone.attention(x, k, k, context=context)

    with pytest.raises(TypeError, match="requires a gradient"):
        attend(q.detach().requires_grad_())
    with pytest.raises(TypeError, match="being traced"):
        torch.jit.trace(attend, q)
    with pytest.raises(TypeError, match="has a tangent"), torch.autograd.forward_ad.dual_level():
        attend(torch.autograd.forward_ad.make_dual(q, other))


def test_masked_rows_and_nan_are_as_in_pytorch(noise):
    q, k, v = (torch.from_numpy(noise(1, 2, 20, 8)) for _ in range(3))
    mask = torch.zeros(20, 20)
    mask[3], mask[4], mask[5, 1:] = -torch.inf, torch.finfo().min, torch.finfo().min
    q[0, 1, 7, 0] = torch.nan
    result = hone.attention(q, k, v, mask)
    assert not result[:, :, 3].any() and result[0, 1, 7].isnan().all() and result.isnan().sum() == 8
    assert_allclose(result, scaled_dot_product_attention(q, k, v, mask), atol=1e-6)


def test_a_fused_product_a_cache_and_a_repeated_mask_are_read_in_place(noise):
    q, k, v = noise(2, 512, 3, 8, 64).transpose(2, 0, 3, 1, 4)
    cache = noise(2, 2, 8, 700, 64)[:, :, :, :512]
    mask = np.broadcast_to(noise(2, 1, 1, 512) > 0, (2, 8, 512, 512))
    for arrays in (q, k, v, mask), (q, *cache):
        tracemalloc.start()
        result = hone.attention(*arrays)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 1.2 * result.nbytes and result.transpose(0, 2, 1, 3).flags.c_contiguous
        assert_allclose(result, expected(*map(np.array, arrays)), atol=1e-5)


def test_a_tuned_range_serves_every_step_of_decoding(noise, tmp_path):
    context = hone.Context(db=tmp_path / "plans.db", threads=2)
    strides = "stride_k_head=4800 stride_v_head=4800"
    hone.tune(f"attention heads=4 kv_heads=2 tokens=1x1..300 features=16 {strides}", context, budget=0.5)
    q, cache = noise(1, 4, 1, 16), noise(2, 1, 2, 300, 16)
    for length in 1, 2, 57, 299, 300:
        k, v = cache[..., :length, :]
        result = hone.attention(q, k, v, scale=0.5, context=context, mode="frozen")
        assert_allclose(result, expected(q, k, v, scale=0.5), atol=1e-5)


def test_a_plan_finds_its_sizes_from_the_tensors(noise, context):
    text = "attention batch=1..4 heads=2 tokens=0..40 features=8 value_features=5 mask=boolean mask_axes=batch scale=2"
    plan = hone.Plan(text, context)
    assert plan.problem.tensors == ("a", "b", "d", "value", "mask")
    q, k, v, mask = noise(3, 2, 7, 8), noise(3, 2, 31, 8), noise(3, 2, 31, 5), noise(3, 1, 1, 31) > 0
    assert_allclose(plan.execute(a=q, b=k, value=v, mask=mask), expected(q, k, v, mask, scale=2), atol=1e-5)


@pytest.mark.parametrize(("batch", "queries", "keys"), [(0, 3, 4), (2, 0, 4), (2, 3, 0)])
def test_a_batch_or_the_tokens_may_be_empty(noise, batch, queries, keys):
    k = noise(batch, 2, keys, 8)
    result = hone.attention(noise(batch, 2, queries, 8), k, k, noise(batch, 1, queries, keys))
    assert result.shape == (batch, 2, queries, 8) and not result.any()


Q = np.zeros((2, 4, 5, 8), np.float32)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"q": Q[0, 0, 0]}, ValueError, "^q: .* at least tokens and features"),
        ({"k": Q[..., :7]}, ValueError, "^k: expected 8 features"),
        ({"v": Q[:, :, :4]}, ValueError, "^v: expected as many heads and tokens"),
        ({"k": Q[:, :3], "v": Q[:, :3]}, ValueError, "^k: .* divides q's 4"),
        ({"q": np.zeros((3, 4, 5, 8), np.float32)}, ValueError, "batches do not broadcast"),
        ({"v": Q[..., :0]}, ValueError, "only a batch or the tokens may be empty"),
        ({"v": Q.astype(np.float64)}, TypeError, "^v: its type is float64, expected float32"),
        ({"q": Q.astype(np.int8), "k": Q.astype(np.int8)}, TypeError, "^q: its type is int8"),
        ({"mask": Q}, ValueError, "^mask: .* does not broadcast"),
        ({"mask": np.zeros((1, 1, 1, 5, 5), bool)}, ValueError, "^mask: .* does not broadcast"),
        ({"mask": np.zeros((5, 5), np.uint8)}, TypeError, "^mask: its type is uint8, expected bool or float32"),
        ({"causal": "no"}, TypeError, "^causal: "),
        ({"scale": "1"}, TypeError, "^scale: "),
        ({"scale": np.inf}, ValueError, "^scale=inf"),
    ],
)
def test_bad_arguments_are_named(change, error, message):
    with pytest.raises(error, match=message):
        hone.attention(**{"q": Q, "k": Q, "v": Q} | change)
