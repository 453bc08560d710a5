// What lies behind the public handles.
#pragma once

#include <variant>

#include "base/fail.h"
#include "hone/graph.hpp"
#include "hone/hone.hpp"
#include "plan/graph/graph_plan.h"
#include "plan/plan.h"

namespace hone::impl {

// The two kinds have the same methods for all that both can do.
struct AnyPlan {
  std::variant<Plan, GraphPlan> plan;

  // Each throws if the plan is of the other kind. `use` says in the message what needed it.
  Plan& of_problem(std::string_view use) {
    if (!std::holds_alternative<Plan>(plan)) invalid("{} needs the plan of one problem, not that of a graph", use);
    return std::get<Plan>(plan);
  }
  const GraphPlan& of_graph(std::string_view use) const {
    if (!std::holds_alternative<GraphPlan>(plan)) invalid("{} needs the plan of a graph, not that of one problem", use);
    return std::get<GraphPlan>(plan);
  }

  void execute(std::span<const hone_binding> bindings, void* workspace, void* queue) const {
    std::visit([&](const auto& own) { own.execute(bindings, workspace, queue); }, plan);
  }
};

struct Access {
  static const std::shared_ptr<impl::Context>& state(const hone::Context& context) { return context.state_; }
  static const Device& device(const hone::Context& context) { return context.state_->usable_device(); }
  static void release(const hone::Context& context, void* memory) noexcept {
    if (!context.state_->is_stranded()) context.state_->device->release(memory);
  }
  static std::span<const hone_binding> bindings(const VariantPack& pack) { return pack.bindings_; }
  static void* workspace(const VariantPack& pack) { return pack.workspace_; }

  static AnyPlan& state(const hone::Plan& plan) { return *plan.state_; }
  static hone::Plan wrap(AnyPlan plan) { return hone::Plan(std::make_unique<AnyPlan>(std::move(plan))); }

  static impl::Graph& state(const hone::Graph& graph) { return *graph.state_; }
  static hone::Graph wrap(std::shared_ptr<impl::Graph> graph) { return hone::Graph(std::move(graph)); }
  static TensorId id(const hone::Tensor& tensor) { return tensor.id_; }
  static hone::Tensor tensor(const hone::Graph& graph, TensorId id) { return {graph.state_, id}; }

  static impl::Size state(const hone::Size& size) { return size.expression_ ? *size.expression_ : size.value_; }
  static hone::Size wrap(const impl::Size& size) {
    hone::Size wrapped(size.fixed().value_or(0));
    if (!size.fixed()) wrapped.expression_ = std::make_shared<const impl::Size>(size);
    return wrapped;
  }
};

// The port at the sizes of the plan.
hone::Port port_at(const GraphPlan& plan, const Port& port);

}  // namespace hone::impl
