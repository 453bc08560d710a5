// The CPU's engine for attention.
#pragma once

#include <memory>
#include <vector>

#include "backends/cpu/engines/cpu_kernel.h"
#include "backends/cpu/machine/machine.h"

namespace hone::impl::cpu {

std::vector<std::unique_ptr<Engine>> make_attention_engines(const Machine& machine, const Team& team);

}  // namespace hone::impl::cpu
