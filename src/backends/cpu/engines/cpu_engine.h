// hone's own engines for convolutions and matrix products on the CPU. Their kernels are CpuKernels.
#pragma once

#include <memory>
#include <vector>

#include "backends/cpu/machine/machine.h"
#include "backends/cpu/machine/team.h"
#include "engine/engine.h"

namespace hone::impl::cpu {

std::vector<std::unique_ptr<Engine>> make_product_engines(const Machine& machine, const Team& team);

}  // namespace hone::impl::cpu
