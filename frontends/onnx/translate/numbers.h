// The elements of small tensors that are known before a model runs, and the operations of a graph on them.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ops/graph/graph.h"

namespace hone::impl::translation {

// The product of a size and a scale. An integer has the scale 1, and a fixed real number the size 1. Both count where
// a model scales an image's size in floating point before it rounds it.
struct Number {
  Size size = 0;
  double scale = 1;

  std::optional<double> fixed() const {
    return size.fixed() ? std::optional(double(*size.fixed()) * scale) : std::nullopt;
  }
  // Nothing if it varies, and the scale is no simple fraction.
  std::optional<Size> floor() const;
};
using Numbers = std::vector<Number>;

// Converted as a cast would.
Number number_of(Type type, double value);
Numbers numbers_in(Type type, const void* elements, int64_t count);
// The numbers must be fixed.
LiteralOp literal_of(const TensorType& type, const Numbers& numbers);

struct KnownTensor {
  Type type;
  std::vector<int64_t> extents;
  const Numbers* numbers;
};

// The elements of an operation's only output. Nothing if the operation is not of the kinds that compute shapes, or if
// no Number can express them.
std::optional<Numbers> evaluate_op(const Op& op, std::span<const KnownTensor> inputs, const TensorType& output);

// The same for one element of a pointwise operation, whose last operand has the type `from`.
std::optional<Number> evaluate_element(const PointwiseOp& op, std::span<const Number> operands, Type from, Type to);

}  // namespace hone::impl::translation
