// What a Size is made of. Only the files that implement it include this.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "graph/size.h"

namespace hone::impl {

using SizeBounds = std::pair<int64_t, int64_t>;

struct Size::Variable {
  enum class Kind { named, quotient, minimum, maximum };
  Kind kind;
  std::string text;  // Its identity.
  SizeBounds bounds;
  SizeBounds clipped;  // As if each open end were closed: see Size::magnitude().
  size_t index = 0;
  Size left = {}, right = {};
};

struct Size::Term {
  int64_t coefficient;
  std::vector<std::shared_ptr<const Variable>> factors;  // In the order of their texts.
};

}  // namespace hone::impl
