#include "tools/kernel_tuner/kernel/build_target.h"

#include "base/fail.h"
#include "plan/context.h"

namespace hone::impl {
namespace {

std::string kind_of_device(Language language) { return runs_on_host(language) ? "cpu" : lower_case(name(language)); }

bool suits(const std::string& device, Language language) {
  return split(device, ':').front() == kind_of_device(language);
}

std::string device_named(const std::string& wanted, Language language, Options options) {
  std::vector<std::string> others;
  for (const std::string& each : list_devices(options).present) {
    if (!suits(each, language)) continue;
    options.device = each;
    others.push_back(open_device(options, nullptr, nullptr)->fingerprint());
    if (lower_case(others.back()).find(lower_case(wanted)) != std::string::npos) return each;
  }
  if (others.empty()) return kind_of_device(language);  // Opening it says what to install.
  invalid("no device is named '{}'; --device chooses among {}", printable(wanted), fmt::join(others, "; "));
}

}  // namespace

BuildTarget::BuildTarget(Language language, Options options) {
  if (!suits(options.device, language)) options.device = kind_of_device(language);
  options.threads = 1;  // hone's own would only compete with the kernel's.
  device = open_device(options, nullptr, nullptr);
  toolchain = runs_on_host(language)         ? host_toolchain(language)
              : language == Language::opencl ? opencl_toolchain(*device)
                                             : cuda_toolchain(*device, options);
}

std::string device_for(const Specification& specification, const Options& options) {
  const Language language = specification.kernel.language;
  const DeviceChoice& choice = specification.device;
  const std::string kind = kind_of_device(language);
  if (!options.device.empty() && !suits(options.device, language))
    Word{"device", options.device}.refuse(fmt::format("a kernel in {} needs device={}", name(language), kind));
  if (!options.device.empty() || runs_on_host(language)) return options.device.empty() ? kind : options.device;
  return at_place(choice.place, [&] {
    if (!choice.platform && !choice.device)
      return choice.name.empty() ? kind : device_named(choice.name, language, options);
    const size_t index = choice.device.value_or(0);
    return fmt::format(
        "{}:{}", kind,
        language == Language::cuda ? index : opencl_index_of(options, choice.platform.value_or(0), index));
  });
}

}  // namespace hone::impl
