#include "tools/cli/reading.h"

#include <algorithm>
#include <set>

#include "base/files.h"
#include "ops/graph/text.h"
#include "plan/graph/graph_plan.h"

namespace hone::impl::cli {
namespace {

// Whether `hone run` is given the tensors of a layer, and not those of the model.
bool names_a_layer(const Arguments& arguments, const onnx_reader::Model& model) {
  const auto all_among = [](const std::vector<std::string>& words, const std::vector<std::string>& names) {
    return std::ranges::all_of(
        words, [&](const std::string& word) { return std::ranges::count(names, word.substr(0, word.find('='))) > 0; });
  };
  const auto &in = arguments.tensors_in, &out = arguments.tensors_out;
  return all_among(in, {"a", "b", "c", "bias", "scale"}) && all_among(out, {"d", "pre_act", "reduced"}) &&
         !(all_among(in, model.ports(Role::input)) && all_among(out, model.ports(Role::output)));
}

}  // namespace

Inputs::Inputs(const Arguments& arguments, Purpose purpose, const std::string& defaults)
    : arguments_(arguments), purpose_(purpose), options_(defaults + arguments.options) {
  InputOptions options = arguments.reading;
  options.read_model = [this](FILE* file, const std::string& path, const onnx_reader::SymbolicSizes& sizes) {
    return read_model(file, path, sizes);
  };
  options.read_graph = [this](const std::string& text, const std::string& path,
                              const onnx_reader::SymbolicSizes& sizes) {
    const std::string source = path.empty() ? "the graph" : shown_path(path);
    return take_whole({source, at_place(source, [&] { return parse_graph(text); }), sizes});
  };
  options.may_be_empty = [this] { return !networks.empty(); };
  items =
      purpose == Purpose::checking ? read_items(arguments.inputs, options) : read_problems(arguments.inputs, options);
}

const std::shared_ptr<Context>& Inputs::context() {
  if (!context_) context_ = std::make_shared<Context>(options_);
  return context_;
}

const Item& Inputs::only_item() const {
  if (items.size() != 1) invalid("expected one problem, and there are {}", items.size());
  return items.front();
}

std::vector<Item> Inputs::read_model(FILE* file, const std::string& path, onnx_reader::SymbolicSizes sizes) {
  const bool executes = purpose_ == Purpose::timing || purpose_ == Purpose::running ||
                        (purpose_ == Purpose::checking && arguments_.whole);
  const std::shared_ptr<const onnx_reader::Model> model = onnx_reader::open_model(file, path, executes && !selects());
  // A host gives its provider no bounds either.
  if (purpose_ == Purpose::tuning || (purpose_ == Purpose::listing && arguments_.whole)) {
    for (const std::string& symbol : model->symbols()) sizes.try_emplace(symbol, onnx_reader::SizeRange{0, kOpenEnd});
  }
  Network network(shown_path(path), model, sizes);
  if (arguments_.whole || purpose_ == Purpose::showing ||
      (purpose_ == Purpose::running && !selects() && !names_a_layer(arguments_, *model))) {
    return take_whole(std::move(network));
  }
  const bool tunes_all = purpose_ == Purpose::tuning && !selects();
  const bool is_open = std::ranges::any_of(sizes, [](const auto& size) { return size.second.most == kOpenEnd; });
  // The graph knows the ranges of all its steps, while the layers are only read at two sizes.
  if (tunes_all && is_open && !chooses_engines()) {
    if (auto problems = problems_if_it_runs(network)) {
      network.warn_of_unknown_sizes();
      return std::move(*problems);
    }
  }
  std::vector<Item> layers = layer_items(model->layers(sizes), network.source(), models);
  if (tunes_all && (!is_open || layers.empty())) add_problems_of_graph(network, layers);
  if (purpose_ == Purpose::timing && !selects()) {
    network.is_optional = !layers.empty();
    networks.push_back(std::move(network));
  }
  return layers;
}

std::vector<Item> Inputs::take_whole(Network network) {
  network.warn_of_unknown_sizes();
  if (purpose_ == Purpose::listing || purpose_ == Purpose::tuning || (purpose_ == Purpose::timing && selects()))
    return problems_in(network);
  if (selects()) invalid("--only and --set choose and change problems, and {} is taken as a whole", network.source());
  networks.push_back(std::move(network));
  const bool needs_layers = arguments_.report || arguments_.csv || !arguments_.against.empty();
  return needs_layers ? problems_in(networks.back()) : std::vector<Item>();
}

std::vector<Item> Inputs::problems_in(const Network& network) {
  const Context& opened = *context();
  std::vector<Item> problems;
  std::set<std::string> keys;
  const auto add_those_of = [&](const Graph& graph) {
    for (Problem& problem :
         at_place(network.source(), [&] { return problems_of(graph, *opened.device, opened.options); })) {
      std::string place = fmt::format("{}: '{}'", network.source(), printable(problem.name, 200));
      if (keys.insert(canonical_text(problem)).second) problems.push_back({std::move(place), std::move(problem)});
    }
  };
  const Graph graph = network.translate().graph;
  add_those_of(graph);
  // The provider computes in f32 where the model says f16.
  if (purpose_ == Purpose::tuning && !opened.device->is_accelerator() &&
      std::ranges::count(graph.tensors(), Type::f16, &GraphTensor::type) > 0)
    add_those_of(network.translate({}, translation::Halves::widened).graph);
  return problems;
}

// A graph fuses and lays out its products in its own way, and has attention. So its problems may differ from the
// layers.
void Inputs::add_problems_of_graph(const Network& network, std::vector<Item>& layers) {
  if (layers.empty()) {
    layers = problems_in(network);
    return;
  }
  if (chooses_engines()) return;
  std::set<std::string> keys;
  for (const Item& layer : layers) keys.insert(key_text(*layer.problem));
  for (Item& item : problems_if_it_runs(network).value_or(std::vector<Item>())) {
    if (!keys.contains(key_text(*item.problem))) layers.push_back(std::move(item));
  }
}

std::optional<std::vector<Item>> Inputs::problems_if_it_runs(const Network& network) try {
  return problems_in(network);
} catch (const Error& error) {
  if (!is_fault_of_input(error)) throw;
  fmt::print(stderr, "hone: only the layers are taken: {}\n", error.what());
  return std::nullopt;
}

bool Inputs::chooses_engines() {
  const Options& options = context()->options;
  return !options.engines.empty() || !options.tag.empty();
}

}  // namespace hone::impl::cli
