"""Whole models against eager PyTorch. With HONE_ARCHITECTURES=all it takes every one, and not only a quick few."""

import os

import pytest
import torch
import transformers
from torch.utils._pytree import tree_leaves
from torch_architectures import ARCHITECTURES, sentences
from torch_models import compiled, inference, left_to_pytorch, optimize

__all__ = ["inference"]

QUICK = ["test_efficientnet", "test_convnext", "swin", "densenet", "torch_transformer", "bert", "llama"]
IS_FULL = os.environ.get("HONE_ARCHITECTURES") == "all"


def tensors_in(result):
    return [each for each in tree_leaves(result) if isinstance(each, torch.Tensor)]


def assert_near(got, expected, tolerance=1e-4):
    assert expected
    for ours, theirs in zip(got, expected, strict=True):
        assert ours.shape == theirs.shape and (ours - theirs).norm() <= tolerance * theirs.norm()


@pytest.mark.parametrize("name", ARCHITECTURES if IS_FULL else QUICK)
def test_inference(name):
    model, inputs = ARCHITECTURES[name]()
    fast = compiled(model)
    for batch in (2, 4, 6) if IS_FULL or name == "bert" else (2,):
        repeated = {key: torch.cat([value] * (batch // 2)) for key, value in inputs.items()}
        assert_near(tensors_in(fast(**repeated)), tensors_in(model(**repeated)))
    assert left_to_pytorch(lambda: fast(**repeated)) == 0


@pytest.mark.parametrize("name", ARCHITECTURES if IS_FULL else ["test_resnet", "llama"])
def test_gradients(name):
    """They are taken in f64, as the statistics of a small batch amplify roundings."""
    model, inputs = ARCHITECTURES[name]()
    inputs = {key: value.double() if value.is_floating_point() else value for key, value in inputs.items()}
    inputs.pop("attention_mask", None)  # With one, some models are NaN in f64.
    model.double().train("x" in inputs)

    @torch.enable_grad()
    def gradients(run):
        torch.manual_seed(2)
        y = tensors_in(run(**inputs))[0]
        found = torch.autograd.grad(
            y, [each for each in model.parameters() if each.requires_grad], torch.randn(y.shape), materialize_grads=True
        )
        return [y, torch.cat([each.flatten() for each in found])]

    assert_near(gradients(compiled(model)), gradients(model), tolerance=1e-6)


@pytest.mark.parametrize("name", ["gpt2", "llama", "t5"] if IS_FULL else ["gpt2", "t5"])
def test_generate_gives_the_same_tokens(name):
    model, example = ARCHITECTURES[name]()
    optimized, prompt = optimize(model, example), sentences()
    settings = {"max_new_tokens": 6, "min_new_tokens": 6, "output_logits": True, "return_dict_in_generate": True}
    ours, theirs = (each.generate(**prompt, **settings) for each in (optimized, model))
    assert torch.equal(ours.sequences, theirs.sequences)
    assert_near(ours.logits, theirs.logits)
    assert left_to_pytorch(lambda: optimized.generate(**prompt, **settings)) == 0


def test_a_hugging_face_model_keeps_its_ways():
    model, inputs = ARCHITECTURES["bert"]()
    optimized = optimize(model, transformers.BatchEncoding(inputs))
    assert optimized.device == model.device
    for each in optimized, optimized, model, optimized:
        assert len(each(**inputs, output_hidden_states=True).hidden_states) == 3
    assert optimized(**inputs).hidden_states is None
    assert_near(*(tensors_in(each(**inputs, output_hidden_states=True)) for each in (optimized, model)))
