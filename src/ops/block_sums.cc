#include "ops/block_sums.h"

#include <algorithm>
#include <cstring>

#include "base/integers.h"

#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define HONE_ALSO_WITH_FMA __attribute__((target_clones("fma", "default")))
#else
#define HONE_ALSO_WITH_FMA
#endif

namespace hone::impl {
namespace {

constexpr int64_t kRows = 4, kColumns = 8, kTerms = 64;

using Four = double __attribute__((vector_size(32)));

// A Four that may be unaligned. It is a struct because Clang 14 ignores a lesser alignment on an alias.
struct __attribute__((packed, may_alias)) FourInMemory {
  Four value;
};

// sums[r][j] += sign * a[r][t] * b[t][j], for kRows rows, in pieces that a compiler can keep in registers.
HONE_ALSO_WITH_FMA void multiply_rows(double* const* sums, const double* a, const double* b, int64_t terms,
                                      int64_t columns, double sign) {
  for (int64_t j = 0; j < columns; j += kColumns) {
    Four held[2 * kRows] = {};
    for (int64_t t = 0; t < terms; ++t) {
      const auto* from = reinterpret_cast<const FourInMemory*>(b + t * columns + j);
      _Pragma("GCC unroll 8") for (int i = 0; i < 2 * kRows; ++i) {
        held[i] += a[i / 2 * kTerms + t] * from[i % 2].value;
      }
    }
    _Pragma("GCC unroll 8") for (int i = 0; i < 2 * kRows; ++i) {
      reinterpret_cast<FourInMemory*>(sums[i / 2] + j)[i % 2].value += sign * held[i];
    }
  }
}

double load(Type type, const std::byte* data, int64_t index) {
  if (type != Type::f32) return load_part(type, data, index);
  float value = 0;
  std::memcpy(&value, data + index * sizeof value, sizeof value);
  return value;
}

}  // namespace

Number multiply(const Number& a, const Number& b, int parts) {
  if (parts == 1) return {a[0] * b[0]};
  if (parts == 2) return {a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]};
  return {a[3] * b[0] + a[0] * b[3] + a[1] * b[2] - a[2] * b[1], a[3] * b[1] + a[1] * b[3] + a[2] * b[0] - a[0] * b[2],
          a[3] * b[2] + a[2] * b[3] + a[0] * b[1] - a[1] * b[0], a[3] * b[3] - a[0] * b[0] - a[1] * b[1] - a[2] * b[2]};
}

BlockSums::BlockSums(const Problem& problem, const std::byte* a, const std::byte* b, int64_t rows,
                     std::vector<int64_t> b_columns)
    : problem_(problem),
      a_(a),
      b_(b),
      b_columns_(std::move(b_columns)),
      parts_(problem.parts()),
      rows_(rows + 1),  // The extra row takes the sums of the rows that pad a group to kRows.
      pitch_(round_up(std::ssize(b_columns_), kColumns)),
      sums_(parts_ * rows_ * pitch_),
      a_values_(parts_ * kRows * kTerms),
      b_values_(parts_ * kTerms * pitch_) {}

void BlockSums::add(std::span<const Row> rows, std::span<const Term> terms) {
  for (size_t first = 0; first < terms.size() && !rows.empty(); first += kTerms) {
    add_some(rows, terms.subspan(first, std::min<size_t>(kTerms, terms.size() - first)));
  }
}

void BlockSums::add_some(std::span<const Row> rows, std::span<const Term> terms) {
  const Type type_a = info(problem_.type_a).part, type_b = info(problem_.type_b).part;
  const auto zero_a = double(problem_.zero_a), zero_b = double(problem_.zero_b);
  const int64_t count = std::ssize(terms), parts = parts_;
  for (int64_t part = 0; part < parts; ++part) {
    for (int64_t t = 0; t < count; ++t) {
      double* to = &b_values_[(part * kTerms + t) * pitch_];
      for (const int64_t column : b_columns_) *to++ = load(type_b, b_, (terms[t].b + column) * parts + part) - zero_b;
    }
  }
  if (parts == 1 && b_columns_.size() == 1) {  // A depthwise layer has one column, not worth padding to kColumns.
    for (const Row& row : rows) {
      double sum = 0;
      for (int64_t t = 0; t < count; ++t)
        sum += (load(type_a, a_, row.a + terms[t].a) - zero_a) * b_values_[t * pitch_];
      sums_[row.index * pitch_] += sum;
    }
    return;
  }
  for (int64_t first = 0; first < std::ssize(rows); first += kRows) {
    const int64_t present = std::min(kRows, std::ssize(rows) - first);
    for (int64_t part = 0; part < parts; ++part) {
      for (int64_t r = 0; r < present; ++r) {
        double* to = &a_values_[(part * kRows + r) * kTerms];
        for (const Term& term : terms) *to++ = load(type_a, a_, (rows[first + r].a + term.a) * parts + part) - zero_a;
      }
    }
    multiply_parts(rows.subspan(first, present), count);
  }
}

void BlockSums::multiply_parts(std::span<const Row> rows, int64_t terms) {
  for (int64_t i = 0; i < parts_; ++i) {
    for (int64_t j = 0; j < parts_; ++j) {
      Number x{}, y{};
      x[i] = y[j] = 1;
      const Number unit = multiply(x, y, parts_);
      const int64_t part = std::ranges::find_if(unit, [](double value) { return value != 0; }) - unit.begin();
      std::array<double*, kRows> sums{};
      for (size_t r = 0; r < sums.size(); ++r)
        sums[r] = &sums_[(part * rows_ + (r < rows.size() ? rows[r].index : rows_ - 1)) * pitch_];
      multiply_rows(sums.data(), &a_values_[i * kRows * kTerms], &b_values_[j * kTerms * pitch_], terms, pitch_,
                    unit[part]);
    }
  }
}

Number BlockSums::at(int64_t row, int64_t column) const {
  Number sum{};
  for (int part = 0; part < parts_; ++part) sum[part] = sums_[(part * rows_ + row) * pitch_ + column];
  return sum;
}

}  // namespace hone::impl
