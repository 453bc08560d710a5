// A correlation as an implicit matrix product: the loops of blocking.h round the micro-kernels.
#pragma once

#include <memory>

#include "backends/cpu/engines/dense/blocking.h"

namespace hone::impl::cpu {

std::unique_ptr<Pass> make_dense_pass(const Setting& setting, const Correlation& correlation, MicrokernelKind kind,
                                      const Config& config);

}  // namespace hone::impl::cpu
