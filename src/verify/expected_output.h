// An output as the reference gives it. It is kept on the device if that can compare it, and otherwise on the host.
#pragma once

#include "verify/compare.h"
#include "verify/guarded.h"

namespace hone::impl {

class ExpectedOutput {
 public:
  // `bytes` span the tensor.
  ExpectedOutput(const Device& device, const Tensor& tensor, HostBytes bytes);

  Verdict judge(const Guarded& got, const Criteria& criteria) const;
  // False if a kernel has written into it.
  bool is_intact() const;

 private:
  const Device& device_;
  const size_t size_;
  HostBytes on_host_;
  Buffer on_device_;
  uint64_t checksum_ = 0;
};

}  // namespace hone::impl
