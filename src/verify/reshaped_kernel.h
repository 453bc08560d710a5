// For checking one size of a range as a program runs it: on constants that the kernel of another size has packed.
#pragma once

#include <string>

#include "engine/engine.h"

namespace hone::impl {

// Both kernels must outlive it.
class ReshapedKernel final : public Kernel {
 public:
  ReshapedKernel(const Kernel& packer, const Kernel& runner) : packer_(packer), runner_(runner) {}

  size_t workspace_size() const override { return runner_.workspace_size(); }
  void run(const Launch& launch) const override { runner_.run(launch); }
  std::string constant_format() const override { return packer_.constant_format(); }
  size_t constant_size(int64_t id) const override { return packer_.constant_size(id); }
  void pack_constant(int64_t id, const void* given, void* packed) const override {
    packer_.pack_constant(id, given, packed);
  }

 private:
  const Kernel &packer_, &runner_;
};

}  // namespace hone::impl
