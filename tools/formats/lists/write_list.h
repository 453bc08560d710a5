// Problems as the lines of hone's list or of another tool's.
//
// The lines follow the sources of benchdnn and MIOpenDriver, and have not been run through those tools.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tools/formats/lists/item.h"

namespace hone::impl::lists {

enum class ListFormat { hone, benchdnn, miopen };

ListFormat list_format(std::string_view name);

// A line for each item, which must be a problem. Warns of all that the format cannot state. Where that is the shape
// itself, the line is empty; throws if every line is.
std::vector<std::string> write_list(std::span<const Item> items, ListFormat format);

}  // namespace hone::impl::lists
