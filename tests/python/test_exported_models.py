"""Models that PyTorch exports, as wholes through the command line, against ONNX Runtime."""

import subprocess
import warnings

import numpy as np
import onnxruntime
import pytest
import timm
import torch
import transformers

from hone._command import PROGRAM


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(1)


def export(model, example, axes, dynamo):
    varying = {"dynamic_shapes" if dynamo else "dynamic_axes": dict.fromkeys(example, axes)}
    with warnings.catch_warnings(action="ignore"):
        arguments = tuple(example.values())
        names = {"input_names": list(example), "output_names": ["y"]}
        torch.onnx.export(model.eval(), arguments, "model.onnx", dynamo=dynamo, **names, **varying)


def assert_runs_alike(feed, *flags):
    arrays = {name: tensor.numpy() for name, tensor in feed.items()}
    for name, array in arrays.items():
        np.save(name, array)
    files = [f"--in={name}={name}.npy" for name in arrays]
    subprocess.check_call([PROGRAM, "run", "model.onnx", *files, "--out=y=y.npy", *flags])
    (wanted,) = onnxruntime.InferenceSession("model.onnx").run(None, arrays)
    got = np.load("y.npy")
    assert got.shape == wanted.shape
    assert np.linalg.norm(got - wanted) < 2e-4 * np.linalg.norm(wanted)


@pytest.mark.parametrize("name", ["resnet50", "mobilenetv2_100"])
def test_an_image_model(name):
    model = timm.create_model(name)
    images = torch.randn(4, 3, 64, 64)
    with torch.no_grad():
        for key, value in model.named_parameters():
            if value.dim() == 1:  # Some factors start at 0, which would hide whole branches.
                value.uniform_(*((-0.1, 0.1) if key.endswith("bias") else (0.3, 0.7)))
        torch.optim.swa_utils.update_bn([images], model)
    export(model, {"x": images}, {0: "batch", 2: "height", 3: "width"}, dynamo=False)
    assert_runs_alike({"x": images[:1]})
    assert_runs_alike({"x": images[:3, :, :61, :50]}, "--dim=batch=1..4", "--dim=height=32..64", "--dim=width=32..64")


class Bert(torch.nn.Module):
    def __init__(self):
        super().__init__()
        sizes = {"vocab_size": 300, "hidden_size": 96, "intermediate_size": 192, "num_attention_heads": 3}
        config = transformers.BertConfig(num_hidden_layers=2, initializer_range=0.2, use_cache=False, **sizes)
        self.bert = transformers.BertModel(config)

    def forward(self, ids, mask):
        return self.bert(ids, attention_mask=mask).last_hidden_state


def sentences(batch, tokens):
    lengths = torch.arange(tokens, tokens - batch, -1)
    return {"ids": torch.randint(300, (batch, tokens)), "mask": (torch.arange(tokens) < lengths[:, None]).long()}


@pytest.mark.parametrize("dynamo", [False, True])
def test_bert(dynamo):
    export(Bert(), sentences(2, 9), {0: "batch", 1: "tokens"}, dynamo)
    ranges = ["--dim=batch=1..8", "--dim=tokens=1..512"]
    assert_runs_alike(sentences(1, 20))
    assert_runs_alike(sentences(3, 77), *ranges)
    steps = subprocess.check_output([PROGRAM, "list", "model.onnx", "--format=steps", *ranges], text=True)
    assert [line.split()[1] for line in steps.splitlines() if line].count("attention") == 2
