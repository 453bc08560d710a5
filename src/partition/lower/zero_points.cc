#include "partition/lower/zero_points.h"

#include <algorithm>

#include "ops/graph/window_rule.h"

namespace hone::impl {

ZeroPoints::ZeroPoints(GraphLowering& lowering, const Fusion& fusion, int64_t zero_b, bool has_byte_kernels)
    : lowering_(lowering), fusion_(fusion), zero_b_(zero_b) {
  const GraphNode& node = *fusion.nodes[0];
  if (!is_integer(lowering.graph().tensor(node.outputs[0]).type)) return;
  const std::optional<int64_t> known = integer_of(lowering.graph(), node.inputs[2]);
  const bool is_batch = op_as<IntegerMatmulOp>(&node) != nullptr && !is_one_matrix(lowering.shape_of(node.inputs[1]));
  const bool pays = has_byte_kernels && !fusion.epilogue.empty() && !is_batch &&
                    lowering.is_constant(lowering.view_of(node.inputs[1]));
  if (known && (*known == 0 || !pays)) {
    zero_a_ = *known;
  } else {
    ignored_ = lowering.view_of(node.inputs[2]);
  }
}

std::optional<View> ZeroPoints::padded(const View& image, Window& window) const {
  if (!ignored_) return std::nullopt;
  PadOp op{{0, 0}, {0, 0}};
  Window rest = window;
  rest.pad.clear(), rest.pad_end.clear();
  Shape shape = image.shape;
  for (size_t axis = 2; axis < image.rank(); ++axis) {
    const int64_t before = on_axis(window.pad, axis - 2), after = on_axis(window.pad_end, axis - 2);
    op.before.emplace_back(std::max<int64_t>(before, 0));
    op.after.emplace_back(std::max<int64_t>(after, 0));
    rest.pad.push_back(std::min<int64_t>(before, 0));
    rest.pad_end.push_back(std::min<int64_t>(after, 0));
    shape[axis] = shape[axis] + op.before.back() + op.after.back();
  }
  if (shape == image.shape) return std::nullopt;
  window = std::move(rest);
  const bool is_constant = lowering_.is_constant(image) && lowering_.is_constant(*ignored_);
  View result = lowering_.allocate(image.type, shape, channels_last(shape.size()), is_constant);
  copy_padded(lowering_, image, result, op, ignored_);
  return result;
}

View ZeroPoints::sums_of_weights(const std::vector<size_t>& summed) const {
  const View& weights = lowering_.view_of(fusion_.nodes[0]->inputs[1]);
  MapBuilder map(weights.shape);
  const auto widened = map.converted(map.input(weights), Type::s32);
  if (zero_b_ != 0) map.apply(Function::sub, {widened, map.input(lowering_.scalar(Type::s32, double(zero_b_)))});
  const View terms = map.compute(lowering_);
  Shape shape = weights.shape;
  for (const size_t axis : summed) shape[axis] = 1;
  View sums = lowering_.allocate(Type::s32, shape, row_major(shape.size()), lowering_.is_constant(terms)), bare = sums;
  for (size_t i = summed.size(); i-- > 0;) bare = bare.without_axis(summed[i]);
  lowering_.emit(ReduceStep{Reduction::sum}, {terms.transposed(with_last(terms.rank(), summed))}, bare);
  return sums;
}

std::optional<View> ZeroPoints::bias(const std::vector<size_t>& summed) const {
  if (!ignored_ || fusion_.epilogue.empty()) return std::nullopt;
  const View sums = sums_of_weights(summed), vector = sums.reshaped({product(sums.shape)}).value();
  MapBuilder map(vector.shape);
  const auto left = map.converted(map.input(vector), Type::f32), right = map.converted(map.input(*ignored_), Type::f32);
  map.apply(Function::neg, {map.apply(Function::mul, {left, right})});
  return map.compute(lowering_);
}

void ZeroPoints::correct(const View& sums, const std::vector<size_t>& summed) const {
  if (!ignored_ || !fusion_.epilogue.empty()) return;
  View of_weights = sums_of_weights(summed);
  if (op_as<IntegerConvOp>(fusion_.nodes[0]) != nullptr) of_weights = of_weights.without_axis(1);
  MapBuilder map(sums.shape);
  const auto left = map.input(sums), zero = map.converted(map.input(*ignored_), Type::s32);
  map.apply(Function::sub, {left, map.apply(Function::mul, {map.input(of_weights), zero})});
  map.emit(lowering_, sums);
}

}  // namespace hone::impl
