#include "frontends/onnx/quantization.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "frontends/onnx/signatures.h"

namespace hone::impl::onnx_reader {
namespace {

int64_t zero_point(const Node& node, size_t index, const std::string& key, Layer& layer) {
  const Value* zero = node.find_input(index);
  if (zero == nullptr) return 0;
  if (const std::optional<double> number = zero->uniform()) return whole(*number);
  layer.differs(key, fmt::format("{} is taken as 0, as the model has no one constant for it", key));
  return 0;
}

// Whether a scale has one number, or else one for each of `channels` along its last axis.
bool fits_channels(const Value* scale, int64_t channels) {
  if (scale == nullptr || scale->uniform()) return true;
  return scale->shape &&
         (elements(*scale->shape) == 1 || (elements(*scale->shape) == channels && scale->shape->back() == channels));
}

void read_scales(const Node& node, Layer& layer) {
  const Signature& signature = signature_of(node);
  Problem& problem = layer.problem;
  const Value *scale_a = node.find_input(signature.scale_a), *scale_d = node.find_input(signature.scale_d);
  const Value& scale_b = node.input(signature.scale_b);
  // A scale that is not one constant is NaN here.
  const double a = scale_a != nullptr ? scale_a->uniform().value_or(NAN) : NAN, b = scale_b.uniform().value_or(NAN);
  const double d = scale_d != nullptr ? scale_d->uniform().value_or(NAN) : 1;
  if (!std::isnan(a + b + d)) {
    problem.alpha = shortened(problem.alpha.real() * a * b);
    problem.out_scale = shortened(1 / d);
    return;
  }
  problem.scale = true;
  if (!fits_channels(scale_a, 1) || !fits_channels(&scale_b, problem.channels()) || !fits_channels(scale_d, 1)) {
    layer.differs("", "its scales differ by row or by matrix, and are taken as one for each channel");
  } else if (!std::isnan(a + d) && scale_b.numbers) {
    for (const double channel : *scale_b.numbers) layer.terms.scale.push_back(a * channel / d);
  }
}

// One number for all or, if the tensor runs along the channels, its own numbers.
LayerTerms::Channels channels_of(const Value& value, bool along_channels) {
  if (const std::optional<double> number = value.uniform()) return {*number};
  return along_channels ? value.numbers.value_or(Numbers()) : Numbers();
}

}  // namespace

void read_quantization(const Node& node, Layer& layer) {
  const Signature& signature = signature_of(node);
  Problem& problem = layer.problem;
  problem.zero_a = zero_point(node, signature.zero_a, "zero_a", layer);
  problem.zero_b = zero_point(node, signature.zero_b, "zero_b", layer);
  problem.zero_d = zero_point(node, signature.zero_d, "zero_d", layer);
  if (signature.scale_b != Signature::kNone) read_scales(node, layer);
  layer.terms.bias_is_quantized = signature.scale_d != Signature::kNone && problem.bias;
  layer.is_closed |= node.find_input(signature.scale_d) != nullptr;
  // An epilogue computes in f32, which would round what the model adds to its 32-bit sums.
  layer.is_closed |= problem.type_d == Type::s32;
}

void note_dequantization(const Value& operand, int64_t id, std::optional<int64_t> channel_axis, Layer& layer) {
  if (!operand.dequantized) return;
  LayerTerms::Affine& affine = layer.terms.dequantized[id] = {{}, {}};
  const Node* node = operand.writer;
  bool keeps_axes = true;
  while (node != nullptr && node->find_input(0) != nullptr &&
         node->is_any({"Cast", "CastLike", "Flatten", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze"})) {
    keeps_axes &= node->is_any({"Cast", "CastLike", "Identity"});
    node = node->input(0).writer;
  }
  if (node == nullptr || !node->op.ends_with("DequantizeLinear") || node->find_input(1) == nullptr) return;
  // A vector has only one axis, whichever the node names.
  const int64_t rank = std::ssize(operand.shape.value_or(Shape())), axis = node->integer("axis", 1);
  const bool along_channels = keeps_axes && node->integer("block_size", 0) == 0 &&
                              channel_axis == (rank == 1  ? 0
                                               : axis < 0 ? axis + rank
                                                          : axis);
  const auto scale = channels_of(node->input(1), along_channels);
  const auto zero = node->find_input(2) != nullptr ? channels_of(node->input(2), along_channels) : Numbers{0};
  if (scale.empty() || zero.empty() || (scale.size() != zero.size() && scale.size() > 1 && zero.size() > 1)) return;
  affine.factor = scale;
  for (size_t i = 0; i < std::max(scale.size(), zero.size()); ++i)
    affine.offset.push_back(-zero[i % zero.size()] * scale[i % scale.size()]);
}

}  // namespace hone::impl::onnx_reader
