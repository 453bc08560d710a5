// --only and --set.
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
