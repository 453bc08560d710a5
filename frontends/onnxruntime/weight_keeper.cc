#include "frontends/onnxruntime/weight_keeper.h"

#include <malloc.h>

#include <string_view>

#include "base/fail.h"

namespace hone::impl::provider {
namespace {

// y = Identity(x), as an ONNX file.
constexpr std::string_view kTinyModel =
    "\x08\x08\x42\x02\x10\x0d\x3a\x2b"
    "\x0a\x10\x0a\x01x\x12\x01y\x22\x08Identity\x12\x01g"
    "\x5a\x09\x0a\x01x\x12\x04\x0a\x02\x08\x01"
    "\x62\x09\x0a\x01y\x12\x04\x0a\x02\x08\x01";

// Packed weights lie on pages of their own, so what the host has freed must go back to the system to make room.
void return_free_memory() {
#if defined(__GLIBC__)
  malloc_trim(0);
#endif
}

}  // namespace

struct WeightKeeper::Holder {
  Holder() {
    OrtEnv* own_environment = nullptr;  // It is the one that the process already has.
    check(host().CreateEnv(ORT_LOGGING_LEVEL_WARNING, "hone", &own_environment));
    environment.reset(own_environment);
    OrtSessionOptions* own_options = nullptr;
    check(host().CreateSessionOptions(&own_options));
    const Owned<OrtSessionOptions> options(own_options, host().ReleaseSessionOptions);
    check(host().SetIntraOpNumThreads(own_options, 1));
    check(host().SetSessionGraphOptimizationLevel(own_options, ORT_DISABLE_ALL));
    OrtSession* own_session = nullptr;
    check(host().CreateSessionFromArray(own_environment, kTinyModel.data(), kTinyModel.size(), own_options,
                                        &own_session));
    session.reset(own_session);
  }

  void release(OrtIoBinding* binding, size_t bytes) {
    constexpr size_t kMostUnreturned = 4 << 20;
    host().ReleaseIoBinding(binding);
    unreturned += bytes;
    if (unreturned < kMostUnreturned) return;
    unreturned = 0;
    return_free_memory();
  }

  Owned<OrtEnv> environment{nullptr, host().ReleaseEnv};
  Owned<OrtSession> session{nullptr, host().ReleaseSession};
  size_t unreturned = 0;
};

translation::SourceTensor WeightKeeper::keep(const OrtValue* value) {
  constexpr size_t kMostCopied = 64 << 10;
  // The API does not promise that a weight's value owns its elements. Up to this version it is known to.
  constexpr int64_t kNewestKnownVersion = 32;
  translation::SourceTensor tensor = tensor_of(value);
  const size_t bytes = bytes_in(tensor);
  if (has_failed_) return tensor;
  if (bytes <= kMostCopied) return copy_of(tensor);
  if (!holder_) return_free_memory();
  has_failed_ = host_version() > kNewestKnownVersion;
  if (has_failed_) return tensor;
  try {
    if (!holder_) holder_ = std::make_shared<Holder>();
    OrtIoBinding* own_binding = nullptr;
    check(host().CreateIoBinding(holder_->session.get(), &own_binding));
    const std::shared_ptr<OrtIoBinding> binding(
        own_binding, [holder = holder_, bytes](OrtIoBinding* done) { holder->release(done, bytes); });
    check(host().BindOutput(own_binding, "y", value));
    tensor.load = [binding, elements = tensor.load()] { return elements; };
  } catch (const Error&) {
    has_failed_ = true;
  }
  return tensor;
}

}  // namespace hone::impl::provider
