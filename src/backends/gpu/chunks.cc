#include "backends/gpu/chunks.h"

#include <algorithm>
#include <numeric>

#include "backends/gpu/macros.h"
#include "backends/gpu/traits.h"

namespace hone::impl::gpu {

int64_t chunk_length(const Problem& p, const Nest& nest, const Operand& x, const Loops& along, int64_t multiple) {
  int64_t length = std::gcd(kDefaultAlignment, multiple);
  // Shortens it to the run of steps in which `affine` grows by `stride`.
  const auto keep_to = [&](const Affine& affine, int64_t stride) {
    const std::vector<Dim> digits = nest.digits(along, affine);
    length = !digits.empty() && digits.back().stride == stride ? std::gcd(length, digits.back().extent) : 1;
  };
  if (x.panel > 0 && along == nest.column) {
    length = std::gcd(length, x.panel);
  } else {
    keep_to(x.at, 1);
  }
  for (const Bound& bound : x.bounds) keep_to(bound.position, 0);
  return vector_alignment(p, nest, x, along, length) / bytes_of(x.type, 1);
}

std::string chunk_macros(int64_t a_length, int64_t b_length) {
  return define("A_CHUNK", a_length) + define("B_CHUNK", b_length) + define("STEP", std::max(a_length, b_length));
}

}  // namespace hone::impl::gpu
