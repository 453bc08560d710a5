#include "ops/strides.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "ops/tensors.h"

namespace hone::impl {
namespace {

// Beyond any machine's memory, and far enough below 2^63 that counts of bits and padded sizes cannot overflow.
constexpr double kMostElements = 0x1p48;

}  // namespace

void validate_leading_dimension(Problem& problem, const LeadingDimension& ld) {
  const int64_t given = std::exchange(problem.*ld.value, kDense);
  if (given == kDense) return;
  const Tensor dense = tensor_of(problem, ld.uid);
  const int64_t least = std::max(dense.dims[Tensor::kRow].stride, dense.dims[Tensor::kChannel].stride);
  if (given < least) invalid("{}={}: expected at least {}", ld.key, given, least);
  if (given > least) problem.*ld.value = given;
}

void require_countable(std::string_view what, std::initializer_list<int64_t> factors) {
  double product = 1;
  for (const int64_t factor : factors) product *= double(std::max<int64_t>(factor, 1));
  if (product > kMostElements) invalid("{} is too large: {:.3g} elements, and the limit is 2^48", what, product);
}

}  // namespace hone::impl
