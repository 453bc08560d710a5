#include "tools/cli/models.h"

#include <fmt/ranges.h>

#include <memory>

#include "base/log.h"
#include "tools/cli/commands.h"

namespace hone::impl::cli {
namespace {

void print_summary(const std::string& source, const onnx_reader::ModelSummary& summary) {
  for (const auto& [first, nodes, text] : summary.remarks)
    warn(fmt::format("{}: {}{}: {}", source, first, nodes > 1 ? fmt::format(" and {} more", nodes - 1) : "", text));
  int64_t others = 0;
  for (const auto& [op, count] : summary.others) others += count;
  std::vector<std::string> causes;
  if (summary.dropped > 0) causes.push_back(fmt::format("{} as warned above", summary.dropped));
  if (others > 0) {
    causes.push_back(fmt::format("{}no convolution or product: {}", summary.dropped > 0 ? "the rest as " : "as ",
                                 onnx_reader::tally_text(summary.others)));
  }
  const int64_t left_out = summary.dropped + others;
  fmt::print(stderr, "hone: {}: {}: {}, {} folded into them, {} left out{}{}\n", source,
             count_text(summary.layers + summary.folded + left_out, "node"), count_text(summary.layers, "layer"),
             summary.folded, left_out, causes.empty() ? "" : ", ", fmt::join(causes, ", "));
}

}  // namespace

std::vector<Item> layer_items(onnx_reader::ModelLayers model, const std::string& source,
                              std::vector<ModelFile>& files) {
  print_summary(source, model.summary);
  files.push_back({source, std::move(model.summary)});
  std::vector<Item> items;
  items.reserve(model.layers.size());
  for (onnx_reader::ModelLayer& layer : model.layers) {
    items.push_back({.place = source + ": " + layer.node,
                     .problem = std::move(layer.problem),
                     .model = source,
                     .terms = std::make_shared<onnx_reader::LayerTerms>(std::move(layer.terms))});
  }
  return items;
}

}  // namespace hone::impl::cli
