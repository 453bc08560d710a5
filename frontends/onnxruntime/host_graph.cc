#include "frontends/onnxruntime/host_graph.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <numeric>

#include "base/integers.h"
#include "frontends/onnx/translate/translator.h"
#include "frontends/onnxruntime/weight_keeper.h"

namespace hone::impl::provider {
namespace {

using translation::Elements;
using translation::SourceTensor;
using ValueInfos = std::vector<const OrtValueInfo*>;

std::string name_of(const OrtValueInfo* value) { return value == nullptr ? "" : ask(host().GetValueInfoName, value); }

std::vector<std::string> names_of(const ValueInfos& values) {
  std::vector<std::string> names(values.size());
  std::ranges::transform(values, names.begin(), name_of);
  return names;
}

ValueInfos inputs_of(const OrtNode* node) { return ask_list(host().Node_GetNumInputs, host().Node_GetInputs, node); }
ValueInfos outputs_of(const OrtNode* node) { return ask_list(host().Node_GetNumOutputs, host().Node_GetOutputs, node); }

Elements copied(const void* data, size_t bytes) {
  const std::shared_ptr<int64_t[]> copy(new int64_t[ceil_div(int64_t(bytes), sizeof(int64_t)) + 1]);
  if (bytes > 0) std::memcpy(copy.get(), data, bytes);
  return {copy, copy.get()};
}

Declaration declaration_of(const OrtValueInfo* value) {
  const OrtTypeInfo* type = nullptr;
  // A value of which the host knows no type is an error to ask about.
  const Owned<OrtStatus> untyped(host().GetValueInfoTypeInfo(value, &type), host().ReleaseStatus);
  if (untyped || type == nullptr || ask(host().GetOnnxTypeFromTypeInfo, type) != ONNX_TYPE_TENSOR) return {};
  const OrtTensorTypeAndShapeInfo* tensor = ask(host().CastTypeInfoToTensorInfo, type);
  Declaration declaration{ask(host().GetTensorElementType, tensor)};
  const auto sizes = ask_list(host().GetDimensionsCount, host().GetDimensions, tensor);
  const auto symbols = ask_list(host().GetDimensionsCount, host().GetSymbolicDimensions, tensor);
  // Before 1.24, a scalar cannot be told from a tensor of unknown rank.
  constexpr int64_t kWithHasShape = 24;
  declaration.has_rank =
      !sizes.empty() || (host_version() >= kWithHasShape && host().TensorTypeAndShape_HasShape(tensor));
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    declaration.axes.push_back({sizes[axis], symbols[axis] == nullptr ? "" : symbols[axis]});
  return declaration;
}

template <class Item>
std::vector<Item> items_of(const OrtOpAttr* attribute, OrtOpAttrType kind) {
  // Without room, the host fails, and says how many bytes it needs.
  size_t bytes = 0;
  host().ReleaseStatus(host().ReadOpAttr(attribute, kind, nullptr, 0, &bytes));
  std::vector<Item> items(bytes / sizeof(Item));
  if (bytes > 0) check(host().ReadOpAttr(attribute, kind, items.data(), bytes, &bytes));
  return items;
}

translation::Attribute attribute_of(const OrtOpAttr* attribute) {
  switch (const OrtOpAttrType kind = ask(host().OpAttr_GetType, attribute)) {
    case ORT_OP_ATTR_INT:
      return items_of<int64_t>(attribute, kind).at(0);
    case ORT_OP_ATTR_INTS:
      return items_of<int64_t>(attribute, kind);
    case ORT_OP_ATTR_FLOAT:
      return double{items_of<float>(attribute, kind).at(0)};
    case ORT_OP_ATTR_FLOATS: {
      const std::vector<float> numbers = items_of<float>(attribute, kind);
      return std::vector<double>(numbers.begin(), numbers.end());
    }
    case ORT_OP_ATTR_STRING: {
      const std::vector<char> letters = items_of<char>(attribute, kind);
      return std::string(letters.begin(), letters.end());
    }
    case ORT_OP_ATTR_TENSOR: {
      const std::shared_ptr<OrtValue> value(ask(host().OpAttr_GetTensorAttributeAsOrtValue, attribute),
                                            host().ReleaseValue);
      SourceTensor tensor = tensor_of(value.get());
      tensor.load = [value, load = std::move(tensor.load)] { return load(); };
      return tensor;
    }
    default:
      return {};
  }
}

translation::SourceNode source_of(const OrtNode* node) {
  const std::string domain = ask(host().Node_GetDomain, node), op = ask(host().Node_GetOperatorType, node);
  translation::SourceNode source{domain.empty() || domain == "ai.onnx" ? op : domain + '.' + op,
                                 ask(host().Node_GetSinceVersion, node), ask(host().Node_GetName, node),
                                 input_names(node), output_names(node)};
  if (source.name.empty() && !source.outputs.empty()) source.name = source.outputs[0];
  if (!translation::has_operator(source)) return source;
  for (const OrtOpAttr* attribute : ask_list(host().Node_GetNumAttributes, host().Node_GetAttributes, node))
    source.attributes[ask(host().OpAttr_GetName, attribute)] = attribute_of(attribute);
  return source;
}

}  // namespace

HostGraph::HostGraph(const OrtGraph* graph, WeightKeeper* keeper)
    : outputs(names_of(ask_list(host().Graph_GetNumOutputs, host().Graph_GetOutputs, graph))),
      is_body(ask(host().Graph_GetParentNode, graph) != nullptr) {
  const auto declare = [&](const OrtValueInfo* value) {
    const auto [entry, is_new] = declarations.try_emplace(name_of(value));
    if (!is_new) return;
    entry->second = declaration_of(value);
    if (entry->second.element == 0 || !ask(host().ValueInfo_IsConstantInitializer, value)) return;
    if (const OrtValue* weight = ask(host().ValueInfo_GetInitializerValue, value))
      weights[entry->first] = keeper != nullptr ? keeper->keep(weight) : tensor_of(weight);
  };
  for (const OrtNode* node : ask_list(host().Graph_GetNumNodes, host().Graph_GetNodes, graph)) {
    ValueInfos reads = ask_list(host().Node_GetNumImplicitInputs, host().Node_GetImplicitInputs, node);
    std::ranges::copy(inputs_of(node), std::back_inserter(reads));
    std::erase(reads, nullptr);
    std::ranges::for_each(reads, declare);
    for (const OrtValueInfo* output : outputs_of(node)) {
      if (output != nullptr) declare(output);
    }
    const char* owner = ask(host().Node_GetEpName, node);
    nodes.push_back({node, source_of(node), names_of(reads), owner != nullptr && *owner != '\0'});
  }
}

std::vector<std::string> input_names(const OrtNode* node) { return names_of(inputs_of(node)); }
std::vector<std::string> output_names(const OrtNode* node) { return names_of(outputs_of(node)); }

SourceTensor tensor_of(const OrtValue* value) {
  const Owned<OrtTensorTypeAndShapeInfo> owned(ask(host().GetTensorTypeAndShape, value),
                                               host().ReleaseTensorTypeAndShapeInfo);
  const OrtTensorTypeAndShapeInfo* info = owned.get();
  const ONNXTensorElementDataType element = ask(host().GetTensorElementType, info);
  return {element, ask_list(host().GetDimensionsCount, host().GetDimensions, info), [value, element]() -> Elements {
            const void* data = ask(host().GetTensorData, value);
            if (reinterpret_cast<uintptr_t>(data) % bytes_of(translation::stored_type(element), 1) == 0)
              return {Elements(), data};
            return copied(data, ask(host().GetTensorSizeInBytes, value));
          }};
}

size_t bytes_in(const SourceTensor& tensor) {
  return bytes_of(translation::stored_type(tensor.type),
                  std::reduce(tensor.extents.begin(), tensor.extents.end(), int64_t{1}, std::multiplies()));
}

SourceTensor copy_of(const SourceTensor& tensor) {
  return {tensor.type, tensor.extents, [elements = copied(tensor.load().get(), bytes_in(tensor))] { return elements; }};
}

}  // namespace hone::impl::provider
