// The keys of problem text, for those who must know one before there is a problem to parse.
#pragma once

#include <string_view>

#include "base/words.h"
#include "ops/problem.h"

namespace hone::impl {

Names problem_keys();
bool has_key(Operation operation, std::string_view key);

}  // namespace hone::impl
