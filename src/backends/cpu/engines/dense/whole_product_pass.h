// A batch of tiny products by the kernels of microkernels/whole_products.h.
#pragma once

#include <memory>

#include "backends/cpu/engines/algorithm.h"
#include "backends/cpu/microkernels/whole_products.h"

namespace hone::impl::cpu {

// Null where no code can be generated. The problem has no side outputs.
std::unique_ptr<Pass> make_whole_product_pass(const Setting& setting, const ProductStep& single, int64_t tasks,
                                              int64_t threads);

}  // namespace hone::impl::cpu
