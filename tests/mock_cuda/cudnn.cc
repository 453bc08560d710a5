// cuDNN's backend API, with a few engines that each have one trait of the real ones.
#include <algorithm>
#include <mutex>
#include <set>
#include <thread>

#include "cudnn_nodes.h"

struct cudnnContext : mock::Counted {
  CUstream stream = nullptr;
  std::mutex in_use;
};

namespace mock {
namespace {

struct Handle : Counted {
  Node node;
};

Node& node_of(cudnnBackendDescriptor_t descriptor) { return static_cast<Handle*>(descriptor)->node; }

enum Engine : int64_t {
  kPlain,
  kHungry,
  kTensorCores,
  kAtomics,
  kNeverBuilds,
  kLosesNan,
  kConvertsDown,
  kFallback,
  kCompiled
};
constexpr int64_t kHungryBytes = 1 << 16;
std::atomic<int64_t> compilations = 0;

struct Rule {
  Node::Name name;
  cudnnBackendAttributeType_t type;  // CUDNN_TYPE_FLOAT also stands for a double.
  bool needed = true;
};

std::vector<Rule> convolution_rules(Node::Name alpha) {
  std::vector<Rule> rules;
  rules.reserve(6);
  for (int i = 0; i < 6; ++i)
    rules.push_back({Node::Name(alpha + i), i < 2 ? CUDNN_TYPE_FLOAT : CUDNN_TYPE_BACKEND_DESCRIPTOR});
  return rules;
}

// The attributes that a caller may set.
const std::map<cudnnBackendDescriptorType_t, std::vector<Rule>> kRules{
    {CUDNN_BACKEND_TENSOR_DESCRIPTOR,
     {{CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE},
      {CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64},
      {CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64},
      {CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64},
      {CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64},
      {CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN}}},
    {CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
     {{CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE},
      {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE},
      {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64},
      {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64},
      {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64},
      {CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64},
      {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64}}},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     convolution_rules(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA)},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     convolution_rules(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA)},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     convolution_rules(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA)},
    {CUDNN_BACKEND_POINTWISE_DESCRIPTOR,
     {{CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE},
      {CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE},
      {CUDNN_ATTR_POINTWISE_NAN_PROPAGATION, CUDNN_TYPE_NAN_PROPOGATION, false},
      {CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, CUDNN_TYPE_FLOAT, false},
      {CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, CUDNN_TYPE_FLOAT, false}}},
    {CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR,
     {{CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, CUDNN_TYPE_BACKEND_DESCRIPTOR},
      {CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CUDNN_TYPE_BACKEND_DESCRIPTOR},
      {CUDNN_ATTR_OPERATION_POINTWISE_YDESC, CUDNN_TYPE_BACKEND_DESCRIPTOR},
      {CUDNN_ATTR_OPERATION_POINTWISE_BDESC, CUDNN_TYPE_BACKEND_DESCRIPTOR, false},
      {CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, CUDNN_TYPE_FLOAT, false},
      {CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, CUDNN_TYPE_FLOAT, false}}},
    {CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
     {{CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR},
      {CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE}}},
    {CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
     {{CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, CUDNN_TYPE_BACKEND_DESCRIPTOR},
      {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE}}},
    {CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
     {{CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE},
      {CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, CUDNN_TYPE_BACKEND_DESCRIPTOR}}},
    {CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
     {{CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64},
      {CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR},
      {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR}}}};

size_t size_of(cudnnBackendAttributeType_t type) {
  const bool wide =
      type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_DOUBLE || type == CUDNN_TYPE_VOID_PTR || type == CUDNN_TYPE_HANDLE;
  return wide ? 8 : type == CUDNN_TYPE_BOOLEAN ? 1 : 4;
}

