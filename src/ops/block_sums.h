// One block of the reference's sums, in double precision. An operation says which products to add by listing the
// offsets of their factors in A and B, so this class knows no layout.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "ops/problem.h"

namespace hone::impl {

// A real number, a complex one, or a quaternion's x, y, z, w.
using Number = std::array<double, 4>;
Number multiply(const Number& a, const Number& b, int parts);

class BlockSums {
 public:
  struct Row {
    int64_t index;  // The row's number within the block.
    int64_t a;      // Offsets are in elements.
  };
  struct Term {
    int64_t a;
    int64_t b;
  };

  BlockSums(const Problem& problem, const std::byte* a, const std::byte* b, int64_t rows,
            std::vector<int64_t> b_columns);

  // Adds A[row.a + term.a] * B[term.b + column] for each row, term and column.
  void add(std::span<const Row> rows, std::span<const Term> terms);
  Number at(int64_t row, int64_t column) const;

 private:
  void add_some(std::span<const Row> rows, std::span<const Term> terms);
  void multiply_parts(std::span<const Row> rows, int64_t terms);

  const Problem& problem_;
  const std::byte *a_, *b_;
  const std::vector<int64_t> b_columns_;
  const int parts_;
  const int64_t rows_, pitch_;
  std::vector<double> sums_, a_values_, b_values_;
};

}  // namespace hone::impl
