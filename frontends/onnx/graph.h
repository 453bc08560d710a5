// A model as one flat list of nodes, and what is known of the tensors between them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace onnx {
class AttributeProto;
class GraphProto;
class TensorProto;
class TypeProto;
}  // namespace onnx

namespace hone::impl::onnx_reader {

using Shape = std::vector<int64_t>;
// Elements of any type. A double holds every size exactly, and arithmetic on it cannot overflow.
using Numbers = std::vector<double>;
constexpr int64_t kMostNumbers = 4096;  // Of a tensor that is computed.

// ONNX's codes for the element types that matter here.
enum ElementType { kF32 = 1, kU8, kS8, kU16, kS16, kS32, kS64, kBool = 9, kF16, kF64, kU32, kU64, kBf16 = 16 };
constexpr bool is_real(int type) { return type == kF32 || type == kF16 || type == kF64 || type == kBf16; }
std::string type_name(int type);

// Throws if a size is negative, or so large that arithmetic on sizes could overflow.
void check_shape(const Shape& sizes);
int64_t elements(std::span<const int64_t> shape);
// By NumPy's rule. Throws if the shapes do not fit.
Shape broadcast(Shape a, Shape b);
// Counts a negative axis from the end. Throws if there is no such axis.
size_t axis_of(int64_t axis, size_t rank);
// The number as an integer. It saturates, because exporters write "to the end" as the largest integer.
int64_t whole(double number);
// The shortest decimal that is the same single-precision number: 0.35 rather than 0.3499999940395355.
double shortened(double number);
std::string shape_text(const Shape& shape);

// From and to ONNX's order of sizes, in which the channels come second.
Shape channels_last(Shape shape);
Shape channels_first(Shape shape);

struct Node;
struct Value;
using Items = std::vector<std::shared_ptr<const Value>>;

struct Value {
  int type = 0;
  std::optional<Shape> shape;                      // Only if every size is known.
  std::optional<Numbers> numbers;                  // Only of small constants, and of vectors that the model stores.
  std::shared_ptr<const onnx::TypeProto> partial;  // What is known of a value without a shape.
  std::optional<Items> items;                      // Of a sequence or an optional.
  bool constant = false;                           // The same on every run.
  bool dequantized = false;                        // It is real, and comes from DequantizeLinear through no layer.
  std::string doubt;                               // Why there is no shape.
  bool unbound = false;                            // A symbolic size is to blame for that.
  const Node* writer = nullptr;
  std::vector<const Node*> readers;  // Of its elements.
  bool escapes = false;              // Also read by the model's caller or in a subgraph.

  void set_shape(Shape sizes);  // Checks it.
  // The number that all elements equal.
  std::optional<double> uniform() const;
};

// It keeps the numbers only if they fill the shape.
Value constant_of(int type, const Shape& shape, Numbers numbers);
Value value_of(const onnx::TensorProto& tensor);

struct Node {
  std::string op;      // Outside the standard set, with its domain in front: com.microsoft.Gelu.
  std::string domain;  // Empty for the standard set.
  std::string name;
  int opset = 0;
  std::vector<Value*> inputs;  // Null where an optional one is omitted.
  std::vector<Value*> outputs;
  std::map<std::string, const onnx::AttributeProto*> attributes;
  std::vector<std::string> inner_ops;            // Those of subgraphs that may run any number of times.
  std::map<std::string, const Value*> captured;  // What those subgraphs read from the graphs round them.

  bool is_any(std::initializer_list<std::string_view> ops) const;
  bool reads_only_shape() const { return is_any({"Shape", "Size"}); }
  // Dropout passes its input on, unless its third input may say that the model is being trained.
  bool drops_elements() const { return op == "Dropout" && find_input(2) != nullptr && input(2).uniform() != 0; }
  // Those whose elements count. The second input of CastLike lends only its type.
  std::span<Value* const> data_inputs() const {
    return std::span(inputs).first(std::min(op == "CastLike" ? 1 : SIZE_MAX, inputs.size()));
  }
  // Whether its activations have their channels last, as those of some of ONNX Runtime's operators do.
  bool has_channels_last() const;
  // The newest form of a standard operator on other inputs, with this node's attributes and outputs.
  Node as_standard(const std::string& standard_op, std::vector<Value*> other_inputs) const;
  std::string label() const;
  const Value* find_input(size_t index) const { return index < inputs.size() ? inputs[index] : nullptr; }
  // These throw if the input is missing, or what is asked for is unknown.
  const Value& input(size_t index) const;
  const Shape& shape(size_t index) const;
  const Numbers& numbers(size_t index) const;
  // Does nothing if the node omits that output.
  void set_output(size_t index, Shape sizes, int type) const;

  int64_t integer(const std::string& key, int64_t otherwise) const;
  double real(const std::string& key, double otherwise) const;
  std::string text(const std::string& key, const std::string& otherwise) const;
  Shape integers(const std::string& key, Shape otherwise = {}) const;
  // A list that older opsets give as an attribute, and newer ones as an input. Empty if it is neither.
  Shape integers_or_input(const std::string& key, size_t index) const;
  // An attribute that holds a tensor, a number or a list of numbers.
  std::optional<Value> tensor(const std::string& key) const;
};

// Deques, because nodes and values point to each other.
struct Graph {
  std::deque<Node> nodes;
  std::deque<Value> values;
};

}  // namespace hone::impl::onnx_reader
