// A kernel that runs on a team: the device's threads, or the caller's.
#pragma once

#include "backends/cpu/machine/team.h"
#include "engine/engine.h"

namespace hone::impl::cpu {

class CpuKernel : public Kernel {
 public:
  explicit CpuKernel(const Team& team) : team_(team) {}

  void run(const Launch& launch) const final {
    run_on(launch, launch.queue == nullptr ? team_ : team_.run_by(static_cast<const hone_parallel_for*>(launch.queue)));
  }
  virtual void run_on(const Launch& launch, const Team& team) const = 0;
  const Team& team() const { return team_; }

 private:
  Team team_;
};

}  // namespace hone::impl::cpu
