// The balancing that paired.h describes.
#include <bit>
#include <cmath>

#include "backends/cpu/microkernels/paired.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/microkernels/balance.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/microkernels/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX3

using Floats = Vec<float>;
constexpr Tag<float> kFloats;
constexpr int64_t kStep = kLanes<float>;
constexpr int32_t kExponent = 0x7F800000, kOne = 127 << 23, kLeastNormal = 1 << 23;

// The three parts of the factors.
template <class T>
struct Factors {
  Factors(T* start, int64_t depth)
      : scales(start), firsts(start + round_up(depth, kStep)), pairable(firsts + (firsts - start)) {}
  T* scales;
  T* firsts;    // 1 for the first word of each pair, else 0.
  T* pairable;  // One number: 1 or 0.
};

HWY_INLINE Bits exponents(Floats v) { return hn::And(as_bits(v), bits(kExponent)); }
// Exact for a power of two; 0 for the largest, and the largest for 0.
HWY_INLINE Floats inverse(Bits power) { return as_floats(hn::Sub(bits(2 * kOne), power)); }
HWY_INLINE float total(Floats v) { return hn::GetLane(hn::SumOfLanes(kFloats, v)); }

class PanelBalancer {
 public:
  PanelBalancer(float* panels, int64_t depth, int64_t columns, int64_t nr, float* factors)
      : panels_(panels), depth_(depth), columns_(round_up(columns, kStep)), panel_(nr), factors_(factors, depth) {}

  void run() const {
    scale_rows();
    const bool pairable = scale_columns() && rows_are_large();
    *factors_.pairable = pairable ? 1 : 0;

    for_each_vector([&](float* column, int64_t pitch) HWY_ATTR {
      if (pairable) return divide(column, pitch);
      hn::StoreU(hn::Zero(kFloats), kFloats, column + depth_ * pitch);
      hn::StoreU(hn::Set(kFloats, 1), kFloats, column + (depth_ + 1) * pitch);
    });
    for (int64_t k = 0; k < depth_; ++k) {
      if (!pairable) factors_.scales[k] = 1;
      factors_.firsts[k] = k < depth_ - depth_ % kPairingPeriod && k % 2 == 0 && k % kPairingPeriod < 4 ? 1 : 0;
    }
  }

 private:
  // Calls visit(top, pitch) for each vector of columns.
  template <class Visit>
  HWY_INLINE void for_each_vector(const Visit& visit) const {
    for (int64_t j = 0; j < columns_; j += panel_) {
      const int64_t pitch = std::min(panel_, columns_ - j);
      for (int64_t v = 0; v < pitch; v += kStep) visit(panels_ + j * (depth_ + kBalanceWords) + v, pitch);
    }
  }

  // Until run() ends, `firsts` holds the inverses of the scales.
  float* inverses() const { return factors_.firsts; }

  void scale_rows() const {
    std::fill(factors_.scales, factors_.pairable, 0);
    int32_t largest = 0;
    for (int64_t k = 0; k < depth_; ++k) {
      // Each element that is not zero adds its exponent to the low 20 bits, and 1 to the others. A sample will do.
      constexpr int64_t kMostSampled = 1024;
      Bits tally = bits(0);
      int64_t seen = 0;
      for_each_vector([&](const float* column, int64_t pitch) HWY_ATTR {
        if ((seen += kStep) > kMostSampled && !hn::AllTrue(Tag<int32_t>(), hn::Eq(tally, bits(0)))) return;
        const Bits exponent = hn::ShiftRight<23>(exponents(hn::LoadU(kFloats, column + k * pitch)));
        tally = hn::Add(tally, hn::IfThenZeroElse(hn::Eq(exponent, bits(0)), hn::Add(exponent, bits(1 << 20))));
      });
      const int32_t sum = hn::GetLane(hn::SumOfLanes(Tag<int32_t>(), tally));
      const auto mean =
          int32_t(float(sum & 0xFFFFF) / float(std::max(1, sum >> 20)) + 0.5F);  // NOLINT(bugprone-incorrect-roundings)
      factors_.scales[k] = float(mean);
      largest = std::max(largest, mean);
    }
    // The largest scale is 1, so that A cannot overflow. Signs follow the golden ratio, which has no period.
    constexpr int32_t kWidestRange = 60;
    for (int64_t k = 0; k < depth_; ++k) {
      if (factors_.scales[k] == 0) continue;
      const uint32_t below = std::min(largest - int32_t(factors_.scales[k]), kWidestRange) << 23;
      const uint32_t one = kOne | (uint32_t(k * k) * 0x9E3779B9U & 0x80000000U);
      factors_.scales[k] = std::bit_cast<float>(one - below);
      inverses()[k] = std::bit_cast<float>(one + below);
    }
  }

