#include "backends/cpu/microkernels/grouped.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ops/matmul/groups.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/microkernels/grouped.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/microkernels/multiply_add-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE::grouped {

constexpr int64_t kWidth = kPanelVectors * kLanes<float>, kWordsBytes = 4 * kWidth;
constexpr bool kIsWideX86 = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;

HWY_INLINE Bits words_at(const std::byte* codes, int vector) {
  return hn::LoadU(Tag<int32_t>(), reinterpret_cast<const int32_t*>(codes) + vector * kLanes<float>);
}

// A single row waits for memory, and the hardware alone asks for too few lines at a time.
HWY_INLINE void prefetch_codes(const std::byte* codes) {
  constexpr int64_t kDistance = 3072;
  HONE_UNROLL for (int64_t line = 0; line < kWordsBytes; line += kCacheLine)
      __builtin_prefetch(codes + kDistance + line);
}

HWY_INLINE void prefetch_ahead(const GroupedTile& t, const std::byte*& ahead) {
  for (int64_t line = 0; line < t.bytes_ahead; line += kCacheLine) __builtin_prefetch(ahead + line, 0, 2);
  ahead += t.bytes_ahead;
}

template <int kRows>
HWY_INLINE void store_sums(const GroupedTile& t, const Vec<float> (&sums)[kRows][kPanelVectors]) {
  HONE_UNROLL for (int r = 0; r < kRows; ++r) {
    HONE_UNROLL for (int v = 0; v < kPanelVectors; ++v)
        hn::StoreU(sums[r][v], Tag<float>(), t.sums + r * t.pitch + v * kLanes<float>);
  }
}

// Code number `term` of each word, less the zero point. `table` holds that for each code of 4 bits.
template <int kBits>
HWY_INLINE Vec<float> decoded(Bits words, int term, Bits zero, [[maybe_unused]] Vec<float> table) {
  const Bits shifted = term == 0 ? words : hn::ShiftRightSame(words, term % 4 * 8 + term / 4 * 4);
#if HWY_TARGET == HWY_AVX3
  if constexpr (kBits == 4) return Vec<float>{_mm512_permutexvar_ps(shifted.raw, table.raw)};  // It takes four bits.
#endif
  return hn::ConvertTo(Tag<float>(), hn::Sub(hn::And(shifted, bits((1 << kBits) - 1)), zero));
}

// Each weight gets its scale and its offset before it is multiplied, so infinities behave as in the textbook sum.
template <int kBits, int kRows>
HWY_NOINLINE void exact_tile(const GroupedTile& given) {
  constexpr int kTerms = 32 / kBits, kChains = kRows <= 2 ? 4 / kRows : 1;  // Enough sums to hide their latency.
  const GroupedTile t = given;
  const Tag<float> d;
  const Bits zero = bits(t.zero);
  const Vec<float> table = hn::Iota(d, float(-t.zero));
  Vec<float> sums[kChains][kRows][kPanelVectors];
  HONE_UNROLL for (int i = 0; i < kChains * kRows * kPanelVectors; ++i)
      sums[i / kPanelVectors / kRows][i / kPanelVectors % kRows][i % kPanelVectors] = hn::Zero(d);
  const auto* a = static_cast<const FloatBlock*>(t.a);
  const std::byte *codes = t.codes, *ahead = t.ahead;
  alignas(kCacheLine) static constexpr float kNoOffsets[kWidth] = {};
  const float *scales = t.scales, *offsets = t.offsets != nullptr ? t.offsets : kNoOffsets;
  for (int64_t block = 0, left = t.blocks_of_a_group; block < t.blocks; ++block, a += kRows) {
    prefetch_ahead(t, ahead);
    _Pragma("GCC unroll 1") for (int first = 0; first < 16; first += kTerms, codes += kWordsBytes) {
      prefetch_codes(codes);
      HONE_UNROLL for (int term = 0; term < kTerms; ++term) {
        Vec<float> weights[kPanelVectors];
        HONE_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
          weights[v] = hn::MulAdd(decoded<kBits>(words_at(codes, v), term, zero, table),
                                  hn::LoadU(d, scales + v * kLanes<float>), hn::LoadU(d, offsets + v * kLanes<float>));
        }
        HONE_UNROLL for (int r = 0; r < kRows; ++r) {
          const Vec<float> value = hn::Set(d, a[r].values[first + term]);
          HONE_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
            Vec<float>& sum = sums[term % kChains][r][v];
            sum = multiply_add<Arithmetic::f32>(value, weights[v], sum);
          }
        }
      }
    }
    if (--left > 0) continue;
    left = t.blocks_of_a_group;
    scales += kWidth, offsets += t.offsets != nullptr ? kWidth : 0;
  }
  HONE_UNROLL for (int i = kRows * kPanelVectors; i < kChains * kRows * kPanelVectors; ++i) {
    Vec<float>& sum = sums[0][i / kPanelVectors % kRows][i % kPanelVectors];
    sum = hn::Add(sum, sums[i / kPanelVectors / kRows][i / kPanelVectors % kRows][i % kPanelVectors]);
  }
  store_sums<kRows>(t, sums[0]);
}

