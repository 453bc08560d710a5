// Reads the key=value words of one problem.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/words.h"
#include "ops/axes.h"

namespace hone::impl {

// Asking for a key marks it as known, so that finish() can refuse the others. A key that the text lacks leaves its
// value as it was. The names of keys must outlive the reader.
class KeyReader {
 public:
  static constexpr int64_t kLargest = int64_t{1} << 48;

  explicit KeyReader(std::span<const std::string> texts);

  // Null if the text lacks the key.
  const Word* find(std::string_view key);
  void integer(std::string_view key, int64_t& value, int64_t least, int64_t most = kLargest);
  void flag(std::string_view key, bool& value);
  template <class Enum>
  void choice(std::string_view key, Enum& value, Names names) {
    if (const Word* word = find(key)) value = static_cast<Enum>(word->choice(names));
  }
  // A number for each of the last `rank` axes, joined by x, or one number for them all.
  void extents(std::string_view key, Spatial& sizes, int rank, int64_t least);

  // These read sizes that may be ranges. The result gets the upper ends, and lower_ends() the lower ones.
  // `index` is the size's index in RuntimeSizes.
  void runtime_size(std::string_view key, int64_t& value, size_t index);
  // The number of axes that the text gives becomes `rank`.
  void runtime_axes(std::string_view key, Spatial& sizes, int& rank);
  // The last two sizes, joined by x, or one text for both. They may be 0.
  void runtime_pair(std::string_view key, int64_t& first, int64_t& second);
  const RuntimeSizes& lower_ends() const { return lower_ends_; }

  void require(std::initializer_list<std::string_view> keys) { required_.insert(required_.end(), keys); }
  Names known() const { return known_; }
  // Throws if the text has a key that nobody asked for, or lacks a required one.
  void finish(std::string_view operation) const;

 private:
  // Returns the upper end of `text`, which is the value of `word` or one axis of it.
  int64_t read_range(const Word& word, const std::string& text, size_t index);

  std::map<std::string, Word, std::less<>> words_;
  std::vector<std::string_view> known_, required_;
  RuntimeSizes lower_ends_{1, 1, 1, 1};
};

}  // namespace hone::impl
