#include "backends/cpu/microkernels/transforms.h"

#include <utility>

#include "backends/cpu/microkernels/program.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/microkernels/transforms.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/microkernels/epilogue-inl.h"
#include "backends/cpu/microkernels/finite-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {

template <const Program& kProgram, int kStep, int kValues>
HWY_INLINE void take_step(Vec<float> (&values)[kValues]) {
  constexpr Program::Step kThis = kProgram.steps[kStep];
  const Vec<float> operand = values[kThis.operand], factor = hn::Set(Tag<float>(), float(kThis.factor));
  Vec<float>& result = values[kProgram.inputs + kStep];
  if constexpr (kThis.addend == Program::kNone) {
    result = hn::Mul(factor, operand);
  } else if constexpr (kThis.factor == 1) {
    result = hn::Add(values[kThis.addend], operand);
  } else if constexpr (kThis.factor == -1) {
    result = hn::Sub(values[kThis.addend], operand);
  } else {
    result = hn::MulAdd(factor, operand, values[kThis.addend]);
  }
}

template <const Program& kProgram, bool kPadded, int... kSteps>
HWY_INLINE void evaluate(const float* from, int64_t step, unsigned present, Vec<float> (&results)[kProgram.outputs][1],
                         std::integer_sequence<int, kSteps...> /*steps*/) {
  Vec<float> values[kProgram.inputs + kProgram.length];
  HONE_UNROLL for (int i = 0; i < kProgram.inputs; ++i, from += step) {
    asm("" : "+r"(from));  // One running pointer: one for each point would not fit in registers.
    values[i] = !kPadded || (present >> i & 1U) != 0 ? hn::LoadU(Tag<float>(), from) : hn::Zero(Tag<float>());
  }
  (take_step<kProgram, kSteps>(values), ...);
  HONE_UNROLL for (int i = 0; i < kProgram.outputs; ++i) results[i][0] = values[kProgram.results[i]];
}

template <const Program& kProgram, bool kPadded, class Put>
HWY_INLINE void for_each_vector(const Lines& lines, const Put& put) {
  const Lines::Loop outer = lines.outer, inner = lines.inner;
  const int64_t step = lines.from_step, length = lines.length;
  const unsigned present = (1U << lines.present.end) - (1U << lines.present.begin);
  const float* const start = lines.from;
  for (int64_t i = 0; i < outer.count; ++i) {
    const float* from = start + i * outer.from;
    for (int64_t j = 0, to = i * outer.to; j < inner.count; ++j, from += inner.from, to += inner.to) {
      for (int64_t k = 0; k < length; k += kLanes<float>) {
        Vec<float> results[kProgram.outputs][1];
        evaluate<kProgram, kPadded>(from + k, step, present, results,
                                    std::make_integer_sequence<int, kProgram.length>());
        put(results, to + k, k);
      }
    }
  }
}

template <const Program& kProgram, bool kMayBePadded>
bool apply(const Lines& lines) {
  const auto store = [ start = lines.to, step = lines.to_step ](auto& results, int64_t at, int64_t /*channel*/) HWY_ATTR
      __attribute__((always_inline)) {
    float* to = start + at;
    HONE_UNROLL for (const auto& result : results) {
      asm("" : "+r"(to));
      hn::StoreU(result[0], Tag<float>(), std::exchange(to, to + step));
    }
  };
  if (kMayBePadded && lines.present.size() < kProgram.inputs) {
    for_each_vector<kProgram, kMayBePadded>(lines, store);
  } else {
    for_each_vector<kProgram, false>(lines, store);
  }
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
    for_each_vector<kProgram, false>(lines, mark);
    if (!is_unmarked(marks)) return false;
  }
  for_each_vector<kProgram, false>(
      lines, [&](auto& results, int64_t at, int64_t channel) HWY_ATTR __attribute__((always_inline)) {
        mark(results, at, channel);
        finish_plain(output, results, lines.kept, lines.channel + channel,
                     [&](int r) HWY_ATTR { return lines.offset + at + r * lines.to_step; });
      });
  return is_unmarked(marks);
}

template <int kOutputs, int kTaps, int kStride = 1>
struct F {
  static constexpr Bilinear kMatrices = minimal_filtering(kOutputs, kTaps, kStride);
  static constexpr Program kInput{kMatrices.input}, kFilter{kMatrices.filter}, kOutput{kMatrices.output};
  static constexpr Program kOutputTransposed{kMatrices.output.transposed()},
      kFilterTransposed{kMatrices.filter.transposed()};

  static constexpr Transform::Part part(const Program& program, bool (*function)(const Lines&)) {
    return {function, program.inputs, program.outputs, program.length};
  }

  static constexpr Transform kTransform{
      kOutputs,
      kTaps,
      kStride,
      kInput.outputs,
      error_growth(kMatrices),
      error_growth(for_filter_gradient(kMatrices)),
      {part(kInput, apply<kInput, true>), part(kFilter, apply<kFilter, false>), part(kOutput, apply<kOutput, false>),
       part(kOutput, finish<kOutput>), part(kOutputTransposed, apply<kOutputTransposed, true>),
       part(kFilterTransposed, apply<kFilterTransposed, false>)}};
};

template <class... Each>
constexpr std::array<Transform, sizeof...(Each)> kTable{Each::kTransform...};

// F(1, r) saves nothing. It leaves an axis as it is, so that the others can be transformed without it.
std::span<const Transform> all_transforms() {
  return kTable<F<1, 1>, F<1, 2>, F<2, 2>, F<4, 2>, F<1, 3>, F<2, 3>, F<3, 3>, F<4, 3>, F<5, 3>, F<6, 3>, F<3, 4>,
                F<2, 5>, F<4, 5>, F<2, 7>, F<1, 3, 2>, F<2, 3, 2>, F<4, 3, 2>, F<3, 4, 2>, F<2, 5, 2>>;
}

}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hone::impl::cpu {

std::span<const Transform> transforms(Isa isa) { return HONE_FOR_ISA(isa, all_transforms)(); }

}  // namespace hone::impl::cpu
#endif
