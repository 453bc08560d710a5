// The reference's softmax of one line, which attention's shares.
#pragma once

#include <span>

#include "ops/graph/element.h"

namespace hone::impl {

// In place, and without rounding to the tensor's type.
void softmax_of_line(std::span<Element> line, bool log, Type type);

}  // namespace hone::impl
