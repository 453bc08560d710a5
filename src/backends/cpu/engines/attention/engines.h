// The CPU's engines for attention.
#pragma once

#include <memory>
#include <vector>

#include "backends/cpu/engines/cpu_kernel.h"
#include "backends/cpu/machine/machine.h"

namespace hone::impl::cpu {

std::unique_ptr<Engine> make_flash_engine(const Machine& machine, const Team& team);
std::unique_ptr<Engine> make_unfused_engine(const Machine& machine, const Team& team);

inline std::vector<std::unique_ptr<Engine>> make_attention_engines(const Machine& machine, const Team& team) {
  std::vector<std::unique_ptr<Engine>> engines;
  engines.push_back(make_flash_engine(machine, team));
  engines.push_back(make_unfused_engine(machine, team));
  return engines;
}

// Attention has no constant.
class AttentionKernel : public CpuKernel {
 public:
  using CpuKernel::CpuKernel;

  std::string constant_format() const final { return std::string(kPlainFormat); }
  size_t constant_size(int64_t /*uid*/) const final { return 0; }
  void pack_b(const std::byte* /*b*/, std::byte* /*packed*/) const final {}
};

}  // namespace hone::impl::cpu
