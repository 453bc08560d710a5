// A device, a store, and the options that plans start from.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "engine/device.h"
#include "plan/options.h"
#include "store/store.h"

namespace hone::impl {

struct Context {
  // Opens the device that the options name, unless one is given.
  explicit Context(std::string_view options_text, std::unique_ptr<Device> given = nullptr);

  const Options options;
  const std::unique_ptr<Device> device;
  Store store;
};

// The kinds of device that this build lacks.
std::vector<Absence> absent_devices();

}  // namespace hone::impl
