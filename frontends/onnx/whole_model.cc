#include "frontends/onnx/whole_model.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/fail.h"
#include "base/words.h"
#include "frontends/onnx/flatten.h"
#include "frontends/onnx/functions.h"

namespace hone::impl::onnx_reader {
namespace {

using translation::SourceNode;

// Old models list their weights among the inputs.
std::vector<const onnx::ValueInfoProto*> true_inputs(const onnx::GraphProto& graph) {
  std::set<std::string_view> weights;
  for (const auto& tensor : graph.initializer()) weights.insert(tensor.name());
  for (const auto& sparse : graph.sparse_initializer()) weights.insert(sparse.values().name());
  std::vector<const onnx::ValueInfoProto*> inputs;
  for (const auto& input : graph.input()) {
    if (!weights.contains(input.name())) inputs.push_back(&input);
  }
  return inputs;
}

// For each axis, its symbol, which is empty if the size is fixed.
std::vector<std::string> symbols_of(const onnx::ValueInfoProto& input) {
  std::vector<std::string> symbols;
  for (const auto& size : input.type().tensor_type().shape().dim())
    symbols.push_back(symbol_of(size, input.name(), symbols.size()));
  return symbols;
}

// The sizes of a model's inputs, from the user's words and arrays.
class InputSizes {
 public:
  InputSizes(translation::Translator& translator, const SymbolicSizes& given)
      : translator_(translator), given_(given) {}

  // Takes the symbols that nothing has bound yet from the array.
  void bind(const onnx::ValueInfoProto& input, const std::vector<int64_t>& array) {
    if (!input.type().tensor_type().has_shape()) return;
    std::vector<std::string> axes = symbols_of(input);
    std::string conflict;
    bool fits = axes.size() == array.size();
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      const std::string symbol = axes[axis];
      const int64_t fixed = input.type().tensor_type().shape().dim(int(axis)).dim_value();
      if (symbol.empty()) axes[axis] = std::to_string(fixed);
      if (!fits) continue;
      const SizeRange size{array[axis], array[axis]};
      const SizeRange range = symbol.empty() ? SizeRange{fixed, fixed} : given_.try_emplace(symbol, size).first->second;
      fits = range.least <= array[axis] && array[axis] <= range.most;
      if (symbol.empty()) continue;
      if (range == size) origins_.try_emplace(symbol, input.name());
      if (!fits) conflict = fmt::format(", where {} is {}", printable(symbol), origin_text(symbol, range));
    }
    if (!fits) {
      invalid("the array for '{}' has the shape ({}), and the model takes ({}){}", printable(input.name(), 200),
              fmt::join(array, ", "), printable(fmt::format("{}", fmt::join(axes, ", ")), 400), conflict);
    }
  }

  impl::Shape shape_of(const onnx::ValueInfoProto& input) {
    impl::Shape shape;
    for (const std::string& symbol : symbols_of(input)) {
      const int64_t fixed = input.type().tensor_type().shape().dim(int(shape.size())).dim_value();
      shape.push_back(symbol.empty() ? fixed : size_of(symbol));
    }
    return shape;
  }

  void require_bound() const {
    if (!flags_.empty())
      invalid("its symbolic sizes are not bound; with a size or a range such as 1..512 for N, give{}", flags_);
  }

 private:
  std::string origin_text(const std::string& symbol, const SizeRange& range) const {
    if (origins_.contains(symbol))
      return fmt::format("{} as in '{}'", range.least, printable(origins_.at(symbol), 200));
    return fmt::format("{} by --dim", size_text(range.least, range.most));
  }

  Size size_of(const std::string& symbol) {
    const auto [size, is_new] = sizes_.try_emplace(symbol, 1);
    if (!is_new) return size->second;
    const auto range = given_.find(symbol);
    if (range == given_.end())
      flags_ += ' ' + dim_flag(symbol);
    else if (const auto [least, most] = range->second; least == most)
      size->second = least;
    else
      size->second = translator_.add_size({symbol, least, most});
    return size->second;
  }

