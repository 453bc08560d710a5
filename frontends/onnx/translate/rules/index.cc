// The operators that make constants, sizes and indices, and those that choose elements by their indices.
#include <algorithm>
#include <cmath>

#include "frontends/onnx/translate/rules.h"

namespace hone::impl::translation {
namespace {

Value vector_of(Draft& draft, const Shape& sizes) {
  Numbers numbers;
  for (const Size& size : sizes) numbers.push_back({size});
  return draft.known({Type::s64, {std::ssize(sizes)}}, std::move(numbers));
}

Values constant(const Node& node) {
  Draft& draft = node.draft;
  if (node.has("value_int")) return {size_value(draft, node.integer("value_int"))};
  if (node.has("value_ints")) return {vector_of(draft, node.sizes("value_ints", 0))};
  if (node.has("value_float")) return {draft.known({Type::f32}, {number_of(Type::f32, node.real("value_float", 0))})};
  if (!node.has("value_floats")) return {draft.stored(node.get<SourceTensor>("value"))};
  Numbers numbers;
  for (const double value : node.get<std::vector<double>>("value_floats"))
    numbers.push_back(number_of(Type::f32, value));
  return {draft.known({Type::f32, {std::ssize(numbers)}}, numbers)};
}

Values constant_of_shape(const Node& node) {
  const Value element = node.has("value") ? node.draft.stored(node.get<SourceTensor>("value"))
                                          : node.draft.known({Type::f32}, {number_of(Type::f32, 0)});
  return {broadcast(reshape(element, {}), node.sizes("", 0))};
}

Values shape_of(const Node& node) {
  const auto rank = int64_t(node[0].rank());
  const auto bound = [&](int64_t axis) { return axis_index(std::clamp(axis, -rank, rank), rank); };
  const Shape sizes = part_of(node[0].shape(), bound(node.integer("start", 0)), bound(node.integer("end", rank)));
  return {vector_of(node.draft, sizes)};
}

Size range_length(const Node& node) {
  const double step = node.only_real(2);
  if (step == 0) invalid("its step is 0");
  // The length is minus the floor of (start - limit) / step.
  const Value behind = cast(reshape(node[0] - node[1], {}), Type::f64);
  const Number distance = node.draft.require_numbers(behind.id).front();
  const std::optional<Size> floor =
      (distance.fixed() ? Number{1, *distance.fixed() / step} : Number{distance.size, distance.scale / step}).floor();
  if (!floor) lacks("a range with this step whose length varies");
  return larger(*floor * -1, 0);
}

Values range(const Node& node) {
  for (const size_t bound : {0, 1}) node.only_number(bound);  // An error here names the input that is not known.
  const Type type = node[0].type(), wide = is_integer(type) || type == Type::f64 ? type : Type::f32;
  const Value steps = cast(node.draft.counting(range_length(node)), wide) * node.only_real(2);
  return {cast(scalar_of(node[0]) == 0 ? steps : steps + cast(node[0], wide), type)};
}

Values gathered(const Node& node) {
  const Value x = node[0], indices = node[1];
  const int64_t axis = node.integer("axis", 0);
  // One known index is a slice, which needs no copy.
  const Numbers* known = node.draft.numbers_of(indices.id);
  if (known != nullptr && indices.rank() == 0 && is_integer(indices.type())) {
    const Size index = known->front().size, place = index.most() < 0 ? index + x.size(axis) : index;
    if (place.least() >= 0 && (x.size(axis) - place).least() > 0)
      return {squeeze(slice(x, axis, place, place + 1), x.axis(axis))};
    // The sizes at which the index is out of range are refused.
    const int64_t limit = std::min(x.size(axis).most(), kOpenEnd);
    if (index.fixed() && !x.size(axis).fixed() && -limit < index.most() && index.most() < limit)
      return {squeeze(split_up(x, axis, {place, 1, x.size(axis) - place - 1})[1], x.axis(axis))};
  }
  return {apply_op(GatherOp{axis}, {x, indices})};
}

// An index that counts from the start, also if it was negative.
Value from_start(Value index, const Size& extent) {
  return where(less(index, like(index, 0)), index + size_value(*index.draft, extent), index);
}

// GatherND. The indexed axes are merged into one, and each tuple becomes an offset along it. So an index out of range
// makes the execution fail only if its tuple leads outside the whole tensor.
Values gathered_by_tuples(const Node& node) {
  const Value x = node[0], tuples = cast(node[1], Type::s64);
  const int64_t batch = node.integer("batch_dims", 0), length = fixed_size(tuples.size(-1), "the length of a tuple");
  if (batch < 0 || batch >= int64_t(tuples.rank()) || length < 1 || length > int64_t(x.rank()) - batch)
    invalid("tuples of {} indices after {} batch axes do not suit {} axes", length, batch, x.rank());
  std::optional<Value> offset;
  for (int64_t axis = 0; axis < batch + length; ++axis) {
    const Value index = axis < batch ? positions(tuples, axis)
                                     : from_start(slice(tuples, -1, axis - batch, axis - batch + 1), x.size(axis));
    offset = offset ? *offset * size_value(node.draft, x.size(axis)) + index : index;
  }
  const Shape shape = x.shape();
  const Value rows = reshape(x, joined({product(part_of(shape, 0, batch + length))}, part_of(shape, batch + length)));
  return {apply_op(GatherOp{}, {rows, squeeze(*offset, offset->rank() - 1)})};
}

Values one_hot(const Node& node) {
  const std::optional<Size> depth = node.only_number(1).floor();
  if (!depth) lacks("this depth");
  const size_t axis = unsqueeze(node[0], 0).axis(node.integer("axis", -1));
  const Value index = unsqueeze(from_start(cast(node[0], Type::s64), *depth), axis);
  const Value is_hot = equal(index, along(node.draft.counting(*depth), axis, index.rank()));
  return {where(is_hot, slice(node[2], 0, 1, 2), slice(node[2], 0, 0, 1))};
}

// How far each element of a matrix lies above its diagonal.
Value diagonals_of(Value x) { return positions(x, -1) - positions(x, -2); }

Values triangle(const Node& node) {
  const Value x = node[0], diagonal = node.has(1) ? reshape(node[1], {}) : size_value(node.draft, 0);
  const Function keeps = node.flag("upper", true) ? Function::greater_equal : Function::less_equal;
  return {where(call(keeps, {diagonals_of(x), diagonal}), x, like(x, 0))};
}

Values identity_matrix(const Node& node) {
  const Type type = node.has("dtype") ? element_type(node.integer("dtype")) : node[0].type();
  return {cast(equal(diagonals_of(node[0]), size_value(node.draft, node.integer("k", 0))), type)};
}

// The index of the first or last extreme along an axis, which stays. As in NumPy, NaN is the extreme.
Value index_of_extreme(Value x, Reduction kind, int64_t axis, bool last) {
  Value is_extreme = equal(x, reduce(x, kind, {axis}, true));
  if (!is_integer(x.type())) is_extreme = call(Function::logical_or, {is_extreme, call(Function::is_nan, {x})});
  const Value candidates = where(is_extreme, positions(x, axis), size_value(*x.draft, last ? 0 : x.size(axis).most()));
  return reduce(candidates, last ? Reduction::max : Reduction::min, {axis}, true);
}

template <Reduction kind>
Values arg_extreme(const Node& node) {
  const int64_t axis = node.integer("axis", 0);
  const Value index = index_of_extreme(node[0], kind, axis, node.flag("select_last_index"));
  return {node.flag("keepdims", true) ? index : squeeze(index, index.axis(axis))};
}

Values hardmax(const Node& node) {
  const Value x = node[0];
  const int64_t axis = node.integer("axis", -1);
  return {cast(equal(positions(x, axis), index_of_extreme(x, Reduction::max, axis, false)), x.type())};
}

// A prefix sum or product, as a Hillis-Steele scan. Each pass combines the results so far with those that lie twice as
// far back as in the pass before. It leaves out those that are final, so the passes that only longer axes need are
// empty.
Value running_forward(Value x, int64_t axis, Function function) {
  const Size extent = x.size(axis);
  const auto beyond = [&](int64_t distance) { return distance >= kOpenEnd ? 0 : larger(extent - distance, 0); };
  const auto cut = [&](Value whole, const Size& count) {
    return split_up(whole, axis, {count, whole.size(axis) - count});
  };
  if (beyond(1) == 0) return x;
  // The operands of the next pass: the results so far without their last `distance`, and without their first.
  Value earlier = cut(x, beyond(1))[0];
  Values parts = cut(x, extent - beyond(1)), finished{parts[0]};
  for (int64_t distance = 1;; distance *= 2) {
    const Value combined = call(function, {earlier, parts[1]});
    const Size left = beyond(2 * distance), unchanged = left - beyond(3 * distance);
    if (left == 0) {
      finished.push_back(combined);
      return concat(finished, axis);
    }
    parts = cut(combined, beyond(distance) - left);
    finished.push_back(parts[0]);
    earlier = concat({cut(earlier, unchanged)[0], cut(combined, left - unchanged)[0]}, axis);
  }
}

template <Function function>
Values running(const Node& node) {
  const int64_t axis = fixed_size(node.only_size(1), "its axis");
  const auto turned = [&](Value x) {
    return node.flag("reverse") ? apply_op(SliceOp{.axis = axis, .step = -1}, {x}) : x;
  };
  Value x = turned(node[0]);
  if (node.flag("exclusive")) {
    PadOp op{Shape(x.rank(), 0), Shape(x.rank(), 0)};
    op.value = function == Function::mul ? 1 : 0;
    op.before[x.axis(axis)] = 1;
    x = split_up(apply_op(op, {x}), axis, {x.size(axis), 1})[0];
  }
  return {turned(running_forward(x, axis, function))};
}

constexpr std::string_view kArgKeys = "axis keepdims select_last_index";

constexpr Rule kIndexRules[] = {
    {"ArgMax", 1, 1, kArgKeys, arg_extreme<Reduction::max>},
    {"ArgMin", 1, 1, kArgKeys, arg_extreme<Reduction::min>},
    {"Constant", 1, 0, "value value_float value_floats value_int value_ints", constant},
    {"ConstantOfShape", 9, 1, "value", constant_of_shape},
    {"CumProd", 26, 2, "exclusive reverse", running<Function::mul>},
    {"CumSum", 11, 2, "exclusive reverse", running<Function::add>},
    {"EyeLike", 9, 1, "dtype k", identity_matrix},
    {"Gather", 1, 2, "axis", gathered},
    {"GatherElements", 11, 2, "axis",
     [](const Node& node) {
       return Values{apply_op(GatherOp{node.integer("axis", 0), true}, node.all())};
     }},
    {"GatherND", 11, 2, "batch_dims", gathered_by_tuples},
    {"Hardmax", 13, 1, "axis", hardmax},
    {"OneHot", 9, 3, "axis", one_hot},
    {"Range", 11, 3, "stash_type", range},
    {"Shape", 1, 1, "start end", shape_of},
    {"Size", 1, 1, "", [](const Node& node) { return Values{size_value(node.draft, product(node[0].shape()))}; }},
    {"Trilu", 14, 2, "upper", triangle},
};

}  // namespace

Rules index_rules() { return kIndexRules; }

}  // namespace hone::impl::translation