// With few rows, it is quicker to scale each group's sum than each weight. Such a sum can overflow where the textbook's
// does not, so a result that is not finite is computed again.
template <int kBits, int kRows>
HWY_NOINLINE void few_rows_tile(const GroupedTile& given) {
  if (given.offsets != nullptr) return exact_tile<kBits, kRows>(given);
  constexpr int kTerms = 32 / kBits, kChains = 4 / kRows, kSums = kRows * kPanelVectors;
  const GroupedTile t = given;
  const Tag<float> d;
  const Bits zero = bits(t.zero);
  const Vec<float> table = hn::Iota(d, float(-t.zero));
  Vec<float> sums[kRows][kPanelVectors];
  HONE_UNROLL for (int i = 0; i < kSums; ++i) sums[i / kPanelVectors][i % kPanelVectors] = hn::Zero(d);
  const auto* a = static_cast<const FloatBlock*>(t.a);
  const std::byte *codes = t.codes, *ahead = t.ahead;
  const float* scales = t.scales;
  for (int64_t block = 0; block < t.blocks; scales += kWidth) {
    Vec<float> parts[kChains][kSums];
    HONE_UNROLL for (int i = 0; i < kChains * kSums; ++i) parts[i / kSums][i % kSums] = hn::Zero(d);
    for (const int64_t end = std::min(block + t.blocks_of_a_group, t.blocks); block < end; ++block, a += kRows) {
      prefetch_ahead(t, ahead);
      HONE_UNROLL for (int term = 0; term < 16; ++term) {
        const std::byte* own = codes + term / kTerms * kWordsBytes;
        if (term % kTerms == 0) prefetch_codes(own);
        HONE_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
          const Vec<float> code = decoded<kBits>(words_at(own, v), term % kTerms, zero, table);
          HONE_UNROLL for (int r = 0; r < kRows; ++r) {
            Vec<float>& part = parts[term % kChains][r * kPanelVectors + v];
            part = multiply_add<Arithmetic::f32>(hn::Set(d, a[r].values[term]), code, part);
          }
        }
      }
      codes += 16 / kTerms * kWordsBytes;
    }
    HONE_UNROLL for (int i = 0; i < kSums; ++i) {
      HONE_UNROLL for (int chain = 1; chain < kChains; ++chain) parts[0][i] = hn::Add(parts[0][i], parts[chain][i]);
      Vec<float>& sum = sums[i / kPanelVectors][i % kPanelVectors];
      sum = hn::MulAdd(parts[0][i], hn::LoadU(d, scales + i % kPanelVectors * kLanes<float>), sum);
    }
  }
  HONE_UNROLL for (int i = 0; i < kSums; ++i) {
    if (!hn::AllTrue(d, hn::IsFinite(sums[i / kPanelVectors][i % kPanelVectors])))
      return exact_tile<kBits, kRows>(given);
  }
  store_sums<kRows>(t, sums);
}

