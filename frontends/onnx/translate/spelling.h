// The helpers with which a rule adds operations to the draft. One that would change nothing returns its input.
#pragma once

#include "frontends/onnx/translate/draft.h"

namespace hone::impl::translation {

using Axes = std::vector<int64_t>;

Value apply_op(const Op& op, const Values& inputs);
inline Value call(Function function, const Values& inputs) { return apply_op(PointwiseOp{function}, inputs); }
inline Value activate(const Pointwise& function, Value x) { return apply_op(PointwiseOp{function}, {x}); }
inline Value where(Value condition, Value x, Value y) { return apply_op(PointwiseOp{Select{}}, {condition, x, y}); }
inline Value matmul(Value a, Value b) { return apply_op(MatmulOp{}, {a, b}); }
Value cast(Value x, Type type);
// For a formula of several steps: integers in f64, and 16 bits, which could overflow, in f32.
Value widened(Value x);

// A tensor without axes, of the type of `model`.
Value like(Value model, double number);
// A tensor of s64 without axes.
Value size_value(Draft& draft, const Size& size);
// The only element, if it is known and fixed.
std::optional<double> scalar_of(Value value);

inline Value operator+(Value x, Value y) { return call(Function::add, {x, y}); }
inline Value operator-(Value x, Value y) { return call(Function::sub, {x, y}); }
inline Value operator*(Value x, Value y) { return call(Function::mul, {x, y}); }
inline Value operator/(Value x, Value y) { return call(Function::div, {x, y}); }
inline Value operator+(Value x, double y) { return y == 0 ? x : x + like(x, y); }
inline Value operator*(Value x, double y) { return y == 1 ? x : x * like(x, y); }
inline Value less(Value x, Value y) { return call(Function::less, {x, y}); }
inline Value equal(Value x, Value y) { return call(Function::equal, {x, y}); }

Value reshape(Value x, Shape shape);
Value transpose(Value x, const Axes& order);
Value swap_axes(Value x, int64_t one, int64_t other);
Value broadcast(Value x, Shape shape);
Value slice(Value x, int64_t axis, std::optional<Size> begin, std::optional<Size> end, int64_t step = 1);
Value concat(const Values& parts, int64_t axis);
Values split_up(Value x, int64_t axis, const Shape& sizes);
Value reduce(Value x, Reduction kind, Axes axes, bool keep);
// With an axis of size 1 more, or fewer.
Value unsqueeze(Value x, size_t axis);
Value squeeze(Value x, size_t axis);
// A vector, shaped to broadcast along one axis of a tensor of this rank.
Value along(Value vector, size_t axis, size_t rank);
// The indices along an axis of `x`, shaped to broadcast against it.
Value positions(Value x, int64_t axis);

// The sizes from `begin` up to `end`, or to the last.
Shape part_of(const Shape& shape, size_t begin, size_t end = SIZE_MAX);
Shape joined(Shape front, const Shape& back);
// The axes from `begin` up to `end`.
Axes axes_from(size_t begin, size_t end);
// Throws, naming `what`, if the size varies.
int64_t fixed_size(const Size& size, std::string_view what);

}  // namespace hone::impl::translation
