// The shapes of a region's inputs as expressions in named sizes, and the sizes that a call gives them.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "frontends/onnx/translate/source.h"
#include "ops/graph/graph.h"

namespace hone::impl::provider {

// What is expected of a value before the model runs.
struct Forecast {
  TensorType type;
  std::optional<Shape> integers = {};  // Its elements, if they follow from sizes, as those of a shape do.
};

class Signature {
 public:
  // The forecasts are in the `sizes` of the whole model. An expression that needs one which the inputs do not show
  // becomes a size of its own.
  Signature(std::vector<Forecast> inputs, std::span<const NamedSize> sizes);

  const std::vector<NamedSize>& sizes() const { return sizes_; }
  const std::vector<Forecast>& inputs() const { return inputs_; }
  // Nothing if no sizes give these tensors.
  std::optional<SizeValues> sizes_of(std::span<const translation::SourceTensor> tensors) const;
  // One for these tensors and their like. Sizes that vary here stay free, but a size of 1 is fixed, and so may
  // broadcast.
  Signature widened_to(std::span<const translation::SourceTensor> tensors) const;

 private:
  std::vector<NamedSize> sizes_;
  std::vector<Forecast> inputs_;
  std::vector<size_t> places_;  // For each size, where it stands alone among all the inputs' extents and integers.
};

}  // namespace hone::impl::provider
