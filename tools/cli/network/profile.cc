#include "tools/cli/network/profile.h"

#include <algorithm>

#include "base/stopwatch.h"
#include "tools/cli/network/execution.h"
#include "tools/cli/table.h"
#include "tune/measure/rounds.h"
#include "tune/measure/sampling.h"

namespace hone::impl::cli {
namespace {

// Runs that are timed as a whole alternate with runs that are timed by steps, which on a GPU wait for each.
Json time_execution(const Device& device, const Network& network, const Execution& execution) {
  constexpr RoundLimits kLimits{.fewest = 3, .most = 200, .seconds = 2};
  std::vector<double> totals;
  std::vector<std::vector<double>> samples(execution.plan().steps().size());
  execution.execute();
  for (const Stopwatch watch; !interrupted() && kLimits.want_another(totals.size(), watch.seconds());) {
    totals.push_back(device.time([&] { execution.execute(); }));
    Stopwatch since_last;
    execution.execute([&](size_t step) {
      if (device.is_accelerator()) device.synchronize();
      samples[step].push_back(since_last.seconds());
      since_last = {};
    });
  }
  const auto median = [](const std::vector<double>& times) { return times.empty() ? 0 : quantile(times, 0.5); };
  std::vector<double> seconds(samples.size());
  std::ranges::transform(samples, seconds.begin(), median);
  Json result = plan_json(network, execution.plan(), seconds);
  result.update({{"constant_bytes", execution.plan().constant_size()}, {"seconds", seconds_or_null(median(totals))}});
  return result;
}

size_t untuned_steps(const GraphPlan& plan) {
  return std::ranges::count_if(plan.steps(), [](const StepSummary& step) {
    return step.plan != nullptr && step.plan->source() == Source::heuristic;
  });
}

std::string megabytes_text(const Json& bytes) { return fmt::format("{:.1f} MB", bytes.get<double>() / 1e6); }

}  // namespace

NetworkProfiles profile_networks(Inputs& inputs, GivenArrays arrays, double spent) {
  const bool has_arrays = !arrays.shapes().empty();
  const std::shared_ptr<Context>& context = inputs.context();
  Options options = context->options;
  const bool tunes = options.mode == Mode::tune || options.mode == Mode::retune;
  // The layers have just been measured anew.
  if (options.mode == Mode::retune && !inputs.items.empty()) options.mode = Mode::tune;
  catch_interrupts();
  NetworkProfiles profiles;
  const Stopwatch watch;
  for (const Network& network : inputs.networks) {
    if (interrupted()) break;
    constexpr double kMoment = 1e-6;
    if (options.budget) options.budget = std::max(*context->options.budget - spent - watch.seconds(), kMoment);
    try {
      const Execution execution(context, options, network, std::exchange(arrays, {}));
      profiles.graphs.push_back(time_execution(*context->device, network, execution));
      if (tunes && options.budget) profiles.untuned += untuned_steps(execution.plan());
    } catch (const std::exception& error) {
      if (inputs.items.empty()) throw;
      profiles.graphs.push_back({{"input", network.source()}, {"error", error.what()}});
      // A tag, or a choice of engines, may suit the layers and not the rest.
      const auto* own = dynamic_cast<const Error*>(&error);
      const bool is_expected = own != nullptr && (is_fault_of_input(*own) || own->code() == Status::no_plan);
      if (network.is_optional && !has_arrays && is_expected) continue;
      profiles.failure = std::current_exception();
      break;
    }
  }
  return profiles;
}

void print_profile(const Json& graph) {
  if (graph.contains("error")) return fmt::print("Only the layers were timed: {}\n", graph["error"].get<std::string>());
  struct Total {
    int64_t steps = 0;
    double seconds = 0, flops = 0;
  };
  Total all;
  std::map<std::string, Total> kinds;
  for (const Json& step : graph["steps"]) {
    for (Total* total : {&all, &kinds[step["operations"].get<std::string>()]})
      *total = {total->steps + 1, total->seconds + step["seconds"].get<double>(),
                total->flops + step.value("flops", 0.0)};
  }
  const auto row = [&](const std::string& first, const std::string& second, double seconds, double flops) {
    return std::vector<std::string>{printable(first), second, time_text(seconds),
                                    all.seconds > 0 ? fmt::format("{:.1f}%", 100 * seconds / all.seconds) : "-",
                                    flops > 0 ? rate_text(flops, seconds) : "-"};
  };
  Table steps({"step", "operations", ">time", ">share", ">GFLOP/s", "plan"});
  for (const Json& step : graph["steps"]) {
    std::vector<std::string> cells =
        row(step["name"], printable(step["operations"].get<std::string>()), step["seconds"], step.value("flops", 0.0));
    cells.push_back(step.value("tag", ""));
    steps.add(std::move(cells));
  }
  steps.print();
  std::vector<std::pair<std::string, Total>> sorted(kinds.begin(), kinds.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& kind) { return kind.second.seconds; });
  Table summary({"operations", ">steps", ">time", ">share", ">GFLOP/s"});
  for (const auto& [kind, total] : sorted)
    summary.add(row(kind, std::to_string(total.steps), total.seconds, total.flops));
  summary.add(row("all steps", std::to_string(all.steps), all.seconds, all.flops));
  fmt::print("\n");
  summary.print();
  std::string sizes;
  for (const auto& size : graph["sizes"].items())
    sizes += fmt::format(" {}={}", size.key(), size.value().get<int64_t>());
  fmt::print("\n{} as a whole{}{}: {}, with {} of workspace and {} of constants\n", graph["input"].get<std::string>(),
             sizes.empty() ? "" : ", at", sizes,
             trimmed(time_text(graph["seconds"].is_null() ? 0 : graph["seconds"].get<double>())),
             megabytes_text(graph["workspace"]), megabytes_text(graph["constant_bytes"]));
}

}  // namespace hone::impl::cli
