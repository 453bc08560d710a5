#include "frontends/onnx/flatten.h"

#include <algorithm>
#include <unordered_map>

#include "base/fail.h"
#include "base/words.h"
#include "frontends/onnx/functions.h"
#include "frontends/onnx/infer.h"
#include "frontends/onnx/library_shapes.h"

namespace hone::impl::onnx_reader {
namespace {

// The names of one graph.
struct Scope {
  const Scope* outer = nullptr;
  std::unordered_map<std::string, Value*> values;
  std::unordered_map<std::string, const onnx::TypeProto*> declared;

  Value* find(const std::string& name) const {
    for (const Scope* scope = this; scope != nullptr; scope = scope->outer) {
      if (const auto found = scope->values.find(name); found != scope->values.end()) return found->second;
    }
    return nullptr;
  }

  Value* at(const std::string& name) const {
    Value* value = find(name);
    if (value == nullptr) invalid("no input, weight or earlier node gives '{}'", printable(name, 200));
    return value;
  }
};

// NOLINTBEGIN(misc-no-recursion): graphs and types nest, as deeply as the file lets them.
class Flattener {
 public:
  Flattener(const onnx::ModelProto& model, const Bindings& bindings, FlatModel& flat)
      : bindings_(bindings), flat_(flat), calls_(model) {}

  void add_graph(const onnx::GraphProto& graph) {
    Scope scope;
    add_weights(graph, scope);
    for (const auto& input : graph.input()) {
      // Old models list their weights among the inputs.
      if (scope.find(input.name()) == nullptr) add_input(input, scope);
    }
    may_be_stale_ = !flat_.symbols.empty();
    for (const auto& node : graph.node()) add_node(node, scope);
    for (const auto& output : graph.output()) {
      if (Value* value = scope.find(output.name())) value->escapes = true;
    }
  }

 private:
  Value& define(const std::string& name, Scope& scope) {
    Value& value = flat_.graph.values.emplace_back();
    if (!name.empty()) scope.values[name] = &value;
    return value;
  }

  void add_weights(const onnx::GraphProto& graph, Scope& scope) {
    for (const auto& tensor : graph.initializer()) {
      define(tensor.name(), scope) = at_place(printable(tensor.name(), 200), [&] { return value_of(tensor); });
    }
    for (const auto& sparse : graph.sparse_initializer()) {
      Value& value = define(sparse.values().name(), scope);
      value.type = sparse.values().data_type();
      value.constant = true;
      value.set_shape({sparse.dims().begin(), sparse.dims().end()});
    }
    for (const auto& info : graph.value_info()) scope.declared[info.name()] = &info.type();
    for (const auto& info : graph.output()) scope.declared[info.name()] = &info.type();
  }

  std::optional<int64_t> size_of(const std::string& symbol) {
    flat_.symbols.insert(symbol);
    const auto found = bindings_.find(symbol);
    return found == bindings_.end() ? std::nullopt : std::optional(found->second);
  }

  // Puts the bindings in place of the symbolic sizes. Returns whether all are bound.
  bool bind_sizes(onnx::TypeProto& type, const std::string& name) {
    if (type.has_sequence_type()) return bind_sizes(*type.mutable_sequence_type()->mutable_elem_type(), name);
    if (type.has_optional_type()) return bind_sizes(*type.mutable_optional_type()->mutable_elem_type(), name);
    bool all_bound = true;
    for (int axis = 0; axis < type.tensor_type().shape().dim_size(); ++axis) {
      auto& size = *type.mutable_tensor_type()->mutable_shape()->mutable_dim(axis);
      const std::string symbol = symbol_of(size, name, axis);
      if (symbol.empty()) continue;
      const std::optional<int64_t> bound = size_of(symbol);
      if (!bound && std::ranges::count(flat_.unbound, symbol) == 0) flat_.unbound.push_back(symbol);
      all_bound &= bound.has_value();
      bound ? size.set_dim_value(*bound) : size.clear_value();
    }
    return all_bound;
  }

  void add_input(const onnx::ValueInfoProto& input, Scope& scope) {
    onnx::TypeProto type = input.type();
    Value& value = define(input.name(), scope);
    value.unbound = !bind_sizes(type, input.name());
    value.doubt = fmt::format("the model gives no shape for its input '{}'", printable(input.name(), 200));
    at_place(printable(input.name(), 200), [&] { adopt_type(type, value); });
  }

  // A declared shape may be left over from the sizes that the model was exported with. So it is not taken while an
  // input is unbound, and the user may overrule it.
  void adopt_declared(const onnx::TypeProto& declared, const std::string& name, Value& value) {
    const auto& tensor = declared.tensor_type();
    if (value.type == 0) value.type = tensor.elem_type();
    if (value.shape || value.unbound || !tensor.has_shape()) return;
    Shape shape;
    bool follows_bindings = false;
    for (const auto& size : tensor.shape().dim()) {
      const std::string by_axis = fmt::format("{}:{}", name, shape.size());
      const std::string& symbol = bindings_.contains(by_axis) ? by_axis : size.dim_param();
      const bool is_bound = bindings_.contains(symbol);
      if (!is_bound && size.dim_value() <= 0) return;
      shape.push_back(is_bound ? size_of(symbol).value_or(0) : size.dim_value());
      follows_bindings |= is_bound;
    }
    value.set_shape(shape);
    if (follows_bindings || value.constant || shape.empty() || !may_be_stale_) return;
    may_be_stale_ = false;
    flat_.warnings.push_back(
        fmt::format("the shape of '{}' cannot be inferred, and the model declares {} whatever its inputs' sizes; {} "
                    "overrules a size",
                    printable(name, 200), shape_text(shape), dim_flag(name + ":0")));
  }

