// A device, a store, and the options that plans start from.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "engine/device.h"
#include "plan/added_engines.h"
#include "plan/options.h"
#include "store/store.h"
#include "tune/worker/worker.h"

namespace hone::impl {

struct Context {
  // Opens the device that the options name. It works on the caller's `queue`, unless that is null.
  explicit Context(std::string_view options_text, void* queue = nullptr);
  Context(std::string_view options_text, std::unique_ptr<Device> given);

  ~Context();

  // Whether this is a forked child, and the device is an accelerator. Nothing on it can be used or even released.
  bool is_stranded() const { return origin.is_inherited() && device->is_accelerator(); }
  // Throws if it is stranded.
  const Device& usable_device() const;

  const Options options;
  Store store;
  std::unique_ptr<Device> device;
  AddedEngines added_engines;
  IdleWorker idle_worker;
  const Origin origin;
};

struct DeviceNames {
  std::vector<std::string> present;  // As the option `device` takes them.
  std::vector<Absence> absent;       // The kinds of which there is none.
};
DeviceNames list_devices(const Options& options);
// `binaries` may be null.
std::unique_ptr<Device> open_device(const Options& options, void* queue, Cache* binaries);

}  // namespace hone::impl
