"""Building graphs, against NumPy and PyTorch."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from numpy.testing import assert_allclose, assert_array_equal

import hone


def evaluated(build, context, *arrays, **options):
    graph = hone.Graph()
    graph.output(build(*(graph.input(f"x{i}", each.shape, each.dtype) for i, each in enumerate(arrays))))
    return hone.GraphPlan(graph, context, **options)(*arrays)


@pytest.mark.parametrize("fuse", [True, False])
@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
def test_a_cnn_matches_pytorch_at_any_size(context, noise, fuse, layout):
    w1, w2, w3, b1, b3 = noise(8, 3, 3, 3), noise(8, 1, 3, 3), noise(5, 16), noise(8), noise(5)
    scale, shift, mean, variance = noise(8), noise(8), noise(8), 2 + noise(8)
    graph = hone.Graph()
    batch, height = graph.size("batch", range(1, 5)), graph.size("height", "6..40")
    x = graph.input("x", (batch, 3, height, 12), layout=layout)
    stem = x.conv(w1, b1, stride=2, pad=1).batch_norm(scale, shift, mean, variance).relu6()
    block = (stem.conv(w2, groups=8, pad=1) + stem).silu()
    features = graph.concat([block.max_pool(2, stride=2), stem.average_pool(2, stride=2)], axis=1)
    graph.output(features, "features", layout=layout)
    graph.output((features.mean((2, 3)) @ w3.T + b3).softmax(), "scores")
    plan = hone.GraphPlan(graph, context, fuse=fuse)

    t = torch.from_numpy
    for shape in (1, 3, 6, 12), (4, 3, 40, 12), (3, 3, 17, 12):
        image = t(noise(*shape))
        stem = F.relu6(F.batch_norm(F.conv2d(image, t(w1), t(b1), 2, 1), t(mean), t(variance), t(scale), t(shift)))
        block = F.silu(F.conv2d(stem, t(w2), padding=1, groups=8) + stem)
        features = torch.cat([F.max_pool2d(block, 2), F.avg_pool2d(stem, 2)], 1)
        expected = features, F.linear(features.mean((2, 3)), t(w3), t(b3)).softmax(-1)
        torch.testing.assert_close(plan(image), expected, atol=1e-4, rtol=1e-4)
        assert plan(image)[0].stride(1 if layout == "nhwc" else 3) == 1


@pytest.mark.parametrize("fuse", [True, False])
def test_a_transformer_block_matches_pytorch(context, fuse):
    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(32, 4, 64, 0, "gelu", batch_first=True, norm_first=True).eval()
    table = torch.randn(50, 32)
    p = {name: torch.randn_like(each) / 4 for name, each in layer.state_dict().items()}
    layer.load_state_dict(p)
    graph = hone.Graph()
    batch, tokens = graph.size("batch", "1..3"), graph.size("tokens", "1..70")

    def linear(x, name):
        return x @ p[name + "weight"].T + p[name + "bias"]

    x = graph.constant(table).gather(graph.input("ids", (batch, tokens), torch.int64))
    qkv = linear(x.layer_norm(p["norm1.weight"], p["norm1.bias"]), "self_attn.in_proj_")
    q, k, v = (part.reshape(batch, tokens, 4, 8).swapaxes(1, 2) for part in qkv.split((32, 32, 32), axis=-1))
    x = x + linear(q.attention(k, v, causal=True).permute(0, 2, 1, 3).reshape(x.shape), "self_attn.out_proj.")
    x = x + linear(linear(x.layer_norm(p["norm2.weight"], p["norm2.bias"]), "linear1.").gelu(), "linear2.")
    graph.output(x)
    graph.output(x[:, -1])
    plan = hone.GraphPlan(graph, context, fuse=fuse)

    for shape in (1, 1), (2, 13), (3, 70):
        ids = torch.randint(50, shape)
        with torch.no_grad():
            expected = layer(table[ids], torch.ones(shape[1], shape[1], dtype=torch.bool).triu(1))
        torch.testing.assert_close(plan(ids=ids), (expected, expected[:, -1]), atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize(
    "formula",
    [
        lambda x, y: (x + y) * (x - y) / (2 + y),
        lambda x, y: (1 - x) / 3 + 2 / (y + 2) * -x,
        lambda x, y: abs(x) ** 1.5 + 2**y + x % 0.75 + 5 % (y + 2),
        lambda x, y: np.float32(2) * x + np.ones((3, 1), np.float32) - y,
        lambda x, y: np.ones((2, 3), np.float32) @ x @ y,
        lambda x, y: (x < y) & ~(x >= 0.5) | (y > 0.25) ^ (x <= -y),
        lambda x, y: x.sum(0) + x.max() - y.min() * x.mean(-1).sum() + x.clip(-0.5, 0.25),
    ],
)
def test_operators_are_those_of_numpy(context, noise, formula):
    x, y = noise(3, 4), noise(4)
    result, expected = evaluated(formula, context, x, y), formula(x, y)
    assert result.dtype == expected.dtype
    assert_allclose(result, expected, atol=1e-5)


INDEX = np.s_


@pytest.mark.parametrize(
    "key", [1, -1, INDEX[:, 1:], INDEX[..., ::-2], INDEX[None, 0, ..., -3:-1, None], INDEX[1, 2, 3], INDEX[2:1], ...]
)
def test_indexing_is_that_of_numpy(context, key):
    x = np.arange(24, dtype=np.int32).reshape(2, 3, 4)
    assert_array_equal(evaluated(lambda t: t[key], context, x), x[key], strict=True)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (
            lambda x: x.graph.where(x > 0, x, -np.inf).softmax(1).exp(),
            lambda x: x.where(x > 0, -np.inf).softmax(1).exp(),
        ),
        (lambda x: (x * 9).cast(np.int8).equal(3).cast("f64"), lambda x: ((x * 9).to(torch.int8) == 3).double()),
        (lambda x: x.maximum(0.25).sqrt().log().minimum(-0.1), lambda x: x.clamp(0.25).sqrt().log().clamp(max=-0.1)),
        (lambda x: x.leaky_relu(0.2).tanh().erf().sigmoid(), lambda x: F.leaky_relu(x, 0.2).tanh().erf().sigmoid()),
        (
            lambda x: x.sin().cos().rsqrt().hard_swish().hard_sigmoid(),
            lambda x: F.hardsigmoid(F.hardswish(x.sin().cos().rsqrt())),
        ),
        (lambda x: x.group_norm(2).rms_norm(), lambda x: F.rms_norm(F.group_norm(x, 2), (6,), eps=1e-5)),
        (lambda x: x.resize((7, 9), mode="linear"), lambda x: F.interpolate(x, (7, 9), mode="bilinear")),
        (lambda x: x.pad((0, 0, 1, 2), (0, 0, 0, 1), mode="reflect"), lambda x: F.pad(x, (2, 1, 1, 0), "reflect")),
        (
            lambda x: x.conv_transpose(x.swapaxes(0, 1), stride=2),
            lambda x: F.conv_transpose2d(x, x.swapaxes(0, 1), stride=2),
        ),
        (lambda x: x.global_max_pool().broadcast(x.shape), lambda x: x.amax((2, 3), True).expand(x.shape)),
        (lambda x: x.global_average_pool().gather(-1, 1), lambda x: x.mean((2, 3), True)[:, -1]),
        (lambda x: x.gather(x.graph.literal([[2, 0]], "s32"), 3), lambda x: x[..., torch.tensor([[2, 0]])]),
        (lambda x: x.graph.add("log_softmax", x, axis=2), lambda x: x.log_softmax(2)),
    ],
)
def test_methods_match_pytorch(context, noise, ours, theirs):
    x = torch.from_numpy(noise(2, 4, 5, 6))
    torch.testing.assert_close(evaluated(ours, context, x), theirs(x), atol=1e-5, rtol=1e-4, equal_nan=True)


def test_tensors_and_sizes_describe_themselves():
    graph = hone.Graph()
    tokens = graph.size("tokens", range(1, 9))
    x = graph.input('a "name" #1', (2 * tokens, "tokens+1", 6), np.float16, uid=5)
    y = x.reshape(tokens, -1, 3, name="y")
    assert (x.name, x.uid, x.dtype, y.name, y.uid) == ('a "name" #1', 5, "f16", "y", None)
    assert y.shape == (tokens, 4 * (1 + tokens), 3) and y.shape[0] != tokens + 1
    assert (tokens - graph.size("tokens"), (6 * tokens) // 3, 1 - tokens) == (0, tokens * 2, -tokens + 1)
    assert len({tokens, y.shape[0]}) == 1 and repr(tokens) == "tokens"
    assert graph.output(y) == y.uid
    copy = hone.Graph(graph.text)
    assert str(copy) == graph.text and copy[x.name].shape == x.shape


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda g, x: x.conv(np.ones((4, 5, 1), np.float32), name="layer"), hone.InvalidError, "^conv 'layer': "),
        (lambda g, x: x + np.ones(8), hone.InvalidError, "^add: .*f64"),
        (lambda g, x: x + hone.Graph().input("y", (8,)), hone.InvalidError, "^add: the tensor 'y' belongs to another"),
        (lambda g, x: x + "1", TypeError, "^add: input 2 is '1'"),
        (lambda g, x: x.layer_norm(None, x), TypeError, "^layer_norm: input 2 is None"),
        (lambda g, x: x.cast("s32") * 0.5, hone.InvalidError, "'0.5' is no whole number"),
        (lambda g, x: x.softmax(axes=1), hone.InvalidError, "^softmax: .*axes"),
        (lambda g, x: x[2], IndexError, "^x: the index 2 lies outside axis 0"),
        (lambda g, x: x[0, 0, 0, 0], IndexError, "^x: .* its 3 axes"),
        (lambda g, x: x[[0, 1]], TypeError, "^x: .*use gather"),
        (lambda g, x: x.swapaxes(0, 3), IndexError, "^x: it has 3 axes"),
        (lambda g, x: x if x > 0 else -x, TypeError, "no value yet"),
        (lambda g, x: list(x), TypeError, "^x: .*use split"),
        (lambda g, x: g.size("n", (1, 8)), hone.InvalidError, "^n: expected sizes such as"),
        (lambda g, x: g.constant(name="w"), TypeError, "an array or a shape"),
        (lambda g, x: g.constant(torch.ones(2, requires_grad=True), "w"), TypeError, "^w: it requires a gradient"),
        (lambda g, x: g.output(np.ones(2)), TypeError, "^output: expected a tensor of the graph"),
        (lambda g, x: x.relu(name=3), TypeError, "^relu: expected a text as the name"),
        (lambda g, x: g["z"], hone.InvalidError, "no tensor named 'z'"),
    ],
)
def test_a_mistake_is_named(mistake, error, message):
    graph = hone.Graph()
    with pytest.raises(error, match=message):
        mistake(graph, graph.input("x", (2, 3, 8)))


def test_equality_and_empty_axes_are_those_of_numpy(context):
    graph = hone.Graph()
    x = graph.input("x", (4,))
    for result in (x == 0, x != 0, x.sum(())):
        graph.output(result)
    values = np.array([0, 1, 0, 2], "float32")
    for got, wanted in zip(
        hone.GraphPlan(graph, context=context)(values), (values == 0, values != 0, values), strict=True
    ):
        assert_array_equal(got, wanted)


@pytest.mark.parametrize("k", range(5))
def test_a_bound_counts_from_the_end_at_the_sizes_where_it_is_negative(context, k):
    graph = hone.Graph()
    size, x = graph.size("k", "0..4"), graph.input("x", (8,))
    for result in (x[-size:], x[:-size], x[1 - size :: -1]):
        graph.output(result)
    values = np.arange(8, dtype="float32")
    results = hone.GraphPlan(graph, context=context).reshape(k=k)(values)
    for got, wanted in zip(results, (values[-k:], values[:-k], values[1 - k :: -1]), strict=True):
        assert_array_equal(got, wanted)


def test_the_steps_are_listed_although_the_upper_end_is_no_valid_size(context):
    graph = hone.Graph()
    graph.output(graph.input("x", (graph.size("n", "2..9"),)).reshape(-1, 2).exp())
    assert [step.operations for step in hone.GraphPlan(graph, context=context).steps] == ["exp"]
