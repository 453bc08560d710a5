// hone tune, and hone find.
#include <nlohmann/json.hpp>

#include "tools/cli/commands.h"
#include "tools/cli/plan_all.h"
#include "tools/cli/progress.h"
#include "tools/cli/report/output.h"
#include "tools/cli/report/tuning.h"
#include "tools/cli/shortfall.h"
#include "tools/cli/table.h"

namespace hone::impl::cli {

int tune(const Arguments& arguments) {
  const ReportOutput output(arguments);
  const std::vector<Item> items = read_problems(arguments.inputs, arguments.reading);
  const auto context = std::make_shared<Context>("mode=tune " + arguments.options);
  Json problems = Json::array();
  Table table({"problem", ">count", ">time", ">GFLOP/s", "source", "plan"});
  Trials trials;
  const std::vector<Plan> plans = plan_all(context, items, context->options, output.wanted() ? &trials : nullptr);
  for (const Plan& plan : plans) {
    const Problem& p = plan.problem();
    const Measurement& m = plan.measurement();
    problems.push_back({{"problem", canonical_text(p)},
                        {"name", p.name},
                        {"count", p.count},
                        {"tag", m.tag},
                        {"seconds", seconds_or_null(m.seconds)},
                        {"source", name(plan.source())},
                        {"flops", p.flops()},
                        {"error", m.error},
                        {"workspace", m.workspace}});
    table.add({label_of(p), std::to_string(p.count), time_text(m.seconds), rate_text(p.flops(), m.seconds),
               std::string(name(plan.source())), m.tag});
  }
  const Shortfall shortfall(context, context->options, plans);
  if (arguments.json) {
    print_json({{"problems", problems}, {"untuned", shortfall.untuned()}, {"unfinished", shortfall.unfinished()}});
  } else if (!output.takes_standard_output()) {
    table.print();
    shortfall.print_unfinished();
  }
  if (output.wanted()) {
    Peak peak;
    if (arguments.report) peak.measure(*context->device);
    for (const Plan& plan : plans) peak.note(plan, plan.measurement().seconds);
    Json report = describe_tuning("tune", arguments, context, plans, trials, items.size());
    describe_shares(report, plans, peak);
    report["untuned"] = shortfall.untuned();
    output.write(std::move(report));
  }
  return shortfall.tell_untuned();
}

int find(const Arguments& arguments) {
  const Problem problem = only_problem(arguments);
  const auto context = std::make_shared<Context>(arguments.options);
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
