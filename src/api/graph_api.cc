// graph.hpp: sizes, tensors, and the general methods of a graph.
#include <algorithm>

#include "api/access.h"
#include "api/guard.h"
#include "base/words.h"
#include "hone/graph.hpp"
#include "ops/graph/text.h"

namespace hone {

using impl::Access;
using impl::guarded;

namespace {

template <class Operation>
Size combined(const Size& one, const Size& other, Operation operation) {
  return guarded([&] { return Access::wrap(operation(Access::state(one), Access::state(other))); });
}

// The tensor's index in `graph`. `user` is the keyword of what needs it.
impl::TensorId id_in(const Graph& graph, const Tensor& tensor, std::string_view user) {
  if (&Access::state(tensor.graph()) != &Access::state(graph))
    impl::invalid("{}: the tensor '{}' belongs to another graph", impl::printable(user),
                  impl::printable(tensor.name()));
  return Access::id(tensor);
}

}  // namespace

std::string Size::text() const { return Access::state(*this).text(); }

Size operator+(const Size& one, const Size& other) { return combined(one, other, std::plus()); }
Size operator-(const Size& one, const Size& other) { return combined(one, other, std::minus()); }
Size operator*(const Size& one, const Size& other) { return combined(one, other, std::multiplies()); }
Size operator/(const Size& dividend, const Size& divisor) { return combined(dividend, divisor, std::divides()); }

Graph Tensor::graph() const { return Access::wrap(graph_); }
std::string Tensor::name() const { return graph_->tensor(id_).name; }

DataType Tensor::dtype() const {
  static_assert(int(DataType::boolean) == int(impl::Type::boolean));
  return static_cast<DataType>(graph_->tensor(id_).type);
}

Shape Tensor::shape() const {
  Shape sizes;
  for (const impl::Size& size : graph_->tensor(id_).shape) sizes.push_back(Access::wrap(size));
  return sizes;
}

int64_t Tensor::uid() const {
  // The latest input or constant has no earlier port, and builders ask for its uid at once.
  const bool is_latest_source = !graph_->tensor(id_).producer && graph_->ports().back().tensor == id_ &&
                                graph_->ports().back().role != impl::Role::output;
  if (is_latest_source) return graph_->ports().back().uid;
  const auto port = std::ranges::find(graph_->ports(), id_, &impl::Port::tensor);
  return port == graph_->ports().end() ? 0 : port->uid;
}

Graph::Graph() : state_(guarded([] { return std::make_shared<impl::Graph>(); })) {}

Graph::Graph(std::string_view text)
    : state_(guarded([&] { return std::make_shared<impl::Graph>(impl::parse_graph(text)); })) {}

std::string Graph::text() const {
  return guarded([&] { return impl::graph_text(*state_); });
}

Tensor Graph::tensor(std::string_view name) const {
  return guarded([&] {
    const std::optional<impl::TensorId> id = state_->find_tensor(name);
    if (!id) impl::invalid("the graph has no tensor named '{}'", impl::printable(name));
    return Access::tensor(*this, *id);
  });
}

Size Graph::size(std::string_view expression) const {
  return guarded([&] {
    const impl::Shape sizes = impl::parse_size_list(expression, state_->sizes());
    if (sizes.size() != 1) impl::invalid("expected one size, not '{}'", impl::printable(expression));
    return Access::wrap(sizes[0]);
  });
}

Size Graph::add_size(std::string_view name, int64_t least, int64_t most) {
  return guarded([&] { return Access::wrap(state_->add_size({std::string(name), least, most})); });
}

Tensor Graph::add(std::string_view keyword, const std::vector<Tensor>& inputs, std::string_view attributes,
                  std::string_view name) {
  return guarded([&] {
    const std::vector<std::string> names(name.empty() ? 0 : 1, std::string(name));
    return add_node(keyword, inputs, attributes, names).front();
  });
}

std::vector<Tensor> Graph::add_node(std::string_view keyword, const std::vector<Tensor>& inputs,
                                    std::string_view attributes, const std::vector<std::string>& names) {
  return guarded([&] {
    std::vector<impl::TensorId> ids;
    ids.reserve(inputs.size());
    for (const Tensor& each : inputs) ids.push_back(id_in(*this, each, keyword));
    std::vector<Tensor> outputs;
    for (const impl::TensorId id : impl::add_from_text(*state_, keyword, std::move(ids), attributes, names))
      outputs.push_back(Access::tensor(*this, id));
    return outputs;
  });
}

int64_t Graph::add_output(const Tensor& tensor, std::string_view attributes) {
  return guarded([&] { return impl::add_output_from_text(*state_, id_in(*this, tensor, "output"), attributes); });
}

}  // namespace hone