  // Whether every column has a scale that can be inverted.
  bool scale_columns() const {
    bool moderate = true;
    for_each_vector([&](float* column, int64_t pitch) HWY_ATTR {
      Bits largest = bits(0), any = bits(0);
      for (int64_t k = 0; k < depth_; ++k) {
        const Floats v = hn::LoadU(kFloats, column + k * pitch);
        largest = hn::Max(largest, exponents(hn::Mul(v, hn::Set(kFloats, inverses()[k]))));
        any = hn::Or(any, as_bits(hn::Abs(v)));
      }
      const auto tiny = hn::And(hn::Lt(largest, bits(40 << 23)), hn::Ne(any, bits(0)));
      moderate = moderate && hn::AllFalse(Tag<int32_t>(), hn::Or(tiny, hn::Gt(largest, bits(220 << 23))));
      hn::StoreU(as_floats(largest), kFloats, column + (depth_ + 1) * pitch);
    });
    return moderate;
  }

  // A row of A may be zero except where it meets one row of B, and its sum still gets rounding errors from all rows
  // of B. So each row of B must be large, or else zero.
  bool rows_are_large() const {
    constexpr float kLeastMeanSquare = 1.0F / 1024;
    for (int64_t k = 0; k < depth_; ++k) {
      if (factors_.scales[k] == 0) continue;
      const float wanted = kLeastMeanSquare * float(columns_);
      Floats squares = hn::Zero(kFloats);
      // One large element is usually enough, so the loop mostly ends after the first panel.
      for (int64_t j = 0; j < columns_ && hn::AllTrue(kFloats, hn::Lt(squares, hn::Set(kFloats, wanted)));
           j += panel_) {
        const int64_t pitch = std::min(panel_, columns_ - j);
        const float* column = panels_ + j * (depth_ + kBalanceWords);
        for (int64_t v = 0; v < pitch; v += kStep) {
          const Floats element = balanced(column + v, pitch, k, column_inverse(column + v, pitch));
          squares = hn::MulAdd(element, element, squares);
        }
      }
      if (hn::AllTrue(kFloats, hn::Lt(squares, hn::Set(kFloats, wanted))) && total(squares) < wanted) return false;
    }
    return true;
  }

  HWY_INLINE Floats column_inverse(const float* column, int64_t pitch) const {
    return inverse(as_bits(hn::LoadU(kFloats, column + (depth_ + 1) * pitch)));
  }

  HWY_INLINE Floats balanced(const float* column, int64_t pitch, int64_t k, Floats by) const {
    return hn::Mul(hn::Mul(hn::LoadU(kFloats, column + k * pitch), hn::Set(kFloats, inverses()[k])), by);
  }

  void divide(float* column, int64_t pitch) const {
    const Floats by = column_inverse(column, pitch);
    const auto next = [&](int64_t k) HWY_ATTR {
      const Floats element = balanced(column, pitch, k, by);
      hn::StoreU(element, kFloats, column + k * pitch);
      return element;
    };
    Floats pairs = hn::Zero(kFloats);
    int64_t k = 0;
    for (; k + kPairingPeriod <= depth_; k += kPairingPeriod) {
      pairs = hn::Add(pairs, hn::MulAdd(next(k), next(k + 1), hn::Mul(next(k + 2), next(k + 3))));
      next(k + 4);
      next(k + 5);
    }
    for (; k < depth_; ++k) next(k);
    hn::StoreU(pairs, kFloats, column + depth_ * pitch);
  }

  float* const panels_;
  const int64_t depth_, columns_, panel_;
  const Factors<float> factors_;
};

