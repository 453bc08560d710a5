// hone/measure.hpp and hone/search.hpp.
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "binding.h"
#include "hone/measure.hpp"
#include "hone/search.hpp"

namespace hone::python {
namespace {

using Values = std::map<std::string, Value>;
// Python times its own runs, so that waiting for the GIL is not counted.
using TimedRunAndCheck = std::pair<std::function<double()>, std::function<std::string()>>;
using PythonBuilder = std::variant<std::string, std::function<TimedRunAndCheck(const Values&)>>;

Builder builder_of(const PythonBuilder& builder) {
  if (builder.index() == 0) return Module{std::get<0>(builder)};
  return [&builder](const Configuration& configuration) {
    auto [timed_run, check] = std::get<1>(builder)(configuration.values);
    return Runner{.check = std::move(check), .timed_run = std::move(timed_run)};
  };
}

std::vector<Result> measure_list(const std::vector<Values>& list, const PythonBuilder& builder,
                                 const std::string& options) {
  std::vector<Configuration> candidates;
  candidates.reserve(list.size());
  for (const Values& values : list) candidates.push_back({values});
  return measure(candidates, builder_of(builder), options);
}

using Knobs = std::vector<std::pair<std::string, std::vector<Value>>>;
using Test = std::function<bool(const Values&)>;
// The fields of each Constraint.
using Constraints = std::vector<std::tuple<std::vector<std::string>, Test, std::optional<Test>>>;

Space space_of(const Knobs& knobs, const Constraints& constraints) {
  const auto of_values = [](const Test& test) { return [test](const Configuration& c) { return test(c.values); }; };
  Space space;
  for (const auto& [name, values] : knobs) space.knobs.push_back({name, values});
  for (const auto& [names, holds, may_hold] : constraints) {
    space.constraints.push_back({names, of_values(holds)});
    if (may_hold) space.constraints.back().may_hold = of_values(*may_hold);
  }
  return space;
}

std::vector<Result> tune_space(const Knobs& knobs, const Constraints& constraints, const PythonBuilder& builder,
                               const std::string& options) {
  return tune(space_of(knobs, constraints), builder_of(builder), options);
}

}  // namespace

void bind_measurer(nb::module_& module) {
  nb::class_<Result>(module, "Result")
      .def_prop_ro("configuration", [](const Result& result) { return result.configuration.values; })
      .def_ro("status", &Result::status)
      .def_prop_ro("message", [](const Result& r) { return nb::bytes(r.message.data(), r.message.size()); })
      .def_ro("build_seconds", &Result::build_seconds)
      .def_ro("seconds", &Result::seconds)
      .def_ro("samples", &Result::samples);
  module.def("measure", measure_list, WithoutGil());
  module.def("tune_space", tune_space, WithoutGil());
  nb::class_<Search>(module, "Search")
      .def_static("of_space", [](const Knobs& knobs, const Constraints& constraints,
                                 const std::string& options) { return Search(space_of(knobs, constraints), options); })
      .def_static("of_choices",
                  [](const Knobs& knobs, std::vector<Search::Choice> choices, const std::string& options) {
                    return Search(space_of(knobs, {}).knobs, std::move(choices), options);
                  })
      .def("propose", &Search::propose)
      .def("observe", &Search::observe, nb::arg("choice"), nb::arg("cost").none());
}

}  // namespace hone::python
