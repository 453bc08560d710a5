// A graph with a kernel for each of its steps, ready to execute or to be reshaped.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ops/graph/graph.h"
#include "plan/planner.h"

namespace hone::impl {

// The distinct problems of a graph's steps, in the order of their first use, each with its count and the name of its
// first operation. These are what planning the graph with these options looks up and tunes.
std::vector<Problem> problems_of(const Graph& graph, const Device& device, const Options& options);

struct StepSummary {
  std::string name;        // Of the last tensor that it computes.
  std::string operations;  // Their keywords, as in "conv+batch_norm+relu". A change of layout is "copy".
  const Plan* plan;        // Null for a primitive. It lives as long as the graph's plan.
};

// Copies share the constants. Its methods are as a Plan's.
class GraphPlan {
 public:
  // The problems share the options' budget. After an interrupt, those that remain are planned without timing.
  GraphPlan(const std::shared_ptr<Context>& context, Graph graph, const Options& options, const Hooks& hooks = {});
  // For another form of the `parent`'s network, such as one with other shapes. Of the constants that have the same
  // names, it shares what the parent has folded and packed. The parent's must be set, and cannot be set again.
  GraphPlan(const GraphPlan& parent, Graph graph, const Options& options, const Hooks& hooks = {});
  // With the parent's options, but it times nothing.
  GraphPlan(const GraphPlan& parent, Graph graph);

  const Context& context() const;
  const Graph& graph() const;
  // Whether it must be reshaped before it is executed.
  bool has_ranges() const;
  // Those that it was reshaped to. With ranges, they are the typical_sizes().
  const SizeValues& sizes() const;
  // "graph steps=57 problems=54 source=stored workspace=7225344". The source is `mixed` if those of the problems
  // differ.
  const std::string& description() const;
  // The sum of the problems' measured times, or 0 unless all were measured.
  double seconds() const;
  // With ranges it is enough for every size, unless one is open. Then it is 0, and each size states its own.
  size_t workspace_size() const;
  // The most bytes of virtual tensors that are alive at once, which no workspace could do without.
  size_t live_bytes() const;
  // In running order. Those of a plan with ranges have its ranges. There a problem that is planned anew for each size
  // has no plan.
  std::vector<StepSummary> steps() const;

  GraphPlan reshape(const SizeValues& sizes) const;
  GraphPlan reshape(std::string_view sizes) const;

  // Folds and packs whatever depends on this constant alone, or on it and others that are set.
  void set_constant(int64_t uid, const void* host_data);
  // False for a constant that nothing reads, or of which all that is read is shared with a parent.
  bool needs_constant(int64_t uid) const;
  size_t constant_size() const;
  // `after_step` is told the index in steps() of each step that has run or, on a GPU, been enqueued.
  void execute(std::span<const hone_binding> bindings, void* workspace, void* queue = nullptr,
               const std::function<void(size_t)>& after_step = {}) const;

 private:
  struct Shared;
  struct Sized;
  explicit GraphPlan(std::shared_ptr<Shared> shared);

  std::shared_ptr<Shared> shared_;  // One for a plan and all that were reshaped from it.
  std::shared_ptr<const Sized> sized_;
  bool reshaped_ = false;
};

}  // namespace hone::impl
