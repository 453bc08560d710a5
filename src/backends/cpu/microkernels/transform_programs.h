// The matrices of each minimal filtering, and the programs that apply them. They are derived at compile time, which is
// slow, so all instruction sets share these.
#pragma once

#include "backends/cpu/microkernels/program.h"

namespace hone::impl::cpu {

template <int kOutputs, int kTaps, int kStride>
struct RealPrograms {
  static constexpr Bilinear kMatrices = minimal_filtering(kOutputs, kTaps, kStride);
  static constexpr Program kInput{kMatrices.input}, kFilter{kMatrices.filter}, kOutput{kMatrices.output};
  static constexpr Program kOutputTransposed{kMatrices.output.transposed()},
      kFilterTransposed{kMatrices.filter.transposed()};
  static constexpr double kErrorGrowth = error_growth(kMatrices);
  static constexpr double kGradientErrorGrowth = error_growth(for_filter_gradient(kMatrices));
};

template <int kOutputs, int kTaps>
struct WholePrograms {
  static constexpr int kMultiple = least_whole_multiple(kOutputs, kTaps);
  static constexpr Bilinear kMatrices = toom_cook(kOutputs, kTaps, kPointsForIntegers, kMultiple);
  static constexpr Program kInput{kMatrices.input, true}, kFilter{kMatrices.filter, true},
      kOutput{kMatrices.output, true};
};

}  // namespace hone::impl::cpu
