#include "frontends/onnx/layer_ranges.h"

#include <algorithm>
#include <span>

#include "base/fail.h"
#include "base/words.h"
#include "ops/ranges.h"
#include "ops/text.h"

namespace hone::impl::onnx_reader {
namespace {

// SAME padding follows the remainder of the input's size by the stride. So the lower end is raised to the first size
// that has the remainder of the upper end, and with it that padding. Returns whether any size has another padding.
bool align_padding(const ConvShape& upper, ConvShape& lower) {
  bool varies = false;
  for (int axis = 0; axis < kAxes; ++axis) {
    if (lower.in[axis] >= upper.in[axis] || upper.stride[axis] == 1 || upper.reach(axis) == 1) continue;
    varies = true;
    lower.in[axis] += (upper.in[axis] - lower.in[axis]) % upper.stride[axis];
    lower.pad[axis] = upper.pad[axis];
    lower.pad_end[axis] = upper.pad_end[axis];
  }
  return varies;
}

// Epilogues are not compared, because a residual of one row looks like a bias. Nor are the strides of a batch of 1.
bool differs_only_in_runtime_sizes(const Problem& upper, Problem lower) {
  if (lower.op != upper.op || lower.count != upper.count) return false;
  if (!std::ranges::equal(runtime_sizes(lower), runtime_sizes(upper), std::less_equal())) return false;
  if (lower.gemm.batch == 1) {
    lower.gemm.stride_a = upper.gemm.stride_a;
    lower.gemm.stride_b = upper.gemm.stride_b;
  }
  return canonical_text(at_sizes(without_epilogue(lower), runtime_sizes(upper))) ==
         canonical_text(without_epilogue(upper));
}

// The lower end may have further followers, where it has taken a residual for a bias.
bool has_same_constants(const LayerTerms& upper, const LayerTerms& lower) {
  return upper.own_bias == lower.own_bias && upper.followers.size() <= lower.followers.size() &&
         std::ranges::equal(upper.followers, std::span(lower.followers).first(upper.followers.size()));
}

// The size at which the model is read for the upper end of a range.
int64_t largest_read(const SizeRange& range) {
  constexpr int64_t kForOpenEnds = 64;
  return range.most == kOpenEnd ? std::max(kForOpenEnds, 2 * range.least) : range.most;
}

// The ranges between two readings. They are open if a symbolic size that was lowered is.
Problem spanning(Problem upper, const RuntimeSizes& least, bool is_open) {
  for (size_t i = 0; i < least.size(); ++i) upper.open[i] = is_open && least[i] < runtime_sizes(upper)[i];
  return with_ranges(upper, least);
}

}  // namespace

Bindings upper_ends(const SymbolicSizes& sizes) {
  Bindings bindings;
  for (const auto& [symbol, range] : sizes) bindings[symbol] = largest_read(range);
  return bindings;
}

LayerRanges::LayerRanges(SymbolicSizes sizes, std::function<LayersByKey(const Bindings&)> read)
    : sizes_(std::move(sizes)), read_(std::move(read)) {
  for (const auto& [symbol, range] : sizes_) {
    if (range.least < range.most) ranged_.insert(symbol);
  }
}

void LayerRanges::read_lower_ends() {
  readings_[ranged_] = at_place("at the lower ends of the ranges", [&] { return read_lowered(ranged_); });
}

LayersByKey LayerRanges::read_lowered(const Symbols& lowered) const {
  Bindings bindings = upper_ends(sizes_);
  // With a size of 0 the tensors would be empty, and there would be no layers to compare.
  for (const std::string& symbol : lowered) bindings[symbol] = std::max<int64_t>(sizes_.at(symbol).least, 1);
  return read_(bindings);
}

std::optional<Layer> LayerRanges::widened(const LayerKey& key, const Layer& layer, const Symbols& lowered) {
  if (lowered.empty()) return layer;
  try {
    // Sizes that must be equal cannot be lowered one at a time. Such a reading throws once, and stays empty.
    const auto [reading, is_new] = readings_.try_emplace(lowered);
    if (is_new) reading->second = read_lowered(lowered);
    const auto found = reading->second.find(key);
    if (found == reading->second.end()) return std::nullopt;
    Problem lower = found->second.problem;
    const bool padding_varies = layer.pads_by_size && align_padding(layer.problem.conv, lower.conv);
    if (!differs_only_in_runtime_sizes(layer.problem, lower)) return std::nullopt;
    Layer result = layer;
    const auto is_open = [&](const std::string& symbol) { return sizes_.at(symbol).most == kOpenEnd; };
    result.problem = spanning(layer.problem, runtime_sizes(lower), std::ranges::any_of(lowered, is_open));
    if (padding_varies) {
      result.differs("",
                     "its SAME padding changes with the size of its input, and its range has only the padding of the "
                     "largest size, which holds for that size less any multiple of the stride");
    }
    if (!has_same_constants(layer.terms, found->second.terms))
      result.terms.obstacles[""] = "the constants that are folded into it change with a size, so --dim must give one";
    return result;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void LayerRanges::widen(const LayerKey& key, Layer& layer) {
  if (!has_ranges()) return;
  Symbols lowered = ranged_;
  std::optional<Layer> result = widened(key, layer, lowered);
  if (!result) {
    std::erase_if(lowered, [&](const std::string& symbol) { return !widened(key, layer, {symbol}); });
    result = widened(key, layer, lowered);
  }
  if (result) {
    layer = std::move(*result);
  } else {
    lowered.clear();
  }
  std::string fixed;
  for (const std::string& symbol : ranged_) {
    if (!lowered.contains(symbol)) fixed += fmt::format(" {}={}", printable(symbol), largest_read(sizes_.at(symbol)));
  }
  if (!fixed.empty()) {
    layer.caveats.push_back(fmt::format(
        "more of it changes than a batch, m and 'in', which alone may be ranges, so it is listed for{} only", fixed));
  }
}

}  // namespace hone::impl::onnx_reader
