// The engine `grouped`, for products whose weights are quantised in groups.
#pragma once

#include <memory>

#include "backends/cpu/engines/cpu_kernel.h"
#include "backends/cpu/engines/grouped/blocking.h"

namespace hone::impl::cpu {

std::vector<std::unique_ptr<Engine>> make_grouped_engines(const Machine& machine, const Team& team);

// All candidates and all numbers of rows share it.
std::string grouped_format(const Problem& problem, const Machine& machine);
std::unique_ptr<Kernel> make_grouped_kernel(const Problem& problem, const Machine& machine,
                                            const GroupedBlocking& blocking, const Team& team);

}  // namespace hone::impl::cpu