// Adds four products of unsigned codes of B and signed ones of A to each lane. Without an instruction for that, a lane
// is two sums of 16 bits. With codes of 4 bits, a whole block adds at most 16 * 15 * 127 to each, so none saturates.
template <bool kByteDots>
HWY_INLINE Bits add_products(Bits of_b, Bits of_a, Bits sum) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  if constexpr (!kByteDots) {
    Bits pairs = of_b;
    asm("vpmaddubsw %2, %1, %0" : "=x"(pairs.raw) : "x"(of_b.raw), "x"(of_a.raw));
    return hn::BitCast(Tag<int32_t>(), hn::Add(hn::BitCast(Tag<int16_t>(), pairs), hn::BitCast(Tag<int16_t>(), sum)));
  }
#endif
  return multiply_add<Arithmetic::byte_quads>(of_b, of_a, sum);
}

template <int kBits, bool kByteDots, int kRows>
HWY_NOINLINE void int8_tile(const GroupedTile& given) {
  const GroupedTile t = given;
  const Tag<float> d;
  const Bits low_halves = bits(0x0F0F0F0F);
  Vec<float> sums[kRows][kPanelVectors];
  HONE_UNROLL for (int i = 0; i < kRows * kPanelVectors; ++i) sums[i / kPanelVectors][i % kPanelVectors] = hn::Zero(d);
  const auto* a = static_cast<const Int8Block*>(t.a);
  const std::byte *codes = t.codes, *ahead = t.ahead;
  for (int64_t block = 0, left = t.blocks_of_a_group, group = 0; block < t.blocks; ++block, a += kRows) {
    prefetch_ahead(t, ahead);
    Bits whole[kRows][kPanelVectors];
    HONE_UNROLL for (int i = 0; i < kRows * kPanelVectors; ++i) whole[i / kPanelVectors][i % kPanelVectors] =
        bits(kByteDots ? a[i / kPanelVectors].of_zero_point : 0);
    const auto add_16_terms = [&](int first) HWY_ATTR {
      HONE_UNROLL for (int quad = 0; quad < 4; ++quad) {
        const std::byte* own = codes + quad * kBits / 8 * kWordsBytes;
        if (kBits == 8 || quad % 2 == 0) prefetch_codes(own);
        Bits of_b[kPanelVectors];
        HONE_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
          const Bits words = words_at(own, v);
          of_b[v] = kBits == 8 ? words : hn::And(quad % 2 == 0 ? words : hn::ShiftRight<4>(words), low_halves);
        }
        HONE_UNROLL for (int r = 0; r < kRows; ++r) {
          int32_t four = 0;
          std::memcpy(&four, &a[r].codes[first + 4 * quad], sizeof four);
          const Bits of_a = bits(four);
          HONE_UNROLL for (int v = 0; v < kPanelVectors; ++v) whole[r][v] =
              add_products<kByteDots>(of_b[v], of_a, whole[r][v]);
        }
      }
      codes += kBits / 2 * kWordsBytes;
    };
    add_16_terms(0);
    if (HWY_LIKELY(t.block_terms == 32)) add_16_terms(16);
    HONE_UNROLL for (int r = 0; r < kRows; ++r) {
      const Vec<float> step = hn::Set(d, a[r].step);
      HONE_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
        const Bits total =
            kByteDots ? whole[r][v]
                      : multiply_add<Arithmetic::s16_pairs>(whole[r][v], bits(0x10001), bits(a[r].of_zero_point));
        sums[r][v] = multiply_add<Arithmetic::f32>(
            hn::Mul(hn::ConvertTo(d, total), hn::LoadU(d, t.scales + group + v * kLanes<float>)), step, sums[r][v]);
      }
    }
    if (t.offsets != nullptr) {
      HONE_UNROLL for (int i = 0; i < kRows * kPanelVectors; ++i) {
        const int r = i / kPanelVectors, v = i % kPanelVectors;
        sums[r][v] = multiply_add<Arithmetic::f32>(hn::Set(d, a[r].sum),
                                                   hn::LoadU(d, t.offsets + group + v * kLanes<float>), sums[r][v]);
      }
    }
    if (--left == 0) left = t.blocks_of_a_group, group += kWidth;
  }
  store_sums<kRows>(t, sums);
}