Node config_of(const Node& graph, Engine engine, int64_t stages) {
  const std::map<Engine, std::vector<int64_t>> notes{{kPlain, {CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP}},
                                                     {kCompiled, {CUDNN_NUMERICAL_NOTE_TENSOR_CORE}},
                                                     {kTensorCores, {CUDNN_NUMERICAL_NOTE_TENSOR_CORE}},
                                                     {kAtomics, {CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC}},
                                                     {kConvertsDown, {CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS}}};
  const Node made{CUDNN_BACKEND_ENGINE_DESCRIPTOR,
                  {{CUDNN_ATTR_ENGINE_GLOBAL_INDEX, {CUDNN_TYPE_INT64, {engine}}},
                   {CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                    {CUDNN_TYPE_NUMERICAL_NOTE, notes.contains(engine) ? notes.at(engine) : std::vector<int64_t>{}}},
                   {CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE,
                    {CUDNN_TYPE_BEHAVIOR_NOTE,
                     std::vector<int64_t>(engine == kCompiled ? 1 : 0, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION)}},
                   {CUDNN_ATTR_ENGINE_OPERATION_GRAPH, {CUDNN_TYPE_BACKEND_DESCRIPTOR, {}, {graph}}}},
                  true};
  const Node knob{CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR,
                  {{CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, {CUDNN_TYPE_KNOB_TYPE, {CUDNN_KNOB_TYPE_STAGES}}},
                   {CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, {CUDNN_TYPE_INT64, {stages}}}},
                  true};
  return {
      CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
      {{CUDNN_ATTR_ENGINECFG_ENGINE, {CUDNN_TYPE_BACKEND_DESCRIPTOR, {}, {made}}},
       {CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, {CUDNN_TYPE_BACKEND_DESCRIPTOR, {}, std::vector(stages > 0 ? 1 : 0, knob)}}},
      true};
}

// Of the tensors that are not virtual.
std::set<int64_t> types_in(const std::vector<Node>& operations) {
  std::set<int64_t> types;
  for (const Node& operation : operations) {
    for (const auto& [name, attribute] : operation.attributes) {
      for (const Node& each : attribute.nodes) {
        if (each.type == CUDNN_BACKEND_TENSOR_DESCRIPTOR && each.word(CUDNN_ATTR_TENSOR_IS_VIRTUAL) == 0)
          types.insert(each.word(CUDNN_ATTR_TENSOR_DATA_TYPE));
      }
    }
  }
  return types;
}

bool ends_in_gelu(const std::vector<Node>& operations) {
  return operations.size() > 1 &&
         operations.back().node(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR).word(CUDNN_ATTR_POINTWISE_MODE) ==
             CUDNN_POINTWISE_GELU_FWD;
}

