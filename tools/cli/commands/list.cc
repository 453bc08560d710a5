// hone list.
#include <nlohmann/json.hpp>

#include "tools/cli/network/commands.h"
#include "tools/formats/lists/write_list.h"

namespace hone::impl::cli {

int list(const Arguments& arguments) {
  if (lower_case(arguments.format) == "graph") return list_graphs(arguments);
  if (lower_case(arguments.format) == "steps") return list_steps(arguments);
  const lists::ListFormat format = lists::list_format(arguments.format.empty() ? "hone" : arguments.format);
  const std::vector<Item> items = Inputs(arguments, Purpose::listing).items;
  const std::vector<std::string> lines = lists::write_list(items, format);
  Json problems = Json::array();
  for (size_t i = 0; i < items.size(); ++i) {
    if (!arguments.json) {
      if (!lines[i].empty()) fmt::print("{}\n", lines[i]);
      continue;
    }
    const Problem& problem = *items[i].problem;
    problems.push_back({{"problem", canonical_text(problem)}, {"name", problem.name}, {"count", problem.count}});
    if (format != lists::ListFormat::hone) problems.back()["line"] = lines[i].empty() ? Json() : Json(lines[i]);
  }
  if (arguments.json) print_json({{"problems", problems}});
  return kDone;
}

}  // namespace hone::impl::cli
