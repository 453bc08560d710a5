// Holds a plan for a graph to the references, on private buffers with poison and guard zones.
//
// The references give each element a value and a tolerance (interpret.h). A tuning checks only a graph's problems, so
// this check serves `hone check` and the tests of the partitioner and the primitives.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "engine/device.h"
#include "hone/hone.h"
#include "ops/graph/graph.h"

namespace hone::impl {

// What the check needs of a plan. The functions are those of GraphPlan.
struct GraphRunner {
  size_t workspace_size = 0;
  std::function<void(int64_t uid, const void* host_data)> set_constant;
  std::function<void(std::span<const hone_binding> bindings, void* workspace)> execute;

  // Constants are set on the plan with the ranges, from which `sized` was reshaped. Both must outlive the runner.
  template <class Plan>
  static GraphRunner of(Plan& ranged, const Plan& sized) {
    return {sized.workspace_size(), [&ranged](int64_t uid, const void* data) { ranged.set_constant(uid, data); },
            [&sized](std::span<const hone_binding> bindings, void* workspace) { sized.execute(bindings, workspace); }};
  }
  template <class Plan>
  static GraphRunner of(Plan& plan) {
    return of(plan, plan);
  }
};

struct GraphCheckOptions {
  uint64_t seed = 1;
  bool extreme = false;       // Whether the data holds NaN, infinities and the largest integers.
  bool misaligned = false;    // Whether each tensor starts one element after an aligned address.
  bool permits_int8 = false;  // Whether the plan has math=int8, which holds for every grouped product.
  // The caller's own data for an input or a constant, in host memory with the port's strides, or null for test data.
  std::function<const void*(const Port&)> given = {};
};

struct GraphVerdict {
  std::string fault;  // Empty if the plan is right.
  double error = 0;   // The largest relative L2 error of an output, over its decided elements that are finite.
  // The elements of all outputs, and those whose tolerance is below a quarter of their output's typical size. The
  // others follow an overflow, a cancellation or a jump of a function, and say little about the plan.
  int64_t elements = 0, decided = 0;

  bool right() const { return fault.empty(); }
};

// Sets every constant, and executes the plan twice with different poison. What the plan throws is passed on.
GraphVerdict check_graph(const Graph& graph, const SizeValues& sizes, const Device& device, const GraphRunner& runner,
                         const GraphCheckOptions& options = {});

}  // namespace hone::impl
