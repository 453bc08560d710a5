"""Small models of many architectures, with random weights. Each maker returns a model and its arguments by name."""

import inspect
from functools import partial

import timm
import torch
import torchvision
import transformers
from torch import nn

SMALL = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
WORDS = {"vocab_size": 99, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
DECODER = {**SMALL, **WORDS, "num_key_value_heads": 2}
SEQUENCES = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 48, "decoder_ffn_dim": 48}
SEQUENCES |= {"encoder_attention_heads": 4, "decoder_attention_heads": 4, "decoder_start_token_id": 1, **WORDS}


def calibrated(model, image):
    """Many models start with factors of 0, which would hide whole branches, and with statistics that fit nothing."""
    with torch.no_grad():
        for name, value in model.named_parameters():
            if value.dim() == 1:
                value.uniform_(*((-0.1, 0.1) if name.endswith("bias") else (0.3, 0.7)))
            elif not value.any():
                value.normal_(std=0.1)
        torch.optim.swa_utils.update_bn([torch.randn(8, *image.shape[1:])], model)
    return model.eval(), {next(iter(inspect.signature(model.forward).parameters)): image}


def from_timm(name, side=64, **keywords):
    return calibrated(timm.create_model(name, num_classes=10, **keywords), torch.randn(2, 3, side, side))


def from_torchvision(make, side=64, **keywords):
    return calibrated(make(**keywords), torch.randn(2, 3, side, side))


def sentences():
    """Two, of which the second is padded."""
    mask = torch.ones(2, 11, dtype=torch.int64)
    mask[1, :3] = 0
    return {"input_ids": torch.randint(3, 99, (2, 11)), "attention_mask": mask}


def with_answers(inputs=sentences):
    return {**inputs(), "decoder_input_ids": torch.randint(3, 99, (2, 5))}


def from_transformers(name, inputs=sentences, **settings):
    kind = getattr(transformers, name)
    return kind(kind.config_class(**settings)).eval(), inputs()


def torch_transformer():
    layer = nn.TransformerEncoderLayer(32, 4, 48, batch_first=True)
    padding = sentences()["attention_mask"].flip(1) == 0
    model = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
    return model.eval(), {"src": torch.randn(2, 11, 32), "src_key_padding_mask": padding}


models = torchvision.models
ARCHITECTURES = {
    **{
        name: partial(from_timm, name)
        for name in (
            "test_resnet test_efficientnet test_efficientnet_gn test_convnext test_nfnet test_byobnet mobilenetv2_050 "
            "tf_mobilenetv3_small_075 regnety_002 ghostnet_100 convnextv2_atto repvit_m0_9 resnest14d edgenext_xx_small"
        ).split()
    },
    "test_vit": partial(from_timm, "test_vit", img_size=64),
    "mobilevit_xxs": partial(from_timm, "mobilevit_xxs"),
    "swin": partial(
        from_timm, "swin_tiny_patch4_window7_224", img_size=64, window_size=4, embed_dim=12, depths=(2, 2, 1, 1)
    ),
    "poolformer": partial(from_timm, "poolformer_s12"),
    "squeezenet": partial(from_torchvision, models.squeezenet1_1),
    "shufflenet": partial(from_torchvision, models.shufflenet_v2_x0_5),
    "densenet": partial(from_torchvision, models.DenseNet, growth_rate=8, block_config=(2, 2), num_init_features=16),
    "googlenet": partial(from_torchvision, models.GoogLeNet, aux_logits=False, init_weights=False),
    "lraspp": partial(from_torchvision, models.segmentation.lraspp_mobilenet_v3_large, weights_backbone=None),
    "vision_transformer": partial(
        from_torchvision,
        partial(models.VisionTransformer, 64, patch_size=16, num_layers=2, num_heads=2, hidden_dim=32, mlp_dim=48),
    ),
    "torch_transformer": torch_transformer,
    "bert": partial(from_transformers, "BertModel", **SMALL, **WORDS),
    "deberta": partial(from_transformers, "DebertaV2Model", relative_attention=True, **SMALL, **WORDS),
    "modernbert": partial(from_transformers, "ModernBertModel", cls_token_id=1, sep_token_id=2, **SMALL, **WORDS),
    "gpt2": partial(from_transformers, "GPT2LMHeadModel", n_embd=32, n_layer=2, n_head=4, **WORDS),
    "llama": partial(from_transformers, "LlamaForCausalLM", **DECODER),
    "gemma2": partial(from_transformers, "Gemma2ForCausalLM", head_dim=8, sliding_window=4, **DECODER),
    "t5": partial(
        from_transformers,
        "T5ForConditionalGeneration",
        with_answers,
        **{"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 4, "decoder_start_token_id": 1, **WORDS},
    ),
    "bart": partial(from_transformers, "BartForConditionalGeneration", with_answers, **SEQUENCES),
    "whisper": partial(
        from_transformers,
        "WhisperModel",
        partial(with_answers, lambda: {"input_features": torch.randn(2, 80, 40)}),
        max_source_positions=20,
        **SEQUENCES,
    ),
    "wav2vec2": partial(
        from_transformers,
        "Wav2Vec2Model",
        lambda: {"input_values": torch.randn(2, 4000)},
        conv_dim=(16,) * 7,
        num_conv_pos_embedding_groups=2,
        **SMALL,
    ),
}
