#include "backends/onednn/module/clamp.h"

#include <algorithm>
#include <limits>

namespace hone::impl::onednn {
namespace {

// It works on the bits, as signed integers, which order the positive numbers of any of the formats.
template <class Bits>
void clamp_bits(const Operand& runs, Bits infinity, Bits highest, Bits* data) {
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
      const Bits value = piece[j], positive = value < 0 ? Bits{0} : value;
      const bool is_nan = (value & std::numeric_limits<Bits>::max()) > infinity;
      piece[j] = is_nan ? value : positive < highest ? positive : highest;
    }
  }
}

}  // namespace

void clamp(const Operand& runs, bool to_six, void* data) {
  const auto in_format = [&]<class Bits>(Bits infinity, Bits six) {
    clamp_bits(runs, infinity, to_six ? six : infinity, static_cast<Bits*>(data));
  };
  if (runs.element == Element::f32) in_format(int32_t{0x7F800000}, int32_t{0x40C00000});
  if (runs.element == Element::f16) in_format(int16_t{0x7C00}, int16_t{0x4600});
  if (runs.element == Element::bf16) in_format(int16_t{0x7F80}, int16_t{0x40C0});
}

}  // namespace hone::impl::onednn
