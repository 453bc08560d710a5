// The device that a kernel's language implies, with that language's toolchain.
#pragma once

#include <memory>
#include <string>

#include "tools/kernel_tuner/kernel/toolchain.h"

namespace hone::impl {

struct BuildTarget {
  // The device is the options' if that is of the language's kind, and else the first of that kind.
  BuildTarget(Language language, Options options);

  std::unique_ptr<Device> device;
  std::unique_ptr<Toolchain> toolchain;
};

// As the option `device` takes it: the one in `options` unless that is empty, else the specification's choice.
// Fails if the kernel's language cannot run there.
std::string device_for(const Specification& specification, const Options& options);

}  // namespace hone::impl
