// A network with its plan and its tensors, ready to execute.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "plan/graph/graph_plan.h"
#include "tools/cli/commands.h"
#include "tools/cli/network/arrays.h"

namespace hone::impl::cli {

class Execution {
 public:
  // The arrays are checked before any time goes into planning. What they leave out is made up.
  Execution(const std::shared_ptr<Context>& context, const Options& options, const Network& network,
            GivenArrays arrays);

  // It has been reshaped, if it had ranges.
  const GraphPlan& plan() const { return *plan_; }
  void execute(const std::function<void(size_t)>& after_step = {}) const;
  // The contents of a .npy file. The outputs are counted, as a graph renames one that has the name of an input.
  std::string output(size_t index) const;

 private:
  const Device& device_;
  std::optional<GraphPlan> plan_;
  std::map<int64_t, Buffer> buffers_;  // By uid.
  std::vector<hone_binding> bindings_;
  Buffer workspace_;
};

// The plan's `sizes`, `description`, memory and `steps`. `seconds` has a time for each step, or is empty.
Json plan_json(const Network& network, const GraphPlan& plan, const std::vector<double>& seconds = {});

}  // namespace hone::impl::cli
