// Turns the tensors of a model's layer into those that the layer's problem takes, for `hone run`.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "ops/tensors.h"
#include "tools/formats/lists/item.h"

namespace hone::impl::cli {

using onnx_reader::LayerTerms;

// A tensor in the problem's layout and type.
struct HostTensor {
  std::vector<std::byte> bytes;
  bool is_given = false;       // It was read from a file,
  bool held_integers = false;  // whose elements had an integer type.
};
using HostTensors = UidMap<HostTensor>;

// Throws if the problem would not give the layer's result. `settings` are the words of --set.
void require_runnable(const Item& layer, std::span<const std::string> settings);

// The layer as it is run. Weights of 16 bits could overflow or vanish if they absorbed a factor, so it becomes a scale.
Item for_running(Item layer);

// Whether the model holds the input, so that the user need not give it.
bool model_holds(const LayerTerms& terms, int64_t uid);

// Fills in what the model holds, and applies its scales and the constants of the folded nodes.
void apply_terms(const LayerTerms& terms, const Problem& problem, HostTensors& tensors);

}  // namespace hone::impl::cli
