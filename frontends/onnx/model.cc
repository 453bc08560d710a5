#include "frontends/onnx/model.h"

#include <algorithm>
#include <functional>
#include <set>

#include "base/fail.h"
#include "base/log.h"
#include "base/words.h"
#include "frontends/onnx/account.h"
#include "frontends/onnx/flatten.h"
#include "frontends/onnx/fusion.h"
#include "frontends/onnx/layer_ranges.h"
#include "frontends/onnx/whole_model.h"
#include "ops/ranges.h"
#include "ops/text.h"

namespace hone::impl::onnx_reader {
namespace {

// An unknown symbol is no error, since it may be meant for another model of the same command.
SymbolicSizes known_sizes(const std::string& source, const FlatModel& model, const SymbolicSizes& sizes) {
  SymbolicSizes known;
  for (const auto& [symbol, range] : sizes) {
    if (model.symbols.contains(symbol))
      known[symbol] = range;
    else
      warn(unknown_size_text(source, symbol, range, model.symbols));
  }
  return known;
}

void expect_bound(const Node& node, const FlatModel& model) {
  const auto is_unbound = [](const Value* input) { return input != nullptr && input->unbound; };
  if (std::ranges::none_of(node.inputs, is_unbound)) return;
  std::string flags;
  for (const std::string& symbol : model.unbound) flags += ' ' + dim_flag(symbol);
  invalid("its shape depends on symbolic sizes that are not bound; with a size or a range such as 1..512 for N, give{}",
          flags);
}

// Passing through its text gives a problem every check that a typed one gets.
Problem checked(const Problem& unchecked, const Node& node) {
  Problem problem = unchecked;
  problem.name = printable(node.name, 200);
  return parse_problem(labelled_text(problem));
}

// `visit` may add caveats to the layer.
ModelSummary for_each_layer(const FlatModel& model, const std::function<void(const LayerKey&, Layer&)>& visit) {
  std::set<const Node*> folded;
  std::map<std::string, int64_t> occurrences;
  Account account;
  for (const Node& node : model.graph.nodes) {
    if (!is_layer(node)) {
      folded.contains(&node) ? account.add_folded() : account.add_other(node);
      continue;
    }
    const LayerKey key{node.label(), occurrences[node.label()]++};
    try {
      expect_bound(node, model);
      Layer layer = layer_of(node);
      fold_followers(node, layer, folded);
      layer.problem = checked(layer.problem, node);
      visit(key, layer);
      account.add_layer(node, layer.caveats);
    } catch (const Error& error) {
      if (error.code() != Status::unsupported) fail(error.code(), "{}: {}", node.label(), error.what());
      account.add_dropped(node, error.what());
    }
  }
  return account.summary();
}

ModelLayers layers_in(const onnx::ModelProto& proto, const std::string& source, const SymbolicSizes& sizes) {
  const FlatModel largest = flatten(proto, upper_ends(sizes));
  for (const std::string& message : largest.warnings) warn(message);
  LayerRanges ranges(known_sizes(source, largest, sizes), [&](const Bindings& bindings) {
    LayersByKey layers;
    for_each_layer(flatten(proto, bindings), [&](const LayerKey& key, Layer& layer) { layers.emplace(key, layer); });
    return layers;
  });
  if (ranges.has_ranges()) {
    for_each_layer(largest, [](const LayerKey&, Layer&) {});  // A fault at every size is not that of the lower ends.
    ranges.read_lower_ends();
  }
  ModelLayers model;
  model.summary = for_each_layer(largest, [&](const LayerKey& key, Layer& layer) {
    ranges.widen(key, layer);
    model.layers.push_back({key.first, layer.problem, std::move(layer.terms)});
  });
  return model;
}

class FileModel : public Model {
 public:
  FileModel(FILE* file, const std::string& path, bool keep_weights)
      : source_(shown_path(path)),
        contents_(at_place(source_, [&] { return read_contents(file, path, keep_weights); })) {}

  ModelLayers layers(const SymbolicSizes& sizes) const override {
    return at_place(source_, [&] { return layers_in(contents_->proto, source_, sizes); });
  }
  std::vector<std::string> ports(Role role) const override { return port_names(contents_->proto.graph(), role); }
  std::set<std::string> symbols() const override { return input_symbols(contents_->proto.graph()); }
  translation::Translation graph(const SymbolicSizes& sizes, const InputShapes& shapes,
                                 translation::Halves halves) const override {
    return at_place(source_, [&] { return translate_model(contents_, sizes, shapes, halves); });
  }

 private:
  std::string source_;
  std::shared_ptr<const ModelContents> contents_;
};

}  // namespace

std::shared_ptr<const Model> open_model(FILE* file, const std::string& path, bool keep_weights) {
  return std::make_shared<FileModel>(file, path, keep_weights);
}

}  // namespace hone::impl::onnx_reader
