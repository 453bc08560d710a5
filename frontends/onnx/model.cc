#include "frontends/onnx/model.h"

#include <algorithm>

#include "base/fail.h"
#include "base/log.h"
#include "base/words.h"
#include "frontends/onnx/account.h"
#include "frontends/onnx/flatten.h"
#include "frontends/onnx/fusion.h"
#include "frontends/onnx/model_file.h"
#include "ops/text.h"

namespace hone::impl::cli {
namespace network {
namespace {

// No error, since the binding may be meant for another model of the same command.
void warn_of_unused(const std::string& source, const FlatModel& model, const Bindings& bindings) {
  const std::vector<std::string_view> names(model.symbols.begin(), model.symbols.end());
  for (const auto& [symbol, size] : bindings) {
    if (model.symbols.contains(symbol)) continue;
    warn(fmt::format("{}: --dim {}={}: the model has no such symbolic size; {}", source, printable(symbol), size,
                     names.empty() ? "all its sizes are fixed" : printable(suggestion(symbol, names), 400)));
  }
}

void expect_bound(const Node& node, const FlatModel& model) {
  const auto is_unbound = [](const Value* input) { return input != nullptr && input->unbound; };
  if (std::ranges::none_of(node.inputs, is_unbound)) return;
  std::string flags;
  for (const std::string& symbol : model.unbound) flags += ' ' + dim_flag(symbol);
  invalid("its shape depends on symbolic sizes that are not bound; give{}", flags);
}

// Passing through its text gives a problem every check that a typed one gets.
Problem checked(const Problem& unchecked, const Node& node) {
  Problem problem = unchecked;
  problem.name = printable(node.name, 200);
  return parse_problem(labelled_text(problem));
}

std::vector<Item> items_of(const std::string& source, const FlatModel& model, ModelSummary& summary) {
  std::vector<Item> items;
  std::set<const Node*> folded;
  Account account;
  for (const Node& node : model.graph.nodes) {
    if (!is_layer(node)) {
      folded.contains(&node) ? account.add_folded() : account.add_other(node);
      continue;
    }
    try {
      expect_bound(node, model);
      Layer layer = layer_of(node);
      fold_followers(node, layer, folded);
      items.push_back({.place = source + ": " + node.label(),
                       .problem = checked(layer.problem, node),
                       .model = source,
                       .terms = std::make_shared<LayerTerms>(std::move(layer.terms))});
      account.add_layer(node, layer.caveats);
    } catch (const Error& error) {
      if (error.code() != Status::unsupported) fail(error.code(), "{}: {}", node.label(), error.what());
      account.add_dropped(node, error.what());
    }
  }
  account.print(source);
  summary = account.summary(source);
  return items;
}

}  // namespace
}  // namespace network

std::vector<Item> read_onnx_model(FILE* file, const std::string& source, const Bindings& bindings,
                                  ModelSummary& summary) {
  return at_place(source, [&] {
    const network::FlatModel model = network::flatten(network::read_model_file(file), bindings);
    network::warn_of_unused(source, model, bindings);
    return network::items_of(source, model, summary);
  });
}

}  // namespace hone::impl::cli
