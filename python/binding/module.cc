// Errors, the log and watches.
#include <nanobind/stl/function.h>

#include "binding.h"
#include "hone/hone.h"
#include "hone/watch.hpp"

namespace hone::python {
namespace {

// Not every message is UTF-8: a compiler's output or a path may be anything.
nb::object text_of(const std::string& message) {
  return nb::steal(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "backslashreplace"));
}

void translate(const std::exception_ptr& thrown, void* /*unused*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type = nb::module_::import_("hone._errors").attr("BY_STATUS")[static_cast<int>(error.code())];
    PyErr_SetObject(type.ptr(), text_of(error.what()).ptr());
  }
}

void write_log(void* /*unused*/, int is_warning, const char* message) {
  const nb::gil_scoped_acquire gil;
  try {
    nb::module_::import_("hone._log").attr("write")(is_warning != 0, text_of(message));
  } catch (nb::python_error& error) {
    error.discard_as_unraisable("hone's log");
  }
}

}  // namespace
}  // namespace hone::python

NB_MODULE(_core, module) {
  using namespace hone::python;  // NOLINT(google-build-using-namespace)
  nb::set_leak_warnings(false);  // Daemon threads may hold plans at exit.
  nb::register_exception_translator(translate);
  module.def("version", hone_version);
  module.def("log_to_python", [](bool on) { hone_set_log_callback(on ? write_log : nullptr, nullptr); });
  module.def("watched", [](const nb::callable& action, std::function<bool()> should_stop) {
    const hone::Watch watch(std::move(should_stop));
    return action();
  });
  bind_plans(module);
  bind_graphs(module);
  bind_measurer(module);
  bind_tensors(module);
  bind_signature(module);
  bind_openmp(module);
}
