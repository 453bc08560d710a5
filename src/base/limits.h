// The limits that all readers of text share. docs/limits.md lists these, and those of single formats.
//
// A file that is too large is refused unread, and a pipe as soon as it has given too much. So a refusal takes little
// more memory than the limit.
#pragma once

#include <cstddef>

namespace hone::impl {

constexpr size_t kMostLineBytes = size_t{1} << 20U;
constexpr size_t kMostLines = 4'000'000;
constexpr size_t kMostTextBytes = size_t{256} << 20U;

}  // namespace hone::impl
