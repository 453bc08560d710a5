#include "backends/cpu/engines/late_epilogue.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace hone::impl::cpu {
namespace {

// Long enough to repay a call of the epilogue. Sixteen pixels are whole vectors on every instruction set.
constexpr int64_t kWideRow = 512, kPixelsInWholeVectors = 16;

}  // namespace

Setting with_bare_sums(Setting setting) {
  setting.problem = without_epilogue(std::move(setting.problem));
  setting.problem.type_d = sum_type(setting.arithmetic);
  return setting;
}

LateEpilogue::LateEpilogue(const Setting& setting, int64_t features, int64_t d_pitch)
    : features_(features), d_pitch_(d_pitch), word_(word_bytes(setting.arithmetic)) {
  const bool widens = d_pitch == features && features < kWideRow / 4 && !setting.problem.reduce;
  row_pixels_ = widens ? round_up(ceil_div(kWideRow, features), kPixelsInWholeVectors) : 1;
}

Output LateEpilogue::widen(Output output, std::byte* shared) const {
  const int64_t period = features_ * word_, bytes = row_pixels_ * period;
  for (const void** vector : {&output.bias, &output.scale}) {
    if (*vector == nullptr || row_pixels_ == 1) continue;
    std::memcpy(shared, *vector, period);
    for (int64_t done = period; done < bytes; done *= 2)
      std::memcpy(shared + done, shared, std::min(done, bytes - done));
    *vector = shared;
    shared += bytes;
  }
  return output;
}

void LateEpilogue::finish(const Output& widened, const std::byte* sums, int64_t pixels, int64_t d_offset,
                          int64_t channel) const {
  std::array<int64_t, 32> offsets;
  for (int64_t done = 0; done < pixels;) {
    const int64_t each = std::min(row_pixels_, pixels - done),
                  rows = std::min(std::ssize(offsets), (pixels - done) / each);
    for (int64_t r = 0; r < rows; ++r) offsets[r] = d_offset + (done + r * each) * d_pitch_;
    widened.finish(
        {sums + done * features_ * word_, each * features_, rows, each * features_, offsets.data(), 0, channel});
    done += rows * each;
  }
}

double LateEpilogue::cycles_per_pixel(int64_t lanes) const {
  constexpr double kWholeVector = 2, kPartialVector = 16;
  if (row_pixels_ > 1) return kWholeVector * double(features_) / double(lanes);
  return kWholeVector * double(ceil_div(features_, lanes)) + (features_ % lanes != 0 ? kPartialVector : 0);
}

}  // namespace hone::impl::cpu
