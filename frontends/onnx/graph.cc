#include "frontends/onnx/graph.h"

#include <fmt/ranges.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "base/fail.h"
#include "base/words.h"
#include "graph/types.h"

namespace hone::impl::onnx_reader {
namespace {

template <class Element, class List>
Numbers decode(const std::string& raw, const List& list) {
  if (raw.empty()) return Numbers(list.begin(), list.end());
  std::vector<Element> stored(raw.size() / sizeof(Element));
  std::copy_n(raw.data(), stored.size() * sizeof(Element), reinterpret_cast<char*>(stored.data()));
  return Numbers(stored.begin(), stored.end());
}

Numbers decode_halves(const onnx::TensorProto& tensor, Type type) {
  Numbers numbers = decode<uint16_t>(tensor.raw_data(), tensor.int32_data());
  for (double& number : numbers) {
    const auto pattern = static_cast<uint16_t>(whole(number));
    number = load_part(type, &pattern, 0);
  }
  return numbers;
}

Numbers numbers_of(const onnx::TensorProto& tensor) {
  const std::string& raw = tensor.raw_data();
  switch (tensor.data_type()) {
    case kF32:
      return decode<float>(raw, tensor.float_data());
    case kF64:
      return decode<double>(raw, tensor.double_data());
    case kF16:
      return decode_halves(tensor, Type::f16);
    case kBf16:
      return decode_halves(tensor, Type::bf16);
    case kU8:
    case kBool:
      return decode<uint8_t>(raw, tensor.int32_data());
    case kS8:
      return decode<int8_t>(raw, tensor.int32_data());
    case onnx::TensorProto::INT16:
      return decode<int16_t>(raw, tensor.int32_data());
    case onnx::TensorProto::UINT16:
      return decode<uint16_t>(raw, tensor.int32_data());
    case onnx::TensorProto::UINT32:
      return decode<uint32_t>(raw, tensor.uint64_data());
    case onnx::TensorProto::UINT64:
      return decode<uint64_t>(raw, tensor.uint64_data());
    case kS32:
      return decode<int32_t>(raw, tensor.int32_data());
    case kS64:
      return decode<int64_t>(raw, tensor.int64_data());
    default:
      return {};
  }
}

const onnx::AttributeProto* find_attribute(const Node& node, const std::string& key) {
  const auto found = node.attributes.find(key);
  return found == node.attributes.end() ? nullptr : found->second;
}

}  // namespace

std::string type_name(int type) {
  if (!onnx::TensorProto::DataType_IsValid(type)) return fmt::format("number {}", type);
  return lower_case(onnx::TensorProto::DataType_Name(static_cast<onnx::TensorProto::DataType>(type)));
}

int64_t elements(std::span<const int64_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

Shape broadcast(Shape a, Shape b) {
  if (a.size() < b.size()) std::swap(a, b);
  Shape both = a;
  for (size_t i = 0; i < b.size(); ++i) {
    int64_t& size = both[a.size() - b.size() + i];
    if (size == 1) size = b[i];
    if (b[i] != 1 && b[i] != size) invalid("the shapes {} and {} do not broadcast", shape_text(a), shape_text(b));
  }
  return both;
}

size_t axis_of(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) invalid("there is no axis {} among {}", axis, rank);
  return axis < 0 ? axis + count : axis;
}

int64_t whole(double number) {
  return std::isnan(number) ? 0 : static_cast<int64_t>(std::clamp(number, -0x1p60, 0x1p60));
}

double shortened(double number) { return to_real(fmt::format("{}", float(number))).value_or(number); }

std::string shape_text(const Shape& shape) { return printable(fmt::format("[{}]", fmt::join(shape, ", "))); }

Shape channels_last(Shape shape) {
  if (shape.size() > 1) std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  return shape;
}

Shape channels_first(Shape shape) {
  if (shape.size() > 1) std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
  return shape;
}

void check_shape(const Shape& sizes) {
  double product = 1;
  for (const int64_t size : sizes) {
    product *= double(std::max<int64_t>(size, 1));
    if (size < 0 || size > int64_t{1} << 40 || product > 0x1p56)
      invalid("no tensor can have the shape {}", shape_text(sizes));
  }
}

void Value::set_shape(Shape sizes) {
  check_shape(sizes);
  shape = std::move(sizes);
}

std::optional<double> Value::uniform() const {
  if (!numbers || numbers->empty() || std::ranges::count(*numbers, numbers->front()) != std::ssize(*numbers))
    return std::nullopt;
  return numbers->front();
}

Value constant_of(int type, const Shape& shape, Numbers numbers) {
  Value value;
  value.type = type;
  value.constant = true;
  value.set_shape(shape);
  if (std::ssize(numbers) == elements(shape)) value.numbers = std::move(numbers);
  return value;
}

Value value_of(const onnx::TensorProto& tensor) {
  return constant_of(tensor.data_type(), {tensor.dims().begin(), tensor.dims().end()}, numbers_of(tensor));
}

bool Node::is_any(std::initializer_list<std::string_view> ops) const { return std::ranges::count(ops, op) > 0; }

bool Node::has_channels_last() const {
  return domain == "com.ms.internal.nhwc" || op.starts_with("com.microsoft.Nhwc") || integer("channels_last", 0) != 0;
}

Node Node::as_standard(const std::string& standard_op, std::vector<Value*> other_inputs) const {
  Node standard = *this;
  standard.op = standard_op;
  standard.domain.clear();
  standard.opset = INT32_MAX;
  standard.inputs = std::move(other_inputs);
  return standard;
}

std::string Node::label() const { return fmt::format("{} '{}'", printable(op), printable(name, 200)); }

const Value& Node::input(size_t index) const {
  if (find_input(index) == nullptr) invalid("input {} is missing", index);
  return *inputs[index];
}

const Shape& Node::shape(size_t index) const {
  const Value& value = input(index);
  if (!value.shape) fail(Status::unsupported, "{}", value.doubt);
  return *value.shape;
}

const Numbers& Node::numbers(size_t index) const {
  const Value& value = input(index);
  if (!value.numbers) fail(Status::unsupported, "it depends on the elements of input {}, which are not known", index);
  return *value.numbers;
}

void Node::set_output(size_t index, Shape sizes, int type) const {
  if (index >= outputs.size()) return;
  outputs[index]->type = type;
  outputs[index]->set_shape(std::move(sizes));
}

int64_t Node::integer(const std::string& key, int64_t otherwise) const {
  const auto* attribute = find_attribute(*this, key);
  return attribute != nullptr ? attribute->i() : otherwise;
}

double Node::real(const std::string& key, double otherwise) const {
  const auto* attribute = find_attribute(*this, key);
  return attribute != nullptr ? attribute->f() : otherwise;
}

std::string Node::text(const std::string& key, const std::string& otherwise) const {
  const auto* attribute = find_attribute(*this, key);
  return attribute != nullptr ? attribute->s() : otherwise;
}

Shape Node::integers(const std::string& key, Shape otherwise) const {
  const auto* attribute = find_attribute(*this, key);
  if (attribute == nullptr || attribute->ints().empty()) return otherwise;
  return {attribute->ints().begin(), attribute->ints().end()};
}

Shape Node::integers_or_input(const std::string& key, size_t index) const {
  constexpr int64_t kFar = int64_t{1} << 60;
  Shape list;
  if (find_input(index) != nullptr) {
    for (const double number : numbers(index)) list.push_back(whole(number));
  } else {
    for (const int64_t number : integers(key)) list.push_back(std::clamp(number, -kFar, kFar));
  }
  return list;
}

std::optional<Value> Node::tensor(const std::string& key) const {
  const auto* attribute = find_attribute(*this, key);
  if (attribute == nullptr) return std::nullopt;
  if (attribute->has_t()) return value_of(attribute->t());
  const auto& sparse = attribute->sparse_tensor();
  if (attribute->has_sparse_tensor())
    return constant_of(sparse.values().data_type(), {sparse.dims().begin(), sparse.dims().end()}, {});
  switch (attribute->type()) {
    case onnx::AttributeProto::INT:
      return constant_of(kS64, {}, {double(attribute->i())});
    case onnx::AttributeProto::FLOAT:
      return constant_of(kF32, {}, {attribute->f()});
    case onnx::AttributeProto::INTS:
      return constant_of(kS64, {attribute->ints_size()}, decode<int64_t>("", attribute->ints()));
    case onnx::AttributeProto::FLOATS:
      return constant_of(kF32, {attribute->floats_size()}, decode<float>("", attribute->floats()));
    default:
      return std::nullopt;
  }
}

}  // namespace hone::impl::onnx_reader
