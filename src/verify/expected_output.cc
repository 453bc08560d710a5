#include "verify/expected_output.h"

#include <cstring>
#include <utility>

#include "base/fail.h"

namespace hone::impl {

ExpectedOutput::ExpectedOutput(const Device& device, const Tensor& tensor, HostBytes bytes)
    : device_(device), size_(tensor.bytes()), on_host_(std::move(bytes)) {
  if (!compares_in_place(device, tensor)) return;
  try {
    on_device_ = Buffer(device, size_);
  } catch (const Error& error) {
    if (error.code() == Status::out_of_memory) return;
    throw;
  }
  device.upload({on_device_.data()}, on_host_.data(), size_);
  checksum_ = checksum_of(on_host_.data(), size_, device);
  on_host_ = {};
}

Verdict ExpectedOutput::judge(const Guarded& got, const Criteria& criteria) const {
  if (on_device_.data() != nullptr) return criteria.judge_in_place(got.address(), {on_device_.data()}, device_);
  const HostView view = got.view();
  if (size_ == 0 || std::memcmp(view.data(), on_host_.data(), size_) == 0) return {};
  return criteria.judge(view.data(), on_host_.data(), device_);
}

bool ExpectedOutput::is_intact() const {
  return on_device_.data() == nullptr || memory_kernels_of(device_)->checksum({on_device_.data()}, size_) == checksum_;
}

}  // namespace hone::impl
