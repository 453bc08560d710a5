#include "frontends/onnxruntime/survey.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/fail.h"
#include "frontends/onnx/translate/numbers.h"

namespace hone::impl::provider {
namespace {

using translation::element_type;

// What the filters of convolutions tell of their images, which the host may not know.
std::unordered_map<std::string, Declaration> declarations_of_images(const HostGraph& graph) {
  std::unordered_map<std::string, Declaration> images;
  for (const HostNode& node : graph.nodes) {
    const auto& [op, version, name, inputs, outputs, attributes] = node.source;
    const auto filter = op == "Conv" || op == "ConvTranspose" ? graph.weights.find(inputs.at(1)) : graph.weights.end();
    if (filter == graph.weights.end() || filter->second.extents.size() < 2) continue;
    const std::vector<int64_t>& extents = filter->second.extents;
    const int64_t* groups = attributes.contains("group") ? std::get_if<int64_t>(&attributes.at("group")) : nullptr;
    Declaration image = graph.declarations.at(inputs[0]);
    image.has_rank = true;
    image.axes.resize(extents.size(), {-1, ""});
    image.axes[1].size = op == "Conv" ? (Size(extents[1]) * (groups != nullptr ? *groups : 1)).most() : extents[0];
    images[inputs[0]] = std::move(image);
  }
  return images;
}

// Where the translation does not give a value, its declaration does.
class Surveyor {
 public:
  Surveyor(const HostGraph& graph, Survey& survey)
      : graph_(graph), survey_(survey), images_(declarations_of_images(graph)) {
    for (const auto& [name, weight] : graph.weights) translator_.add_initializer(name, weight);
  }

  // Throws the reason why the node cannot be translated.
  void add(const HostNode& node) {
    if (node.is_assigned) fail(Status::unsupported, "a provider has it already");
    if (!translation::has_operator(node.source)) fail(Status::unsupported, "hone lacks the operator");
    for (const std::string& name : node.reads) {
      if (!translator_.has(name)) add_declared(name);
    }
    translator_.add_node(node.source);
    for (const std::string& name : node.source.outputs) {
      if (name.empty() || graph_.declarations.at(name).element == 0) continue;
      survey_.forecasts[name] = {{element_type(graph_.declarations.at(name).element), translator_.type_of(name).shape},
                                 translator_.integers_of(name)};
    }
  }

 private:
  void add_declared(const std::string& name) {
    const Declaration& declaration = images_.contains(name) ? images_.at(name) : graph_.declarations.at(name);
    if (declaration.element == 0) fail(Status::unsupported, "one of its inputs is no tensor");
    TensorType type{element_type(declaration.element)};
    if (!declaration.has_rank) fail(Status::unsupported, "the rank of an input is unknown");
    // Some exporters give every axis one name, such as "?". So a name stands for one axis of a tensor at most.
    std::set<std::string> used;
    for (const auto& [size, symbol] : declaration.axes) {
      const bool is_own = symbol.empty() || !used.insert(symbol).second;
      type.shape.push_back(size >= 0 ? size
                           : is_own  ? new_size(fmt::format("{}_{}", name, type.shape.size()))
                                     : named(symbol));
    }
    translator_.add_input(name, type);
    survey_.forecasts[name] = {type};
  }

  Size new_size(const std::string& name) {
    Size size = translator_.add_size({name, 0, kOpenEnd});
    survey_.sizes.push_back({size.text(), 0, kOpenEnd});
    return size;
  }

  Size named(const std::string& symbol) {
    const auto known = by_symbol_.find(symbol);
    return known != by_symbol_.end() ? known->second : by_symbol_[symbol] = new_size(symbol);
  }

  const HostGraph& graph_;
  Survey& survey_;
  const std::unordered_map<std::string, Declaration> images_;
  translation::Translator translator_{translation::Halves::widened};
  std::unordered_map<std::string, Size> by_symbol_;
};

// A tensor as it is declared, with a guess for all that is not, and with elements of 1.
translation::SourceTensor stand_in(const Declaration& declaration) {
  constexpr size_t kRank = 4;
  constexpr int64_t kSize = 8;
  translation::SourceTensor tensor{declaration.element, std::vector(declaration.has_rank ? 0 : kRank, kSize)};
  for (const Declaration::Axis& axis : declaration.axes) tensor.extents.push_back(axis.size >= 0 ? axis.size : kSize);
  const TensorType type{element_type(tensor.type), {tensor.extents.begin(), tensor.extents.end()}};
  tensor.load = [type] {
    const translation::Numbers ones(product(type.shape).most(), translation::number_of(type.type, 1));
    const auto literal = std::make_shared<LiteralOp>(translation::literal_of(type, ones));
    return translation::Elements(literal, literal->bytes.data());
  };
  return tensor;
}

}  // namespace

// It tries to translate the node on made-up inputs. Those may well be invalid, so that error does not count. But if
// hone lacks something, such as a mode, it lacks it for the real inputs too.
bool can_wait(const HostGraph& graph, size_t index) {
  const HostNode& node = graph.nodes[index];
  if (node.is_assigned || !translation::has_operator(node.source)) return false;
  try {
    std::vector<std::string> outputs = node.source.outputs;
    std::erase(outputs, "");
    for (const std::string& name : outputs) element_type(graph.declarations.at(name).element);  // Or it throws.
    const Region region(graph, std::array{index}, outputs);
    std::vector<translation::SourceTensor> tensors;
    tensors.reserve(region.inputs.size());
    for (const std::string& name : region.inputs) tensors.push_back(stand_in(graph.declarations.at(name)));
    const auto is_guess = [&](const std::string& name) {
      const Declaration& declared = graph.declarations.at(name);
      return !declared.has_rank ||
             std::ranges::any_of(declared.axes, [](const Declaration::Axis& axis) { return axis.size < 0; });
    };
    bool has_guessed = std::ranges::any_of(region.inputs, is_guess);
    for (translation::SourceTensor& tensor : tensors)
      tensor.load = [&has_guessed, load = tensor.load] { return has_guessed = true, load(); };
    try {
      region.translated(tensors, std::vector<bool>(tensors.size()));
      return true;
    } catch (const Error& error) {
      return has_guessed && error.code() == Status::invalid;
    }
  } catch (const Error&) {
    return false;
  }
}

Survey::Survey(const HostGraph& graph) : obstacles(graph.nodes.size()) {
  Surveyor surveyor(graph, *this);
  for (size_t index = 0; index < obstacles.size(); ++index) {
    try {
      surveyor.add(graph.nodes[index]);
    } catch (const Error& error) {
      obstacles[index] = error.what();
    }
  }
}

std::optional<Signature> Survey::signature_of(const Region& region) const {
  std::vector<Forecast> inputs;
  for (const std::string& name : region.inputs) {
    const auto forecast = forecasts.find(name);
    if (forecast == forecasts.end()) return std::nullopt;
    inputs.push_back(forecast->second);
  }
  return Signature(std::move(inputs), sizes);
}

}  // namespace hone::impl::provider
