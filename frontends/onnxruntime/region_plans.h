// The plans of a region: one for all the sizes that were foreseen, and from that one for each call's sizes.
//
// A call can break the forecast: it may give one name two sizes, or broadcast a size of 1 where hone took two sizes for
// equal. The region is then translated again, for that call and its like, or else for exactly that call. So is a region
// without a forecast. Later plans share the packed weights of the first, so only small weights are kept as given.
#pragma once

#include <list>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "base/fork.h"
#include "frontends/onnxruntime/region.h"
#include "plan/graph/graph_plan.h"

namespace hone::impl::provider {

struct CallPlan {
  struct Input {
    std::vector<int64_t> extents;
    std::optional<translation::SourceTensor> pinned;  // The elements that it must have, if it has no port.
  };

  bool suits(std::span<const translation::SourceTensor> tensors) const;

  GraphPlan plan;
  std::vector<Input> inputs;
  std::vector<std::vector<int64_t>> output_extents;
};

class RegionPlans {
 public:
  RegionPlans(std::shared_ptr<Context> context, Region region, std::optional<Signature> signature);

  // It must be called before plan_for(), and lets go of each of the host's weights as soon as that is packed.
  void pack_weights();

  const Region& region() const { return region_; }
  // It times nothing, and does not touch the store. Threads may call it at once.
  std::shared_ptr<const CallPlan> plan_for(std::span<const translation::SourceTensor> tensors);

 private:
  // One translation of the region, and its plan for all the sizes of a signature.
  struct Form {
    Signature signature;
    GraphPlan plan;
    std::vector<bool> pinned;

    // Nothing if the tensors do not suit it. `why` is then told the cause.
    std::optional<CallPlan> plan_for(std::span<const translation::SourceTensor> tensors, std::string& why) const;
  };

  // Copies the host's weights for later translations, except the large ones that the first plan has been `given`. A
  // later plan that needs one of those in another form fails, and names it.
  void keep_weights(const std::set<std::string>& given);
  CallPlan new_plan_for(std::span<const translation::SourceTensor> tensors);
  std::optional<CallPlan> plan_in_new_form(const Signature& foreseen,
                                           std::span<const translation::SourceTensor> tensors);
  GraphPlan later_plan(translation::Translation translation);

  const std::shared_ptr<Context> context_;
  Region region_;
  std::vector<translation::Translation::Constant> unpacked_;
  Mutex mutex_;                                        // For all that follows.
  std::optional<GraphPlan> first_;                     // It holds the packed weights.
  std::vector<std::shared_ptr<const Form>> forms_;     // The foreseen one comes first.
  std::list<std::shared_ptr<const CallPlan>> recent_;  // The last one that was used comes first.
};

}  // namespace hone::impl::provider
