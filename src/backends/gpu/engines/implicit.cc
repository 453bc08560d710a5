// The engines `implicit` and `gemm`: the whole problem as one product.
#include "backends/gpu/product.h"

namespace hone::impl::gpu {
namespace {

template <Operation kOperation>
std::optional<KnobSpace> implicit_space(const Setting& s) {
  if (s.problem.op != kOperation) return std::nullopt;
  return KnobSpace(product_knobs(s, s.sizes, s.access));
}

std::optional<Cost> implicit_cost(const Setting& s, const Config& config) {
  return product_cost(s, s.sizes, s.access, config);
}

void implicit_write(const Setting& s, const Config& config, Recipe& recipe) { add_product(recipe, s.product, config); }

}  // namespace

Algorithm implicit_algorithm() {
  return {{"implicit", "convolution as a matrix product, with no im2col buffer", "1"},
          implicit_space<Operation::conv>,
          implicit_cost,
          implicit_write,
          true};
}

Algorithm gemm_algorithm() {
  return {{"gemm", "matrix product in register tiles, with or without local memory", "1"},
          implicit_space<Operation::gemm>,
          implicit_cost,
          implicit_write,
          true};
}

}  // namespace hone::impl::gpu
