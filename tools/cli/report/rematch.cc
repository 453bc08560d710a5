#include "tools/cli/report/rematch.h"

#include <algorithm>
#include <memory>
#include <optional>

#include "base/cancellation.h"
#include "base/log.h"
#include "base/stopwatch.h"
#include "plan/problem_builder.h"
#include "tune/measure/device_lock.h"
#include "tune/measure/rounds.h"
#include "tune/measure/sampling.h"

namespace hone::impl::cli {
namespace {

// The rounds that were run before an interrupt stay in `rounds`.
void time_again(Builder& builder, std::string_view device, const std::vector<std::string>& tags, Rounds& rounds) {
  constexpr RoundLimits kLimits{.fewest = 5, .most = 41, .seconds = 0.1};
  std::vector<std::unique_ptr<Runner>> runners;
  for (const std::string& tag : tags) {
    if (interrupted()) return;
    runners.push_back(builder.build(tag));
  }
  DeviceLock lock(device);
  const DeviceLock::Guard locked = lock.take(interrupted);
  for (const std::unique_ptr<Runner>& runner : runners) {
    if (interrupted()) return;
    if (const Verdict verdict = runner->check(); !verdict.right()) fail(Status::no_plan, "{}", verdict.fault);
    if (interrupted()) return;
    runner->sample();  // The first finds the caches as the check left them.
  }
  const Stopwatch watch;
  rounds.run_while([&](size_t i) { return interrupted() ? std::nullopt : std::optional(runners[i]->sample()); },
                   [&] { return !interrupted() && kLimits.want_another(rounds.count(), watch.seconds()); });
}

}  // namespace

std::vector<double> rematch(Context& context, const Problem& problem, const Catalogue& catalogue,
                            const std::string& winner, const std::vector<std::string>& rivals) {
  std::vector<std::string> tags{winner};
  for (const std::string& tag : rivals) {
    if (!tag.empty() && std::ranges::count(tags, tag) == 0) tags.push_back(tag);
  }
  std::vector<double> ratios(rivals.size());
  Rounds rounds(tags.size());
  if (tags.size() > 1) {
    if (interrupted()) return ratios;
    try {
      Cancellation::run(interrupted, [&] {
        time_again(*problem_builder(context, problem, context.options, catalogue, nullptr), context.options.device,
                   tags, rounds);
      });
    } catch (const std::exception& error) {
      warn(fmt::format("the report cannot compare the plan of {}: {}", label_of(problem), error.what()));
      return ratios;
    }
    if (rounds.totals().empty()) return ratios;  // An interrupt came before the first round was complete.
  }
  const auto median = [&](const std::string& tag) {
    return quantile(rounds.samples_of(size_t(std::ranges::find(tags, tag) - tags.begin())), 0.5);
  };
  std::ranges::transform(rivals, ratios.begin(), [&](const std::string& tag) {
    if (tag.empty() || tag == winner) return tag.empty() ? 0.0 : 1.0;
    return median(tag) / median(winner);
  });
  return ratios;
}

}  // namespace hone::impl::cli
