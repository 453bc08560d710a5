// The cells of a table of problems, in the words of spreadsheets, PyTorch and NumPy.
#pragma once

#include <string>
#include <string_view>

namespace hone::impl::lists {

bool is_real_key(std::string_view key);
// The cell as problem text spells it for this key, or for "op". It is empty if the cell gives no value.
// Throws Status::unsupported for a type that hone lacks.
std::string value_of(const std::string& key, const std::string& cell);
// Whether the cell holds sizes, a flag, a type, a layout or the like, and so may change its problem.
bool looks_like_a_value(const std::string& cell);

}  // namespace hone::impl::lists
