#include "frontends/onnx/elements.h"

#include <algorithm>

#include "base/fail.h"

namespace hone::impl::onnx_reader {
namespace {

double gathered(const Node& node, Shape index) {
  const Shape& from = node.shape(0);
  const size_t axis = axis_of(node.integer("axis", 0), from.size());
  const auto first = index.begin() + static_cast<int64_t>(axis), last = first + std::ssize(node.shape(1));
  const size_t chosen = axis_of(whole(element_of(node, 1, {first, last})), from[axis]);
  index.insert(index.erase(first, last), static_cast<int64_t>(chosen));
  return element_of(node, 0, index);
}

double concatenated(const Node& node, Shape index) {
  const size_t axis = axis_of(node.integer("axis", 0), index.size());
  size_t input = 0;
  while (index[axis] >= node.shape(input).at(axis)) index[axis] -= node.shape(input++)[axis];
  return element_of(node, input, index);
}

double split_off(const Node& node, size_t output, Shape index) {
  const size_t axis = axis_of(node.integer("axis", 0), index.size());
  for (size_t i = 0; i < output; ++i) index[axis] += node.outputs[i]->shape.value_or(Shape()).at(axis);
  return element_of(node, 0, index);
}

// The axes that input `input` or the attribute lists, or else the first `count`.
Shape listed_axes(const Node& node, size_t input, size_t count) {
  Shape axes = node.integers_or_input("axes", input);
  while (axes.size() < count) axes.push_back(std::ssize(axes));
  return axes;
}

double sliced(const Node& node, Shape index) {
  const Shape starts = node.integers_or_input("starts", 1), steps = node.integers_or_input("steps", 4);
  const Shape axes = listed_axes(node, 3, starts.size());
  for (size_t i = 0; i < starts.size(); ++i) {
    const size_t axis = axis_of(axes[i], index.size());
    const int64_t size = node.shape(0).at(axis), first = starts[i] < 0 ? starts[i] + size : starts[i];
    index[axis] = std::max<int64_t>(std::min(first, size - 1), 0) + index[axis] * (steps.empty() ? 1 : steps.at(i));
  }
  return element_of(node, 0, index);
}

double padded(const Node& node, Shape index) {
  const Shape pads = node.integers_or_input("pads", 1), axes = listed_axes(node, 3, pads.size() / 2);
  for (size_t i = 0; i < axes.size(); ++i) {
    const size_t axis = axis_of(axes[i], index.size());
    index[axis] -= pads.at(i);
    if (index[axis] < 0 || index[axis] >= node.shape(0).at(axis))
      return node.find_input(2) != nullptr ? node.numbers(2).at(0) : node.real("value", 0);
  }
  return element_of(node, 0, index);
}

double transposed(const Node& node, const Shape& index) {
  const Shape order = node.integers("perm");
  Shape source(index.rbegin(), index.rend());
  for (size_t i = 0; i < order.size(); ++i) source[axis_of(order[i], index.size())] = index.at(i);
  return element_of(node, 0, source);
}

// The element of input 0 that GatherElements or ScatterElements pairs with this one of its indices.
Shape place_by_element(const Node& node, const Shape& index) {
  const size_t axis = axis_of(node.integer("axis", 0), index.size());
  Shape place = index;
  place[axis] = static_cast<int64_t>(axis_of(whole(element_of(node, 1, index)), node.shape(0).at(axis)));
  return place;
}

// The same for GatherND and ScatterND, where `index` starts with the place of a row of the indices.
Shape place_by_row(const Node& node, const Shape& index) {
  const Shape& indices = node.shape(1);
  if (indices.empty() || index.size() + 1 < indices.size()) invalid("its indices do not fit");
  const auto rest = index.begin() + std::ssize(indices) - 1;
  Shape at(index.begin(), rest), place;
  for (at.push_back(0); at.back() < indices.back(); ++at.back())
    place.push_back(static_cast<int64_t>(axis_of(whole(element_of(node, 1, at)), node.shape(0).at(at.back()))));
  place.insert(place.end(), rest, index.end());
  return place;
}

Numbers scattered(const Node& node, Shape (*place)(const Node&, const Shape&)) {
  Numbers numbers = node.numbers(0);
  tabulate(node.shape(2), [&](const Shape& index) {
    return numbers.at(offset_in(node.shape(0), place(node, index))) = element_of(node, 2, index);
  });
  return numbers;
}

}  // namespace

Numbers tabulate(const Shape& shape, const std::function<double(const Shape&)>& element) {
  Numbers numbers;
  Shape index(shape.size());
  for (int64_t left = elements(shape); left > 0; --left) {
    numbers.push_back(element(index));
    for (size_t axis = shape.size(); axis-- > 0 && ++index[axis] == shape[axis];) index[axis] = 0;
  }
  return numbers;
}

int64_t offset_in(const Shape& shape, const Shape& index) {
  if (index.size() < shape.size() || elements(shape) == 0) invalid("an input has no such element");
  int64_t offset = 0;
  for (size_t i = 0; i < shape.size(); ++i)
    offset = offset * shape[i] + index[index.size() - shape.size() + i] % shape[i];
  return offset;
}

double element_of(const Node& node, size_t input, const Shape& index) {
  return node.numbers(input).at(offset_in(node.shape(input), index));
}

std::optional<Numbers> moved_elements(const Node& node, size_t output) {
  const auto each = [&](auto element) {
    return tabulate(*node.outputs[output]->shape, [&](const Shape& index) { return element(node, index); });
  };
  const auto from = [&](auto place) {
    return each([&](const Node&, const Shape& index) { return element_of(node, 0, place(node, index)); });
  };
  if (node.is_any({"Cast", "CastLike", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"}))
    return node.numbers(0);
  if (node.is_any({"Expand", "Tile"})) return from([](const Node&, const Shape& index) { return index; });
  if (node.op == "Gather") return each(gathered);
  if (node.op == "GatherElements") return from(place_by_element);
  if (node.op == "GatherND" && node.integer("batch_dims", 0) == 0) return from(place_by_row);
  if (node.op == "Concat") return each(concatenated);
  if (node.op == "Slice") return each(sliced);
  if (node.op == "Transpose") return each(transposed);
  if (node.op == "Pad" && node.text("mode", "constant") == "constant") return each(padded);
  if (node.op == "Split") return each([&](const Node&, const Shape& index) { return split_off(node, output, index); });
  if (node.is_any({"Scatter", "ScatterElements", "ScatterND"}) && node.text("reduction", "none") == "none")
    return scattered(node, node.op == "ScatterND" ? place_by_row : place_by_element);
  return std::nullopt;
}

}  // namespace hone::impl::onnx_reader
