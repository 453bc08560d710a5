#include "frontends/onnx/translate/numbers.h"

#include <algorithm>
#include <array>

#include "hone/error.hpp"

namespace hone::impl::translation {
namespace {

using Index = std::vector<int64_t>;
using Inputs = std::span<const KnownTensor>;

// Steps to the next index, with the last axis innermost. Returns false after the last.
bool advance(Index& index, const Index& extents) {
  for (size_t axis = index.size(); axis-- > 0;) {
    if (++index[axis] < extents[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

// The tensor is broadcast to the index.
const Number& element_at(const KnownTensor& tensor, const Index& index) {
  const size_t spare = index.size() - tensor.extents.size();
  int64_t offset = 0;
  for (size_t axis = 0; axis < tensor.extents.size(); ++axis)
    offset = offset * tensor.extents[axis] + (tensor.extents[axis] == 1 ? 0 : index[spare + axis]);
  return tensor.numbers->at(offset);
}

// Gives the output's element at an index.
struct ElementRule {
  Inputs inputs;
  Type type;
  Index index;

  template <class Other>
  std::optional<Number> operator()(const Other& /*op*/) const {
    return std::nullopt;
  }

  std::optional<Number> operator()(const IotaOp& op) const { return Number{op.start + index[0]}; }

  std::optional<Number> operator()(const BroadcastOp& /*op*/) const { return element_at(inputs[0], index); }

  std::optional<Number> operator()(const PointwiseOp& op) const {
    Numbers operands;
    for (const KnownTensor& input : inputs) operands.push_back(element_at(input, index));
    return evaluate_element(op, operands, inputs.back().type, type);
  }

  std::optional<Number> operator()(const TransposeOp& op) const {
    Index source(index.rbegin(), index.rend());
    for (size_t axis = 0; axis < op.order.size(); ++axis)
      source[axis_index(op.order[axis], index.size())] = index[axis];
    return element_at(inputs[0], source);
  }

  std::optional<Number> operator()(const SliceOp& op) {
    const size_t axis = axis_index(op.axis, index.size());
    const std::optional<int64_t> first = op.first(inputs[0].extents[axis]).fixed();
    if (!first) return std::nullopt;
    index[axis] = *first + index[axis] * op.step;
    return element_at(inputs[0], index);
  }

  std::optional<Number> operator()(const ConcatOp& op) {
    const size_t axis = axis_index(op.axis, index.size());
    for (const KnownTensor& input : inputs) {
      if (index[axis] < input.extents[axis]) return element_at(input, index);
      index[axis] -= input.extents[axis];
    }
    return std::nullopt;
  }

  std::optional<Number> operator()(const GatherOp& op) {
    const size_t axis = axis_index(op.axis, inputs[0].extents.size());
    const auto first = index.begin() + axis, last = first + (op.elements ? 1 : inputs[1].extents.size());
    const std::optional<int64_t> place = element_at(inputs[1], op.elements ? index : Index(first, last)).size.fixed();
    const int64_t extent = inputs[0].extents[axis];
    if (!place || *place < -extent || *place >= extent) return std::nullopt;
    index.insert(index.erase(first, last), *place < 0 ? *place + extent : *place);
    return element_at(inputs[0], index);
  }
};

// Only over all elements, as for the product of a shape.
std::optional<Numbers> reduced_to_one(Reduction kind, const KnownTensor& input) {
  if (kind == Reduction::mean || input.numbers->empty() || !is_integer(input.type)) return std::nullopt;
  const Function function = kind == Reduction::sum       ? Function::add
                            : kind == Reduction::product ? Function::mul
                            : kind == Reduction::max     ? Function::max
                                                         : Function::min;
  std::optional<Number> total = input.numbers->front();
  for (size_t i = 1; total && i < input.numbers->size(); ++i)
    total = evaluate_element({function}, std::array{*total, (*input.numbers)[i]}, input.type, input.type);
  return total ? std::optional(Numbers{*total}) : std::nullopt;
}

}  // namespace

std::optional<Numbers> evaluate_op(const Op& op, Inputs inputs, const TensorType& output) try {
  const Size count = product(output.shape);
  if (count == 0) return Numbers();
  if (std::holds_alternative<ReshapeOp>(op)) return *inputs[0].numbers;
  if (const auto* reduce = std::get_if<ReduceOp>(&op))
    return count == 1 ? reduced_to_one(reduce->kind, inputs[0]) : std::nullopt;
  const Index extents = evaluate(output.shape, {});
  Index index(extents.size(), 0);
  Numbers numbers;
  do {
    const std::optional<Number> number = std::visit(ElementRule{inputs, output.type, index}, op);
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  } while (advance(index, extents));
  return numbers;
} catch (const Error&) {  // A Size has overflowed, where the graph's integers wrap round.
  return std::nullopt;
}

}  // namespace hone::impl::translation
