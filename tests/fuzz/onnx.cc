// The translation of ONNX's nodes, which files and the provider share. Protobuf is left to its library, so a model is
// written in lines that are easy to mutate:
//
//   size t 1..9                       A named size.
//   input x 1 t,4                     ONNX's code for the type, and the shape.
//   weight w 7 2 4,-1                 The same, and the elements, which repeat until they fill it.
//   Softmax 13 x,,w y axis=1 beta=.5  The opset, the inputs, the outputs and the attributes.
//
// An attribute is a list if it has a comma, and a tensor if it starts with @ and a weight's name.
#include <cfloat>

#include "base/fail.h"
#include "base/words.h"
#include "frontends/onnx/translate/translator.h"
#include "small_graph.h"

namespace hone::impl::translation {
namespace {

constexpr int64_t kMostElements = 4096;

int64_t integer_of(const std::string& text, int64_t least = INT64_MIN, int64_t most = INT64_MAX) {
  return Word{"a number", text}.integer(least, most);
}

std::vector<std::string> items_of(const std::string& list) {
  std::vector<std::string> items = split(list, ',');
  std::erase(items, "");
  return items;
}

SourceTensor weight_of(int code, const std::string& shape, const std::string& elements) {
  SourceTensor tensor{code};
  int64_t count = 1;
  for (const std::string& extent : items_of(shape)) {
    count *= tensor.extents.emplace_back(integer_of(extent, 0, kMostElements));
    if (count > kMostElements) invalid("the weight is too large to try");
  }
  const std::vector<std::string> items = items_of(elements);
  const Type type = stored_type(code);
  const auto bytes = std::make_shared<std::vector<std::byte>>(bytes_of(type, count));
  for (int64_t i = 0; i < count && !items.empty(); ++i) {
    const std::string& item = items[i % items.size()];
    if (type == Type::s64) {
      reinterpret_cast<int64_t*>(bytes->data())[i] = integer_of(item);
    } else {
      store_part(type, bytes->data(), i, Word{"an element", item}.real());
    }
  }
  tensor.load = [bytes] { return Elements(bytes, bytes->data()); };
  return tensor;
}

class Model {
 public:
  explicit Model(Halves halves) : translator_(halves) {}

  void add(const std::vector<std::string>& words) {
    if (words.size() == 3 && words[0] == "size") {
      const auto range = to_range(words[2]);
      if (!range) invalid("expected a range");
      translator_.add_size({words[1], range->first, range->second});
      sizes_.push_back({words[1], range->first, range->second});
    } else if (words.size() == 4 && words[0] == "input") {
      const Shape shape = words[3] == "," ? Shape{} : parse_size_list(words[3], sizes_);
      translator_.add_input(words[1], {element_type(integer_of(words[2])), shape});
    } else if (words.size() == 5 && words[0] == "weight") {
      weights_[words[1]] = weight_of(int(integer_of(words[2], 0, 99)), words[3], words[4]);
      translator_.add_initializer(words[1], weights_[words[1]]);
    } else if (words.size() >= 4) {
      add_node(words);
    }
  }

  Translation finish() {
    if (outputs_.empty()) invalid("no node was translated");
    return translator_.finish(outputs_);
  }

 private:
  void add_node(const std::vector<std::string>& words) {
    SourceNode node{words[0], int(integer_of(words[1], 1, 99)), "", split(words[2], ','), split(words[3], ',')};
    if (words[2] == ",") node.inputs.clear();
    for (const std::string& each : std::span(words).subspan(4)) {
      const Word word = to_word(each);
      node.attributes[word.key] = attribute_of(word.value);
    }
    translator_.add_node(node);
    outputs_ = items_of(words[3]);
  }

  Attribute attribute_of(const std::string& text) const {
    if (text.starts_with('@') && weights_.contains(text.substr(1))) return weights_.at(text.substr(1));
    if (const auto integer = to_integer(text)) return *integer;
    if (const auto real = to_real(text)) return double{float(std::clamp<double>(*real, -FLT_MAX, FLT_MAX))};
    std::vector<int64_t> integers;
    std::vector<double> reals;
    for (const std::string& item : items_of(text)) {
      if (!to_real(item)) return text;
      reals.push_back(*to_real(item));
      if (to_integer(item)) integers.push_back(*to_integer(item));
    }
    return integers.size() == reals.size() ? Attribute(integers) : Attribute(reals);
  }

  Translator translator_;
  std::vector<NamedSize> sizes_;
  std::map<std::string, SourceTensor> weights_;
  std::vector<std::string> outputs_;  // Of the last node that was translated.
};

}  // namespace
}  // namespace hone::impl::translation

// As in the provider, a node that is refused leaves the others to be translated.
void hone::impl::fuzz(std::string_view input) {
  using translation::Halves;
  translation::Model model(input.size() % 2 == 0 ? Halves::kept : Halves::widened);
  for (const std::string& line : split(input, '\n')) {
    unless_refused([&] {
      model.add(split_words(line));
      return true;
    });
  }
  if (const auto translated = unless_refused([&] { return model.finish(); })) try_out(translated->graph);
}
