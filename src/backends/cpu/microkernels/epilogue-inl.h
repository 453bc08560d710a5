// The plain epilogue, for kernels that still hold their sums in registers.
#if defined(HONE_EPILOGUE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HONE_EPILOGUE_INL_H
#undef HONE_EPILOGUE_INL_H
#else
#define HONE_EPILOGUE_INL_H
#endif

#include "backends/cpu/microkernels/elements-inl.h"
#include "backends/cpu/microkernels/epilogue.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {

constexpr bool kMasksAreCheap = HWY_TARGET == HWY_AVX3;

// Finishes the first `rows` rows of kVectors vectors. Row r starts at element offset_of(r) of D. Where masks are cheap,
// the last vector may have only `last` lanes.
template <int kRows, int kVectors, class OffsetOf>
HWY_INLINE void finish_plain(const Output& out, Vec<float> (&sums)[kRows][kVectors], int64_t rows, int64_t channel,
                             const OffsetOf& offset_of, int64_t last = kLanes<float>) {
  const Tag<float> d;
  constexpr int64_t kStep = kLanes<float>;
  const auto mask = hn::FirstN(d, last);
  const auto load = [&](const float* row, int v) HWY_ATTR __attribute__((always_inline)) {
    return kMasksAreCheap && v + 1 == kVectors ? hn::MaskedLoad(mask, d, row + v * kStep)
                                               : hn::LoadU(d, row + v * kStep);
  };
  if (HWY_UNLIKELY(out.plain_alpha != 1)) {
    HONE_UNROLL for (auto& row : sums) {
      // Adding 0 turns a -0 into 0, as on every other path: hashes tell the two apart.
      HONE_UNROLL for (auto& sum : row) sum = hn::MulAdd(sum, hn::Set(d, out.plain_alpha), hn::Zero(d));
    }
  }
  if (const auto* bias = static_cast<const float*>(out.bias)) {
    HONE_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Vec<float> term = load(bias + channel, v);
      HONE_UNROLL for (auto& row : sums) row[v] = hn::Add(row[v], term);
    }
  }
  if (const auto* c = static_cast<const float*>(out.c)) {
    const Vec<float> beta = hn::Set(d, out.plain_beta);
    HONE_UNROLL for (int r = 0; r < kRows; ++r) {
      if (r >= rows) break;
      const float* from = c + offset_of(r);
      HONE_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(beta, load(from, v), sums[r][v]);
    }
  }
  if (out.act != Activation::none) {
    const Vec<float> low = hn::Set(d, out.plain_low), high = hn::Set(d, out.plain_high);
    HONE_UNROLL for (auto& row : sums) { HONE_UNROLL for (auto& sum : row) sum = clamp(sum, low, high); }
  }
  auto* const result = static_cast<float*>(out.d);
  HONE_UNROLL for (int r = 0; r < kRows; ++r) {
    if (r >= rows) break;
    float* to = result + offset_of(r);
    HONE_UNROLL for (int v = 0; v < kVectors; ++v) {
      kMasksAreCheap&& v + 1 == kVectors ? hn::BlendedStore(sums[r][v], mask, d, to + v * kStep)
                                         : hn::StoreU(sums[r][v], d, to + v * kStep);
    }
  }
}

}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
