// A list as one pass, in which every occurrence of a layer has tensors of its own, as in a network.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "tools/cli/commands.h"

namespace hone::impl::cli {

// An interrupt ends its work after the layer that is running, and the times taken until then stand.
class Pass {
 public:
  // With `own_layouts`, each layer runs the fastest of its plan's kernel and that kernel's variants in_own_layouts().
  Pass(const Device& device, std::vector<Plan> plans, bool own_layouts);

  // Times the passes in a few interleaved rounds. In each round a pass is repeated for a moment, and the medians of
  // those repeats are its sample. The best sample counts.
  static void time_all(std::span<Pass> passes, const std::function<void()>& before_each_round);

  const std::vector<Plan>& plans() const { return plans_; }
  // Each is 0 if it was not measured. A layer's is for one occurrence.
  double seconds(size_t layer) const { return layer < seconds_.size() ? seconds_[layer] : 0; }
  double total() const { return total_; }
  bool has_own_layouts(size_t layer) const { return layer < layers_.size() && layers_[layer].variant != nullptr; }

 private:
  // A layer's kernel, and a launch for each of its occurrences.
  struct Layer {
    const Plan* plan;
    std::shared_ptr<const Kernel> variant;  // Null for the plan's own kernel.
    std::vector<Buffer> buffers = {};
    std::vector<Launch> launches = {};

    const Kernel& kernel() const { return variant ? *variant : plan->kernel(); }
  };

  void add_launches(Layer& layer, std::vector<std::byte>& host) const;
  Layer fastest_of(std::vector<Layer> variants) const;
  // The time of all occurrences of the layer; nothing after an interrupt.
  std::optional<double> run(const Layer& layer) const;
  // Returns the median time of the whole pass, and lowers each layer's time to its median.
  std::optional<double> sample();

  const Device& device_;
  std::vector<Plan> plans_;
  Buffer workspace_;
  std::vector<Layer> layers_;
  std::vector<double> seconds_;
  double total_ = 0;
};

}  // namespace hone::impl::cli
