#include "backends/cpu/microkernels/blocks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/microkernels/folds.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/microkernels/functions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {
namespace {

constexpr bool has_centre(Fold fold) { return fold == Fold::deviations || fold == Fold::squares; }

template <class T, Fold kFold>
HWY_INLINE Vec<T> fold_identity() {
  return hn::Set(Tag<T>(), T(kFold == Fold::max       ? -HUGE_VAL
                             : kFold == Fold::min     ? HUGE_VAL
                             : kFold == Fold::product ? 1
                                                      : 0));
}

template <class T, Fold kFold>
HWY_INLINE Vec<T> merged(Vec<T> p, Vec<T> q) {
  if constexpr (kFold == Fold::max) return max_or_nan<T>(p, q);
  if constexpr (kFold == Fold::min) return min_or_nan<T>(p, q);
  return kFold == Fold::product ? hn::Mul(p, q) : hn::Add(p, q);
}

template <class T, Fold kFold>
HWY_INLINE Vec<T> folded(Vec<T> so_far, Vec<T> x, Vec<T> centre) {
  if constexpr (kFold == Fold::squares) return hn::MulAdd(hn::Sub(x, centre), hn::Sub(x, centre), so_far);
  return merged<T, kFold>(so_far, kFold == Fold::deviations ? hn::Sub(x, centre) : x);
}

template <class T, Fold kFold>
HWY_INLINE T merged_lanes(Vec<T> v) {
  const Tag<T> d;
  if constexpr (kFold == Fold::sum || has_centre(kFold)) return hn::GetLane(hn::SumOfLanes(d, v));
  if constexpr (kFold == Fold::max || kFold == Fold::min) {
    if (!hn::AllFalse(d, hn::IsNaN(v))) return T(NAN);
    return hn::GetLane(kFold == Fold::max ? hn::MaxOfLanes(d, v) : hn::MinOfLanes(d, v));
  }
  T lanes[kLanes<T>], product = 1;
  hn::StoreU(v, d, lanes);
  for (const T lane : lanes) product *= lane;
  return product;
}

template <class T, Fold kFold>
void fold_along(const BlockCall& call) {
  const Tag<T> d;
  constexpr int64_t kStep = kLanes<T>;
  const int64_t columns = call.columns, rest = columns % kStep;
  const auto in_rest = hn::FirstN(d, rest);
  for (int64_t r = 0; r < call.rows; ++r) {
    const auto* row = reinterpret_cast<const T*>(call.operands[0].data + r * call.operands[0].pitch);
    const Vec<T> centre = hn::Set(d, has_centre(kFold) ? reinterpret_cast<const T*>(call.operands[1].data)[r] : 0);
    Vec<T> totals[4];
    HONE_UNROLL for (Vec<T>& total : totals) total = fold_identity<T, kFold>();
    int64_t j = 0;
    for (; j + 4 * kStep <= columns; j += 4 * kStep) {
      HONE_UNROLL for (int v = 0; v < 4; ++v) {
        totals[v] = folded<T, kFold>(totals[v], hn::LoadU(d, row + j + v * kStep), centre);
      }
    }
    for (; j + kStep <= columns; j += kStep) totals[0] = folded<T, kFold>(totals[0], hn::LoadU(d, row + j), centre);
    if (rest != 0) {
      totals[1] = hn::IfThenElse(in_rest, folded<T, kFold>(totals[1], load_first(d, row + j, rest), centre), totals[1]);
    }
    reinterpret_cast<T*>(call.to)[r] = merged_lanes<T, kFold>(
        merged<T, kFold>(merged<T, kFold>(totals[0], totals[1]), merged<T, kFold>(totals[2], totals[3])));
  }
}

// A few rows at a time are read from end to end, which the processor's prefetchers follow.
template <class T, Fold kFold>
void fold_across(const BlockCall& call) {
  const Tag<T> d;
  constexpr int64_t kStreams = FoldKernels::kRowsAtOnce;
  const int64_t pitch = call.operands[0].pitch;
  const auto* centres = reinterpret_cast<const T*>(call.operands[1].data);
  T* const results = reinterpret_cast<T*>(call.to);
  for (int64_t first = 0; first < call.rows; first += kStreams) {
    const int64_t rows = std::min(kStreams, call.rows - first);
    const std::byte* const top = call.operands[0].data + first * pitch;
    const auto compute = [&](int64_t j, int64_t count) HONE_INLINE_LAMBDA {
      const Vec<T> centre = has_centre(kFold) ? load_first(d, centres + j, count) : hn::Zero(d);
      const auto with_row = [&](Vec<T> total, int64_t r) HONE_INLINE_LAMBDA {
        return folded<T, kFold>(total, load_first(d, reinterpret_cast<const T*>(top + r * pitch) + j, count), centre);
      };
      Vec<T> total = fold_identity<T, kFold>();
      if (kWorthUnrolling<T> && rows == kStreams && count == kLanes<T>) {
        HONE_UNROLL for (int64_t r = 0; r < kStreams; ++r) total = with_row(total, r);
      } else {
        for (int64_t r = 0; r < rows; ++r) total = with_row(total, r);
      }
      return first == 0 ? total : merged<T, kFold>(load_first(d, results + j, count), total);
    };
    cover_with_vectors<T>(call.columns, compute, [&](Vec<T> total, int64_t j, int64_t count) HONE_INLINE_LAMBDA {
      store_first(total, d, results + j, count);
    });
  }
}

template <class T>
void accumulate(std::byte* sums, std::byte* errors, const std::byte* terms, int64_t size) {
  const Tag<T> d;
  for (int64_t j = 0; j < size; j += kLanes<T>) {
    const int64_t count = std::min(kLanes<T>, size - j);
    T *sum_at = reinterpret_cast<T*>(sums) + j, *error_at = reinterpret_cast<T*>(errors) + j;
    Vec<T> sum = load_first(d, sum_at, count), error = load_first(d, error_at, count);
    add_compensated<T>(sum, error, load_first(d, reinterpret_cast<const T*>(terms) + j, count));
    store_first(sum, d, sum_at, count);
    store_first(error, d, error_at, count);
  }
}

template <class T>
void exp_below(const BlockCall& call) {
  map_block<T, 2, Unroll::quads, 0b10>(call, [](Vec<T> x, Vec<T> y) HONE_INLINE_LAMBDA {
    if constexpr (sizeof(T) == 4) {
      return float_vocabulary::exp_of_negative(hn::Sub(x, y)).v;
    } else {
      return each_lane<double>(::exp, hn::Sub(x, y));
    }
  });
}

template <class T>
void affine(const BlockCall& call) {
  const Vec<T> low = hn::Set(Tag<T>(), T(call.a)), high = hn::Set(Tag<T>(), T(call.b));
  map_block<T, 4, Unroll::quads, 0b1110>(
      call, [&](Vec<T> x, Vec<T> centre, Vec<T> factor, Vec<T> bias)
                HONE_INLINE_LAMBDA { return clamp(hn::MulAdd(hn::Sub(x, centre), factor, bias), low, high); });
}

template <class T>
void scaled_affine(const BlockCall& call) {
  map_block<T, 5, Unroll::quads, 0b110>(
      call, [](Vec<T> x, Vec<T> centre, Vec<T> factor, Vec<T> bias, Vec<T> scale)
                HONE_INLINE_LAMBDA { return hn::MulAdd(hn::Mul(hn::Sub(x, centre), factor), scale, bias); });
}

template <class T>
constexpr FoldKernels kFoldKernels{
    {fold_along<T, Fold::sum>, fold_along<T, Fold::max>, fold_along<T, Fold::min>, fold_along<T, Fold::product>,
     fold_along<T, Fold::deviations>, fold_along<T, Fold::squares>},
    {fold_across<T, Fold::sum>, fold_across<T, Fold::max>, fold_across<T, Fold::min>, fold_across<T, Fold::product>,
     fold_across<T, Fold::deviations>, fold_across<T, Fold::squares>},
    accumulate<T>,
    exp_below<T>,
    affine<T>,
    scaled_affine<T>};

const FoldKernels& fold_kernels_for(Type type) {
  return type == Type::f64 ? kFoldKernels<double> : kFoldKernels<float>;
}

}  // namespace
}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hone::impl::cpu {

const FoldKernels& fold_kernels(Isa isa, Type type) { return HONE_FOR_ISA(isa, fold_kernels_for)(type); }

}  // namespace hone::impl::cpu
#endif
