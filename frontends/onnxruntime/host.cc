#include "frontends/onnxruntime/host.h"

#include <atomic>

#include "base/fail.h"
#include "base/words.h"

namespace hone::impl::provider {
namespace {

std::atomic<const OrtApi*> host_api = nullptr;
std::atomic<int64_t> host_minor_version = 0;

}  // namespace

OrtStatus* meet_host(const OrtApiBase& base) noexcept {
  host_api = base.GetApi(1);  // Every version can make a status.
  return as_status([&] {
    const std::vector<std::string> parts = split(base.GetVersionString(), '.');
    const OrtApi* api = base.GetApi(kApiVersion);
    if (api == nullptr)
      fail(Status::unsupported, "it needs ONNX Runtime 1.{} or later, not {}", kApiVersion, base.GetVersionString());
    host_api = api;
    host_minor_version = to_integer(parts.at(1)).value_or(kApiVersion);
  });
}

const OrtApi& host() { return *host_api.load(std::memory_order_relaxed); }
int64_t host_version() { return host_minor_version; }

void check(OrtStatus* status) {
  if (status == nullptr) return;
  const Owned<OrtStatus> owned(status, host().ReleaseStatus);
  fail(Status::device_error, "ONNX Runtime: {}", host().GetErrorMessage(status));
}

// ORT_EP_FAIL would make Python's session drop the provider and try again without it.
OrtStatus* status_of(const std::exception& error) noexcept {
  const auto* own = dynamic_cast<const Error*>(&error);
  const OrtErrorCode code = own != nullptr && own->code() == Status::invalid ? ORT_INVALID_ARGUMENT : ORT_FAIL;
  try {
    return host().CreateStatus(code, fmt::format("hone: {}", error.what()).c_str());
  } catch (const std::exception&) {
    return host().CreateStatus(code, error.what());
  }
}

}  // namespace hone::impl::provider
