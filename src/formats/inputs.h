// The INPUT arguments of the command line: problem text, or a file whose format its content tells.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/listing/key.h"
#include "problem/problem.h"

namespace hone::impl {

// A line of an input. Exactly one of `problem`, `line` and `damage` is set.
struct Item {
  std::string place;  // "file:line", or empty for text that was given directly.
  std::optional<Problem> problem = {};
  std::optional<listing::Line> line = {};
  std::string damage = {};  // What is wrong with a line of a listing.
};

// Throws at the first bad problem. Repeated lines of a listing are dropped.
std::vector<Item> read_items(std::span<const std::string> arguments);
// The same, with each line of a listing turned into its problem, and damage an error.
std::vector<Item> read_problems(std::span<const std::string> arguments);

}  // namespace hone::impl
