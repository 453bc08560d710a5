#include "backends/cpu/microkernels/transforms.h"

#include <type_traits>
#include <utility>

#include "backends/cpu/microkernels/transform_programs.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/microkernels/transforms.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/microkernels/epilogue-inl.h"
#include "backends/cpu/microkernels/finite-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {

// Integers wrap round.
template <class T, int kFactor>
HWY_INLINE Vec<T> times(Vec<T> operand) {
  if constexpr (kFactor > 0 && std::has_single_bit(unsigned(kFactor))) {
    return hn::ShiftLeft<std::countr_zero(unsigned(kFactor))>(operand);
  } else {
    return hn::Mul(operand, hn::Set(Tag<T>(), T{kFactor}));
  }
}

template <class T, const Program& kProgram, int kStep, int kValues>
HWY_INLINE void take_step(Vec<T> (&values)[kValues]) {
  constexpr Program::Step kThis = kProgram.steps[kStep];
  const Vec<T> operand = values[kThis.operand];
  Vec<T>& result = values[kProgram.inputs + kStep];
  if constexpr (kThis.addend != Program::kNone && kThis.factor == 1) {
    result = hn::Add(values[kThis.addend], operand);
  } else if constexpr (kThis.addend != Program::kNone && kThis.factor == -1) {
    result = hn::Sub(values[kThis.addend], operand);
  } else if constexpr (std::is_same_v<T, float>) {
    const Vec<T> factor = hn::Set(Tag<T>(), T(kThis.factor));
    if constexpr (kThis.addend == Program::kNone) {
      result = hn::Mul(factor, operand);
    } else {
      result = hn::MulAdd(factor, operand, values[kThis.addend]);
    }
  } else if constexpr (kThis.addend == Program::kNone) {
    result = times<T, int(kThis.factor)>(operand);
  } else if constexpr (kThis.factor > 0) {
    result = hn::Add(values[kThis.addend], times<T, int(kThis.factor)>(operand));
  } else {
    result = hn::Sub(values[kThis.addend], times<T, int(-kThis.factor)>(operand));
  }
}

template <class T, const Program& kProgram, bool kPadded, int... kSteps>
HWY_INLINE void evaluate(const T* from, int64_t step, unsigned present, Vec<T> (&results)[kProgram.outputs][1],
                         std::integer_sequence<int, kSteps...> /*steps*/) {
  Vec<T> values[kProgram.inputs + kProgram.length];
  HONE_UNROLL for (int i = 0; i < kProgram.inputs; ++i, from += step) {
    asm("" : "+r"(from));  // One running pointer: one for each point would not fit in registers.
    values[i] = !kPadded || (present >> i & 1U) != 0 ? hn::LoadU(Tag<T>(), from) : hn::Zero(Tag<T>());
  }
  (take_step<T, kProgram, kSteps>(values), ...);
  HONE_UNROLL for (int i = 0; i < kProgram.outputs; ++i) results[i][0] = values[kProgram.results[i]];
}

template <class T>
constexpr int64_t kInAWord = std::is_same_v<T, int16_t> ? 2 : 1;

// `put` gets its offsets in elements.
template <class T, const Program& kProgram, bool kPadded, class Put>
HWY_INLINE void for_each_vector(const Lines& lines, const Put& put) {
  const Lines::Loop outer = lines.outer, inner = lines.inner;
  const int64_t step = lines.from_step * kInAWord<T>, length = lines.length * kInAWord<T>;
  const unsigned present = (1U << lines.present.end) - (1U << lines.present.begin);
  const float* const start = lines.from;
  for (int64_t i = 0; i < outer.count; ++i) {
    const float* from = start + i * outer.from;
    for (int64_t j = 0, to = i * outer.to; j < inner.count; ++j, from += inner.from, to += inner.to) {
      for (int64_t k = 0; k < length; k += kLanes<T>) {
        Vec<T> results[kProgram.outputs][1];
        evaluate<T, kProgram, kPadded>(reinterpret_cast<const T*>(from) + k, step, present, results,
                                       std::make_integer_sequence<int, kProgram.length>());
        put(results, to * kInAWord<T> + k, k);
      }
    }
  }
}

