// hone/hone.hpp.
#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <array>

#include "array_buffer.h"
#include "binding.h"
#include "hone/hone.hpp"

namespace hone::python {
namespace {

using Accept = std::function<bool(const std::string&, const std::vector<std::string>&, size_t)>;

// The tensors are those of uids 1, 2 and so on. Each is an address, a NumPy array, or None if it is not bound.
void execute(const Plan& plan, const nb::tuple& tensors, uintptr_t workspace, uintptr_t queue) {
  std::array<Binding, uid::mask> bindings{};
  std::array<ArrayBuffer, uid::mask> arrays;
  size_t count = 0;
  int64_t id = 0;
  for (const nb::handle each : tensors) {
    ++id;
    if (each.is_none()) continue;
    const bool is_address = PyLong_Check(each.ptr());
    ArrayBuffer& array = arrays.at(count);
    if (!is_address && !array.acquire(each, id == uid::d ? PyBUF_WRITABLE : 0))
      throw Error(Status::invalid, "an array is read-only, or does not export its memory");
    bindings[count++] = {id, is_address ? pointer(nb::cast<uintptr_t>(each)) : array->buf};
  }
  const nb::gil_scoped_release released;
  plan.execute(VariantPack(std::span(bindings).first(count), pointer(workspace)), pointer(queue));
}

std::pair<std::vector<Plan>, std::vector<Failure>> find_plans(const Context& context, const Problem& problem,
                                                              const std::string& options,
                                                              const std::optional<Accept>& accept) {
  FindOptions settings{options};
  if (accept) settings.accept = [&](const Candidate& c) { return (*accept)(c.tag, c.notes, c.workspace_size); };
  const nb::gil_scoped_release released;
  Ranking ranking = find(context, problem, settings);
  return {std::move(ranking.plans), std::move(ranking.failures)};
}

std::vector<Plan> plans_for(const Context& context, const std::vector<std::pair<Problem, int64_t>>& counted,
                            const std::string& options, const std::function<void(size_t)>& on_step) {
  std::vector<Workload> workloads;
  workloads.reserve(counted.size());
  for (const auto& [problem, count] : counted) workloads.push_back({problem, count});
  return make_plans(context, workloads, options, on_step);
}

}  // namespace

void bind_plans(nb::module_& module) {
  nb::class_<Problem>(module, "Problem")
      .def(nb::init<const std::string&>())
      .def_prop_ro("text", &Problem::text)
      .def("bytes", &Problem::bytes);
  nb::class_<Context>(module, "Context")
      .def(
          "__init__",
          [](Context* self, const std::string& options, uintptr_t queue) {
            new (self) Context(options, pointer(queue));
          },
          WithoutGil())
      .def_prop_ro("queue", [](const Context& context) { return address(context.queue()); })
      .def("sync", &Context::sync, WithoutGil());
  nb::class_<Buffer>(module, "Buffer")
      .def(nb::init<const Context&, size_t>(), WithoutGil())
      .def_prop_ro("address", [](const Buffer& buffer) { return address(buffer.data()); })
      .def_prop_ro("size", &Buffer::size)
      .def(
          "upload", [](Buffer& buffer, uintptr_t from) { buffer.upload(pointer(from)); }, WithoutGil())
      .def(
          "download", [](const Buffer& buffer, uintptr_t to) { buffer.download(pointer(to)); }, WithoutGil());
  nb::class_<Plan>(module, "Plan")
      .def(nb::init<const Context&, const Problem&, const std::string&>(), WithoutGil())
      .def(nb::init<const Context&, const Problem&, const std::string&, const Plan&>(), WithoutGil())
      .def_prop_ro("problem", &Plan::problem)
      .def_prop_ro("tag", &Plan::tag)
      .def_prop_ro("description", &Plan::describe)
      .def_prop_ro("seconds", &Plan::seconds)
      .def_prop_ro("workspace_size", &Plan::workspace_size)
      .def_prop_ro("constant_size", &Plan::constant_size)
      .def(
          "set_constant", [](Plan& plan, uintptr_t data) { plan.set_constant(uid::b, pointer(data)); }, WithoutGil())
      .def("share_constant", &Plan::share_constant, WithoutGil())
      .def("reshape", &Plan::reshape, WithoutGil())
      .def("execute", execute);
  nb::class_<Failure>(module, "Failure")
      .def_ro("tag", &Failure::tag)
      .def_ro("status", &Failure::status)
      .def_ro("message", &Failure::message);
  module.def("widen", widen, WithoutGil());
  module.def("make_plans", plans_for, WithoutGil());
  module.def("find", find_plans, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace hone::python
