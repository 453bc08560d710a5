#include "frontends/onnxruntime/fused_node.h"

#include <algorithm>
#include <functional>

#include "base/fail.h"
#include "base/words.h"
#include "frontends/onnxruntime/session_threads.h"

namespace hone::impl::provider {
namespace {

using Bytes = std::span<const std::byte>;

bool overlap(Bytes one, Bytes other) {
  const std::less<> before;
  return before(one.data(), other.data() + other.size()) && before(other.data(), one.data() + one.size());
}

std::vector<Bytes> outputs_of(OrtKernelContext* call, const CallPlan& plan) {
  std::vector<Bytes> outputs;
  for (const std::vector<int64_t>& extents : plan.output_extents) {
    OrtValue* value = nullptr;
    void* data = nullptr;
    size_t bytes = 0;
    check(host().KernelContext_GetOutput(call, outputs.size(), extents.data(), extents.size(), &value));
    check(host().GetTensorMutableData(value, &data));
    check(host().GetTensorSizeInBytes(value, &bytes));
    outputs.emplace_back(static_cast<const std::byte*>(data), bytes);
  }
  return outputs;
}

// The input's elements, which are copied if they overlap an output. With an I/O binding, a caller may give one buffer
// as both the old and the new value of a state.
translation::Elements apart_from(std::span<const Bytes> outputs, const translation::SourceTensor& input) {
  const translation::Elements elements = input.load();
  const Bytes bytes(static_cast<const std::byte*>(elements.get()), bytes_in(input));
  return std::ranges::any_of(outputs, [&](Bytes output) { return overlap(bytes, output); }) ? copy_of(input).load()
                                                                                            : elements;
}

}  // namespace

FusedNode::FusedNode(const OrtNode* node, const std::shared_ptr<Context>& context, Workspaces& workspaces,
                     Region region, std::optional<Signature> signature)
    : OrtNodeComputeInfo{},
      plans_(context, std::move(region), std::move(signature)),
      workspaces_(workspaces),
      threads_(context->device->threads()) {
  ort_version_supported = kApiVersion;
  CreateState = [](OrtNodeComputeInfo* self, OrtNodeComputeContext*, void** state) {
    *state = nullptr;
    return as_status([&] { static_cast<FusedNode*>(self)->pack_weights(); });
  };
  Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* call) {
    return as_status([&] { static_cast<FusedNode*>(self)->compute(call); });
  };
  ReleaseState = [](OrtNodeComputeInfo*, void*) {};

  const std::vector<std::string> names = input_names(node);
  for (const std::string& name : plans_.region().inputs) {
    input_places_.push_back(std::ranges::find(names, name) - names.begin());
    if (input_places_.back() == names.size())
      fail(Status::internal_error, "the host does not give the fused node '{}'", printable(name, 200));
  }
}

void FusedNode::compute(OrtKernelContext* call) {
  std::vector<translation::SourceTensor> tensors;
  tensors.reserve(input_places_.size());
  for (const size_t place : input_places_) {
    const OrtValue* value = nullptr;
    check(host().KernelContext_GetInput(call, place, &value));
    tensors.push_back(tensor_of(value));
  }
  const std::shared_ptr<const CallPlan> chosen = plans_.plan_for(tensors);

  const std::vector<Bytes> outputs = outputs_of(call, *chosen);
  std::vector<translation::Elements> inputs;
  std::vector<hone_binding> bindings;
  const auto bind = [&](const void* data) {
    bindings.push_back({std::ssize(bindings) + 1, const_cast<void*>(data), 0});
  };
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!chosen->inputs[i].pinned) bind(inputs.emplace_back(apart_from(outputs, tensors[i])).get());
  }
  for (const Bytes output : outputs) bind(output.data());

  workspaces_.lend(chosen->plan.workspace_size(), [&](void* workspace) {
    const auto execute = [&](hone_parallel_for* queue) { chosen->plan.execute(bindings, workspace, queue); };
    // A region with hardly any parallel loops would only wake the threads for nothing.
    constexpr int64_t kLoopsWorthHolding = 3;
    if (holds_threads_.load(std::memory_order_relaxed))
      run_holding_threads(call, threads_, execute);
    else if (run_loop_by_loop(call, execute) >= kLoopsWorthHolding)
      holds_threads_.store(true, std::memory_order_relaxed);
  });
}

}  // namespace hone::impl::provider
