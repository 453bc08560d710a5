// hone.hpp: what only the plan of a graph can do.
#include <algorithm>

#include "api/access.h"
#include "api/guard.h"
#include "api/size_finder.h"
#include "graph/dims.h"
#include "hone/graph.hpp"
#include "hone/watch.hpp"
#include "ops/text.h"

namespace hone {

using impl::Access;
using impl::guarded;

Port impl::port_at(const GraphPlan& plan, const impl::Port& port) {
  static_assert(int(hone::Port::Role::output) == int(Role::output) &&
                int(hone::Port::Role::constant) == int(Role::constant));
  const GraphTensor& tensor = plan.graph().tensor(port.tensor);
  std::vector shape = evaluate(tensor.shape, plan.sizes());
  const std::vector strides = evaluate(port.strides, plan.sizes());
  // The upper ends of the ranges need not be valid together.
  for (int64_t& extent : shape) extent = std::max<int64_t>(extent, 0);
  std::vector<Dim> dims(shape.size());
  for (size_t axis = 0; axis < dims.size(); ++axis) dims[axis] = {shape[axis], strides[axis]};
  return {port.uid, port.name, static_cast<hone::Port::Role>(port.role),    static_cast<DataType>(tensor.type),
          shape,    strides,   size_t(bytes_of(tensor.type, span_of(dims)))};
}

Plan::Plan(const Context& context, const Graph& graph, std::string_view options)
    : Plan(guarded([&] {
        const auto& state = Access::state(context);
        return Access::wrap({impl::GraphPlan(state, Access::state(graph), impl::plan_options(state->options, options),
                                             {.interrupted = Watch::current()})});
      })) {}

Plan::Plan(const Graph& graph, std::string_view options, const Plan& like)
    : Plan(guarded([&] {
        const impl::GraphPlan& parent = like.state_->of_graph("a graph's `like`");
        return Access::wrap(
            {impl::GraphPlan(parent, Access::state(graph), impl::plan_options(parent.context().options, options),
                             {.interrupted = Watch::current()})});
      })) {}

std::vector<Port> Plan::ports() const {
  return guarded([&] {
    const impl::GraphPlan& plan = state_->of_graph("ports()");
    std::vector<Port> all;
    for (const impl::Port& port : plan.graph().ports()) all.push_back(impl::port_at(plan, port));
    return all;
  });
}

std::vector<Step> Plan::steps() const {
  return guarded([&] {
    const impl::GraphPlan& plan = state_->of_graph("steps()");
    std::vector<Step> all;
    for (const auto& [name, operations, own] : plan.steps()) {
      all.push_back(own == nullptr ? Step{name, operations, {}, {}}
                                   : Step{name, operations, impl::canonical_text(own->problem()), own->description(),
                                          own->measurement().seconds});
    }
    return all;
  });
}

std::string Plan::sizes_for(const std::vector<BoundShape>& shapes) const {
  return guarded([&] {
    const impl::Graph& graph = state_->of_graph("sizes_for()").graph();
    return graph.sizes_text(impl::find_sizes(graph, shapes));
  });
}

}  // namespace hone
