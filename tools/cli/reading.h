// The INPUT arguments of a command, of which models and graphs may stand for their problems, for themselves, or both.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tools/cli/commands.h"
#include "tools/cli/models.h"
#include "tools/cli/network/network.h"

namespace hone::impl::cli {

// With --whole a model counts as a graph, and with --only or --set it is its layers alone. Otherwise:
enum class Purpose {
  listing,   // A model gives its layers, and a graph its problems. With --whole, unbound sizes are open.
  tuning,    // The same, and a model also gives the other problems of its graph. Unbound sizes are open.
  timing,    // As for listing, and both are also networks. A graph gives its problems only for a report or a rival.
  checking,  // A model gives its layers, and a graph is a network. A listing keeps its lines.
  running,   // The same, but a model is a network unless --in and --out name the tensors of a layer.
  showing    // Both are networks.
};

class Inputs {
 public:
  // The context's options are `defaults` and then the flags.
  Inputs(const Arguments& arguments, Purpose purpose, const std::string& defaults = "");

  // It is opened when it is first needed, so that a fault in the inputs is told first.
  const std::shared_ptr<Context>& context();

  // For a command that takes exactly one problem.
  const Item& only_item() const;

  std::vector<Item> items;
  std::vector<ModelFile> models;  // Those that gave their layers.
  std::vector<Network> networks;

 private:
  std::vector<Item> read_model(FILE* file, const std::string& path, onnx_reader::SymbolicSizes sizes);
  std::vector<Item> take_whole(Network network);
  std::vector<Item> problems_in(const Network& network);
  // Nothing, after a note on standard error, if the network cannot run as a whole.
  std::optional<std::vector<Item>> problems_if_it_runs(const Network& network);
  // Engines or a tag that were chosen for the layers need not suit the rest.
  bool chooses_engines();
  void add_problems_of_graph(const Network& network, std::vector<Item>& layers);
  bool selects() const { return !arguments_.reading.only.empty() || !arguments_.reading.set.empty(); }

  const Arguments& arguments_;
  const Purpose purpose_;
  const std::string options_;
  std::shared_ptr<Context> context_;
};

}  // namespace hone::impl::cli
