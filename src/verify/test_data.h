// The inputs on which kernels are checked. Z is an output's value before the activation.
//
// Random data at a fixed scale would often prove nothing: relu6 would clamp every output, or a bias would hide the
// product. So the inputs are fitted to the problem, such that most outputs land inside its clamps and a few outside.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/device.h"
#include "ops/operation.h"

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

// Uniform from `low` to `high`, then rounded at random to a multiple of `unit`, unless that is 0, and added to `zero`.
struct Distribution {
  double low = 0, high = 0, unit = 0, zero = 0;

  double mean() const { return (low + high) / 2; }
  double mean_square() const;
  double largest() const;
};

class TestData {
 public:
  // Change it with any change to the whole numbers that fill() writes, whose results most stored hashes describe. A
  // stale hash only costs a run of the reference, which then replaces it.
  static constexpr int kVersion = 1;

  // Whether the problem's types and layout can hold data of this kind, and its outputs could show a fault.
  static bool suits(const Problem& problem, DataKind kind);

  TestData(Problem problem, DataKind kind);

  // Writes the tensor's elements, and not its gaps.
  void fill(int64_t uid, std::byte* data, const Device& device) const { fill(problem_, uid, data, device); }
  // The same for a problem that differs from this one only in axes that are not summed over.
  void fill(const Problem& sized, int64_t uid, std::byte* data, const Device& device) const;
  // Whether no step before the final rounding can round, in whatever order the sums are taken.
  bool exact() const { return exact_; }
  // The size of a typical Z, or for extreme data of the largest finite one.
  double magnitude() const { return magnitude_; }

 private:
  void fit_operands(DataKind kind);
  void fit_huge_value();
  bool prove_exact() const;
  void skew(const Tensor& tensor, int64_t uid, std::byte* data, const Device& device) const;
  void plant_extremes(const Tensor& tensor, std::byte* data) const;

  const Problem problem_;
  const SumLayout layout_;
  const DataKind kind_;
  UidMap<Distribution> inputs_;
  double magnitude_ = 1, huge_ = 0;
  bool exact_ = false;
};

}  // namespace hone::impl
