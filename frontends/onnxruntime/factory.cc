// What ONNX Runtime finds when it loads the library.
#include <span>

#include "frontends/onnxruntime/provider.h"
#include "hone/error.hpp"

namespace hone::impl::provider {
namespace {

// A machine with several sockets may show several processors. hone's threads do not keep to one, so it offers the
// first.
OrtStatus* offer_processor(OrtEpFactory* factory, const OrtHardwareDevice* const* devices, size_t count,
                           OrtEpDevice** offers, size_t room, size_t* offered) noexcept {
  *offered = 0;
  for (const OrtHardwareDevice* device : std::span(devices, count)) {
    if (room == 0 || host().HardwareDevice_Type(device) != OrtHardwareDeviceType_CPU) continue;
    OrtStatus* error = host().GetEpApi()->CreateEpDevice(factory, device, nullptr, nullptr, offers);
    *offered = error == nullptr ? 1 : 0;
    return error;
  }
  return nullptr;
}

// It works in the host's own memory, so it has no allocator, transfer or stream.
OrtEpFactory new_factory() {
  OrtEpFactory factory{};
  factory.ort_version_supported = kApiVersion;
  factory.GetName = [](const OrtEpFactory*) noexcept { return kProviderName; };
  factory.GetVendor = [](const OrtEpFactory*) noexcept { return "hone"; };
  factory.GetVendorId = [](const OrtEpFactory*) noexcept { return uint32_t{0}; };
  factory.GetVersion = [](const OrtEpFactory*) noexcept { return HONE_VERSION; };
  factory.GetSupportedDevices = offer_processor;
  factory.CreateEp = [](OrtEpFactory*, const OrtHardwareDevice* const*, const OrtKeyValuePairs* const*, size_t,
                        const OrtSessionOptions* options, const OrtLogger*, OrtEp** made) noexcept {
    return as_status([&] { *made = std::make_unique<Provider>(options).release(); });
  };
  factory.ReleaseEp = [](OrtEpFactory*, OrtEp* made) noexcept { delete static_cast<Provider*>(made); };
  factory.CreateAllocator = [](OrtEpFactory*, const OrtMemoryInfo*, const OrtKeyValuePairs*,
                               OrtAllocator** allocator) noexcept -> OrtStatus* {
    *allocator = nullptr;
    return nullptr;
  };
  factory.ReleaseAllocator = [](OrtEpFactory*, OrtAllocator*) noexcept {};
  factory.CreateDataTransfer = [](OrtEpFactory*, OrtDataTransferImpl** transfer) noexcept -> OrtStatus* {
    *transfer = nullptr;
    return nullptr;
  };
  factory.IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
  return factory;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): ONNX Runtime looks for these names.
extern "C" HONE_EXPORT OrtStatus* CreateEpFactories(const char* /*registered_name*/, const OrtApiBase* base,
                                                    const OrtLogger* /*logger*/, OrtEpFactory** factories, size_t room,
                                                    size_t* count) {
  *count = 0;
  if (OrtStatus* error = meet_host(*base)) return error;
  return as_status([&] {
    if (room == 0) return;
    factories[0] = new OrtEpFactory(new_factory());
    *count = 1;
  });
}

extern "C" HONE_EXPORT OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete factory;
  return nullptr;
}
// NOLINTEND(readability-identifier-naming)

}  // namespace hone::impl::provider
