// Whether a kernel's parameter would read an argument's bytes as numbers of another type.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>

#include "tools/kernel_tuner/kernel/specification.h"

namespace hone::impl {

// The type of a parameter, or of what it points to.
struct NumberType {
  std::string_view name;
  bool real;
  size_t bytes;
};

// As C and C++ spell them. Each integer type stands for its unsigned one too.
inline constexpr auto kNumberTypes = std::to_array<NumberType>({
    {"char", false, 1},
    {"short", false, 2},
    {"int", false, 4},
    {"long", false, 8},
    {"long long", false, 8},
    {"float", true, 4},
    {"double", true, 8},
});

// Signs do not count. Any memory may be taken as bytes, a half or a bfloat16 as 16 bits, and a custom type as anything.
bool fits(const Argument& argument, const NumberType& declared);
// The message if it does not.
std::string type_mismatch(const Argument& argument, const NumberType& declared);

// C++ for a class `hone_check<I, Type, int>`, which fails to compile if `arguments[I]` does not fit a parameter of
// Type.
std::string cpp_type_checks(std::span<const Argument* const> arguments);

}  // namespace hone::impl
