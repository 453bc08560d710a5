#include "backends/cpu/engines/winograd/limits.h"

#include <algorithm>
#include <cmath>

namespace hone::impl::cpu {
namespace {

struct Bounds {
  // Padding is zero.
  explicit Bounds(Range values)
      : low(std::min(0.0, double(values.begin))), high(std::max(0.0, double(values.end - 1))) {}

  void transform(const Matrix& matrix) {
    const Bounds before = *this;
    for (int i = 0; i < matrix.rows; ++i) {
      double least = 0, most = 0;
      for (int j = 0; j < matrix.columns; ++j) {
        least += std::min(matrix.at[i][j] * before.low, matrix.at[i][j] * before.high);
        most += std::max(matrix.at[i][j] * before.low, matrix.at[i][j] * before.high);
      }
      low = std::min(low, least);
      high = std::max(high, most);
    }
  }

  double magnitude() const { return std::max(-low, high); }

  double low, high;
};

}  // namespace

double variance_growth(const AxisTransforms& transforms, bool filter_gradient) {
  double growth = 1;
  for (const Transform* each : transforms) growth *= filter_gradient ? each->gradient_error_growth : each->error_growth;
  return growth;
}

// Rounding errors grow with the root of a sum's length. The measured factor is 1.9e-8 on average, but a few points of a
// tile make most of the error, so a small tensor can have far more.
bool keeps_error_bound(const AxisTransforms& transforms, bool filter_gradient, int64_t terms) {
  return 3.3e-8 * std::sqrt(variance_growth(transforms, filter_gradient) * (double(terms) + 16)) <= kF32Error;
}

bool stays_exact(const AxisTransforms& transforms, Range inputs, Range weights, int64_t terms) {
  Bounds a(inputs), b(weights);
  const double largest_sum = a.magnitude() * b.magnitude() * double(terms);
  for (const Transform* each : transforms) {
    a.transform(each->matrices.input);
    b.transform(each->matrices.filter);
  }
  return std::max(a.magnitude(), b.magnitude()) <= INT16_MAX &&
         largest_sum <= INT32_MAX >> ExactDivision(uint32_t(multiple_of(transforms))).shift;
}

}  // namespace hone::impl::cpu
