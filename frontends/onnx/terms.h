// What a model's layer computes beyond its problem. A problem says only that there is a bias or a scale, which is
// enough to tune it. To run it on the model's own tensors, the numbers matter.
//
// `hone run` takes a layer's operands from the user, in the shapes of the problem, and these terms from the model. It
// then gives what the model computes after the last folded node, or refuses the layer if there is an obstacle.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace hone::impl::onnx_reader {

struct LayerTerms {
  // One number for each channel of D, or one for all. It is empty if it is not known.
  using Channels = std::vector<double>;
  // Takes x to x · factor + offset.
  struct Affine {
    Channels factor{1}, offset{0};

    bool operator==(const Affine&) const = default;
  };

  int64_t count = 1;  // The problem's own, before equal layers are merged.
  Channels scale;     // What the model holds for `scale=1`, before the followers.

  // The layer's own bias is that of its node, or else the first that is added to it.
  bool has_own_bias = false;
  Channels own_bias;
  double bias_factor = 1;          // Gemm's beta.
  bool bias_is_quantized = false;  // It counts in the unit of the integer sums, so it is scaled as they are.
  size_t followers_before_bias = 0;

  std::vector<Affine> followers;  // The batch norms, and products and sums with constants, that were folded in.
  bool followers_add_bias = false;
  // By uid, the operands that DequantizeLinear gives, and what it does to their integers.
  std::map<int64_t, Affine> dequantized;

  // Why the problem does not compute the layer. An entry's key is the one with which `--set` would fix that, such as
  // zero_a, or is empty.
  std::map<std::string, std::string> obstacles;
};

}  // namespace hone::impl::onnx_reader
