"""The table of pointwise functions against formulas that are written here a second time, in other forms.

hone's reference takes its formulas from the same table as its engines, so only this test can find a wrong row.
"""

import math
import re

import numpy as np
import pytest


def vanishing(x, factor):
    """x times a factor that is 0 at minus infinity."""
    return np.where(x == -np.inf, 0, x * factor)


def logistic(x):
    return np.exp(-np.logaddexp(0, -x))


FORMULAS = {
    "none": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "silu": lambda x: vanishing(x, logistic(x)),
    "gelu": lambda x: vanishing(x, (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2),
    "sigmoid": logistic,
    "tanh": np.tanh,
    "hard_sigmoid": lambda x: np.clip(x + 3, 0, 6) / 6,
    "hard_sigmoid:0.2:0.4": lambda x: np.interp(x, [-2, 3], [0, 1]),
    "hard_swish": lambda x: np.where(x >= 3, x, np.where(x <= -3, 0, x * (x + 3) / 6)),
    "leaky_relu": lambda x: np.maximum(x, x / 100),
    "leaky_relu:-2.5": lambda x: np.maximum(x, 0) - 2.5 * np.minimum(x, 0),
    "leaky_relu:0": lambda x: np.maximum(x, 0),
    "clip": lambda x: np.clip(x, -1, 1),
    "clip:-inf:-0.3": lambda x: np.minimum(x, -0.3),
    "gelu_tanh": lambda x: vanishing(x, (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2),
}
CHAINS = ["clip,leaky_relu:-2.5", "leaky_relu:-2.5,clip", "clip:-inf:-0.3,clip", "tanh,silu,leaky_relu:-2.5,sigmoid"]
SIZES = [*np.arange(0, 14, 1 / 16), *np.geomspace(1e-30, 1e37, 135), 87, 89, 100, 710, 999, np.inf]
ARGUMENTS = np.array([np.nan, *SIZES, *np.negative(SIZES)])


def assert_follows_its_formula(hone, act, dtype, *flags):
    x = ARGUMENTS.astype(dtype)
    np.save("a.npy", np.ones((1, 1), dtype))
    np.save("b.npy", x[None])
    problem = f"gemm m=1 n={x.size} k=1 dtype=f{8 * x.itemsize} act={act}"
    hone("run", problem, *flags, "--in", "a=a.npy", "--in", "b=b.npy", "--out", "d=d.npy")
    got = np.load("d.npy")[0]
    wanted = x.astype(float)
    with np.errstate(all="ignore"):
        for function in act.split(","):
            wanted = FORMULAS[function](wanted)
    error = 16 * np.finfo(dtype).eps
    # An absolute error is allowed only away from 0, where a function or its formula above may cancel.
    small = np.abs(x) < 1
    np.testing.assert_allclose(got[small], wanted[small], rtol=error, atol=0)
    np.testing.assert_allclose(got[~small], wanted[~small], rtol=error, atol=error)


def test_every_function_has_a_formula_here(hone):
    names = hone.refusal("list", "gemm m=1 n=1 k=1 act=?").split("expected one of ")[1].strip().split(", ")
    assert set(names) == {act.split(":")[0] for act in FORMULAS}


@pytest.mark.parametrize("act", [*FORMULAS, *CHAINS])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_a_function_follows_its_formula(hone, device, dtype, act):
    assert_follows_its_formula(hone, act, dtype, "--device", device)


@pytest.mark.parametrize("act", FORMULAS)
def test_onednn_follows_the_formula_or_is_only_a_rival(hone, act):
    engines = hone.json("devices")["devices"][0]["engines"]
    if not next(engine for engine in engines if engine["name"] == "onednn")["available"]:
        pytest.skip("hone was built without oneDNN")
    if act.split(":")[0] in ("none", "relu", "relu6", "clip", "leaky_relu") and act != "leaky_relu:0":
        assert_follows_its_formula(hone, act, np.float32, "--engines", "onednn")
    hone("bench", f"gemm m=8 n=16 k=8 act={act}", "--mode", "heuristic", "--against", "onednn")
    statuses = re.findall(r"onednn\S* status=(\w+)", hone("db", "export", "-").stdout)
    assert set(statuses) == {"ok"}
