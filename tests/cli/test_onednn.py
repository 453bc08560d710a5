"""The onednn engine keeps hone's promises about numbers, whatever oneDNN's own habits and environment are."""

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def needs_onednn(hone):
    engines = hone.json("devices")["devices"][0]["engines"]
    if not next(engine for engine in engines if engine["name"] == "onednn")["available"]:
        pytest.skip("hone was built without oneDNN")


def product(hone, keys, a, b):
    np.save("a.npy", a)
    np.save("b.npy", b)
    problem = f"gemm m={a.shape[0]} n={b.shape[1]} k={b.shape[0]} {keys}"
    hone("run", problem, "--engines", "onednn", "--in", "a=a.npy", "--in", "b=b.npy", "--out", "d=d.npy")
    return np.load("d.npy")


@pytest.mark.parametrize(("act", "highest"), [("relu", np.inf), ("relu6", 6)])
def test_a_clamp_keeps_nan(hone, act, highest):
    a = np.array([[np.nan], [-np.nan], [-np.inf], [-2], [3], [7], [np.inf]], np.float32)
    b = np.ones((1, 40), np.float32)
    np.testing.assert_array_equal(product(hone, f"act={act}", a, b), np.clip(a * b, 0, highest))


@pytest.mark.parametrize(
    "problem",
    [
        "gemm batch=2 m=9 n=33 k=20 ldd=40 act=relu bias=1",
        "conv c=16 k=24 in=9x9 filter=3 pad=1 act=relu6 beta=1 layout=nchw",
        "conv c=32 k=32 in=40x40 act=relu6 dtype=bf16 const=b",
        "conv c=32 k=32 in=9x9 act=clip:-0.7:0.3 dtype=bf16",
        "conv c=32 k=32 in=9x9 act=leaky_relu:0.1",
    ],
)
def test_it_passes_every_check(hone, problem):
    assert hone.json("check", problem, "--engines", "onednn")["failed"] == 0


def test_only_a_rival_in_a_benchmark_may_fuse_its_clamp(hone):
    problem = "gemm m=8 n=8 k=8 act=relu"
    assert "fused" not in hone("find", problem, "--engines", "onednn", "--math", "fast").stdout
    assert "loses NaN" in hone.refusal("tune", problem, "--tag", "onednn:clamp=fused")
    hone("bench", problem, "--against", "onednn")
    assert "onednn:clamp=fused status=ok" in hone("db", "export", "-").stdout


def test_f32_stays_f32(hone, monkeypatch):
    monkeypatch.setenv("ONEDNN_DEFAULT_FPMATH_MODE", "BF16")
    a = np.random.default_rng(1).normal(size=(256, 256)).astype(np.float32)
    np.testing.assert_array_equal(product(hone, "", a, np.eye(256, dtype=np.float32)), a)


@pytest.mark.parametrize("keys", ["", "bias=1 beta=1 act=relu const=b", "dir=dgrad", "dir=wgrad"])
def test_a_rival_is_spared_its_reorders_unless_a_tag_names_its_candidate(hone, keys):
    # Both channel counts are padded in a blocked layout, and reordering these weights costs far more than using them.
    problem = f"conv c=515 k=517 in=3x3 filter=3 {keys}"
    flags = ["--mode", "heuristic", "--against", "onednn", "--against-options"]
    (free,) = hone.json("bench", problem, *flags, "mode=heuristic")["problems"]
    (held,) = hone.json("bench", problem, *flags, f"tag={free['against_tag']}")["problems"]
    assert free["against_seconds"] > 0 and (free["against_own_layouts"] or "const=b" in keys)
    assert not held["against_own_layouts"]
