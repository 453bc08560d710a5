// The reference's reduction of one set of elements, which pooling and the normalisations share.
#pragma once

#include <span>

#include "ops/graph/element.h"
#include "ops/reduce/op.h"

namespace hone::impl {

// It is not rounded to a floating-point type.
Element reduction_of(Reduction kind, std::span<const Element> elements, Type type);

}  // namespace hone::impl
