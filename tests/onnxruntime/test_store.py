"""The provider's options, and its store."""

import re
from pathlib import Path

import numpy as np
import pytest
from networks import convolutions, perceptron
from onnx_models import save
from onnx_networks import reals
from sessions import assert_as_host, assigned, hone, with_hone

QUICKLY = ["--max-plans=1", "--threads=2"]


def sources(text):
    return set(re.findall(r"^hone: (?:conv|gemm) .* source=(\w+)", text, re.MULTILINE))


def test_by_default_nothing_is_timed(log):
    with_hone(convolutions(), alone=True)
    assert sources(log()) == {"heuristic"}


def test_a_session_tunes_for_the_next(log):
    path, store = convolutions(), str(Path('my "own" plans#1.db').absolute())
    assert_as_host(with_hone(path, alone=True, mode="tune", max_plans=1, db=store), path, {"x": reals(1, 3, 24, 24)})
    assert sources(log()) == {"tuned"}
    with_hone(path, alone=True, mode="frozen", db=store)
    assert sources(log()) == {"stored"}
    assert Path(store).exists()


@pytest.mark.parametrize(
    "model, flags, shape",
    [
        (convolutions, [], (1, 3, 24, 24)),
        (convolutions, ["--whole"], (1, 3, 24, 24)),
        (lambda: convolutions("n, 3, 24, 24"), ["--dim", "n=1"], (2, 3, 24, 24)),
        (lambda: perceptron("float[2, 9, 256] x"), [], (2, 9, 256)),
        (perceptron, ["--dim", "batch=1", "--dim", "tokens=1..16"], (3, 20, 256)),
        (perceptron, [], (3, 20, 256)),
    ],
)
def test_what_the_command_line_has_tuned_deploys_frozen(model, flags, shape, log):
    hone("tune", path := model(), *flags, *QUICKLY)
    hone("db", "export", "plans.jsonl")
    log()
    session = with_hone(path, alone=True, mode="frozen", db="none", base_db="plans.jsonl")
    assert {"stored", "neighbour"} >= sources(log()) != set()
    assert_as_host(session, path, {"x": reals(*shape)})


def test_a_model_in_f16_deploys_frozen():
    hone("tune", path := save("float16[4, 64] x", "y = MatMul (x, w)", {"w": np.float16(reals(64, 64))}), *QUICKLY)
    assert assigned(with_hone(path, mode="frozen")) == [["MatMul"]]


@pytest.mark.parametrize("model", [convolutions, perceptron])
def test_a_frozen_session_does_not_start_without_its_plans(model):
    with pytest.raises(Exception, match="hone: .*mode=frozen"):
        with_hone(model(), mode="frozen")


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"mood": "tune"}, "did you mean 'mode'"),
        ({"claim": "some"}, "claim=some: .*gains"),
        ({"device": "cuda"}, "runs on the CPU alone"),
        ({"tag": "gemm"}, "a model has many"),
        ({"engines": "steam"}, "steam"),
        ({"mode": "cached threads=1"}, "mode=cached threads=1"),
    ],
)
def test_a_bad_option_is_named(options, cause):
    with pytest.raises(Exception, match=cause):
        with_hone(perceptron(), **options)
