// The cost model of a dense pass.
#pragma once

#include "backends/cpu/engines/dense/blocking.h"

namespace hone::impl::cpu {

double dense_cycles(const Setting& setting, const Correlation& correlation, MicrokernelKind kind, const Config& config,
                    bool cold_constants);

}  // namespace hone::impl::cpu