void balance_panels(float* panels, int64_t depth, int64_t columns, int64_t nr, float* factors) {
  PanelBalancer(panels, depth, columns, nr, factors).run();
}

// Several rows are balanced together, so that their chains of dependent steps overlap.
template <int kRows>
void balance_some_rows(const SourceRows& source, int64_t first_row, int64_t depth, const float* start, float* to,
                       int64_t pitch) {
  const Factors factors(start, depth);
  int64_t covered = 0;
  for (const Segment& segment : source.segments) covered += segment.length;
  for (int r = 0; r < kRows && covered < depth; ++r) std::memset(to + r * pitch, 0, depth * sizeof(float));
  Bits largest[kRows];
  HONE_UNROLL for (Bits& each : largest) each = bits(0);
  for (const Segment& segment : source.segments) {
    const int64_t first = segment.first, length = segment.length;
    const float* rows[kRows];
    HONE_UNROLL for (int r = 0; r < kRows; ++r) rows[r] =
        reinterpret_cast<const float*>(segment.row(first_row + r, source.row_stride) + source.offset);
    const auto gather = [&](int64_t k, int64_t count) HWY_ATTR __attribute__((always_inline)) {
      const Floats scales = load_first(kFloats, factors.scales + first + k, count);
      HONE_UNROLL for (int r = 0; r < kRows; ++r) {
        const Floats v = hn::Mul(load_first(kFloats, rows[r] + k, count), scales);
        largest[r] = hn::Max(largest[r], exponents(v));
        store_first(v, kFloats, to + r * pitch + first + k, count);
      }
    };
    int64_t k = 0;
    for (; k + kStep <= length; k += kStep) gather(k, kStep);
    if (k < length) gather(k, length - k);
  }
  Floats by[kRows], pairs[kRows];
  float scales[kRows];
  unsigned unpaired = 0;
  HONE_UNROLL for (int r = 0; r < kRows; ++r) {
    const int32_t power = hn::GetLane(hn::MaxOfLanes(Tag<int32_t>(), largest[r]));
    const bool pairable = *factors.pairable != 0 && power < 2 * kOne;
    unpaired |= pairable ? 0 : 1U << r;
    // A row of zeros is multiplied back by 0, which leaves nothing of the columns' rounding errors.
    scales[r] = std::bit_cast<float>(pairable ? power : kOne);
    by[r] = inverse(bits(pairable ? std::max(power, kLeastNormal) : kOne));
    pairs[r] = hn::Zero(kFloats);
  }
  const auto divide = [&](int64_t k, int64_t count) HWY_ATTR __attribute__((always_inline)) {
    const auto firsts = hn::Ne(hn::LoadU(kFloats, factors.firsts + k), hn::Zero(kFloats));
    HONE_UNROLL for (int r = 0; r < kRows; ++r) {
      const Floats v = hn::Mul(load_first(kFloats, to + r * pitch + k, count), by[r]);
      hn::StoreU(v, kFloats, to + r * pitch + k);
      pairs[r] = hn::MulAdd(v, hn::IfThenElseZero(firsts, hn::Reverse2(kFloats, v)), pairs[r]);
    }
  };
  int64_t k = 0;
  for (; k + kStep <= depth; k += kStep) divide(k, kStep);
  if (k < depth) divide(k, depth - k);
  HONE_UNROLL for (int r = 0; r < kRows; ++r) {
    to[r * pitch + depth] = (unpaired >> r & 1U) != 0 ? NAN : total(pairs[r]);
    to[r * pitch + depth + 1] = scales[r];
  }
}

void balance_rows(const SourceRows& source, int64_t count, int64_t depth, const float* factors, float* to,
                  int64_t pitch) {
  static constexpr std::array kByRows{balance_some_rows<1>, balance_some_rows<2>, balance_some_rows<3>,
                                      balance_some_rows<4>, balance_some_rows<5>, balance_some_rows<6>,
                                      balance_some_rows<7>, balance_some_rows<8>};
  for (int64_t row = 0; row < count; row += std::ssize(kByRows))
    kByRows[std::min(count - row, std::ssize(kByRows)) - 1](source, row, depth, factors, to + row * pitch, pitch);
}

#endif

}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
