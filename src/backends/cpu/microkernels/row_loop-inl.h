// What Highway's micro-kernels share: the addresses of rows, prefetching, and the table of their shapes.
#if defined(HONE_ROW_LOOP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HONE_ROW_LOOP_INL_H
#undef HONE_ROW_LOOP_INL_H
#else
#define HONE_ROW_LOOP_INL_H
#endif

#include <algorithm>
#include <array>
#include <utility>

#include "backends/cpu/microkernels/microkernel.h"
#include "backends/cpu/microkernels/multiply_add-inl.h"
#include "base/once.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {

// Strides are not known when these micro-kernels are compiled, so they keep the address of each row in a register.
// x86-64 has no registers to spare for more rows than this.
constexpr int kRowRegisters = 8;
// A taller tile takes several calls. Scalar code serves few machines, so it is compiled for few heights.
constexpr int kCompiledRows = HWY_TARGET == HWY_SCALAR ? 2 : kRowRegisters;

// The largest mr for which the sums, one word of B's panel and one word of A all fit in vector registers.
constexpr int fitting_mr(int width, int other_registers = 0) {
  return (kRegisters - 1 - width - other_registers) / width;
}

template <class T>
HWY_INLINE const T* words(const std::byte* bytes) {
  return reinterpret_cast<const T*>(bytes);
}

template <int kMr>
HWY_INLINE void row_addresses(const Segment& segment, int64_t first, int64_t stride, int64_t offset,
                              const std::byte* (&rows)[kMr]) {
  if (segment.indirection != nullptr) {
    HONE_UNROLL for (int r = 0; r < kMr; ++r) rows[r] = segment.indirection[first + r] + offset;
    return;
  }
  const std::byte* row = segment.a + first * stride + offset;
  HONE_UNROLL for (int r = 0; r < kMr; ++r, row += stride) {
    asm("" : "+r"(row));  // Keeps the compiler from redoing these additions in the inner loop.
    rows[r] = row;
  }
}

// Moves a Prefetch on, kWords words of the sum at a time.
template <int kWords>
class Prefetcher {
 public:
  explicit Prefetcher(const Prefetch& cursor) : next_(cursor.next), step_(cursor.step * kWords) {}

  HWY_INLINE void advance() {
    if (step_ == 0) return;
    const std::byte* line = std::exchange(next_, next_ + step_);
    do {
      __builtin_prefetch(line);  // Into L1. With the hint for L2, a pass is about 2% slower on Zen 5.
    } while ((line += kCacheLine) < next_);
  }

  HWY_INLINE void save(Prefetch& cursor) const {
    cursor.next = next_;
    if (next_ >= cursor.end) cursor.step = 0;
  }

 private:
  const std::byte* next_;
  int64_t step_;
};

template <template <Arithmetic, int, int> class Product, Arithmetic kMath, int kWidth, int... kIndex>
constexpr std::array<PortableKernel, sizeof...(kIndex)> each_mr(std::integer_sequence<int, kIndex...> /*indices*/) {
  return {&Product<kMath, kIndex + 1, kWidth>::multiply...};
}

template <template <Arithmetic, int, int> class Product, Arithmetic kMath, int kWidth>
constexpr auto kKernels =
    each_mr<Product, kMath, kWidth>(std::make_integer_sequence<int, Product<kMath, 1, kWidth>::kPortableRows>());

// A Product has the PortableKernel `multiply`, which is compiled for up to kPortableRows rows, and states kMostRows.
template <template <Arithmetic, int, int> class Product, Arithmetic kMath>
const MicrokernelSet& set_of(int64_t unit) {
  return made_once([unit] {
    return MicrokernelSet{.lanes = kLanes<Word<kMath>>,
                          .unit = unit,
                          .most_rows = {Product<kMath, 1, 1>::kMostRows, Product<kMath, 1, 2>::kMostRows,
                                        Product<kMath, 1, 3>::kMostRows, Product<kMath, 1, 4>::kMostRows},
                          .portable = {kKernels<Product, kMath, 1>, kKernels<Product, kMath, 2>,
                                       kKernels<Product, kMath, 3>, kKernels<Product, kMath, 4>}};
  });
}

}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
