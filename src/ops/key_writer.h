// Writes the key=value words of one problem.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "ops/text.h"

namespace hone::impl {

class KeyWriter {
 public:
  explicit KeyWriter(std::string_view start, bool store_key = false) : text_(start), store_key_(store_key) {}

  // The store's key leaves out the numbers on which no kernel's speed depends.
  bool is_store_key() const { return store_key_; }

  template <class Value>
  void add(std::string_view key, const Value& value) {
    fmt::format_to(std::back_inserter(text_), " {}={}", key, value);
  }

  template <class Value>
  void add_unless(std::string_view key, const Value& value, const std::type_identity_t<Value>& usual) {
    if (value == usual) return;
    if constexpr (std::is_enum_v<Value>) {
      add(key, name(value));
    } else {
      add(key, value);
    }
  }

  void add_flag(std::string_view key, bool value) { add_unless(key, value ? 1 : 0, 0); }

  // Writes a single number if all axes have the same size.
  void add_extents(std::string_view key, const Spatial& sizes, const Spatial& usual, int rank) {
    if (sizes == usual) return;
    const bool uniform =
        std::all_of(sizes.end() - rank, sizes.end(), [&](int64_t size) { return size == sizes.back(); });
    add(key, extents_text(sizes, uniform ? 1 : rank));
  }

  std::string take() { return std::move(text_); }

 private:
  std::string text_;
  bool store_key_;
};

}  // namespace hone::impl
