#include "ops/key_reader.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "graph/size.h"

namespace hone::impl {
namespace {

// The lower and the upper end of "7", "1..512" or "1..", which is the value of `word` or one axis of it.
std::pair<std::string, std::string> ends_of(const Word& word, const std::string& text) {
  const size_t dots = text.find("..");
  if (dots == std::string::npos) return {text, text};
  const auto range = to_range(text);
  if (!range || range->first > range->second)
    word.refuse("expected a range of whole numbers with the smaller first, such as 1..512");
  return {std::to_string(range->first), std::to_string(range->second)};
}

void refuse_range(const Word& word) {
  if (word.value.find("..") != std::string::npos)
    word.refuse("only a batch, m, tokens and the sizes of 'in' may be ranges");
}

void read_extents(const Word& word, int rank, int64_t least, Spatial& sizes) {
  const std::vector<std::string> parts = split(word.value, 'x');
  if (parts.size() != 1 && std::ssize(parts) != rank) {
    word.refuse(rank == 1 ? "expected one number, as 'in' has"
                          : fmt::format("expected one number, or {} joined by x as 'in' has", rank));
  }
  for (int i = 0; i < rank; ++i) {
    const auto value = to_integer(parts[parts.size() == 1 ? 0 : i]);
    if (!value || *value < least || *value > KeyReader::kLargest) {
      word.refuse(fmt::format("expected whole numbers from {} to 2^48, joined by x", least < 0 ? "-2^48" : "1"));
    }
    sizes[kAxes - rank + i] = *value;
  }
}

}  // namespace

KeyReader::KeyReader(std::span<const std::string> texts) {
  for (const std::string& text : texts) {
    const Word word = to_word(text);
    if (!words_.emplace(word.key, word).second) invalid("the key '{}' is given twice", printable(word.key));
  }
}

const Word* KeyReader::find(std::string_view key) {
  known_.push_back(key);
  const auto found = words_.find(key);
  return found == words_.end() ? nullptr : &found->second;
}

void KeyReader::integer(std::string_view key, int64_t& value, int64_t least, int64_t most) {
  const Word* word = find(key);
  if (word == nullptr) return;
  refuse_range(*word);
  value = word->integer(least, most);
}

void KeyReader::flag(std::string_view key, bool& value) {
  if (const Word* word = find(key)) value = word->flag();
}

void KeyReader::extents(std::string_view key, Spatial& sizes, int rank, int64_t least) {
  const Word* word = find(key);
  if (word == nullptr || rank == 0) return;
  refuse_range(*word);
  read_extents(*word, rank, least, sizes);
}

int64_t KeyReader::read_range(const Word& word, const std::string& text, size_t index) {
  const auto [least, most] = ends_of(word, text);
  lower_ends_[index] = Word{word.key, least}.integer(0, kLargest);
  return Word{word.key, most}.integer(0, kLargest);
}

void KeyReader::runtime_size(std::string_view key, int64_t& value, size_t index) {
  if (const Word* word = find(key)) value = read_range(*word, word->value, index);
}

void KeyReader::runtime_pair(std::string_view key, int64_t& first, int64_t& second) {
  const Word* word = find(key);
  if (word == nullptr) return;
  const std::vector<std::string> sizes = split(word->value, 'x');
  if (sizes.empty() || sizes.size() > 2) word->refuse("expected one size, or two joined by x");
  first = read_range(*word, sizes.front(), kAxes - 1);
  second = read_range(*word, sizes.back(), kAxes);
}

void KeyReader::runtime_axes(std::string_view key, Spatial& sizes, int& rank) {
  const Word* word = find(key);
  if (word == nullptr) return;
  const std::vector<std::string> axes = split(word->value, 'x');
  if (axes.size() > kAxes) word->refuse("expected W, HxW or DxHxW");
  rank = static_cast<int>(axes.size());
  Word lower{word->key, ""}, upper = lower;
  for (const std::string& axis : axes) {
    const auto [least, most] = ends_of(*word, axis);
    lower.value += (&axis == axes.data() ? "" : "x") + least;
    upper.value += (&axis == axes.data() ? "" : "x") + most;
  }
  read_extents(lower, rank, 1, sizes);
  std::ranges::copy(sizes, lower_ends_.begin() + 1);
  read_extents(upper, rank, 1, sizes);
}

// Unknown keys come first, because a required key that seems to be missing is often only misspelt.
void KeyReader::finish(std::string_view operation) const {
  for (const auto& [key, word] : words_) {
    if (std::ranges::find(known_, key) == known_.end()) {
      invalid("{}={}: {} has no key '{}'; {}", printable(key), printable(word.value), operation, printable(key),
              known_.empty() ? "it takes none" : suggestion(key, known_));
    }
  }
  for (const std::string_view key : required_) {
    if (!words_.contains(key)) invalid("{} needs the key '{}'", operation, key);
  }
}

}  // namespace hone::impl
