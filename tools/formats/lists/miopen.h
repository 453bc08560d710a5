// Command lines of MIOpenDriver, as scripts and logs hold them.
#pragma once

#include "tools/formats/lists/reading.h"
#include "tools/formats/lists/shell.h"

namespace hone::impl::lists {

// If the words are such a command, the index of the driver's name, such as convfp16.
std::optional<size_t> miopen_arguments(Words words);
// `comment` is what follows the command's #.
void read_miopen_command(const std::string& place, Words arguments, std::string_view comment, Reading& reading);

// The nearest problem that the driver can state, with `name` and `count` in a comment; the name must be printable().
// Throws if nothing is near.
std::string miopen_line(const Problem& problem);

}  // namespace hone::impl::lists
