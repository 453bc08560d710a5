// hone find.
#include <nlohmann/json.hpp>

#include "tools/cli/commands.h"
#include "tools/cli/progress.h"
#include "tools/cli/reading.h"
#include "tools/cli/sizes.h"
#include "tools/cli/table.h"

namespace hone::impl::cli {

int find(const Arguments& arguments) {
  Inputs inputs(arguments, Purpose::listing);
  const Problem problem = *inputs.only_item().problem;
  require_one_size(problem, "hone find");
  const std::shared_ptr<Context>& context = inputs.context();
  catch_interrupts();
  Progress progress({{.place = "", .problem = problem}});
  Planner planner(context, problem, context->options, {.interrupted = [&] {
                    progress.show(0);
                    return interrupted();
                  }});
  const std::vector<Measurement> results = planner.find();
  progress.clear();
  Json candidates = Json::array();
  Table table({"candidate", "status", ">time", ">GFLOP/s", ">error", ">workspace", ""});
  int64_t skipped = 0;
  for (const Measurement& m : results) {
    candidates.push_back({{"tag", m.tag},
                          {"status", name(m.outcome)},
                          {"seconds", seconds_or_null(m.seconds)},
                          {"message", m.message},
                          {"error", m.error},
                          {"workspace", m.workspace},
                          {"notes", Word{"notes", notes_text(m.notes)}.list()},
                          {"build_seconds", m.build_seconds}});
    if (m.outcome == Outcome::skipped && ++skipped > 0) continue;
    table.add({m.tag, std::string(name(m.outcome)), time_text(m.seconds), rate_text(problem.flops(), m.seconds),
               m.ok() ? fmt::format("{:.1e}", m.error) : "-", std::to_string(m.workspace), m.message});
  }
  arguments.json ? print_json({{"problem", canonical_text(problem)}, {"candidates", candidates}}) : table.print();
  if (!arguments.json && skipped > 0)
    fmt::print("{} more were skipped; --json lists them, with the reasons\n", skipped);
  if (results.empty() || !results.front().ok()) planner.give_up(results);
  return kDone;
}

}  // namespace hone::impl::cli
