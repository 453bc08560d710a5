// Command lines of MIOpenDriver, as scripts and logs hold them.
//
// The drivers are conv, convfp16, convbfp16 and convint8, with short or long flags. MIOPEN_ENABLE_LOGGING_CMD=1 makes a
// program log them. Other drivers, and vectorised or cast tensors, are left out with a warning.
//
// - -F gives a problem for each pass in its mask. The default, 0, is all three.
// - The forward pass of `-m trans` is dir=dgrad, and `-M 0` turns f32 into tf32.
// - The layout is nchw by default. If the tensors' layouts differ, the first that is given of --in_layout, --out_layout
//   and --fil_layout is taken, with a warning.
// - As in the driver, --pad_mode has no effect on a dilated or transposed convolution.
// - An unknown flag is ignored with a warning. One that looks like a slip in a size, such as --stride, is an error.
// - A final comment such as `# name=stem count=2` labels the problem.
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
