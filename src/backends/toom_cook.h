// Winograd's minimal filtering, F(m, r): m outputs of an r-tap filter from m + r - 1 products.
//
//   outputs = output * ((filter * taps) .* (input * window))
//
// The three matrices are derived here, at compile time, from the points at which Toom-Cook evaluates polynomials.
#pragma once

#include <array>

namespace hone::impl {

constexpr int kMostPoints = 12;

struct Matrix {
  int rows = 0, columns = 0;
  std::array<std::array<double, kMostPoints>, kMostPoints> at{};

  constexpr Matrix transposed() const {
    Matrix t{columns, rows};
    for (int i = 0; i < rows; ++i) {
      for (int j = 0; j < columns; ++j) t.at[j][i] = at[i][j];
    }
    return t;
  }
};

struct Bilinear {
  Matrix input, filter, output;
};

struct Fraction {
  double numerator = 0, denominator = 1;
};

// All but the last point, which is infinity. Opposite points are neighbours, so that they can share their sums.
using FinitePoints = std::array<Fraction, kMostPoints>;

// Small dyadic points keep every coefficient of the input transform exact, and these have the least error among such
// sets.
constexpr FinitePoints points_for_floats(int count) {
  if (count == 5) return {{{0}, {0.625}, {-0.625}, {1.5}, {-1.5}}};
  return {{{0}, {1}, {-1}, {0.5}, {-0.5}, {2}, {-2}}};
}

// With these, no denominator of the filter's matrix has the factor 2 twice, and each such factor costs the sums a bit.
// The usual 2 and -2 would cost three.
constexpr FinitePoints kPointsForIntegers{{{0}, {1}, {-1}, {2}, {-1, 2}}};

// The outputs come out `multiple` times too large.
constexpr Bilinear toom_cook(int m, int r, const FinitePoints& points, double multiple = 1) {
  const int n = m + r - 1;
  Bilinear b{{n, n}, {n, r}, {m, n}};
  if (m == 1 || r == 1) {  // Nothing can be saved: one product for each pair.
    for (int i = 0; i < n; ++i) b.input.at[i][i] = b.output.at[i % m][i] = 1, b.filter.at[i][i % r] = multiple;
    return b;
  }
  // A power of a point, with the denominator cleared for a polynomial of so many coefficients.
  const auto power = [](Fraction point, int exponent, int coefficients) {
    double product = 1;
    for (int k = 0; k < coefficients - 1; ++k) product *= k < exponent ? point.numerator : point.denominator;
    return product;
  };
  for (int i = 0; i < n; ++i) {
    // The polynomial whose roots are the other finite points, and its value at this one.
    auto& polynomial = b.input.at[i];
    polynomial[0] = 1;
    const Fraction point = i < n - 1 ? points[i] : Fraction{1, 0};
    double value = i < n - 1 ? point.denominator : 1;
    for (int other = 0; other < n - 1; ++other) {
      if (other == i) continue;
      const auto [p, q] = points[other];
      for (int k = n - 1; k >= 0; --k) polynomial[k] = (k > 0 ? q * polynomial[k - 1] : 0) - p * polynomial[k];
      value *= q * point.numerator - p * point.denominator;
    }
    for (int k = 0; k < r; ++k) b.filter.at[i][k] = multiple * power(point, k, r) / value;
    for (int k = 0; k < m; ++k) b.output.at[k][i] = power(point, k, m);
  }
  return b;
}

constexpr Bilinear toom_cook(int m, int r) { return toom_cook(m, r, points_for_floats(m + r - 2)); }

// The least multiple with which all three matrices are whole numbers.
constexpr int least_whole_multiple(int m, int r) {
  for (int multiple = 1;; ++multiple) {
    bool whole = true;
    for (const auto& row : toom_cook(m, r, kPointsForIntegers, multiple).filter.at) {
      for (const double entry : row) whole = whole && entry == int(entry);
    }
    if (whole) return multiple;
  }
}

// With a stride, each phase of the taps meets one phase of the window, and the phases' outputs add up.
constexpr Bilinear minimal_filtering(int m, int r, int stride) {
  Bilinear b{{0, (m - 1) * stride + r}, {0, r}, {m, 0}};
  for (int phase = 0; phase < stride && phase < r; ++phase) {
    const Bilinear part = toom_cook(m, (r - phase + stride - 1) / stride);
    for (int i = 0; i < part.input.rows; ++i) {
      const int point = b.input.rows++;
      for (int k = 0; k < part.input.columns; ++k) b.input.at[point][phase + k * stride] = part.input.at[i][k];
      for (int k = 0; k < part.filter.columns; ++k) b.filter.at[point][phase + k * stride] = part.filter.at[i][k];
      for (int k = 0; k < m; ++k) b.output.at[k][point] = part.output.at[k][i];
    }
  }
  b.filter.rows = b.output.columns = b.input.rows;
  return b;
}

// The same identity, read as one that gives a filter's gradient from those of the outputs.
constexpr Bilinear for_filter_gradient(const Bilinear& b) {
  return {b.input, b.output.transposed(), b.filter.transposed()};
}

// The variance of the outputs' rounding errors over that of the plain sum's, for random inputs and the worst filter.
// A random filter would flatter a tile: a smooth one, such as a box, errs up to three times as much on each axis.
// The variance is a quadratic form in the taps, whose largest eigenvalue is found by power iteration.
constexpr double error_growth(const Bilinear& b) {
  using Row = std::array<double, kMostPoints>;
  const auto dot = [](const Row& x, const Row& y) {
    double sum = 0;
    for (int i = 0; i < kMostPoints; ++i) sum += x[i] * y[i];
    return sum;
  };
  const Matrix by_point = b.output.transposed();
  Row taps{1, 2, 4, 8, 16, 32, 64};  // With no symmetry, so that it has a part in every eigenvector.
  double eigenvalue = 1;
  for (int step = 0; step < 24; ++step) {
    Row image{};
    for (int i = 0; i < b.input.rows; ++i) {
      const double weight =
          dot(b.input.at[i], b.input.at[i]) * dot(by_point.at[i], by_point.at[i]) * dot(b.filter.at[i], taps);
      for (int k = 0; k < b.filter.columns; ++k) image[k] += weight * b.filter.at[i][k];
    }
    eigenvalue = dot(image, taps) / dot(taps, taps);
    for (int k = 0; k < b.filter.columns; ++k) taps[k] = image[k] / eigenvalue;
  }
  return eigenvalue / b.output.rows;
}

}  // namespace hone::impl
