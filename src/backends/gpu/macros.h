// A nest as the macros that kernels/common.cl describes.
#pragma once

#include <string>
#include <string_view>

#include "backends/gpu/operands.h"
#include "base/fail.h"

namespace hone::impl::gpu {

template <class Value>
std::string define(std::string_view name, const Value& value) {
  if constexpr (std::is_same_v<Value, bool>) return fmt::format("#define {} {:d}\n", name, value);
  return fmt::format("#define {} {}\n", name, value);
}

// The sizes, and the places and types of the operands. Stages for which these are equal behave alike.
std::string shape_macros(const Problem& problem, const Nest& nest, int64_t width);
// The epilogue, which does nothing unless the nest is final.
std::string epilogue_macros(const Problem& problem, const Nest& nest, int64_t width);
// The operands X and W, and the sizes, of the nest's direct product, if it has one.
std::string direct_macros(const Problem& problem, const Nest& nest, int64_t width);

}  // namespace hone::impl::gpu