  translation::Translator& translator_;
  SymbolicSizes given_;
  std::map<std::string, std::string> origins_;  // The input whose array has given a symbol its size.
  std::map<std::string, Size> sizes_;
  std::string flags_;  // That would bind the rest.
};

// Every node that cannot be translated, for one error.
class Refusals {
 public:
  void add_missing(const std::string& op) { ++missing_[op]; }

  void add(const SourceNode& node, const std::string& cause) {
    const auto [place, is_new] = places_.try_emplace(node.op + ' ' + cause, remarks_.size());
    if (is_new) remarks_.push_back({fmt::format("{} '{}'", printable(node.op), printable(node.name, 200)), 0, cause});
    ++remarks_[place->second].nodes;
  }

  bool empty() const { return missing_.empty() && remarks_.empty(); }

  [[noreturn]] void raise() const {
    constexpr size_t kMostLines = 20;
    std::vector<std::string> lines;
    if (!missing_.empty()) lines.push_back("hone lacks the operators of these nodes: " + tally_text(missing_));
    for (const auto& [first, nodes, text] : remarks_)
      lines.push_back(fmt::format("{}{}: {}", first, nodes > 1 ? fmt::format(" and {} more", nodes - 1) : "", text));
    if (lines.size() > kMostLines) {
      lines[kMostLines - 1] = fmt::format("and {} more causes", lines.size() - kMostLines + 1);
      lines.resize(kMostLines);
    }
    fail(Status::unsupported, "it cannot run as a whole:{}{}", lines.size() > 1 ? "\n  " : " ",
         fmt::join(lines, "\n  "));
  }

 private:
  std::map<std::string, int64_t> missing_;
  std::vector<ModelSummary::Remark> remarks_;
  std::map<std::string, size_t> places_;
};

// NOLINTBEGIN(misc-no-recursion): graphs nest, as deeply as the file lets them.
class ModelTranslator {
 public:
  ModelTranslator(const std::shared_ptr<const ModelContents>& contents, translation::Halves halves)
      : contents_(contents), calls_(contents->proto), translator_(halves) {}

  translation::Translation translate(const SymbolicSizes& sizes, const InputShapes& shapes) {
    const onnx::GraphProto& graph = contents_->proto.graph();
    add_inputs(true_inputs(graph), sizes, shapes);
    add_body(graph);
    if (!refusals_.empty()) refusals_.raise();
    std::vector<std::string> outputs;
    for (const auto& output : graph.output()) outputs.push_back(output.name());
    return translator_.finish(outputs);
  }

 private:
  void add_inputs(const std::vector<const onnx::ValueInfoProto*>& inputs, const SymbolicSizes& given,
                  const InputShapes& shapes) {
    InputSizes sizes(translator_, given);
    const auto array_of = [&](const onnx::ValueInfoProto* input) {
      return shapes.find(translation::tensor_name(input->name()));
    };
    for (const auto* input : inputs) {
      if (array_of(input) != shapes.end()) sizes.bind(*input, array_of(input)->second);
    }
    for (const auto* input : inputs) {
      try {
        const auto& tensor = input->type().tensor_type();
        if (!input->type().has_tensor_type()) fail(Status::unsupported, "hone lacks inputs that are no tensors");
        TensorType type{translation::element_type(tensor.elem_type()), sizes.shape_of(*input)};
        if (!tensor.has_shape() && array_of(input) == shapes.end())
          invalid("it has no shape, so an array must be given");
        if (!tensor.has_shape()) type.shape.assign(array_of(input)->second.begin(), array_of(input)->second.end());
        translator_.add_input(input->name(), std::move(type));
      } catch (const Error& error) {
        refusals_.add({"the input", 1, input->name()}, error.what());
      }
    }
    sizes.require_bound();
  }

