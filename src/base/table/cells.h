// Undoing what spreadsheets do to a table.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/words.h"

namespace hone::impl {

// 64 for 64.0 or 6.4E+01, and if `is_real` 0.5 for 0,5. Other text comes back as it is.
// Throws if a mark may set off either thousands or decimals.
std::string plain_number(const Word& cell, bool is_real);
// Throws if the row's first text says that it sums the others: it would pass for one of them.
void refuse_totals(std::span<const std::string> cells);

}  // namespace hone::impl
