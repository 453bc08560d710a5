// hone's own engines for the CPU.
#pragma once

#include <memory>
#include <vector>

#include "backends/cpu/machine/machine.h"
#include "backends/cpu/machine/team.h"
#include "engine/engine.h"

namespace hone::impl::cpu {

std::vector<std::unique_ptr<Engine>> make_engines(const Machine& machine, const Team& team);

}  // namespace hone::impl::cpu
