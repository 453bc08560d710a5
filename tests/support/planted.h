// A device whose engines are real kernels with a fault planted in them, and whose clock reads what a test says.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "plan/planner.h"

namespace hone::impl {

// What a planted kernel does in place of `real.run(launch)`.
using Behaviour = std::function<void(const Kernel& real, const Launch& launch)>;

struct Plant {
  std::string name;
  std::vector<double> seconds = {1e-3};  // One candidate for each: `name:v=0`, `name:v=1`. The model prefers the first.
  Behaviour behaviour = {};
  Notes notes = 0;
  size_t workspace = 0;  // At least this much is asked for.
  bool builds = true;
  std::string version = "1";
  size_t workspace_per_v = 0;  // What each step of the knob adds to `workspace`.
};

// The runs of all planted kernels so far.
inline std::atomic<int64_t> planted_runs = 0;
// The bytes that planted devices were asked to evict for this thread, by their address.
inline thread_local std::map<const std::byte*, size_t> planted_evictions;

std::shared_ptr<Context> planted_context(const std::vector<Plant>& plants, const std::string& options = "db=none");

Planner planner_for(const std::shared_ptr<Context>& context, const std::string& problem,
                    const std::string& options = "", Hooks hooks = {});

}  // namespace hone::impl
