#include "frontends/onnx/evaluate.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/fail.h"
#include "frontends/onnx/elements.h"
#include "graph/types.h"

namespace hone::impl::onnx_reader {
namespace {

using Unary = double (*)(double);
using Binary = double (*)(double, double);

const std::map<std::string, Unary> kUnary{
    {"Abs", [](double a) { return std::abs(a); }},
    {"Ceil", [](double a) { return std::ceil(a); }},
    {"Exp", [](double a) { return std::exp(a); }},
    {"Floor", [](double a) { return std::floor(a); }},
    {"Log", [](double a) { return std::log(a); }},
    {"Neg", [](double a) { return -a; }},
    {"Not", [](double a) -> double { return a == 0 ? 1 : 0; }},
    {"Reciprocal", [](double a) { return 1 / a; }},
    {"Relu", [](double a) { return std::max(a, 0.0); }},
    {"Round", [](double a) { return std::nearbyint(a); }},
    {"Sign", [](double a) { return a > 0   ? 1
                                   : a < 0 ? -1
                                           : a; }},
    {"Sqrt", [](double a) { return std::sqrt(a); }},
};

template <class Operator>
double apply(double a, double b) {
  return double(Operator()(a, b));
}

const std::map<std::string, Binary> kBinary{
    {"Add", apply<std::plus<>>},
    {"And", apply<std::logical_and<>>},
    {"Div", apply<std::divides<>>},
    {"Equal", apply<std::equal_to<>>},
    {"Greater", apply<std::greater<>>},
    {"GreaterOrEqual", apply<std::greater_equal<>>},
    {"Less", apply<std::less<>>},
    {"LessOrEqual", apply<std::less_equal<>>},
    {"Max", [](double a, double b) { return std::max(a, b); }},
    {"Min", [](double a, double b) { return std::min(a, b); }},
    {"Mod", [](double a, double b) { return a - b * std::floor(a / b); }},
    {"Mul", apply<std::multiplies<>>},
    {"Or", apply<std::logical_or<>>},
    {"Pow", [](double a, double b) { return std::pow(a, b); }},
    {"Sub", apply<std::minus<>>},
    {"Sum", apply<std::plus<>>},
    {"Xor", apply<std::not_equal_to<>>},
};

const std::map<std::string, std::string> kReductions{
    {"ReduceMax", "Max"}, {"ReduceMin", "Min"}, {"ReduceProd", "Mul"}, {"ReduceSum", "Add"}};

double combined(const Node& node, const Shape& index) {
  double result = element_of(node, 0, index);
  if (node.integer("fmod", 0) != 0) return std::fmod(result, element_of(node, 1, index));
  for (size_t i = 1; i < node.inputs.size(); ++i) result = kBinary.at(node.op)(result, element_of(node, i, index));
  return result;
}

double clipped(const Node& node, const Shape& index) {
  const auto bound = [&](size_t input, const std::string& key, double otherwise) {
    return node.find_input(input) != nullptr ? node.numbers(input).at(0) : node.real(key, otherwise);
  };
  return std::min(std::max(element_of(node, 0, index), bound(1, "min", -HUGE_VAL)), bound(2, "max", HUGE_VAL));
}

double chosen(const Node& node, const Shape& index) {
  return element_of(node, element_of(node, 0, index) != 0 ? 1 : 2, index);
}

double counted_on(const Node& node, const Shape& index) {
  return node.numbers(0).at(0) + double(index.at(0)) * node.numbers(2).at(0);
}

double summed_so_far(const Node& node, Shape index) {
  const size_t axis = axis_of(whole(node.numbers(1).at(0)), index.size());
  const int64_t step = node.integer("reverse", 0) != 0 ? 1 : -1;
  double sum = node.integer("exclusive", 0) != 0 ? 0 : element_of(node, 0, index);
  for (index[axis] += step; index[axis] >= 0 && index[axis] < node.shape(0).at(axis); index[axis] += step)
    sum += element_of(node, 0, index);
  return sum;
}

Numbers reduced(const Node& node) {
  Shape kept = node.shape(0);
  const Shape axes = node.integers_or_input("axes", 1);
  if (axes.empty() && node.integer("noop_with_empty_axes", 0) == 0) kept.assign(kept.size(), 1);
  for (const int64_t axis : axes) kept[axis_of(axis, kept.size())] = 1;
  std::map<int64_t, double> results;
  tabulate(node.shape(0), [&](const Shape& index) {
    const double element = element_of(node, 0, index);
    const auto [result, is_first] = results.emplace(offset_in(kept, index), element);
    if (!is_first) result->second = kBinary.at(kReductions.at(node.op))(result->second, element);
    return element;
  });
  Numbers numbers;
  for (const auto& [offset, result] : results) numbers.push_back(result);
  return numbers;
}

std::optional<Numbers> from_shape(const Node& node, const Shape& shape) {
  const Shape& sizes = node.shape(0);
  if (node.op == "Size") return Numbers{double(elements(sizes))};
  const int64_t rank = std::ssize(sizes), start = node.integer("start", 0);
  const int64_t first = std::clamp<int64_t>(start < 0 ? start + rank : start, 0, rank);
  return tabulate(shape, [&](const Shape& index) { return double(sizes.at(first + index.at(0))); });
}

std::optional<Numbers> from_numbers(const Node& node, size_t output, const Shape& shape) {
  const auto each = [&](auto element) {
    return tabulate(shape, [&](const Shape& index) { return element(node, index); });
  };
  if (kBinary.contains(node.op)) return each(combined);
  if (kUnary.contains(node.op))
    return tabulate(shape, [&](const Shape& index) { return kUnary.at(node.op)(element_of(node, 0, index)); });
  if (kReductions.contains(node.op)) return reduced(node);
  if (node.op == "Clip") return each(clipped);
  if (node.op == "CumSum") return each(summed_so_far);
  if (node.op == "Range") return each(counted_on);
  if (node.op == "Where") return each(chosen);
  if (node.op == "ConstantOfShape") {
    const std::optional<Value> given = node.tensor("value");
    if (const std::optional<double> fill = given ? given->uniform() : 0.0) return Numbers(elements(shape), *fill);
  }
  return moved_elements(node, output);
}

// The least value and the number of values of the integer types that are narrower than 64 bits, by ONNX's code.
const std::map<int, std::pair<double, double>> kIntegerRanges{{kU8, {0, 0x1p8}},   {kS8, {-0x1p7, 0x1p8}},
                                                              {kU16, {0, 0x1p16}}, {kS16, {-0x1p15, 0x1p16}},
                                                              {kU32, {0, 0x1p32}}, {kS32, {-0x1p31, 0x1p32}}};

// Nothing if the result is not known, as for 8-bit floats.
std::optional<double> as_type(double number, int type) {
  if (type == kBool) return number != 0 ? 1 : 0;
  if (type == kF64) return number;
  if (type == kS64 || type == kU64) return std::trunc(number);
  if (const auto range = kIntegerRanges.find(type); range != kIntegerRanges.end()) {
    if (std::abs(number) >= 0x1p53) return std::nullopt;  // A double has lost the low bits, which are those that stay.
    const auto [least, count] = range->second;
    return std::trunc(number) - count * std::floor((std::trunc(number) - least) / count);
  }
  if (!is_real(type)) return std::nullopt;
  const Type rounded = type == kF32 ? Type::f32 : type == kF16 ? Type::f16 : Type::bf16;
  uint32_t stored = 0;
  store_part(rounded, &stored, 0, number);
  return load_part(rounded, &stored, 0);
}

}  // namespace

void evaluate(const Node& node) {
  const bool measures = node.reads_only_shape();
  const auto has_numbers = [](const Value* input) { return input == nullptr || input->numbers; };
  if (!measures && !std::ranges::all_of(node.data_inputs(), has_numbers)) return;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    Value& output = *node.outputs[i];
    if (output.numbers || !output.shape || elements(*output.shape) > kMostNumbers) continue;
    const Shape shape = *output.shape;
    std::optional<Numbers> numbers = measures ? from_shape(node, shape) : from_numbers(node, i, shape);
    if (!numbers || std::ssize(*numbers) != elements(shape)) continue;
    const auto convert = [&](double& number) {
      const std::optional<double> converted = as_type(number, output.type);
      number = converted.value_or(0);
      return converted.has_value();
    };
    if (!std::ranges::all_of(*numbers, convert)) continue;
    output.numbers = std::move(numbers);
    output.constant = true;
  }
}

}  // namespace hone::impl::onnx_reader
