// Gives each layer the ranges that follow from those of the model's symbolic sizes.
//
// The model is read at the upper ends, and again at the lower ends. A layer that differs only in the sizes that may be
// given at run time gets the ranges between the two readings. For any other layer, such as attention's products, each
// symbolic size is lowered on its own, and those that change something else stay at their upper ends.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "frontends/onnx/flatten.h"
#include "frontends/onnx/layers.h"
#include "frontends/onnx/model.h"

namespace hone::impl::onnx_reader {

// The node's label, and the number of earlier layers with that label.
using LayerKey = std::pair<std::string, int64_t>;
using LayersByKey = std::map<LayerKey, Layer>;

// The sizes at which the model is first read. An open end is read at 64, or at twice the lower end if that is more.
Bindings upper_ends(const SymbolicSizes& sizes);

class LayerRanges {
 public:
  // `read` gives the model's layers for some sizes, with valid problems.
  LayerRanges(SymbolicSizes sizes, std::function<LayersByKey(const Bindings&)> read);

  bool has_ranges() const { return !ranged_.empty(); }
  // Throws if the model is not valid there.
  void read_lower_ends();
  // `layer` was read at the upper ends. It gets its ranges, and a caveat for what those cannot express.
  void widen(const LayerKey& key, Layer& layer);

 private:
  using Symbols = std::set<std::string>;

  LayersByKey read_lowered(const Symbols& lowered) const;
  // The layer with the ranges of these symbols. Nothing if they change more than its run-time sizes.
  std::optional<Layer> widened(const LayerKey& key, const Layer& layer, const Symbols& lowered);

  const SymbolicSizes sizes_;
  const std::function<LayersByKey(const Bindings&)> read_;
  Symbols ranged_;
  std::map<Symbols, LayersByKey> readings_;  // By the symbols that were at their lower ends.
};

}  // namespace hone::impl::onnx_reader
