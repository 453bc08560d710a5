// hone/graph.hpp.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <array>

#include "binding.h"
#include "hone/graph.hpp"

namespace hone::python {
namespace {

// Python sees a fixed size as an int.
using IntOrSize = std::variant<int64_t, Size>;

IntOrSize plain(const Size& size) { return size.fixed() ? IntOrSize(*size.fixed()) : IntOrSize(size); }

Size size_of(const IntOrSize& size) {
  return std::visit([](const auto& held) { return Size(held); }, size);
}

template <class Operation>
void bind_operator(nb::class_<Size>& type, const char* name, const char* reflected, Operation operation) {
  type.def(
      name, [=](const Size& self, const IntOrSize& other) { return plain(operation(self, size_of(other))); },
      nb::is_operator());
  type.def(
      reflected, [=](const Size& self, int64_t other) { return plain(operation(Size(other), self)); },
      nb::is_operator());
}

void bind_size(nb::module_& module) {
  nb::class_<Size> type(module, "Size");
  type.def("__repr__", &Size::text)
      .def("__eq__", &Size::operator==, nb::is_operator())
      .def("__hash__", [](const Size& size) { return nb::hash(nb::cast(size.text())); })
      .def("__neg__", [](const Size& size) { return plain(0 - size); });
  bind_operator(type, "__add__", "__radd__", std::plus());
  bind_operator(type, "__sub__", "__rsub__", std::minus());
  bind_operator(type, "__mul__", "__rmul__", std::multiplies());
  bind_operator(type, "__floordiv__", "__rfloordiv__", std::divides());
}

const char* name_of(DataType dtype) {
  constexpr std::array kNames{"f64", "f32",  "tf32", "f16",   "bf16", "s8",    "u8",   "s4",  "u4",
                              "s32", "cf64", "cf32", "ctf32", "cf16", "cbf16", "qf32", "s64", "bool"};
  static_assert(kNames.size() == size_t(DataType::boolean) + 1);
  return kNames.at(size_t(dtype));
}

// Python has a class for each kind of plan.
struct GraphPlan {
  Plan plan;
};

nb::list ports_of(const GraphPlan& self, std::string_view role) {
  constexpr std::array kRoles{"input", "output", "constant"};
  nb::list ports;
  for (const Port& port : self.plan.ports()) {
    if (role != kRoles.at(size_t(port.role))) continue;
    ports.append(nb::make_tuple(port.name, port.uid, name_of(port.dtype), nb::tuple(nb::cast(port.shape)),
                                nb::tuple(nb::cast(port.strides)), port.bytes));
  }
  return ports;
}

nb::list steps_of(const GraphPlan& self) {
  nb::list steps;
  for (const Step& step : self.plan.steps())
    steps.append(nb::make_tuple(step.name, step.operations, step.problem, step.description, step.seconds));
  return steps;
}

std::string sizes_for(const GraphPlan& self, const std::vector<std::pair<int64_t, std::vector<int64_t>>>& by_uid) {
  std::vector<BoundShape> shapes;
  shapes.reserve(by_uid.size());
  for (const auto& [id, shape] : by_uid) shapes.push_back({id, shape});
  return self.plan.sizes_for(shapes);
}

void execute_graph(const GraphPlan& self, const std::vector<std::pair<int64_t, uintptr_t>>& by_uid, uintptr_t workspace,
                   uintptr_t queue) {
  std::vector<Binding> bindings;
  bindings.reserve(by_uid.size());
  for (const auto& [id, data] : by_uid) bindings.push_back({id, pointer(data)});
  self.plan.execute(VariantPack(bindings, pointer(workspace)), pointer(queue));
}

void bind_graph_plan(nb::module_& module) {
  nb::class_<GraphPlan>(module, "GraphPlan")
      .def("__init__",
           [](GraphPlan* self, const Context& context, const Graph& graph, const std::string& options) {
             const Graph snapshot(graph.text());  // Another thread may add to the graph once the GIL is released.
             const nb::gil_scoped_release released;
             new (self) GraphPlan{{context, snapshot, options}};
           })
      .def("__init__",
           [](GraphPlan* self, const Graph& graph, const std::string& options, const GraphPlan& like) {
             const Graph snapshot(graph.text());
             const nb::gil_scoped_release released;
             new (self) GraphPlan{{snapshot, options, like.plan}};
           })
      .def_prop_ro("description", [](const GraphPlan& self) { return self.plan.describe(); })
      .def_prop_ro("seconds", [](const GraphPlan& self) { return self.plan.seconds(); })
      .def_prop_ro("workspace_size", [](const GraphPlan& self) { return self.plan.workspace_size(); })
      .def_prop_ro("constant_size", [](const GraphPlan& self) { return self.plan.constant_size(); })
      .def_prop_ro("has_ranges", [](const GraphPlan& self) { return self.plan.has_ranges(); })
      .def("ports", ports_of)
      .def("steps", steps_of)
      .def("sizes_for", sizes_for)
      .def(
          "reshape",
          [](const GraphPlan& self, const std::string& sizes) { return GraphPlan{self.plan.reshape(sizes)}; },
          WithoutGil())
      .def(
          "set_constant",
          [](GraphPlan& self, int64_t id, uintptr_t data) { self.plan.set_constant(id, pointer(data)); }, WithoutGil())
      .def("execute", execute_graph, WithoutGil());
}

}  // namespace

void bind_graphs(nb::module_& module) {
  bind_size(module);
  nb::class_<Tensor>(module, "GraphTensor")
      .def_prop_ro("name", &Tensor::name)
      .def_prop_ro("dtype", [](const Tensor& tensor) { return name_of(tensor.dtype()); })
      .def_prop_ro("shape",
                   [](const Tensor& tensor) {
                     std::vector<IntOrSize> sizes;
                     for (const Size& size : tensor.shape()) sizes.push_back(plain(size));
                     return sizes;
                   })
      .def_prop_ro("uid", &Tensor::uid);
  nb::class_<Graph>(module, "Graph")
      .def(nb::init<>())
      .def(nb::init<std::string_view>())
      .def("text", &Graph::text)
      .def("tensor", &Graph::tensor)
      .def("size", [](const Graph& graph, std::string_view expression) { return plain(graph.size(expression)); })
      .def("add_size", [](Graph& graph, std::string_view name, int64_t least,
                          int64_t most) { return plain(graph.add_size(name, least, most)); })
      .def("add_node", &Graph::add_node)
      .def("add_output", &Graph::add_output);
  bind_graph_plan(module);
}

}  // namespace hone::python
