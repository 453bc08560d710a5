#include "backends/cpu/microkernels/paired.h"

#include <cmath>

#include "base/fail.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/microkernels/paired.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/microkernels/outer_product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {

// With 16 registers the register tiles are too small: loads and decoding take all that the pairs save.
#if HWY_TARGET == HWY_AVX3

using Floats = Vec<float>;
constexpr Tag<float> kFloats;
constexpr int64_t kStep = kLanes<float>;

// In balance.cc.
std::remove_pointer_t<decltype(Pairing::balance_panels)> balance_panels;
std::remove_pointer_t<decltype(Pairing::balance_rows)> balance_rows;

template <Arithmetic kMath, int kMr, int kWidth>
struct PairedProduct {
  using Plain = OuterProduct<kMath, kMr, kWidth>;
  using Accumulators = typename Plain::Accumulators;
  using Line = Floats[kWidth];
  static constexpr int64_t kWord = sizeof(float), kLine = Plain::kNr * kWord;

  // Beside the sums: three lines of B, a word of A, and the two sums of a pair.
  static constexpr int kMostRows = std::min(kRowRegisters, (kRegisters - 3 - 3 * kWidth) / kWidth),
                       kPortableRows = kMostRows;

  static HWY_INLINE Floats column(const std::byte* b, int64_t word, int v) {
    return hn::LoadU(kFloats, words<float>(b + word * kLine) + v * kStep);
  }

  // The assembly is volatile to keep its order: with every register taken, any other order spills.
  static HWY_INLINE void add_pair(Floats (&sums)[kWidth], const std::byte* a, const Line& first, const Line& second) {
    const Floats a2 = broadcast<float>(a + kWord);
    HONE_UNROLL for (int v = 0; v < kWidth; ++v) {
      Floats left, right;
      asm volatile("vaddps %3%{1to16%}, %6, %1\n vaddps %4, %5, %2\n vfmadd231ps %1, %2, %0"
                   : "+v"(sums[v].raw), "=&v"(left.raw), "=v"(right.raw)
                   : "m"(*words<float>(a)), "v"(a2.raw), "v"(first[v].raw), "v"(second[v].raw));
    }
  }

  static HWY_INLINE void add_single(Floats (&sums)[kWidth], const std::byte* a, const Line& line) {
    const Floats word = broadcast<float>(a);
    HONE_UNROLL for (int v = 0; v < kWidth; ++v) {
      asm volatile("vfmadd231ps %1, %2, %0" : "+v"(sums[v].raw) : "v"(word.raw), "v"(line[v].raw));
    }
  }

  // Adds one pair of words and one single word. Alternating the two keeps the adders evenly busy.
  static HWY_INLINE void add_three(Accumulators& sums, const std::byte* const (&rows)[kMr], int64_t at,
                                   const std::byte* b, int pair, int single) {
    Line first, second, third;
    HONE_UNROLL for (int v = 0; v < kWidth; ++v) {
      first[v] = column(b, pair, v);
      second[v] = column(b, pair + 1, v);
      third[v] = column(b, single, v);
    }
    HONE_UNROLL for (int r = 0; r < kMr; ++r) {
      add_pair(sums[r], rows[r] + at + pair * kWord, first, second);
      const int other = (r + kMr / 2) % kMr;
      add_single(sums[other], rows[other] + at + single * kWord, third);
    }
  }

  static void multiply(const MicrokernelDescription& shape, MicrokernelArgs& args, const TileRows& tile) {
    const int64_t depth = tile.segments->length, end = depth * kWord;
    const std::byte* rows[kMr];
    row_addresses(*tile.segments, tile.first, shape.a_row_stride, tile.a_offset, rows);
    float all_pairs = 0;  // NaN if some row must not be paired.
    HONE_UNROLL for (int r = 0; r < kMr; ++r) all_pairs += words<float>(rows[r])[depth];
    const int64_t paired_end = std::isnan(all_pairs) ? 0 : end - depth % kPairingPeriod * kWord;
    const std::byte* panel = tile.b;
    Prefetcher<kPairingPeriod> next_a(args.next_a), next_b(args.next_b);
    for (int64_t j = 0; j < args.columns; j += Plain::kNr, panel += args.b_panel_stride) {
      Plain::prefetch_output(args, tile, j);
      Accumulators sums;
      HONE_UNROLL for (int r = 0; r < kMr; ++r) {
        const Floats own = hn::Neg(broadcast<float>(rows[r] + end));
        HONE_UNROLL for (int v = 0; v < kWidth; ++v) {
          sums[r][v] = hn::IfThenElseZero(hn::FirstN(kFloats, paired_end > 0 ? kStep : 0),
                                          hn::Sub(own, column(panel, depth, v)));
        }
      }
      const std::byte* b = panel;
      int64_t at = 0;
      for (; at < paired_end; at += kPairingPeriod * kWord, b += kPairingPeriod * kLine) {
        asm("" : "+r"(at), "+r"(b));
        next_b.advance();
        add_three(sums, rows, at, b, 0, 4);
        next_a.advance();
        add_three(sums, rows, at, b, 2, 5);
      }
      _Pragma("GCC unroll 1") for (; at < end; at += kWord, b += kLine) Plain::add_word(sums, rows, at, b);
      HONE_UNROLL for (int r = 0; r < kMr; ++r) {
        const Floats scale = broadcast<float>(rows[r] + end + kWord);
        HONE_UNROLL for (int v = 0; v < kWidth; ++v) sums[r][v] = hn::Mul(sums[r][v], hn::Mul(scale, column(b, 1, v)));
      }
      Plain::finish(sums, args, tile, j);
    }
    next_a.save(args.next_a);
    next_b.save(args.next_b);
  }
};

const Pairing& paired_kernels() {
  return made_once([] {
    Pairing pairing{balance_panels, balance_rows, set_of<PairedProduct, Arithmetic::f32>(kStep)};
    pairing.microkernels.paired = true;
    return pairing;
  });
}

#else

const Pairing& paired_kernels() { fail(Status::internal_error, "this instruction set has no paired micro-kernels"); }

#endif

}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hone::impl::cpu {

const Pairing& pairing(Isa isa) { return HONE_FOR_ISA(isa, paired_kernels)(); }

}  // namespace hone::impl::cpu
#endif
