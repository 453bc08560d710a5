#include "frontends/onnx/translate/spelling.h"

#include <algorithm>
#include <numeric>

namespace hone::impl::translation {

Value apply_op(const Op& op, const Values& inputs) {
  if (inputs.empty()) invalid("it has no input");
  return inputs.front().draft->add(op, inputs).front();
}

Value cast(Value x, Type type) { return x.type() == type ? x : apply_op(PointwiseOp{Cast{type}}, {x}); }

Value widened(Value x) { return cast(x, is_integer(x.type()) || x.type() == Type::f64 ? Type::f64 : Type::f32); }

Value like(Value model, double number) { return model.draft->known({model.type()}, {number_of(model.type(), number)}); }

Value size_value(Draft& draft, const Size& size) { return draft.known({Type::s64}, {Number{size}}); }

std::optional<double> scalar_of(Value value) {
  const Numbers* numbers = value.draft->numbers_of(value.id);
  return numbers != nullptr && numbers->size() == 1 ? numbers->front().fixed() : std::nullopt;
}

Value reshape(Value x, Shape shape) { return x.shape() == shape ? x : apply_op(ReshapeOp{std::move(shape)}, {x}); }

Value transpose(Value x, const Axes& order) {
  return order == axes_from(0, x.rank()) ? x : apply_op(TransposeOp{order}, {x});
}

Value swap_axes(Value x, int64_t one, int64_t other) {
  Axes order = axes_from(0, x.rank());
  std::swap(order[x.axis(one)], order[x.axis(other)]);
  return transpose(x, order);
}

Value broadcast(Value x, Shape shape) {
  const Value result = apply_op(BroadcastOp{std::move(shape)}, {x});
  return result.shape() == x.shape() ? x : result;
}

Value slice(Value x, int64_t axis, std::optional<Size> begin, std::optional<Size> end, int64_t step) {
  const Value result = apply_op(SliceOp{axis, std::move(begin), std::move(end), step}, {x});
  return step == 1 && result.shape() == x.shape() ? x : result;
}

Value concat(const Values& parts, int64_t axis) {
  return parts.size() == 1 ? parts[0] : apply_op(ConcatOp{axis}, parts);
}

Values split_up(Value x, int64_t axis, const Shape& sizes) {
  Values parts = x.draft->add(SplitOp{axis, sizes}, {x});
  if (x.draft->numbers_of(x.id) == nullptr) return parts;
  // Only operations with one output are evaluated.
  Size begin = 0;
  for (size_t i = 0; i < sizes.size(); begin = begin + sizes[i++]) parts[i] = slice(x, axis, begin, begin + sizes[i]);
  return parts;
}

Value reduce(Value x, Reduction kind, Axes axes, bool keep) {
  return axes.empty() ? x : apply_op(ReduceOp{kind, std::move(axes), keep}, {x});
}

Value unsqueeze(Value x, size_t axis) {
  return reshape(x, joined(joined(part_of(x.shape(), 0, axis), {1}), part_of(x.shape(), axis)));
}

Value squeeze(Value x, size_t axis) {
  return reshape(x, joined(part_of(x.shape(), 0, axis), part_of(x.shape(), axis + 1)));
}

Value along(Value vector, size_t axis, size_t rank) {
  if (axis >= rank) invalid("there is no axis {} among {}", axis, rank);
  return reshape(vector, joined({product(vector.shape())}, Shape(rank - axis - 1, 1)));
}

Value positions(Value x, int64_t axis) { return along(x.draft->counting(x.size(axis)), x.axis(axis), x.rank()); }

Shape part_of(const Shape& shape, size_t begin, size_t end) {
  end = std::min(end, shape.size());
  return {shape.begin() + std::min(begin, end), shape.begin() + end};
}

Shape joined(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Axes axes_from(size_t begin, size_t end) {
  Axes axes(end - std::min(begin, end));
  std::iota(axes.begin(), axes.end(), int64_t(begin));
  return axes;
}

int64_t fixed_size(const Size& size, std::string_view what) {
  if (!size.fixed()) fail(Status::unsupported, "{} must be fixed, and is {}", what, printable(size.text()));
  return *size.fixed();
}

}  // namespace hone::impl::translation
