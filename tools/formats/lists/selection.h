// --only and --set.
//
// Both may be repeated, but two values for one key are an error. With --set:
//
// - A range may replace a size, and a size a range.
// - A key that one operation lacks is set on the others. Beside convolutions, `n` leaves each gemm as it is, and beside
//   other problems, `scale` leaves attention as it is. Both give a warning.
// - A key that is at its default follows: `out` follows `dtype`, and `pad_end` follows `pad`.
// - dir=wgrad drops `bias`, `scale` and `reduce`, which a filter gradient does not have.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "tools/formats/lists/item.h"

namespace hone::impl::lists {

// Throws if nothing is left.
void keep_named(std::span<const std::string> globs, std::vector<Item>& items);
// Every item must be a problem. Throws if a key applies to none of them.
void override_keys(std::span<const std::string> settings, std::vector<Item>& items);

}  // namespace hone::impl::lists
