// The graph while it is being translated.
//
// Every operation goes into a draft, whose shape rules check it. Small tensors whose inputs are known are computed at
// once. In the end, what the outputs need is copied into the real graph, with known tensors as literals. So the nodes
// that compute shapes, and those of a translation that failed half way, leave no trace.
#pragma once

#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "base/fail.h"
#include "frontends/onnx/translate/numbers.h"
#include "frontends/onnx/translate/translator.h"

namespace hone::impl::translation {

template <class... Args>
[[noreturn]] void lacks(fmt::format_string<Args...> format, Args&&... args) {
  fail(Status::unsupported, "hone lacks {}", fmt::format(format, std::forward<Args>(args)...));
}

// A tensor of a draft.
struct Value {
  Draft* draft;
  TensorId id;

  Type type() const;
  Shape shape() const;
  size_t rank() const { return shape().size(); }
  // These count a negative axis from the end, and throw if there is none such.
  size_t axis(int64_t number) const;
  Size size(int64_t number) const { return shape()[axis(number)]; }
};
using Values = std::vector<Value>;

std::vector<TensorId> ids_of(const Values& values);

// The inputs from which a matrix was dequantised, with a scale for each block of `size` along an axis.
struct QuantizedBlocks {
  Value codes, scale, zero;
  int64_t size;
  size_t axis;
};

class Draft {
 public:
  // The most elements of a tensor that is computed, or that becomes a literal.
  static constexpr int64_t kMostKnown = 64;

  Size add_size(NamedSize size);
  Value input(const std::string& name, TensorType type, std::function<Elements()> peek);
  Value stored(const SourceTensor& tensor);
  Value known(TensorType type, Numbers numbers);
  Values add(const Op& op, const Values& inputs);
  // The vector of s64 that holds 0, 1, 2 and so on.
  Value counting(const Size& count);

  const TensorType& type_of(TensorId id) const { return graph_.tensor(id); }
  // Null unless they are known.
  const Numbers* numbers_of(TensorId id) const { return notes_[id].numbers ? &*notes_[id].numbers : nullptr; }
  // Also those of a longer list that the model stores. Throws if they are not known.
  Numbers require_numbers(TensorId id) const;

  // A scalar, if the tensor is known or stored, and all its elements are the same.
  std::optional<Value> uniform(Value value);
  // Whether the model stores it in 4 bits. The graph has it in 8.
  bool has_four_bits(Value value) const { return notes_[value.id].has_four_bits; }
  const std::optional<QuantizedBlocks>& blocks_of(Value value) const { return notes_[value.id].blocks; }
  void set_blocks(Value value, const QuantizedBlocks& blocks) { notes_[value.id].blocks = blocks; }

  // New tensors are named after the scope, unless they get a name of their own. The first such name stays.
  void set_scope(const std::string& name) { scope_ = name; }
  void suggest_name(Value value, const std::string& name);

  Translation finish(std::vector<std::pair<std::string, TensorId>> outputs);

 private:
  struct Note {
    std::string name;
    bool is_named = false;
    std::optional<Numbers> numbers = {};
    std::function<Elements()> load = {}, peek = {};  // Of a stored tensor, and of an input.
    std::optional<TensorId> computed = {};           // The twin that computes numbers which follow the named sizes.
    std::optional<TensorId> uniform = {};            // What broadcast_if_uniform() has given for it.
    std::optional<QuantizedBlocks> blocks = {};
    bool has_four_bits = false;
  };

  Value noted(TensorId id, std::string_view word);
  Values append(const Op& op, const std::vector<TensorId>& inputs);
  Value append_one(const Op& op, const std::vector<TensorId>& inputs) { return append(op, inputs).front(); }
  std::optional<Numbers> try_to_evaluate(const Op& op, const Values& inputs, const TensorType& output) const;
  TensorId broadcast_if_uniform(TensorId id);
  TensorId at_run_time(TensorId id);

  Graph graph_;
  std::vector<Note> notes_;  // For each tensor.
  std::vector<TensorId> inputs_;
  std::string scope_;
};

}  // namespace hone::impl::translation