template <class T, const Program& kProgram, bool kPadded, class Change>
HWY_INLINE void store_each_vector(const Lines& lines, const Change& change) {
  T* const start = reinterpret_cast<T*>(lines.to);
  const int64_t step = lines.to_step * kInAWord<T>;
  for_each_vector<T, kProgram, kPadded>(
      lines, [&](auto& results, int64_t at, int64_t /*channel*/) HWY_ATTR __attribute__((always_inline)) {
        T* to = start + at;
        HONE_UNROLL for (const auto& result : results) {
          asm("" : "+r"(to));
          hn::StoreU(change(result[0]), Tag<T>(), std::exchange(to, to + step));
        }
      });
}

template <class T, const Program& kProgram, bool kMayBePadded>
bool apply(const Lines& lines) {
  const auto unchanged = [](Vec<T> result) HWY_ATTR { return result; };
  if (kMayBePadded && lines.present.size() < kProgram.inputs) {
    store_each_vector<T, kProgram, kMayBePadded>(lines, unchanged);
  } else {
    store_each_vector<T, kProgram, false>(lines, unchanged);
  }
  return true;
}

template <const Program& kProgram>
bool apply_and_divide(const Lines& lines) {
  if (lines.division == nullptr) return apply<int32_t, kProgram, false>(lines);
  const Bits inverse = bits(int32_t(lines.division->inverse));
  const int shift = lines.division->shift;
  store_each_vector<int32_t, kProgram, false>(
      lines, [&](Bits result) HWY_ATTR { return hn::ShiftRightSame(hn::Mul(result, inverse), shift); });
  return true;
}

template <const Program& kProgram>
bool finish(const Lines& given) {
  const Lines lines = given;
  const Output output = *lines.output;
  Vec<float> marks = hn::Zero(Tag<float>());
  // A line's results are finite if their sum is. If only the sum overflows, a little time is lost.
  const auto mark = [&](auto& results, int64_t /*at*/, int64_t /*channel*/) HWY_ATTR __attribute__((always_inline)) {
    Vec<float> sum = results[0][0];
    HONE_UNROLL for (int i = 1; i < kProgram.outputs; ++i) sum = hn::Add(sum, results[i][0]);
    marks = mark_unless_finite(marks, sum);
  };
  if (output.c == output.d) {  // In place, a store destroys C, which a recomputation would need.
    for_each_vector<float, kProgram, false>(lines, mark);
    if (!is_unmarked(marks)) return false;
  }
  for_each_vector<float, kProgram, false>(
      lines, [&](auto& results, int64_t at, int64_t channel) HWY_ATTR __attribute__((always_inline)) {
        mark(results, at, channel);
        finish_plain(output, results, lines.kept, lines.channel + channel,
                     [&](int r) HWY_ATTR { return lines.offset + at + r * lines.to_step; });
      });
  return is_unmarked(marks);
}

// With a fixed number of `rows`, their factors stay in registers.
template <const Program& kProgram, class Rows, int... kSteps>
HWY_INLINE void transform_rows(const PointLine line, const Rows rows, std::integer_sequence<int, kSteps...> /*steps*/) {
  const Tag<float> d;
  const size_t count = rows.size();
  for (int64_t k = 0; k < line.length; k += kLanes<float>) {
    Vec<float> values[kProgram.inputs + kProgram.length];
    const auto add_row = [&](const TapRow& row, bool is_first) HWY_ATTR __attribute__((always_inline)) {
      const float* from = line.taps + row.first * line.length + k;
      asm("" : "+r"(from));
      const Vec<float> factor = hn::Set(d, row.factor);
      HONE_UNROLL for (int i = 0; i < kProgram.inputs; ++i) {
        const Vec<float> tap = hn::LoadU(d, from + i * line.length);
        values[i] = is_first ? hn::Mul(factor, tap) : hn::MulAdd(factor, tap, values[i]);
      }
    };
    add_row(rows[0], true);
    _Pragma("GCC unroll 2") for (size_t row = 1; row < count; ++row) add_row(rows[row], false);
    (take_step<float, kProgram, kSteps>(values), ...);
    float* to = line.to + k;
    HONE_UNROLL for (int i = 0; i < kProgram.outputs; ++i) {
      asm("" : "+r"(to));
      hn::StoreU(values[kProgram.results[i]], d, std::exchange(to, to + line.to_step));
    }
  }
}

