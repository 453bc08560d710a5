// Whether an output of a user's kernel is near enough to what is expected.
#pragma once

#include "tools/kernel_tuner/kernel/fill.h"
#include "verify/compare.h"

namespace hone::impl {

// Both span the argument. A NaN or an infinity is right only where the same is wanted.
Verdict judge(const Argument& argument, const std::byte* got, const std::byte* wanted, Tolerance tolerance);

// False if it has only poison and NaN, which any kernel that writes nothing would match.
bool holds_a_result(const Argument& argument, const std::byte* data);

}  // namespace hone::impl