  translation::Attribute attribute_of(const onnx::AttributeProto& attribute, const std::string& name) const {
    using Proto = onnx::AttributeProto;
    // The first models did not state an attribute's kind.
    const auto is = [&](Proto::AttributeType kind, bool is_set) {
      return attribute.has_type() ? attribute.type() == kind : is_set;
    };
    if (is(Proto::INT, attribute.has_i())) return attribute.i();
    if (is(Proto::FLOAT, attribute.has_f())) return double{attribute.f()};
    if (is(Proto::STRING, attribute.has_s())) return attribute.s();
    if (is(Proto::TENSOR, attribute.has_t())) return source_tensor(contents_, attribute.t(), name);
    if (is(Proto::FLOATS, attribute.floats_size() > 0))
      return std::vector<double>(attribute.floats().begin(), attribute.floats().end());
    if (is(Proto::INTS, true)) return std::vector<int64_t>(attribute.ints().begin(), attribute.ints().end());
    return {};
  }

  SourceNode source_of(const onnx::NodeProto& proto) const {
    SourceNode node{qualified_op(proto),
                    calls_.opset(),
                    calls_.name_of(proto),
                    {proto.input().begin(), proto.input().end()},
                    {proto.output().begin(), proto.output().end()}};
    for (const auto& attribute : proto.attribute())
      node.attributes[attribute.name()] = attribute_of(attribute, node.name);
    return node;
  }

  void add_body(const onnx::GraphProto& graph) {
    for (const auto& tensor : graph.initializer())
      translator_.add_initializer(tensor.name(), source_tensor(contents_, tensor, tensor.name()));
    for (const auto& sparse : graph.sparse_initializer())
      refusals_.add({"the weight", 1, sparse.values().name()}, "hone lacks sparse tensors");
    for (const auto& proto : graph.node()) {
      if (calls_.follow(proto)) continue;
      const SourceNode node = source_of(proto);
      // What follows a node that was refused can be judged by its operator alone.
      const auto is_lost = [&](const std::string& name) { return !name.empty() && !translator_.has(name); };
      if (node.op != "If" && !translation::has_operator(node)) {
        refusals_.add_missing(node.op);
      } else if (refusals_.empty() || std::ranges::none_of(node.inputs, is_lost)) {
        try {
          node.op == "If" ? add_branch(proto, node) : translator_.add_node(node);
        } catch (const Error& error) {
          refusals_.add(node, error.what());
        }
      }
    }
  }

  void add_branch(const onnx::NodeProto& proto, const SourceNode& node) {
    const std::optional<bool> truth = node.inputs.empty() ? std::nullopt : translator_.truth_of(node.inputs[0]);
    if (!truth) fail(Status::unsupported, "hone must know its condition before the model runs");
    const std::string key = *truth ? "then_branch" : "else_branch";
    const auto branch = std::find_if(proto.attribute().begin(), proto.attribute().end(),
                                     [&](const auto& attribute) { return attribute.name() == key; });
    if (branch == proto.attribute().end() || branch->g().output_size() != proto.output_size())
      invalid("it has no {} with as many outputs as its own", key);
    std::vector<std::string> results;
    for (const auto& output : branch->g().output()) results.push_back(output.name());
    translator_.add_branch([&] { add_body(branch->g()); }, results, node.outputs);
  }

  const std::shared_ptr<const ModelContents>& contents_;
  CallStack calls_;
  translation::Translator translator_;
  Refusals refusals_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

std::vector<std::string> port_names(const onnx::GraphProto& graph, Role role) {
  std::vector<std::string> names;
  if (role == Role::input) {
    for (const auto* input : true_inputs(graph)) names.push_back(translation::tensor_name(input->name()));
  } else if (role == Role::output) {
    for (const auto& output : graph.output()) names.push_back(translation::tensor_name(output.name()));
  }
  return names;
}

std::set<std::string> input_symbols(const onnx::GraphProto& graph) {
  std::set<std::string> symbols;
  for (const auto* input : true_inputs(graph)) {
    for (const std::string& symbol : symbols_of(*input)) symbols.insert(symbol);
  }
  symbols.erase("");
  return symbols;
}

translation::Translation translate_model(const std::shared_ptr<const ModelContents>& contents,
                                         const SymbolicSizes& sizes, const InputShapes& shapes,
                                         translation::Halves halves) {
  return ModelTranslator(contents, halves).translate(sizes, shapes);
}

}  // namespace hone::impl::onnx_reader
