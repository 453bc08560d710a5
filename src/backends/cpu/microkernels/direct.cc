#include "backends/cpu/microkernels/direct.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/microkernels/direct.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/microkernels/finite-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {

bool all_finite(const float* first_row, int64_t pitch, int64_t rows, int64_t columns) {
  const Tag<float> d;
  Vec<float> marks = hn::Zero(d);
  for (int64_t j = 0; j < columns; j += kLanes<float>) {
    const int64_t count = std::min(kLanes<float>, columns - j);
    for (int64_t r = 0; r < rows; ++r)
      marks = mark_unless_finite(marks, load_first(d, first_row + r * pitch + j, count));
  }
  return is_unmarked(marks);
}

// `count` is less than a vector only if kVectors is 1.
template <int kVectors>
HWY_INLINE void add_columns(const RowTimesMatrix& p, int64_t first, int64_t count) {
  const Tag<float> d;
  Vec<float> sums[kVectors];
  HONE_UNROLL for (Vec<float>& sum : sums) sum = hn::Zero(d);
  for (int64_t t = 0; t < p.terms; ++t) {
    const Vec<float> factor = hn::Set(d, p.a[t * p.a_step]);
    const float* row = p.b + t * p.b_step + first;
    HONE_UNROLL for (int v = 0; v < kVectors; ++v) {
      sums[v] = hn::MulAdd(factor, load_first(d, row + v * kLanes<float>, count), sums[v]);
    }
  }
  HONE_UNROLL for (int v = 0; v < kVectors; ++v) {
    float* to = p.sums + first + v * kLanes<float>;
    store_first(hn::Add(sums[v], load_first(d, to, count)), d, to, count);
  }
}

void add_product(const RowTimesMatrix& product) {
  constexpr int64_t kStep = kLanes<float>;
  int64_t j = 0;
  for (; j + 4 * kStep <= product.columns; j += 4 * kStep) add_columns<4>(product, j, kStep);
  for (; j < product.columns; j += kStep) add_columns<1>(product, j, std::min(kStep, product.columns - j));
}

DirectKernels both_kernels() { return {all_finite, add_product}; }

}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hone::impl::cpu {

DirectKernels direct_kernels(Isa isa) { return HONE_FOR_ISA(isa, both_kernels)(); }

}  // namespace hone::impl::cpu
#endif
