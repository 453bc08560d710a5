// Converts the sizes and types that other tools state to hone's.
#pragma once

#include <optional>
#include <string_view>

#include "ops/problem.h"

namespace hone::impl::lists {

// Readers take no larger size, so that the arithmetic of one axis cannot overflow.
constexpr int64_t kMostSize = INT32_MAX;

// Sets the pad_end that gives `out` outputs on an axis. Of those that do, and so mean the same, it prefers `pad`, then
// 0.
void fit_pad_end(ConvShape& shape, int axis, int64_t out);

// Whether it is a type that other tools have and hone lacks.
bool is_foreign_type(std::string_view text);
// Throws Status::unsupported for such a type.
Type type_named(std::string_view option, std::string_view text);
// Takes the types by their roles in the forward problem, so the direction must be set. One that is absent is as its
// neighbour, or for the result hone's default.
void set_types(Problem& problem, std::optional<Type> input, std::optional<Type> filter, std::optional<Type> output);

// Checks a problem whose fields were filled in directly, as its text would be checked.
Problem checked(const Problem& problem);

}  // namespace hone::impl::lists
