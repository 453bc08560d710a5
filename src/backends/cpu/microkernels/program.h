// Turns a small constant matrix into a straight line of multiply-adds that applies it, at compile time.
#pragma once

#include <array>

#include "backends/toom_cook.h"

namespace hone::impl::cpu {

// Values are numbered: first the inputs, then the result of each step.
struct Program {
  static constexpr int kNone = -1, kMostSteps = 64;
  struct Step {
    int addend = kNone;
    double factor = 0;
    int operand = 0;
  };

  int inputs = 0, outputs = 0, length = 0;
  std::array<Step, kMostSteps> steps{};
  std::array<int, kMostPoints> results{};
  bool whole_factors;  // Whether a matrix of whole numbers gives only such factors, at the price of more steps.

  constexpr explicit Program(Matrix matrix, bool whole = false)
      : inputs(matrix.columns), outputs(matrix.rows), whole_factors(whole) {
    std::array<int, kMostPoints> values{};
    for (int j = 0; j < inputs; ++j) values[j] = j;
    // Columns that differ only in signs need just the sum and the difference of their inputs.
    const Matrix columns = matrix.transposed();
    for (int j = 0; j + 1 < inputs; ++j) {
      if (!mirrored(columns.at[j], columns.at[j + 1])) continue;
      values[j] = add(j, 1, j + 1);
      values[j + 1] = add(j, -1, j + 1);
      for (Row& row : matrix.at) row[j] == row[j + 1] ? row[j + 1] = 0 : (row[j + 1] = row[j], row[j] = 0);
      ++j;
    }
    // Rows that differ only in signs are the sum and the difference of the same two parts.
    for (int i = 0; i < outputs; ++i) {
      if (i + 1 == outputs || !mirrored(matrix.at[i], matrix.at[i + 1])) {
        results[i] = unscaled(combine(matrix.at[i], values));
        continue;
      }
      Row same{}, opposite{};
      for (int j = 0; j < inputs; ++j) (matrix.at[i][j] == matrix.at[i + 1][j] ? same : opposite)[j] = matrix.at[i][j];
      const int even = unscaled(combine(same, values));
      const Scaled odd = combine(opposite, values);
      results[i] = add(even, odd.factor, odd.value);
      results[++i] = add(even, -odd.factor, odd.value);
    }
  }

 private:
  using Row = std::array<double, kMostPoints>;
  struct Scaled {
    double factor;
    int value;
  };

  // Whether the rows are equal but for signs, some of which agree and some not.
  static constexpr bool mirrored(const Row& a, const Row& b) {
    bool same = false, opposite = false;
    for (int j = 0; j < kMostPoints; ++j) {
      if (a[j] != b[j] && a[j] != -b[j]) return false;
      if (a[j] != 0) (a[j] == b[j] ? same : opposite) = true;
    }
    return same && opposite;
  }

  constexpr int add(int addend, double factor, int operand) {
    steps[length] = {addend, factor, operand};
    return inputs + length++;
  }

  constexpr int unscaled(Scaled x) { return x.factor == 1 ? x.value : add(kNone, x.factor, x.value); }

  // Starts from a term whose coefficient is 1, or else from the last, whose coefficient may be left to the caller.
  constexpr Scaled combine(const Row& row, const std::array<int, kMostPoints>& values) {
    int first = 0;
    for (int j = 0; j < inputs; ++j) first = row[j] != 0 && row[first] != 1 ? j : first;
    const double unit = whole_factors ? 1 : row[first];
    int sum = unscaled({row[first] / unit, values[first]});
    for (int j = 0; j < inputs; ++j) sum = j == first || row[j] == 0 ? sum : add(sum, row[j] / unit, values[j]);
    return {unit, sum};
  }
};

}  // namespace hone::impl::cpu
