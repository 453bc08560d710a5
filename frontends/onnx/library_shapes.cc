#include "frontends/onnx/library_shapes.h"

#include <onnx/defs/schema.h>
#include <onnx/shape_inference/implementation.h>

#include <algorithm>
#include <deque>
#include <stdexcept>

#include "base/fail.h"
#include "base/words.h"
#include "frontends/onnx/functions.h"

namespace hone::impl::onnx_reader {
namespace {

onnx::TypeProto type_proto(const Value& value) {
  if (!value.shape && value.partial) return *value.partial;
  onnx::TypeProto proto;
  proto.mutable_tensor_type()->set_elem_type(value.type);
  if (!value.shape) return proto;
  onnx::TensorShapeProto* sizes = proto.mutable_tensor_type()->mutable_shape();
  for (const int64_t size : *value.shape) sizes->add_dim()->set_dim_value(size);
  return proto;
}

// The library reads sizes, axes and scales only in these types.
std::optional<onnx::TensorProto> tensor_proto(const Value& value) {
  const bool is_read = value.type == kF32 || value.type == kF64 || value.type == kS32 || value.type == kS64;
  if (!is_read || !value.numbers || !value.shape) return std::nullopt;
  onnx::TensorProto proto;
  proto.set_data_type(value.type);
  for (const int64_t size : *value.shape) proto.add_dims(size);
  for (const double number : *value.numbers) {
    if (value.type == kF32) proto.add_float_data(static_cast<float>(number));
    if (value.type == kF64) proto.add_double_data(number);
    if (value.type == kS32) proto.add_int32_data(static_cast<int32_t>(whole(number)));
    if (value.type == kS64) proto.add_int64_data(whole(number));
  }
  return proto;
}

// The library's inference of one subgraph, which it annotates, so that it needs a copy.
class SubgraphInferencer : public onnx::GraphInferencer {
 public:
  SubgraphInferencer(const Node& node, const onnx::GraphProto& graph) : opset_(node.opset), graph_(graph) {
    for (const auto& [name, value] : node.captured) outer_[name] = &types_.emplace_back(type_proto(*value));
  }

  std::vector<const onnx::TypeProto*> doInferencing(const std::vector<const onnx::TypeProto*>& types,
                                                    const std::vector<const onnx::TensorProto*>& data) override {
    onnx::shape_inference::GraphInferenceContext context(outer_, {{"", opset_}, {std::string(kMarkDomain), 1}});
    return onnx::shape_inference::GraphInferencerImpl(graph_, context).doInferencing(types, data);
  }

 private:
  int opset_;
  onnx::GraphProto graph_;
  std::deque<onnx::TypeProto> types_;
  std::unordered_map<std::string, onnx::TypeProto*> outer_;
};

class NodeContext : public onnx::InferenceContext {
 public:
  explicit NodeContext(const Node& node)
      : node_(node), types_(node.inputs.size()), data_(node.inputs.size()), outputs_(node.outputs.size()) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.find_input(i) != nullptr) types_[i] = type_proto(node.input(i));
    }
  }

  const onnx::AttributeProto* getAttribute(const std::string& name) const override {
    return node_.attributes.contains(name) ? node_.attributes.at(name) : nullptr;
  }
  size_t getNumInputs() const override { return types_.size(); }
  const onnx::TypeProto* getInputType(size_t index) const override { return pointer(types_.at(index)); }
  const onnx::TensorProto* getInputData(size_t index) const override {
    if (!data_.at(index) && node_.find_input(index) != nullptr) data_[index] = tensor_proto(node_.input(index));
    return pointer(data_[index]);
  }
  const onnx::SparseTensorProto* getInputSparseData(size_t) const override { return nullptr; }
  const onnx::TensorShapeProto* getSymbolicInput(size_t) const override { return nullptr; }
  size_t getNumOutputs() const override { return outputs_.size(); }
  onnx::TypeProto* getOutputType(size_t index) override { return &outputs_.at(index); }
  onnx::GraphInferencer* getGraphAttributeInferencer(const std::string& name) override {
    return &subgraphs_.emplace_back(node_, node_.attributes.at(name)->g());
  }

 private:
  template <class Proto>
  static const Proto* pointer(const std::optional<Proto>& proto) {
    return proto ? &*proto : nullptr;
  }

  const Node& node_;
  std::vector<std::optional<onnx::TypeProto>> types_;
  mutable std::vector<std::optional<onnx::TensorProto>> data_;  // Made when it is asked for.
  std::vector<onnx::TypeProto> outputs_;
  std::deque<SubgraphInferencer> subgraphs_;
};

