// What a problem's builder is asked to build.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/staged_kernel.h"

namespace hone::impl {

// A plain tag stands for the candidate with its stored local sizes.
struct Variant {
  std::string tag;
  std::vector<WorkSize> sizes = {};  // One for each stage.
  std::optional<size_t> stage = {};  // Only this one is timed, and nothing is checked.

  std::string text() const;
  static Variant parse(std::string_view text);
};

}  // namespace hone::impl