// A filter with three taps on each of two axes, which is by far the most common, has one row or three.
template <const Program& kProgram>
void filter_line(const PointLine& line) {
  constexpr auto kSteps = std::make_integer_sequence<int, kProgram.length>();
  const std::span<const TapRow> rows = line.rows;
  if constexpr (kProgram.inputs == 3) {
    if (rows.size() == 1) return transform_rows<kProgram>(line, std::array{rows[0]}, kSteps);
    if (rows.size() == 3) return transform_rows<kProgram>(line, std::array{rows[0], rows[1], rows[2]}, kSteps);
  }
  transform_rows<kProgram>(line, rows, kSteps);
}

constexpr Transform::Part part(const Program& program, bool (*function)(const Lines&)) {
  return {function, program.inputs, program.outputs, program.length};
}

template <int kOutputs, int kTaps, int kStride = 1>
struct F {
  using P = RealPrograms<kOutputs, kTaps, kStride>;
  static constexpr Transform kTransform{
      kOutputs,
      kTaps,
      kStride,
      P::kInput.outputs,
      P::kMatrices,
      1,
      P::kErrorGrowth,
      P::kGradientErrorGrowth,
      {part(P::kInput, apply<float, P::kInput, true>), part(P::kFilter, apply<float, P::kFilter, false>),
       part(P::kOutput, apply<float, P::kOutput, false>), part(P::kOutput, finish<P::kOutput>),
       part(P::kOutputTransposed, apply<float, P::kOutputTransposed, true>),
       part(P::kFilterTransposed, apply<float, P::kFilterTransposed, false>)},
      filter_line<P::kFilter>};
};

template <int kOutputs, int kTaps>
struct WholeF {
  using P = WholePrograms<kOutputs, kTaps>;
  static constexpr Transform kTransform{
      kOutputs,
      kTaps,
      1,
      P::kInput.outputs,
      P::kMatrices,
      P::kMultiple,
      0,
      0,
      {part(P::kInput, apply<int16_t, P::kInput, true>), part(P::kFilter, apply<int16_t, P::kFilter, false>),
       part(P::kOutput, apply_and_divide<P::kOutput>)}};
};

template <class... Each>
constexpr std::array<Transform, sizeof...(Each)> kTable{Each::kTransform...};

// F(1, r) saves nothing. It leaves an axis as it is, so that the others can be transformed without it.
std::span<const Transform> all_transforms(Arithmetic arithmetic) {
  if (arithmetic == Arithmetic::s16_pairs)
    return kTable<WholeF<1, 1>, WholeF<1, 3>, WholeF<2, 3>, WholeF<3, 3>, WholeF<4, 3>>;
  return kTable<F<1, 1>, F<1, 2>, F<2, 2>, F<4, 2>, F<1, 3>, F<2, 3>, F<3, 3>, F<4, 3>, F<5, 3>, F<6, 3>, F<3, 4>,
                F<2, 5>, F<4, 5>, F<2, 7>, F<1, 3, 2>, F<2, 3, 2>, F<4, 3, 2>, F<3, 4, 2>, F<2, 5, 2>>;
}

}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hone::impl::cpu {

std::span<const Transform> transforms(Isa isa, Arithmetic arithmetic) {
  return HONE_FOR_ISA(isa, all_transforms)(arithmetic);
}

}  // namespace hone::impl::cpu
#endif
