// A list as one pass, in which every occurrence of a layer has tensors of its own, as in a network.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "tools/cli/commands.h"

namespace hone::impl::cli {

// An interrupt ends its work after the layer that is running, and the times taken until then stand.
class Pass {
 public:
  Pass(const Device& device, std::vector<Plan> plans);

  // Times the passes in a few interleaved rounds. In each round a pass is repeated for a moment, and the medians of
  // those repeats are its sample. The best sample counts.
  static void time_all(std::span<Pass> passes, const std::function<void()>& before_each_round);

  const std::vector<Plan>& plans() const { return plans_; }
  // Each is 0 if it was not measured. A layer's is for one occurrence.
  double seconds(size_t layer) const { return layer < seconds_.size() ? seconds_[layer] : 0; }
  double total() const { return total_; }

 private:
  void add_launches(size_t layer);
  // The time of all occurrences of the layer; nothing after an interrupt.
  std::optional<double> run(size_t layer) const;
  // Returns the median time of the whole pass, and lowers each layer's time to its median.
  std::optional<double> sample();

  const Device& device_;
  std::vector<Plan> plans_;
  Buffer workspace_;
  std::vector<Buffer> buffers_;
  std::vector<std::vector<Launch>> launches_;  // By layer.
  std::vector<double> seconds_;
  double total_ = 0;
};

}  // namespace hone::impl::cli
