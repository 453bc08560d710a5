// The table that maps each operator to the function that translates it, and the node as such a function sees it.
//
// To add an operator, write a function with the helpers of spelling.h, and give it a row in the table of its file in
// rules/. A node with an attribute, an input or an output that its rule does not know is refused, so that a later opset
// cannot change a result unnoticed. tests/onnxruntime/test_node_cases.py then runs ONNX's own cases of the operator.
#pragma once

#include <span>
#include <string_view>

#include "frontends/onnx/translate/spelling.h"

namespace hone::impl::translation {

// Its methods throw if what they are asked for is missing, of another kind, or not known before the model runs.
struct Node {
  const SourceNode& source;
  Draft& draft;
  std::vector<std::optional<Value>> inputs = {};
  Values items = {};  // Of a first input that is a sequence.

  bool has(size_t input) const { return input < inputs.size() && inputs[input]; }
  bool wants(size_t output) const { return output < source.outputs.size() && !source.outputs[output].empty(); }
  Value operator[](size_t input) const;
  // Only the last ones may be omitted.
  Values all() const;
  Numbers numbers(size_t input) const { return draft.require_numbers((*this)[input].id); }

  bool has(std::string_view key) const { return source.attributes.contains(key); }
  template <class Kind>
  Kind get(std::string_view key, std::optional<Kind> otherwise = {}) const {
    const auto found = source.attributes.find(key);
    if (found == source.attributes.end() && otherwise) return *otherwise;
    if (found == source.attributes.end()) invalid("it has no attribute '{}'", key);
    if (!std::holds_alternative<Kind>(found->second)) invalid("its attribute '{}' is of the wrong kind", key);
    return std::get<Kind>(found->second);
  }
  int64_t integer(std::string_view key, std::optional<int64_t> otherwise = {}) const { return get(key, otherwise); }
  bool flag(std::string_view key, bool otherwise = false) const { return integer(key, otherwise ? 1 : 0) != 0; }
  double real(std::string_view key, double otherwise) const { return get<double>(key, otherwise); }
  Axes integers(std::string_view key, const Axes& otherwise = {}) const { return get<Axes>(key, otherwise); }
  // The place of a text among `names`, of which the first is the default.
  size_t choice(std::string_view key, std::initializer_list<std::string_view> names) const;

  // A list that older versions give as an attribute, and newer ones as an input. It is empty if it is neither.
  Shape sizes(std::string_view key, size_t input) const;
  Axes fixed_sizes(std::string_view key, size_t input) const;
  // An input of one element.
  Number only_number(size_t input) const;
  Size only_size(size_t input) const;
  double only_real(size_t input) const;
};

// For an optional input, such as a bias.
inline Value plus_input(Value x, const Node& node, size_t input) { return node.has(input) ? x + node[input] : x; }

enum class Sequence { none, input, output };

struct Rule {
  std::string_view op;
  int since;                    // The first version that it serves. It serves all until another rule's first.
  size_t inputs;                // The most.
  std::string_view attributes;  // All that it understands, with blanks between.
  Values (*translate)(const Node&);
  Sequence sequence = Sequence::none;  // Whether the first input, or the only output, is a sequence.
};
using Rules = std::span<const Rule>;

constexpr size_t kAnyNumber = SIZE_MAX;

// Each is in the file of its name.
Rules pointwise_rules();
Rules layout_rules();
Rules index_rules();
Rules window_rules();
Rules product_rules();
Rules reduction_rules();
Rules attention_rules();
Rules runtime_rules();
Rules quantized_rules();
Rules grouped_rules();

// The standard operators on which ONNX Runtime's fused ones build.
Value convolution_of(const Node& node);
Value gemm_of(const Node& node);
// The same convolution, for padding that cannot be added to the image, and so must not follow a named size.
ConvOp fixed_convolution_of(const Node& node);
// a times b or its transpose. If b was dequantised by blocks along the sum, it stays quantised.
Value weighted(Value a, Value b, bool is_transposed = false);
// A range whose bounds may be infinite, or in the wrong order.
Value clamped(Value x, double low, double high);
Value hard_sigmoid(Value x, double alpha, double beta);
Value leaky_relu(Value x, double alpha);
Value swish(Value x, double alpha);
// From [batch, tokens, heads * features] to [batch, heads, tokens, features], and back.
Value split_heads(Value x, int64_t heads);
Value merge_heads(Value x);

}  // namespace hone::impl::translation
