// hone tune.
#include <nlohmann/json.hpp>
#include <span>

#include "tools/cli/commands.h"
#include "tools/cli/plan_all.h"
#include "tools/cli/report/output.h"
#include "tools/cli/report/tuning.h"
#include "tools/cli/shortfall.h"
#include "tools/cli/sizes.h"
#include "tools/cli/table.h"

namespace hone::impl::cli {
namespace {

// `problem` is the size that the plan's time belongs to.
Json result_json(const Plan& plan, const Problem& problem) {
  const Measurement& m = plan.measurement();
  return {{"tag", m.tag},
          {"seconds", seconds_or_null(m.seconds)},
          {"source", name(plan.source())},
          {"flops", problem.flops()},
          {"error", m.error},
          {"workspace", m.workspace}};
}

// In these two, `sized` has the plan for each of `sizes`.
Json problems_json(std::span<const Plan> plans, std::span<const SizedProblem> sizes, std::span<const Plan> sized) {
  Json problems = Json::array();
  for (const Plan& plan : plans) {
    const SizedProblem own = own_size(plan);
    Json entry{{"problem", canonical_text(own.given)}, {"name", own.given.name}, {"count", own.given.count}};
    entry.update(result_json(plan, own.problem));
    if (own.given.least) entry["size"] = own.size();
    problems.push_back(std::move(entry));
  }
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (!sizes[i].given.least) continue;
    Json entry{{"size", sizes[i].size()}, {"problem", canonical_text(sizes[i].problem)}};
    entry.update(result_json(sized[i], sizes[i].problem));
    problems[sizes[i].plan]["sizes"].push_back(std::move(entry));
  }
  return problems;
}

// A range has a row without figures, and under it a row for each size.
void print_plans(std::span<const SizedProblem> sizes, std::span<const Plan> sized) {
  Table table({"problem", ">count", ">time", ">GFLOP/s", "source", "plan"});
  for (size_t i = 0; i < sizes.size(); ++i) {
    const Problem& given = sizes[i].given;
    const Measurement& m = sized[i].measurement();
    const std::string count = std::to_string(given.count);
    if (given.least && (i == 0 || sizes[i - 1].plan != sizes[i].plan)) table.add({label_of(given), count});
    table.add({given.least ? "  " + sizes[i].size() : label_of(given), given.least ? "" : count, time_text(m.seconds),
               rate_text(sizes[i].problem.flops(), m.seconds), std::string(name(sized[i].source())), m.tag});
  }
  table.print();
}

}  // namespace

int tune(const Arguments& arguments) {
  const ReportOutput output(arguments);
  Inputs inputs(arguments, Purpose::tuning, "mode=tune ");
  const std::shared_ptr<Context>& context = inputs.context();
  Trials trials;
  const std::vector<Plan> plans =
      plan_all(context, inputs.items, context->options, output.wanted() ? &trials : nullptr);
  const std::vector<SizedProblem> sizes = sample_problems(plans);
  const std::vector<Plan> sized = reshaped_plans(plans, sizes);
  const Shortfall shortfall(context, context->options, plans);
  if (arguments.json) {
    print_json({{"problems", problems_json(plans, sizes, sized)},
                {"untuned", shortfall.untuned()},
                {"unfinished", shortfall.unfinished()}});
  } else if (!output.takes_standard_output()) {
    print_plans(sizes, sized);
    shortfall.print_unfinished();
  }
  if (output.wanted()) {
    Peak peak;
    if (arguments.report) peak.measure(*context->device);
    for (const Plan& plan : sized) peak.note(plan, plan.measurement().seconds);
    Json report = describe_tuning("tune", arguments, context, sizes, sized, trials, inputs);
    describe_shares(report, sized, peak);
    report["untuned"] = shortfall.untuned();
    output.write(std::move(report));
  }
  return shortfall.tell_untuned();
}

}  // namespace hone::impl::cli