// Only a forward convolution is fused with anything. As in the real library, tensors of several types are served only
// by an engine that compiles, which is also the first choice for a GELU.
cudnnStatus_t run_heuristics(Node& node) {
  const Node graph = node.node(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
  const std::vector<Node>& operations = graph.attributes.at(CUDNN_ATTR_OPERATIONGRAPH_OPS).nodes;
  if (operations.size() > 1 && operations[0].type != CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR)
    return CUDNN_STATUS_NOT_SUPPORTED_GRAPH_PATTERN;
  const int64_t mode = node.word(CUDNN_ATTR_ENGINEHEUR_MODE);
  std::vector<Node> results{config_of(graph, kFallback, 0)};
  if (mode == CUDNN_HEUR_MODE_B) results = {config_of(graph, kHungry, 3), config_of(graph, kHungry, 4)};
  if (mode == CUDNN_HEUR_MODE_A) {
    results.clear();
    for (const Engine engine : {kConvertsDown, kTensorCores, kNeverBuilds, kLosesNan, kHungry, kAtomics, kPlain})
      results.push_back(config_of(graph, engine, engine == kHungry ? 3 : 0));
  }
  const bool mixed = types_in(operations).size() > 1;
  if (mixed) results.clear();
  if (mode == CUDNN_HEUR_MODE_A && (mixed || ends_in_gelu(operations))) {
    for (const int64_t stages : {4, 3, 2}) results.insert(results.begin(), config_of(graph, kCompiled, stages));
  }
  if (results.empty()) return CUDNN_STATUS_NOT_SUPPORTED_DATA_TYPE;
  node.attributes[CUDNN_ATTR_ENGINEHEUR_RESULTS] = {CUDNN_TYPE_BACKEND_DESCRIPTOR, {}, results};
  return CUDNN_STATUS_SUCCESS;
}

const Node& engine_of(const Node& plan) {
  return plan.node(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).node(CUDNN_ATTR_ENGINECFG_ENGINE);
}

// With $MOCK_CUDNN_COMPANY, it succeeds only once that many have begun. False too if another thread has its handle.
bool compile(const Node& plan) {
  auto* handle = std::bit_cast<cudnnHandle_t>(plan.word(CUDNN_ATTR_EXECUTION_PLAN_HANDLE));
  const std::unique_lock own(handle->in_use, std::try_to_lock);
  const int64_t company = setting("MOCK_CUDNN_COMPANY", 0);
  if (company > 0) ++compilations;
  for (int waits = 0; compilations < company && waits < 5000; ++waits)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return own.owns_lock() && compilations >= company;
}

cudnnStatus_t finish(Node& node) {
  switch (node.type) {
    case CUDNN_BACKEND_TENSOR_DESCRIPTOR:
      return node.words(CUDNN_ATTR_TENSOR_DIMENSIONS).size() == node.words(CUDNN_ATTR_TENSOR_STRIDES).size() &&
                     std::ranges::min(node.words(CUDNN_ATTR_TENSOR_STRIDES)) > 0
                 ? CUDNN_STATUS_SUCCESS
                 : CUDNN_STATUS_BAD_PARAM;
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR:
    case CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR:
      return has_consistent_shapes(node) ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM_SHAPE_MISMATCH;
    case CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR:
      return has_context() ? run_heuristics(node) : CUDNN_STATUS_NOT_INITIALIZED;
    case CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR: {
      const int64_t engine = engine_of(node).word(CUDNN_ATTR_ENGINE_GLOBAL_INDEX);
      node.attributes[CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE] = {CUDNN_TYPE_INT64,
                                                                   {engine == kHungry ? kHungryBytes : 0}};
      if (engine == kCompiled && !compile(node)) return CUDNN_STATUS_INTERNAL_ERROR;
      return engine == kNeverBuilds || !has_context() ? CUDNN_STATUS_NOT_SUPPORTED : CUDNN_STATUS_SUCCESS;
    }
    default:
      return CUDNN_STATUS_SUCCESS;
  }
}

}  // namespace
}  // namespace mock

using mock::Node, mock::node_of;

size_t cudnnGetVersion() { return std::getenv("MOCK_CUDNN_IS_NEWER") != nullptr ? 92000 : 91900; }
const char* cudnnGetErrorString(cudnnStatus_t status) {
  return CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED ? "CUDNN_STATUS_NOT_SUPPORTED" : "another status";
}

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  return mock::has_context() && !mock::fails(__func__) ? (*handle = new cudnnContext, CUDNN_STATUS_SUCCESS)
                                                       : CUDNN_STATUS_NOT_INITIALIZED;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) { return delete handle, CUDNN_STATUS_SUCCESS; }
cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t streamId) {
  return handle->stream = streamId, CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t descriptorType,
                                           cudnnBackendDescriptor_t* descriptor) {
  return *descriptor = new mock::Handle{{}, {descriptorType}}, CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  return delete static_cast<mock::Handle*>(descriptor), CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType, int64_t elementCount,
                                       const void* arrayOfElements) {
  Node& node = node_of(descriptor);
  const auto permits = [&](const mock::Rule& rule) {
    return rule.name == attributeName &&
           rule.type == (attributeType == CUDNN_TYPE_DOUBLE ? CUDNN_TYPE_FLOAT : attributeType);
  };
  if (node.finalized || elementCount < 1 || !mock::kRules.contains(node.type) ||
      std::ranges::none_of(mock::kRules.at(node.type), permits))
    return CUDNN_STATUS_BAD_PARAM;
  Node::Attribute& attribute = node.attributes[attributeName] = {attributeType};
  for (int64_t i = 0; i < elementCount; ++i) {
    if (attributeType == CUDNN_TYPE_BACKEND_DESCRIPTOR) {
      if (!attribute.nodes.emplace_back(node_of(static_cast<void* const*>(arrayOfElements)[i])).finalized)
        return CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED;
    } else {
      const size_t size = mock::size_of(attributeType);
      std::memcpy(&attribute.words.emplace_back(0), static_cast<const char*>(arrayOfElements) + i * size, size);
    }
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor, cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType, int64_t requestedElementCount,
                                       int64_t* elementCount, void* arrayOfElements) {
  const Node& node = node_of(descriptor);
  if (!node.finalized || !node.has(attributeName) || node.attributes.at(attributeName).type != attributeType)
    return CUDNN_STATUS_BAD_PARAM;
  const auto& [type, words, nodes] = node.attributes.at(attributeName);
  *elementCount = std::ssize(words) + std::ssize(nodes);
  for (int64_t i = 0; i < std::min(requestedElementCount, *elementCount); ++i) {
    if (nodes.empty()) {
      std::memcpy(static_cast<char*>(arrayOfElements) + i * mock::size_of(type), &words[i], mock::size_of(type));
      continue;
    }
    Node& target = node_of(static_cast<void**>(arrayOfElements)[i]);
    if (target.type != nodes[i].type) return CUDNN_STATUS_BAD_PARAM_DESCRIPTOR_TYPE;
    target = nodes[i];
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  Node& node = node_of(descriptor);
  if (mock::fails(__func__)) return CUDNN_STATUS_INTERNAL_ERROR;
  if (node.finalized || std::ranges::any_of(mock::kRules.at(node.type), [&](const mock::Rule& rule) {
        return rule.needed && !node.has(rule.name);
      }))
    return CUDNN_STATUS_BAD_PARAM;
  const cudnnStatus_t status = mock::finish(node);
  node.finalized = status == CUDNN_STATUS_SUCCESS;
  return status;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t executionPlan,
                                  cudnnBackendDescriptor_t variantPack) {
  const Node &plan = node_of(executionPlan), &pack = node_of(variantPack);
  if (mock::fails(__func__)) return CUDNN_STATUS_EXECUTION_FAILED;
  if (!plan.finalized || !pack.finalized) return CUDNN_STATUS_BAD_PARAM_NOT_FINALIZED;
  std::map<int64_t, void*> pointers;
  for (const int64_t uid : pack.words(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS))
    pointers.emplace(uid, std::bit_cast<void*>(pack.words(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS).at(pointers.size())));
  const mock::Array workspace{hone::impl::Type::u8, std::bit_cast<void*>(pack.word(CUDNN_ATTR_VARIANT_PACK_WORKSPACE))};
  const int64_t bytes = plan.word(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
  if (!workspace.holds(bytes, 16)) return CUDNN_STATUS_BAD_PARAM;
  const CUresult result = mock::enqueue(handle->stream, [=, engine = mock::engine_of(plan)] {
    const int64_t index = engine.word(CUDNN_ATTR_ENGINE_GLOBAL_INDEX);
    const bool sound = compute(engine.node(CUDNN_ATTR_ENGINE_OPERATION_GRAPH), pointers,
                               {index == mock::kTensorCores || index == mock::kConvertsDown, index == mock::kLosesNan});
    if (bytes > 0) std::memset(workspace.data, 0xFF, bytes);
    return sound;
  });
  return result == CUDA_SUCCESS ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_EXECUTION_FAILED_CUDA_DRIVER;
}
