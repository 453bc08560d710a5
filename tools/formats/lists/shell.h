// The commands in a line of a script or a log. Nothing is expanded, and any text splits without an error.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hone::impl::lists {

using Words = std::span<const std::string>;

struct Command {
  std::vector<std::string> words;   // Without their quotes. A prompt or a log's prefix comes before the program.
  std::vector<std::string> quoted;  // What stood in quotes and holds a blank, and so may be a command itself.
  std::string comment;              // What follows the #, in the last command of a line.
};

std::vector<Command> commands_in(std::string_view line);
// Whether the word is a path to the program, in any case. `name` is in lower case.
bool is_program(std::string_view word, std::string_view name);
// Whether the word is a shell's variable, as scripts have for the path of a program.
inline bool is_variable(std::string_view word) { return word.size() > 1 && word.front() == '$'; }

}  // namespace hone::impl::lists
