// The passes of a lowered problem as one kernel.
#pragma once

#include <memory>
#include <vector>

#include "backends/cpu/engines/algorithm.h"
#include "backends/cpu/engines/cpu_kernel.h"

namespace hone::impl::cpu {

// The passes run one after the other, and share one workspace.
std::unique_ptr<CpuKernel> make_pass_kernel(const Setting& setting, std::vector<std::unique_ptr<Pass>> passes,
                                            std::string format, const Team& team);

}  // namespace hone::impl::cpu
