// The text under the flags of `hone COMMAND --help`.
#pragma once

#include <string>
#include <string_view>

namespace hone::impl::cli {

// `command` is as it is typed, such as "db list". An empty one gives the text of `hone --help`.
std::string help_footer(std::string_view command);

}  // namespace hone::impl::cli
