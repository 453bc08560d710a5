#include "plan/context.h"

#include <algorithm>

#include "backends/cpu/cpu_device.h"
#include "backends/onednn/onednn_engine.h"
#include "problem/fail.h"

namespace hone::impl {
namespace {

// The one place that names the back ends.
std::unique_ptr<Device> open_device(const Options& options) {
  if (options.device == "cpu") {
    return cpu::make_device(cpu::detect_machine(cpu::default_isa(), options.threads.value_or(cpu::usable_cpus())),
                            {{"onednn", onednn::load_engine}});
  }
  const std::vector<std::string> parts = split(options.device, ':');
  const bool well_formed = parts.size() == 1 || (parts.size() == 2 && to_integer(parts[1]).value_or(-1) >= 0);
  for (const Absence& absent : absent_devices()) {
    if (well_formed && absent.name == parts[0])
      fail(Status::unsupported, "device={}: {}", options.device, absent.reason);
  }
  Word{"device", options.device}.refuse("expected cpu, opencl[:N] or cuda[:N]");
}

}  // namespace

Context::Context(std::string_view options_text, std::unique_ptr<Device> given)
    : options(context_options(options_text)),
      device(given ? std::move(given) : open_device(options)),
      store(options.db.value_or(default_store_path())) {}

std::vector<Absence> absent_devices() {
  return {{"opencl", "this build has no OpenCL back end"}, {"cuda", "this build has no CUDA back end"}};
}

}  // namespace hone::impl
