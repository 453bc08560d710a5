// The INPUT arguments of the command line: problem text, or a file whose format its content tells.
//
// Every text format may have any line ending, blank lines, tabs, upper case, no-break spaces, a terminal's colour
// codes, Markdown's fences, and the multiplication sign for x. Names and paths keep their case, and so do
// MIOpenDriver's short flags. A name in double quotes keeps its no-break spaces, except in a table.
#pragma once

#include <cstdio>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "frontends/onnx/model.h"
#include "tools/formats/lists/item.h"

namespace hone::impl {

struct InputOptions {
  std::vector<std::string> set = {};      // `key=value` words that override each problem's own.
  std::vector<std::string> only = {};     // Globs, one of which a problem's name must match.
  std::vector<std::string> dims = {};     // `name=size` or `name=low..high` words for models.
  std::optional<std::string> shard = {};  // "I/N", for read_problems().
  int64_t most_problems = kMostProblems;  // That other tools' sweeps and comma lists may expand to.
  // The command line supplies these, so that this part links no protobuf and no planner. They give the problems that
  // stand for a model, or for a graph's text. The `path` is empty for text that was given directly.
  std::function<std::vector<Item>(FILE* file, const std::string& path, const onnx_reader::SymbolicSizes& sizes)>
      read_model = {};
  std::function<std::vector<Item>(const std::string& text, const std::string& path,
                                  const onnx_reader::SymbolicSizes& sizes)>
      read_graph = {};
  std::function<bool()> may_be_empty = {};  // Whether those two have found work that needs no problem.
};

// Throws at the first bad problem. Repeated lines of a listing are dropped, and equal layers of a model merged.
// With `set`, the hashes of a listing no longer hold, so its lines become problems.
std::vector<Item> read_items(std::span<const std::string> arguments, const InputOptions& options = {});
// The same, with each line of a listing turned into its problem, and damage an error.
std::vector<Item> read_problems(std::span<const std::string> arguments, const InputOptions& options = {});

}  // namespace hone::impl