  // Where the data decides a size, such as the length of an utterance, the user may state it.
  void bind_open_sizes(const Node& node, const std::string& name, Value& value) {
    const auto lacks_shape = [](const Value* input) { return input != nullptr && !input->shape; };
    if (value.shape || value.unbound || !value.partial || std::ranges::any_of(node.inputs, lacks_shape)) return;
    Shape shape;
    std::string flags;
    for (const auto& size : value.partial->tensor_type().shape().dim()) {
      const std::string symbol = fmt::format("{}:{}", name, shape.size());
      const std::optional<int64_t> known = size.has_dim_value() ? size.dim_value() : size_of(symbol);
      if (!known) flags += ' ' + dim_flag(symbol);
      shape.push_back(known.value_or(0));
    }
    if (!flags.empty())
      value.doubt = fmt::format("the size of {} is only known when the model runs; give{}", node.label(), flags);
    else if (!shape.empty())
      value.set_shape(shape);
  }

  Node read_node(const onnx::NodeProto& proto, const Scope& scope) const {
    Node node;
    node.op = qualified_op(proto);
    node.domain = is_standard(proto.domain()) ? "" : proto.domain();
    node.name = calls_.name_of(proto);
    node.opset = calls_.opset();
    at_place(node.label(), [&] {
      if (proto.output_size() == 0) invalid("it has no output");
      for (const std::string& name : proto.input()) node.inputs.push_back(name.empty() ? nullptr : scope.at(name));
    });
    while (!node.inputs.empty() && node.inputs.back() == nullptr) node.inputs.pop_back();
    for (const auto& attribute : proto.attribute()) node.attributes[attribute.name()] = &attribute;
    return node;
  }

  static const onnx::GraphProto* certain_branch(const Node& node) {
    if (node.op != "If" || node.find_input(0) == nullptr) return nullptr;
    const std::optional<double> condition = node.input(0).uniform();
    const auto branch = node.attributes.find(condition == 0 ? "else_branch" : "then_branch");
    return condition && branch != node.attributes.end() ? &branch->second->g() : nullptr;
  }

  std::vector<Value*> enter(const onnx::GraphProto& branch, const Scope& scope) {
    Scope inner;
    inner.outer = &scope;
    add_weights(branch, inner);
    for (const auto& body : branch.node()) add_node(body, inner);
    std::vector<Value*> results;
    for (const auto& output : branch.output()) results.push_back(inner.at(output.name()));
    return results;
  }

  // Notes what a subgraph that is not entered holds, and which of the tensors round it it reads.
  static void survey(const onnx::GraphProto& graph, const Scope& scope, Node& owner) {
    const auto capture = [&](const std::string& name) {
      Value* value = scope.find(name);
      if (value == nullptr) return;
      value->escapes = true;
      owner.captured[name] = value;
    };
    for (const auto& proto : graph.node()) {
      for (const std::string& name : proto.input()) capture(name);
      owner.inner_ops.push_back(qualified_op(proto));
      for (const auto& attribute : proto.attribute()) survey(attribute.g(), scope, owner);
    }
    for (const auto& output : graph.output()) capture(output.name());
  }

  void add_operator(const onnx::NodeProto& proto, Node read, Scope& scope) {
    Node& node = flat_.graph.nodes.emplace_back(std::move(read));
    for (const auto& [key, attribute] : node.attributes) survey(attribute->g(), scope, node);
    for (Value* input : node.inputs) {
      if (input != nullptr && !node.reads_only_shape()) input->readers.push_back(&node);
    }
    for (const std::string& name : proto.output()) node.outputs.emplace_back(&define(name, scope))->writer = &node;
    infer(node);
    for (int i = 0; i < proto.output_size(); ++i) {
      if (const auto found = scope.declared.find(proto.output(i)); found != scope.declared.end())
        adopt_declared(*found->second, proto.output(i), *node.outputs[i]);
      at_place(node.label(), [&] { bind_open_sizes(node, proto.output(i), *node.outputs[i]); });
    }
  }

  void add_node(const onnx::NodeProto& proto, Scope& scope) {
    if (calls_.follow(proto)) return;
    Node node = read_node(proto, scope);
    const onnx::GraphProto* branch = certain_branch(node);
    if (branch == nullptr) return add_operator(proto, std::move(node), scope);
    const std::vector<Value*> results = enter(*branch, scope);
    for (int i = 0; i < proto.output_size() && i < std::ssize(results); ++i) scope.values[proto.output(i)] = results[i];
  }

  const Bindings& bindings_;
  FlatModel& flat_;
  CallStack calls_;
  bool may_be_stale_ = false;  // Some input has a symbolic size, and no declared shape has been warned of.
};
// NOLINTEND(misc-no-recursion)

}  // namespace

std::string symbol_of(const onnx::TensorShapeProto::Dimension& size, const std::string& tensor, size_t axis) {
  if (size.has_dim_value() && size.dim_value() >= 0) return "";
  return !size.dim_param().empty() && size.dim_param() != "?" ? size.dim_param() : fmt::format("{}:{}", tensor, axis);
}

std::string dim_flag(const std::string& symbol) {
  const std::string word = printable(symbol, 200) + "=N";
  return word.find_first_of(" *()<>&|;$") == std::string::npos ? "--dim " + word : "--dim '" + word + "'";
}

FlatModel flatten(const onnx::ModelProto& model, const Bindings& bindings) {
  FlatModel flat;
  Flattener(model, bindings, flat).add_graph(model.graph());
  return flat;
}

}  // namespace hone::impl::onnx_reader
