// The parts of a report (report.h) that every command describes alike.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "tools/cli/commands.h"

namespace hone::impl::cli {

// A `stored` result is not part of this run's search.
Json describe_candidate(const Measurement& result, bool stored);

// Of a compiler's log, the first line that reports an error.
std::string gist_of(const std::string& message);

using OptionValues = std::map<std::string, std::string>;
// Those of the flags and of $HONE_OPTIONS.
OptionValues given_options(const Arguments& arguments);
std::vector<std::string> as_flags(const OptionValues& values);

// A line that a POSIX shell splits into exactly these words.
std::string shell_line(std::span<const std::string> words);

}  // namespace hone::impl::cli