// The library's rules trust a node to be complete.
void check_complete(const Node& node, const onnx::OpSchema& schema) {
  const auto& formals = schema.inputs();
  const size_t count = std::max<size_t>(node.inputs.size(), schema.min_input());
  for (size_t i = 0; i < count && !formals.empty(); ++i) {
    if (formals[std::min(i, formals.size() - 1)].GetOption() != onnx::OpSchema::Optional) node.input(i);
  }
  for (const auto& [key, attribute] : schema.attributes()) {
    if (attribute.required && !node.attributes.contains(key)) invalid("the attribute {} is missing", key);
  }
}

// The definition of the node's opset. If that has no shape rule, or a runtime has used the operator before it became
// standard, the first later one that has.
const onnx::OpSchema* schema_of(const Node& node) {
  const std::string type = node.op.substr(node.domain.empty() ? 0 : node.domain.size() + 1);
  const onnx::OpSchema* newest = onnx::OpSchemaRegistry::Schema(type, node.domain);
  for (int opset = node.opset; newest != nullptr && opset < newest->since_version(); ++opset) {
    const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(type, opset, node.domain);
    if (schema != nullptr && schema->has_type_and_shape_inference_function()) return schema;
  }
  return newest;
}

template <class Action>
auto in_library(Action action) {
  try {
    return action();
  } catch (const std::exception& error) {
    invalid("{}", printable(error.what(), 200));
  }
}

}  // namespace

bool library_knows(const Node& node) { return schema_of(node) != nullptr; }

void infer_with_library(const Node& node) {
  const onnx::OpSchema* schema = schema_of(node);
  if (schema == nullptr) fail(Status::unsupported, "hone does not know this operator");
  check_complete(node, *schema);
  NodeContext context(node);
  in_library([&] { schema->GetTypeAndShapeInferenceFunction()(context); });
  for (size_t i = 0; i < node.outputs.size(); ++i) adopt_type(*context.getOutputType(i), *node.outputs[i]);
}

std::vector<Value> infer_subgraph(const Node& node, const onnx::GraphProto& graph, const std::vector<Value>& inputs) {
  std::deque<onnx::TypeProto> types;
  std::vector<const onnx::TypeProto*> given(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) given[i] = &types.emplace_back(type_proto(inputs[i]));
  SubgraphInferencer inferencer(node, graph);
  const auto inferred = in_library([&] { return inferencer.doInferencing(given, {}); });
  std::vector<Value> outputs(inferred.size());
  for (size_t i = 0; i < outputs.size(); ++i) adopt_type(*inferred[i], outputs[i]);
  return outputs;
}

void adopt_type(const onnx::TypeProto& type, Value& value) {
  const auto& tensor = type.tensor_type();
  value.type = tensor.elem_type();
  Shape shape;
  for (const auto& size : tensor.shape().dim()) {
    if (size.has_dim_value()) shape.push_back(size.dim_value());
  }
  check_shape(shape);
  if (tensor.has_shape() && std::ssize(shape) == tensor.shape().dim_size())
    value.shape = std::move(shape);
  else if (type.value_case() != onnx::TypeProto::VALUE_NOT_SET)
    value.partial = std::make_shared<onnx::TypeProto>(type);
}

}  // namespace hone::impl::onnx_reader
