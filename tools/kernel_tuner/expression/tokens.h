// The words, numbers, strings and signs of an expression.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "tools/kernel_tuner/expression/object.h"

namespace hone::impl {

struct Token {
  std::string_view text;  // Empty at the end.
  size_t column;
  std::optional<Object> literal = {};
};

// The last is empty.
std::vector<Token> tokens_of(std::string_view text);

// As C and Python have them.
bool is_identifier(std::string_view text);

}  // namespace hone::impl
