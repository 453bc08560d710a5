// The cost model of the engine `depthwise`, in cycles.
#pragma once

#include <optional>

#include "backends/cpu/engines/algorithm.h"

namespace hone::impl::cpu {

// Roughly what one thread would take, whatever the knobs.
double depthwise_work(const Setting& setting, const Correlation& given);
std::optional<double> depthwise_cost(const Setting& setting, const Correlation& given, const Config& config, bool cold);

}  // namespace hone::impl::cpu
