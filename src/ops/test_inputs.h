// The inputs on which the kernels of one problem are checked, as its operation makes them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ops/parallel_for.h"
#include "ops/problem.h"

namespace hone::impl {

enum class DataKind {
  // Real numbers, which show lost precision. Integer operands are as large as leaves the outputs unsaturated.
  real,
  // Small whole numbers times powers of two, so that sums are exact. Integer operands take their full range.
  whole,
  // Real numbers as networks have them: some channels have a large mean, and some a scale unlike that of the others.
  skewed,
  // Real numbers, and among them a NaN, both infinities and a number near overflow.
  extreme
};

class TestInputs {
 public:
  virtual ~TestInputs() = default;

  // Writes the tensor's elements, and not its gaps. `sized` is the problem, or its miniature.
  virtual void fill(const Problem& sized, int64_t uid, std::byte* data, const ParallelFor& parallel_for) const = 0;
  // Whether no step before the final rounding can round, in whatever order the sums are taken.
  virtual bool exact() const = 0;
  // The size of a typical output before its activation, or for extreme data of the largest finite one.
  virtual double magnitude() const = 0;
};

// Bits that look random, and depend on nothing but `x`.
inline uint64_t scrambled(uint64_t x) {
  x = (x ^ x >> 32U) * 0x9E3779B97F4A7C15U;
  x = (x ^ x >> 29U) * 0xD6E8FEB86659FD93U;
  return x ^ x >> 32U;
}

}  // namespace hone::impl
