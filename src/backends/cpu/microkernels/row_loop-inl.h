// What Highway's micro-kernels share: the loop over row tiles, prefetching, and the table of their shapes.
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

// The largest mr for which the sums, one word of B's panel and one word of A all fit in vector registers.
constexpr int fitting_mr(int width) { return std::min(kRowRegisters, (kRegisters - 1 - width) / width); }

template <class T>
HWY_INLINE const T* words(const std::byte* bytes) {
  return reinterpret_cast<const T*>(bytes);
}

// One row tile of a run. Column j of row r is element d_offsets[r] + column + j of D.
struct RowTile {
  const Segment* segments;
  int64_t segment_count;
  int64_t a_offset;
  std::byte* partial;
  const int64_t* d_offsets;
  int64_t column;
};

template <int kMr>
HWY_INLINE void row_addresses(const Segment& segment, int64_t stride, int64_t offset, const std::byte* (&rows)[kMr]) {
  if (segment.indirection != nullptr) {
    HONE_UNROLL for (int r = 0; r < kMr; ++r) rows[r] = segment.indirection[r] + offset;
    return;
  }
  const std::byte* row = segment.a + offset;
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

// A Microkernel, given a Product whose multiply() takes one row tile through all the panels.
template <template <Arithmetic, int, int> class Product, Arithmetic kMath, int kMr, int kWidth>
void microkernel(const RowTiles* runs, int64_t count, MicrokernelArgs& args) {
  int64_t strided[kMr];
  HONE_UNROLL for (int r = 0; r < kMr; ++r) strided[r] = r * args.d_row_stride;
  for (const RowTiles* run = runs; run < runs + count; ++run) {
    RowTile tile{run->segments,
                 run->segment_count,
                 args.a_offset,
                 args.partial + run->first_row * args.partial_stride,
                 run->d_offsets != nullptr ? run->d_offsets : strided,
                 args.column + run->d_offset};
    for (int64_t left = run->count; left > 0; --left) {
      if (args.a_stream_step != 0 && tile.segment_count > 0) {
        const Segment& last = tile.segments[tile.segment_count - 1];
        args.next_a.next = last.row(kMr - 1, args.a_row_stride) + tile.a_offset + last.length * word_bytes(kMath);
        args.next_a.step = args.a_stream_step;
      }
      Product<kMath, kMr, kWidth>::multiply(args, tile);
      tile.a_offset += run->a_tile_stride;
      tile.partial += kMr * args.partial_stride;
      tile.column += kMr * args.d_row_stride;
    }
  }
}

template <template <Arithmetic, int, int> class Product, Arithmetic kMath, int kWidth, int... kIndex>
constexpr std::array<Microkernel, sizeof...(kIndex)> each_mr(std::integer_sequence<int, kIndex...> /*indices*/) {
  return {&microkernel<Product, kMath, kIndex + 1, kWidth>...};
}

template <template <Arithmetic, int, int> class Product, Arithmetic kMath, int kWidth>
constexpr auto kMicrokernels =
    each_mr<Product, kMath, kWidth>(std::make_integer_sequence<int, Product<kMath, 1, kWidth>::kMaxMr>());

template <template <Arithmetic, int, int> class Product, Arithmetic kMath>
const MicrokernelSet& set_of(int64_t unit) {
  return made_once([unit] {
    return MicrokernelSet{.lanes = kLanes<Word<kMath>>,
                          .unit = unit,
                          .kernels = {kMicrokernels<Product, kMath, 1>, kMicrokernels<Product, kMath, 2>,
                                      kMicrokernels<Product, kMath, 3>, kMicrokernels<Product, kMath, 4>}};
  });
}

}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
