// A kernel that runs on a team: the device's threads, or the caller's.
#pragma once

#include "backends/cpu/machine/float_state.h"
#include "backends/cpu/machine/team.h"
#include "engine/engine.h"

namespace hone::impl::cpu {

class CpuKernel : public Kernel {
 public:
  explicit CpuKernel(const Team& team) : team_(team) {}

  void run(const Launch& launch) const final {
    const FloatScope scope(launch.denormals);
    run_on(launch, team_.run_by(static_cast<const hone_parallel_for*>(launch.queue), scope.found().control));
  }
  // Plans share packed constants whatever their options, so packing never flushes.
  void pack_constant(int64_t /*uid*/, const void* b, void* packed) const final {
    const FloatScope scope(Denormals::keep);
    pack_b(static_cast<const std::byte*>(b), static_cast<std::byte*>(packed));
  }

  virtual void run_on(const Launch& launch, const Team& team) const = 0;
  virtual void pack_b(const std::byte* b, std::byte* packed) const = 0;
  const Team& team() const { return team_; }

 private:
  Team team_;
};

}  // namespace hone::impl::cpu