void round_row(const float* row, int64_t blocks, int64_t terms, int32_t zero, Int8Block* to, int64_t pitch) {
  const Tag<float> d;
  const Tag<int32_t> di;
  for (; blocks > 0; --blocks, row += terms, to += pitch) {
    // As integers, the magnitudes keep their order, and NaN comes last.
    Bits magnitudes = bits(0), total = bits(0);
    for (int64_t i = 0; i < terms; i += kLanes<float>)
      magnitudes = hn::Max(magnitudes, as_bits(hn::Abs(hn::LoadU(d, row + i))));
    const float largest = hn::GetLane(as_floats(hn::MaxOfLanes(di, magnitudes)));
    if (HWY_UNLIKELY(!(largest >= kLeastInBlock && largest < HUGE_VALF))) {
      const float value = largest < kLeastInBlock ? 0 : NAN;
      *to = {{}, value, 0, value};
      continue;
    }
    const Vec<float> inverse = hn::Set(d, kLargestCode / largest);
    for (int64_t i = 0; i < terms; i += kLanes<float>) {
      const Bits codes = hn::NearestInt(hn::Mul(hn::LoadU(d, row + i), inverse));
      const hn::Rebind<int8_t, Tag<float>> bytes;
      hn::StoreU(hn::DemoteTo(bytes, codes), bytes, &to->codes[i]);
      total = hn::Add(total, codes);
    }
    const int32_t sum = hn::GetLane(hn::SumOfLanes(di, total));
    to->step = largest / kLargestCode;
    to->of_zero_point = -zero * sum;
    to->sum = to->step * float(sum);
  }
}

template <int... kLess>
constexpr GroupedKernels::Table exact_table(std::integer_sequence<int, kLess...> /*rows*/) {
  GroupedKernels::Table table{{{exact_tile<4, kLess + 1>...}, {exact_tile<8, kLess + 1>...}}};
  table[0][0] = few_rows_tile<4, 1>, table[1][0] = few_rows_tile<8, 1>;
  if constexpr (kRegisters == 32) table[0][1] = few_rows_tile<4, 2>, table[1][1] = few_rows_tile<8, 2>;
  return table;
}

// NEON's instruction takes signed codes, and 16 bits are too few for those of 8.
template <bool kByteDots, int... kLess>
constexpr GroupedKernels::Table int8_table(std::integer_sequence<int, kLess...> /*rows*/) {
  GroupedKernels::Table table{};
  if constexpr (kByteDots ? HWY_TARGET != HWY_AVX2 : kIsWideX86) table[0] = {int8_tile<4, kByteDots, kLess + 1>...};
  if constexpr (kByteDots && HWY_TARGET != HWY_AVX2 && HWY_TARGET != HWY_NEON)
    table[1] = {int8_tile<8, true, kLess + 1>...};
  return table;
}

const GroupedKernels& all_kernels() {
  constexpr auto kInt8Rows = std::make_integer_sequence < int, kRegisters == 32 ? 6 : kIsWideX86 ? 3 : 2 > ();
  static constexpr GroupedKernels kKernels{
      kLanes<float>, exact_table(std::make_integer_sequence < int, kRegisters == 32 ? 12 : 5 > ()),
      int8_table<true>(kInt8Rows), int8_table<false>(kInt8Rows), round_row};
  return kKernels;
}

}  // namespace hone::impl::cpu::HWY_NAMESPACE::grouped

namespace hone::impl::cpu::HWY_NAMESPACE {
const GroupedKernels& all_grouped_kernels() { return grouped::all_kernels(); }
}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hone::impl::cpu {

const GroupedKernels& grouped_kernels(Isa isa) { return HONE_FOR_ISA(isa, all_grouped_kernels)(); }

}  // namespace hone::impl::cpu
#endif
