// A region as the host runs it.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "frontends/onnxruntime/region_plans.h"
#include "frontends/onnxruntime/workspaces.h"

namespace hone::impl::provider {

class FusedNode final : public OrtNodeComputeInfo {
 public:
  // `node` stands for the region in the host's graph. The workspaces must outlive this.
  FusedNode(const OrtNode* node, const std::shared_ptr<Context>& context, Workspaces& workspaces, Region region,
            std::optional<Signature> signature);

  // The host asks for this as it makes the node's state, when it has let go of the weights.
  void pack_weights() { plans_.pack_weights(); }

 private:
  void compute(OrtKernelContext* call);

  RegionPlans plans_;
  Workspaces& workspaces_;
  const int threads_;
  std::vector<size_t> input_places_;  // Where the region's inputs are among the node's.
  std::atomic<bool> holds_threads_ = false;
};

}  // namespace hone::impl::provider
