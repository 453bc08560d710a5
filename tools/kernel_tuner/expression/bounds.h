// Arithmetic on objects that may be unknown, by their bounds.
#pragma once

#include <span>

#include "tools/kernel_tuner/expression/object.h"

namespace hone::impl {

// One of these. It has bounds if they are all finite numbers.
Object unknown_among(std::span<const Object> objects);
Object unknown_truth();
// Whether it is True, False, or not known to be which.
bool is_truth_value(const Object& object);

// The result is known where both operands are, and where their bounds decide a comparison.
Object applied(Operator apply, const Object& a, const Object& b);

}  // namespace hone::impl
