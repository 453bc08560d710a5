#include "backends/onednn/module/clamp.h"

#include <algorithm>
#include <limits>

namespace hone::impl::onednn {
namespace {

// Turns the bits of a number, in any of the formats, into a signed integer with the same order, and back.
template <class Bits>
Bits ordered(Bits bits) {
  return bits < 0 ? bits ^ std::numeric_limits<Bits>::max() : bits;
}

template <class Bits>
void clamp_bits(const Operand& runs, Bits infinity, std::array<int32_t, 2> bounds, Bits* data) {
  const Bits low = ordered(Bits(bounds[0])), high = ordered(Bits(bounds[1]));
  constexpr int64_t kPiece = 1 << 12;
  const int last = runs.rank - 1;
  const int64_t length = runs.sizes[last], pieces = (length + kPiece - 1) / kPiece;
  int64_t tasks = pieces;
  for (int i = 0; i < last; ++i) tasks *= runs.sizes[i];
#pragma omp parallel for if (tasks > 1)
  for (int64_t task = 0; task < tasks; ++task) {
    const int64_t first = task % pieces * kPiece, count = std::min(kPiece, length - first);
    Bits* piece = data + first;
    int64_t rest = task / pieces;
    for (int i = last; i-- > 0; rest /= runs.sizes[i]) piece += rest % runs.sizes[i] * runs.strides[i];
#pragma omp simd
    for (int64_t j = 0; j < count; ++j) {
      const Bits value = piece[j], key = ordered(value), raised = key < low ? low : key;
      const bool is_nan = (value & std::numeric_limits<Bits>::max()) > infinity;
      piece[j] = is_nan ? value : ordered(raised < high ? raised : high);
    }
  }
}

}  // namespace

void clamp(const Operand& runs, std::array<int32_t, 2> bounds, void* data) {
  const auto in_format = [&]<class Bits>(Bits infinity) {
    clamp_bits(runs, infinity, bounds, static_cast<Bits*>(data));
  };
  if (runs.element == Element::f32) in_format(int32_t{0x7F800000});
  if (runs.element == Element::f16) in_format(int16_t{0x7C00});
  if (runs.element == Element::bf16) in_format(int16_t{0x7F80});
}

}  // namespace hone::impl::onednn
