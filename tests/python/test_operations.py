"""Every operation of a graph against NumPy or PyTorch, since hone's reference shares its formulas with the kernels."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from numpy.testing import assert_allclose, assert_array_equal

import hone

ROOT = Path(__file__).parents[2]
REALS = [0.0, 1e-6, 0.3, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 7.0, 30.0, 200.0, np.inf]
REALS += [-each for each in REALS[1:]] + [np.nan]


def by_torch(function, *args, **keys):
    return lambda x: function(torch.from_numpy(x), *args, **keys).numpy()


def vanishing(function, **keys):
    """At minus infinity hone gives the limit, where PyTorch gives NaN."""
    return lambda x: by_torch(function, **keys)(np.maximum(x, -1e4))


def c_division(x, y):
    return x / y if x.dtype.kind == "f" else (x - np.fmod(x, y)) // y


ON_REALS = {
    "reciprocal": np.reciprocal,
    "sqrt": np.sqrt,
    "rsqrt": by_torch(torch.rsqrt),
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "softplus": lambda x: np.logaddexp(x, 0),
    "erf": by_torch(torch.erf),
    "sin": np.sin,
    "cos": np.cos,
    "floor": np.floor,
    "ceil": np.ceil,
    "round": np.round,
    "pow": np.power,
    "none": np.copy,
    "relu": by_torch(F.relu),
    "relu6": by_torch(F.relu6),
    "silu": vanishing(F.silu),
    "gelu": lambda x: np.where(x == np.inf, x, vanishing(F.gelu)(x)),
    "gelu_tanh": vanishing(F.gelu, approximate="tanh"),
    "sigmoid": by_torch(torch.sigmoid),
    "tanh": np.tanh,
    "hard_sigmoid": by_torch(F.hardsigmoid),
    "hard_sigmoid:0.2:0.4": lambda x: np.clip(0.2 * x + 0.4, 0, 1),
    "hard_swish": vanishing(F.hardswish),
    "leaky_relu": by_torch(F.leaky_relu),
    "leaky_relu:0.3": by_torch(F.leaky_relu, 0.3),
    "clip": by_torch(F.hardtanh),
    "clip:-2:0.5": by_torch(F.hardtanh, -2, 0.5),
}
ON_NUMBERS = {"neg": np.negative, "abs": np.abs, "sign": np.sign, "is_nan": np.isnan, "add": np.add, "sub": np.subtract}
ON_NUMBERS |= {"mul": np.multiply, "div": c_division, "mod": np.mod, "fmod": np.fmod}
ON_NUMBERS |= {"min": np.minimum, "max": np.maximum}
ON_NUMBERS |= {name: getattr(np, name) for name in ("equal", "less", "less_equal", "greater", "greater_equal")}
ON_BOOLEANS = {f"logical_{name}": getattr(np, f"logical_{name}") for name in ("not", "and", "or", "xor")}


def computed(context, keyword, *arrays, **attributes):
    graph = hone.Graph()
    inputs = [graph.input(f"x{i}", each.shape, each.dtype) for i, each in enumerate(arrays)]
    for each in graph.add_node(keyword, *inputs, **attributes):
        graph.output(each)
    return hone.GraphPlan(graph, context)(*arrays)


def operands(function, values):
    is_binary = function is c_division or getattr(function, "nin", 1) == 2
    return (values[:, None], values) if is_binary else (values,)


def test_every_row_of_the_tables_has_a_case():
    tables = "".join((ROOT / f"src/graph/{name}_table.h").read_text() for name in ("function", "pointwise"))
    cases = {keyword.partition(":")[0] for keyword in (*ON_REALS, *ON_NUMBERS, *ON_BOOLEANS)}
    assert cases == set(re.findall(r"^  ROW\((\w+),", tables, re.MULTILINE))


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16])
def test_functions_of_reals_match(context, dtype):
    unit = 8 * np.finfo(dtype).eps if dtype != np.float16 else np.finfo(dtype).eps
    for keyword, function in (ON_REALS | ON_NUMBERS).items():
        arrays = operands(function, np.array(REALS, dtype))
        with np.errstate(all="ignore"):
            exact = function(*(each.astype(np.float64) for each in arrays))
            expected = exact if exact.dtype == bool else exact.astype(dtype)
        got = computed(context, keyword, *arrays)
        assert got.dtype == expected.dtype
        assert_allclose(got, expected, rtol=unit * (20 if keyword == "pow" else 1), atol=unit, err_msg=keyword)


@pytest.mark.parametrize("dtype", [np.int64, np.int32, np.int8, np.uint8, np.bool_])
def test_functions_of_integers_match(context, dtype):
    if dtype == np.bool_:
        functions, values = ON_BOOLEANS, np.array([False, True])
    else:
        ends = np.iinfo(dtype)
        functions, values = ON_NUMBERS, np.array([ends.min, -7, -2, -1, 0, 1, 2, 7, 100, ends.max]).astype(dtype)
    for keyword, function in functions.items():
        arrays = operands(function, values)
        with np.errstate(all="ignore"):
            assert_array_equal(computed(context, keyword, *arrays), function(*arrays), err_msg=keyword, strict=True)


def test_casts_cut_wrap_and_saturate(context):
    reals = np.array([-1e30, -129.0, -1.9, -0.5, 0.0, 1.9, 255.9, np.inf, np.nan], np.float32)
    assert_array_equal(computed(context, "cast", reals, dtype="s8"), [-128, -128, -1, 0, 0, 1, 127, 127, 0])
    assert_array_equal(computed(context, "cast", reals, dtype="bool"), reals != 0)
    assert computed(context, "cast", reals, dtype="s64")[[0, -2]].tolist() == [-(2**63), 2**63 - 1]
    whole = np.array([-(2**40) - 3, -1, 256, 2049, 2**31])
    for name, dtype in {"u8": np.uint8, "s32": np.int32, "f32": np.float32, "bool": bool}.items():
        assert_array_equal(computed(context, "cast", whole, dtype=name), whole.astype(dtype), strict=True)


def resized(mode, **keys):
    return lambda x: F.interpolate(x, mode=mode, **keys)


IMAGE = (2, 4, 7, 10)
HEADS = [(2, 4, 5, 8), (2, 2, 6, 8), (2, 2, 6, 3)]
# The line of text without its inputs, their shapes, and the same in PyTorch.
LAYERS = [
    (
        "conv stride=2,1 pad=1,2 dilation=1,2 groups=2",
        [IMAGE, (6, 2, 3, 2), (6,)],
        lambda *x: F.conv2d(*x, (2, 1), (1, 2), (1, 2), 2),
    ),
    ("conv pad=-1 pad_end=2", [(2, 3, 9), (4, 3, 3)], lambda x, w: F.conv1d(F.pad(x, (-1, 2)), w)),
    (
        "conv_transpose stride=3,2 pad=1 output_pad=2,0 groups=2 dilation=2",
        [IMAGE, (4, 3, 3, 2), (6,)],
        lambda *x: F.conv_transpose2d(*x, (3, 2), 1, (2, 0), 2, 2),
    ),
    (
        "conv_filter_gradient filter=3,2 stride=2 pad=1 dilation=1,2 groups=2",
        [(2, 4, 8, 7), (2, 6, 4, 4)],
        lambda x, dy: torch.nn.grad.conv2d_weight(x, (6, 2, 3, 2), dy, 2, 1, (1, 2), 2),
    ),
    ("matmul", [(2, 1, 3, 4), (5, 4, 6)], torch.matmul),
    ("matmul", [(4,), (5, 4, 6)], torch.matmul),
    ("attention causal=1", HEADS, lambda *x: F.scaled_dot_product_attention(*x, is_causal=True, enable_gqa=True)),
    ("attention scale=2", [*HEADS, (5, 6)], lambda *x: F.scaled_dot_product_attention(*x, scale=2, enable_gqa=True)),
    ("max_pool filter=3,2 stride=2 pad=1 dilation=2 ceil=1", [IMAGE], lambda x: F.max_pool2d(x, (3, 2), 2, 1, 2, True)),
    ("average_pool filter=3 stride=2 pad=1 ceil=1", [IMAGE], lambda x: F.avg_pool2d(x, 3, 2, 1, True, False)),
    ("average_pool filter=3 stride=2 pad=1 ceil=1 count_pad=1", [IMAGE], lambda x: F.avg_pool2d(x, 3, 2, 1, True)),
    ("average_pool filter=2 stride=2 pad=1 ceil=1 count_pad=1", [IMAGE], lambda x: F.avg_pool2d(x, 2, 2, 1, True)),
    ("global_max_pool", [IMAGE], lambda x: F.adaptive_max_pool2d(x, 1)),
    ("global_average_pool", [IMAGE], lambda x: F.adaptive_avg_pool2d(x, 1)),
    ("resize sizes=11,4 coordinates=asymmetric rounding=floor", [IMAGE], resized("nearest", size=(11, 4))),
    ("resize sizes=11,5 rounding=half_up", [IMAGE], resized("nearest-exact", size=(11, 5))),
    ("resize scales=1.5 mode=linear", [IMAGE], resized("bilinear", scale_factor=1.5)),
    (
        "resize sizes=9,4 mode=linear coordinates=align_corners",
        [IMAGE],
        resized("bilinear", size=(9, 4), align_corners=True),
    ),
    ("resize sizes=16,7 mode=cubic coordinates=pytorch_half_pixel", [IMAGE], resized("bicubic", size=(16, 7))),
    ("reduce_sum axes=0,-1", [IMAGE], lambda x: x.sum((0, -1))),
    ("reduce_mean axes=1 keep=1", [IMAGE], lambda x: x.mean(1, keepdim=True)),
    ("reduce_max", [IMAGE], torch.amax),
    ("reduce_min axes=2", [IMAGE], lambda x: x.amin(2)),
    ("reduce_product axes=1", [IMAGE], lambda x: x.prod(1)),
    ("softmax axis=1", [IMAGE], lambda x: x.softmax(1)),
    ("log_softmax", [IMAGE], lambda x: x.log_softmax(-1)),
    ("layer_norm axis=2", [IMAGE, (7, 10), (7, 10)], lambda x, *rest: F.layer_norm(x, (7, 10), *rest)),
    ("rms_norm epsilon=0.1", [IMAGE, (10,)], lambda x, scale: F.rms_norm(x, (10,), scale, 0.1)),
    ("group_norm groups=2", [IMAGE, (4,), (4,)], lambda x, *rest: F.group_norm(x, 2, *rest)),
    ("batch_norm epsilon=9", [IMAGE, *[(4,)] * 4], lambda x, g, b, m, v: F.batch_norm(x, m, v, g, b, eps=9)),
    ("reshape shape=7,-1,4", [IMAGE], lambda x: x.reshape(7, -1, 4)),
    ("transpose order=2,0,3,1", [IMAGE], lambda x: x.permute(2, 0, 3, 1)),
    ("broadcast shape=2,1,5", [(3, 1)], lambda x: x.expand(2, 3, 5)),
    ("split axis=2 sizes=3,0,4", [IMAGE], lambda x: x.split((3, 0, 4), 2)),
    ("concat axis=-2", [(2, 3, 4), (2, 1, 4)], lambda *x: torch.cat(x, -2)),
    ("pad before=0,0,1,2 after=0,0,3,0 value=5", [IMAGE], lambda x: F.pad(x, (2, 0, 1, 3), value=5)),
    ("pad before=0,0,1,2 after=0,0,6,0 mode=reflect", [IMAGE], lambda x: F.pad(x, (2, 0, 1, 6), "reflect")),
    ("pad before=0,0,9,2 after=0,0,3,0 mode=edge", [IMAGE], lambda x: F.pad(x, (2, 0, 9, 3), "replicate")),
]


@pytest.mark.parametrize(("line", "shapes", "function"), LAYERS, ids=[each[0] for each in LAYERS])
def test_layers_match_pytorch(context, noise, line, shapes, function):
    keyword, *words = line.split()
    tensors = [torch.from_numpy(noise(*shape)) for shape in shapes]
    got = computed(context, keyword, *tensors, **dict(word.split("=") for word in words))
    torch.testing.assert_close(got, function(*tensors), atol=1e-5, rtol=1e-5)


def test_indexing_matches_numpy(context, noise):
    x, indices = noise(3, 6, 2), np.array([[5, -6], [0, -1], [2, 2]])
    assert_array_equal(computed(context, "gather", x, indices, axis=1), x.take(indices, 1))
    assert_array_equal(
        computed(context, "gather_elements", x[..., 0], indices, axis=1), np.take_along_axis(x[..., 0], indices, 1)
    )
    assert_array_equal(computed(context, "select", x[:, :1] > 0, x, x[0]), np.where(x[:, :1] > 0, x, x[0]))
    bounds = None, -9, -6, -2, 0, 2, 5, 9
    for step in 1, 2, -1, -4:
        graph = hone.Graph()
        line = graph.input("x", (graph.size("n", "0..7"),), np.int32)
        slices = [slice(begin, end, step) for begin in bounds for end in bounds]
        for each in slices:
            graph.output(graph.add("slice", line, begin=each.start, end=each.stop, step=step))
        plan = hone.GraphPlan(graph, context)
        for values in (np.arange(n, dtype=np.int32) for n in range(8)):
            assert [each.tolist() for each in plan(values)] == [values[each].tolist() for each in slices]
