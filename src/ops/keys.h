// The keys of problem text, for readers that must recognise a key before they have a whole problem.
#pragma once

#include <string_view>

#include "base/words.h"
#include "ops/problem.h"

namespace hone::impl {

Names problem_keys();
bool has_key(Operation operation, std::string_view key);

}  // namespace hone::impl
