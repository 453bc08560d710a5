// The text and the shape rule of a literal.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "ops/graph/definition.h"

namespace hone::impl {
namespace {

// Larger tensors are constants, which a graph does not have to carry round.
constexpr int64_t kMostLiteralElements = int64_t{1} << 20;

int64_t literal_elements(const LiteralOp& op) {
  double elements = 1;
  for (const int64_t extent : op.extents) {
    if (extent < 0) invalid("the size {} is negative", extent);
    elements = std::min(elements * double(extent), 0x1p62);
  }
  if (elements > kMostLiteralElements)
    invalid("a literal has at most {} elements; make it a constant", kMostLiteralElements);
  return int64_t(elements);
}

void read_literal_element(std::string_view text, Type type, std::byte* element) {
  if (!is_integer(type)) {
    const std::optional<double> real = to_extended_real(text);
    if (!real) invalid("the value '{}' is no number", printable(text));
    return store_part(type, element, 0, *real);
  }
  const std::optional<int64_t> whole = to_integer(text);
  if (!whole || (type != Type::s64 && (double(*whole) < info(type).lowest || double(*whole) > info(type).highest)))
    invalid("the value '{}' is no whole number that {} can hold", printable(text), name(type));
  if (type != Type::s64) return store_part(type, element, 0, double(*whole));
  std::memcpy(element, &*whole, sizeof(int64_t));
}

std::string literal_element_text(Type type, const std::byte* element) {
  if (type == Type::s64) {
    int64_t whole = 0;
    std::memcpy(&whole, element, sizeof(whole));
    return std::to_string(whole);
  }
  const double value = load_part(type, element, 0);
  if (is_integer(type)) return std::to_string(int64_t(value));
  if (std::isnan(value)) return "nan";
  // The digits that f32 needs are fewer, but they are read as a double first, which can round them the other way.
  const std::string brief = fmt::format("{}", float(value));
  return type != Type::f64 && float(to_extended_real(brief).value_or(0)) == float(value) ? brief
                                                                                         : fmt::format("{}", value);
}

// One value, if all are the same.
std::string literal_values_text(const LiteralOp& op) {
  const auto size = size_t(bytes_of(op.type, 1));
  if (op.bytes.empty()) return "0";
  std::vector<std::string> texts;
  for (size_t at = 0; at < op.bytes.size(); at += size) texts.push_back(literal_element_text(op.type, &op.bytes[at]));
  if (std::ranges::count(texts, texts[0]) == std::ssize(texts)) return texts[0];
  return fmt::format("{}", fmt::join(texts, ","));
}

struct LiteralOpDefinition final : OpDefinition<LiteralOp> {
  std::string keyword(const LiteralOp& /*op*/) const override { return "literal"; }

  void attributes(LiteralOp& op, Attributes& keys) const override {
    std::string text = keys.is_reading() ? "0" : literal_values_text(op);
    std::optional<std::vector<int64_t>> extents;
    if (!op.extents.empty()) extents = op.extents;
    keys.required("value", text);
    keys.optional("shape", extents);
    keys.optional("dtype", op.type, Type::f32);
    if (!keys.is_reading()) return;
    keys.finish("literal");
    const std::vector<std::string> values = split(text, ',');
    op.extents = extents.value_or(values.size() == 1 ? Extents{} : Extents{std::ssize(values)});
    const int64_t elements = literal_elements(op), size = bytes_of(op.type, 1);
    if (values.size() != 1 && std::ssize(values) != elements)
      invalid("there are {} values for {} elements", values.size(), elements);
    op.bytes.resize(values.size() * size);
    for (size_t i = 0; i < values.size(); ++i) read_literal_element(trimmed(values[i]), op.type, &op.bytes[i * size]);
    op.bytes.resize(elements * size);
    for (size_t at = values.size() * size; at < op.bytes.size(); ++at) op.bytes[at] = op.bytes[at - size];
  }

  void infer(const LiteralOp& op, ShapeRule& rule) const override {
    rule.require_inputs(0, 0, "");
    rule.add_output(op.type, Shape(op.extents.begin(), op.extents.end()));
    const int64_t bytes = bytes_of(op.type, literal_elements(op));
    if (std::ssize(op.bytes) != bytes) invalid("it has {} bytes, but its shape needs {}", op.bytes.size(), bytes);
  }
};

constexpr LiteralOpDefinition kLiteralOpDefinition;

}  // namespace

const OpDefinition<LiteralOp>& op_definition(const LiteralOp& /*op*/) { return kLiteralOpDefinition; }

LiteralOp scalar_literal(Type type, double value) {
  LiteralOp op{type, {}, std::vector<std::byte>(bytes_of(type, 1))};
  store_part(type, op.bytes.data(), 0, type == Type::boolean ? double(value != 0) : value);
  return op;
}

}  // namespace hone::impl
