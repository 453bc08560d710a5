"""Convolutions, matrix products and attention, and the gradients of convolutions."""

from collections.abc import Callable, Sequence
from typing import Any

from hone._graph_tensor import GraphTensor
from hone.torch._rules.pointwise import scaled
from hone.torch._translation import Operand, Translation, refuse, translates


@translates("convolution")
def convolution(
    _: Translation,
    x: GraphTensor,
    w: GraphTensor,
    bias: GraphTensor | None,
    stride: Sequence[int],
    pad: Sequence[int],
    dilation: Sequence[int],
    is_transposed: bool,
    output_pad: Sequence[int],
    groups: int,
) -> GraphTensor:
    window = {"stride": stride, "pad": pad, "dilation": dilation, "groups": groups}
    return x.conv_transpose(w, bias, output_pad=output_pad, **window) if is_transposed else x.conv(w, bias, **window)


def _data_gradient(gradient: GraphTensor, x: GraphTensor, w: GraphTensor, window: dict[str, Any]) -> GraphTensor:
    """A stride can leave pixels over at the end of an axis. If their number varies, the most are made, and cut."""
    stride, pad, dilation = ([*window[key]] * (x.ndim - 2) for key in ("stride", "pad", "dilation"))
    left_over = []
    for i, (size, outputs, taps) in enumerate(zip(x.shape[2:], gradient.shape[2:], w.shape[2:], strict=True)):
        rest = size + 2 * pad[i] - (outputs - 1) * stride[i] - (taps - 1) * dilation[i] - 1
        left_over.append(rest if isinstance(rest, int) else stride[i] - 1)
    whole = gradient.conv_transpose(w, output_pad=left_over, **window)
    return whole if whole.shape == x.shape else whole[tuple(slice(size) for size in x.shape)]


@translates("convolution_backward")
def convolution_gradients(
    g: Translation,
    gradient: GraphTensor,
    x: GraphTensor,
    w: GraphTensor,
    _bias_shape: Any,
    stride: Sequence[int],
    pad: Sequence[int],
    dilation: Sequence[int],
    is_transposed: bool,
    _output_pad: Any,
    groups: int,
    wanted: Sequence[bool],
) -> list[GraphTensor | None]:
    window: dict[str, Any] = {"stride": stride, "pad": pad, "dilation": dilation, "groups": groups}
    # A transposed convolution is the data gradient of the one that goes from its result to its input.
    image, features = (gradient, x) if is_transposed else (x, gradient)
    makers: Sequence[Callable[[], GraphTensor]] = (
        lambda: gradient.conv(w, **window) if is_transposed else _data_gradient(gradient, x, w, window),
        lambda: g.add("conv_filter_gradient", image, features, filter=w.shape[2:], **window),
        lambda: gradient.sum([0, *range(2, x.ndim)]),
    )
    return [make() if is_wanted else None for make, is_wanted in zip(makers, wanted, strict=True)]


@translates("mm", "bmm", "mv", "dot")
def product(_: Translation, a: GraphTensor, b: GraphTensor) -> GraphTensor:
    return a @ b


@translates("addmm", "baddbmm", "addmv")
def product_and_sum(
    g: Translation, summand: GraphTensor, a: GraphTensor, b: GraphTensor, *, beta: Operand, alpha: Operand
) -> GraphTensor:
    """With a beta of 0, not even a NaN of the summand counts."""
    result: GraphTensor = scaled(g, a @ b, alpha)
    return result if beta == 0 else g.apply("add", result, scaled(g, summand, beta))


@translates("_scaled_dot_product_flash_attention_for_cpu")
def attention(
    _: Translation,
    q: GraphTensor,
    k: GraphTensor,
    v: GraphTensor,
    dropout: float,
    is_causal: bool,
    *,
    attn_mask: GraphTensor | None,
    scale: float | None,
) -> list[GraphTensor]:
    if dropout != 0:
        refuse("hone has no dropout")
    return [q.attention(k, v, attn_mask, causal=is_causal, scale=scale)]


@translates("_transformer_encoder_layer_fwd")
def encoder_layer(g: Translation, x: GraphTensor, _width: int, heads: int, *arguments: Any) -> GraphTensor:
    """`nn.TransformerEncoderLayer` is one operator where it needs no gradients."""
    qkv, out, (has_gelu, norms_first, epsilon) = arguments[:2], arguments[2:4], arguments[4:7]
    norm_1, norm_2, up, down, (mask, mask_kind) = (arguments[i : i + 2] for i in range(7, 17, 2))
    batch, tokens, width = x.shape
    if mask is not None:  # Any number but 0 hides a key. Kind 1 is a mask of the keys for each sequence.
        mask = ~g.operand(mask.reshape(batch, 1, 1, tokens) if mask_kind == 1 else mask, "bool")

    def linear(y: GraphTensor, weights: Sequence[GraphTensor]) -> GraphTensor:
        return y @ weights[0].swapaxes(0, 1) + weights[1]

    def attend(y: GraphTensor) -> GraphTensor:
        parts = linear(y, qkv).reshape(batch, tokens, 3, heads, width // heads).permute(2, 0, 3, 1, 4)
        mixed = parts[0].attention(parts[1], parts[2], mask, undefined="nan")
        return linear(mixed.swapaxes(1, 2).reshape(x.shape), out)

    def feed_forward(y: GraphTensor) -> GraphTensor:
        return linear(g.add("gelu" if has_gelu else "relu", linear(y, up)), down)

    for block, norm in (attend, norm_1), (feed_forward, norm_2):
        if norms_first:
            x = x + block(x.layer_norm(*norm, epsilon=epsilon))
        else:
            x = (x + block(x)).layer_norm(*norm, epsilon=epsilon)
    return x
