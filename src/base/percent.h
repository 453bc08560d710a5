// Percent-encoding, as in a URL. Exports and the tags of users' candidates are stored in it, so it must not change.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace hone::impl {

// Writes `%`, the bytes below the blank and those in `reserved` as %XX. All other bytes stay as they are.
std::string percent_encoded(std::string_view text, std::string_view reserved = {});
// Nothing unless two hexadecimal digits follow each `%`.
std::optional<std::string> percent_decoded(std::string_view text);

}  // namespace hone::impl
