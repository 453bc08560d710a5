// The plans of a region: one for all the sizes that were foreseen, and from that one for each call's sizes.
//
// A call can break the forecast: it may give one name two sizes, or broadcast a size of 1 where hone took two sizes for
// equal. And some regions have no forecast. The region is then translated again, for exactly that call's inputs.
// Such a plan shares the packed weights of the first, so only small weights are kept as they were given.
#pragma once

#include <list>
#include <memory>
#include <optional>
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
  struct Foreseen {
    Signature signature;
    GraphPlan plan;
    std::vector<bool> pinned;
  };

  void keep_weights();
  CallPlan new_plan_for(std::span<const translation::SourceTensor> tensors);
  CallPlan exact_plan_for(std::span<const translation::SourceTensor> tensors, std::string_view why);

  const std::shared_ptr<Context> context_;
  Region region_;
  std::optional<Foreseen> foreseen_;
  std::vector<translation::Translation::Constant> unpacked_;
  Mutex mutex_;
  std::optional<GraphPlan> first_;                     // Later plans share its constants.
  std::list<std::shared_ptr<const CallPlan>> recent_;  // The last one that was used comes first.
};

}  // namespace hone::impl::provider
