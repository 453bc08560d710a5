// The functions that an expression may call. None of them reaches outside it.
#pragma once

#include <string_view>

#include "tools/kernel_tuner/expression/object.h"

namespace hone::impl {

struct Builtin {
  std::string_view name;
  size_t fewest, most;  // Arguments.
  bool takes_list;      // When it is given one argument.
  Object (*call)(const Object::List& arguments);
};

// Fails, with a suggestion, if there is none.
const Builtin& builtin_named(std::string_view name);

}  // namespace hone::impl
