// What follows from literals for the values of large tensors. Exports compute masks that cannot hide anything, such as
// `arange(tokens) >= 0`, and give norms scales of 1.
#include <algorithm>
#include <cmath>

#include "partition/rewrite/rules.h"

namespace hone::impl {
namespace {

// No element lies outside, and none is NaN. A truth is 1 or 0.
struct Interval {
  double low, high;

  bool is(double value) const { return low == value && high == value; }
  bool is_finite() const { return std::isfinite(low) && std::isfinite(high); }
};

std::optional<Interval> interval_of_literal(const LiteralOp& literal) {
  constexpr int64_t kMostElements = 1 << 16;
  constexpr double kExactIntegers = 0x1p53;
  const int64_t count = std::ssize(literal.bytes) / bytes_of(literal.type, 1);
  if (count == 0 || count > kMostElements) return std::nullopt;
  Interval interval{HUGE_VAL, -HUGE_VAL};
  for (int64_t i = 0; i < count; ++i) {
    const double value = load_part(literal.type, literal.bytes.data(), i);
    if (std::isnan(value) || (is_integer(literal.type) && std::abs(value) >= kExactIntegers)) return std::nullopt;
    interval = {std::min(interval.low, value), std::max(interval.high, value)};
  }
  return interval;
}

// Only results that are exactly 0 or 1 in any type, so that nothing is rounded.
std::optional<bool> decided(Function function, Interval x, Interval y) {
  const auto either = [](bool holds, bool fails) { return holds || fails ? std::optional(holds) : std::nullopt; };
  switch (function) {
    case Function::less:
      return either(x.high < y.low, x.low >= y.high);
    case Function::less_equal:
      return either(x.high <= y.low, x.low > y.high);
    case Function::greater:
      return either(x.low > y.high, x.high <= y.low);
    case Function::greater_equal:
      return either(x.low >= y.high, x.high < y.low);
    case Function::logical_not:
      return either(x.is(0), x.is(1));
    case Function::logical_and:
      return either(x.is(1) && y.is(1), x.is(0) || y.is(0));
    case Function::sub:
      return either(x.is(1) && y.is(0), x.is(1) && y.is(1));
    case Function::mul:
      return either(x.is(1) && y.is(1), (x.is(0) && y.is_finite()) || (y.is(0) && x.is_finite()));
    default:
      return std::nullopt;
  }
}

bool only_moves_elements(const GraphNode* node) {
  return op_as<ReshapeOp>(node) != nullptr || op_as<TransposeOp>(node) != nullptr ||
         op_as<BroadcastOp>(node) != nullptr || op_as<SliceOp>(node) != nullptr;
}

class IntervalFinder {
 public:
  explicit IntervalFinder(const GraphDraft& draft) : draft_(draft) {}

  // NOLINTBEGIN(misc-no-recursion): `visits_left_` bounds it.
  std::optional<Interval> of(const GraphNode* node) {
    if (node == nullptr || visits_left_-- <= 0) return std::nullopt;
    if (const auto* literal = op_as<LiteralOp>(node)) return interval_of_literal(*literal);
    // Its upper end may be open.
    if (const auto* iota = op_as<IotaOp>(node))
      return iota->start.least() >= 0 ? std::optional(Interval{0, HUGE_VAL}) : std::nullopt;
    if (!only_moves_elements(node) && op_as<PointwiseOp>(node) == nullptr) return std::nullopt;
    const std::optional<Interval> x = of_input(*node, 0);
    if (!x || only_moves_elements(node)) return x;
    const bool is_truth = x->is(0) || x->is(1);
    if (pointwise_as<Cast>(node) != nullptr) return is_truth ? x : std::nullopt;
    if (pointwise_as<Select>(node) != nullptr) return is_truth ? of_input(*node, x->is(1) ? 1 : 2) : std::nullopt;
    const auto* function = pointwise_as<Function>(node);
    const std::optional<Interval> y = node->inputs.size() > 1 ? of_input(*node, 1) : x;
    const std::optional<bool> truth = function != nullptr && y ? decided(*function, *x, *y) : std::nullopt;
    return truth ? std::optional(Interval{double(*truth), double(*truth)}) : std::nullopt;
  }

 private:
  std::optional<Interval> of_input(const GraphNode& node, size_t input) {
    return of(draft_.producer(node.inputs[input]));
  }
  // NOLINTEND(misc-no-recursion)

  const GraphDraft& draft_;
  int visits_left_ = 48;
};

}  // namespace

bool is_filled_with(const GraphDraft& draft, TensorId tensor, double value) {
  const std::optional<Interval> interval = IntervalFinder(draft).of(draft.producer(tensor));
  return interval && interval->is(value);
}

std::optional<GraphNode> decide_comparison(GraphDraft& draft, const GraphNode& node, const TensorType& result) {
  const auto* function = pointwise_as<Function>(&node);
  if (function == nullptr || info(*function).signature != Signature::comparison) return std::nullopt;
  const std::optional<Interval> truth = IntervalFinder(draft).of(&node);
  if (!truth) return std::nullopt;
  return node_of(BroadcastOp{result.shape}, {draft.add(scalar_literal(Type::boolean, truth->low), {})});
}

std::optional<GraphNode> drop_neutral_operand(GraphDraft& draft, const GraphNode& node, const TensorType& /*result*/) {
  const size_t count = node.inputs.size();
  const bool is_norm = op_as<GroupNormOp>(&node) != nullptr && count > 1;
  if (!is_norm && (op_as<AttentionOp>(&node) == nullptr || count < 4)) return std::nullopt;
  const TensorId last = node.inputs.back();
  const bool multiplies = is_norm ? count == 2 : draft.type_of(last) == Type::boolean;
  if (!is_filled_with(draft, last, multiplies ? 1 : 0)) return std::nullopt;
  return node_of(node.op, {node.inputs.begin(), node.inputs.end() - 1});
}

}  // namespace hone::impl
