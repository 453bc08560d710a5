// The bytes that an argument starts with, or is expected to end with.
#pragma once

#include <cstddef>
#include <vector>

#include "tools/kernel_tuner/kernel/specification.h"

namespace hone::impl {

using Bytes = std::vector<std::byte>;

// The same on every call and every machine.
Bytes contents_of(const Fill& fill, const Argument& argument);

// What a write-only argument starts with: NaN, or an unlikely integer.
inline std::byte poison_of(const ElementType& type) {
  return type.kind == ElementType::real ? std::byte{0xFF} : std::byte{0xA5};
}

}  // namespace hone::impl
