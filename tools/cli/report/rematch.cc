#include "tools/cli/report/rematch.h"

#include <algorithm>
#include <map>

#include "base/cancellation.h"
#include "base/log.h"
#include "plan/problem_builder.h"

namespace hone::impl::cli {
namespace {

using Samples = std::map<std::string, std::vector<double>>;  // By tag.

void take_rounds(Builder& builder, std::string_view device, Samples& samples) {
  constexpr int kFewestRounds = 5, kMostRounds = 41;
  constexpr double kSeconds = 0.1;
  std::vector<std::pair<std::unique_ptr<Runner>, std::vector<double>*>> field;
  for (auto& [tag, taken] : samples) {
    if (interrupted()) return;
    field.emplace_back(builder.build(tag), &taken);
  }
  DeviceLock lock(device);
  const DeviceLock::Guard turn = lock.take(interrupted);
  for (const auto& [runner, taken] : field) {
    if (interrupted()) return;
    if (const Verdict verdict = runner->check(); !verdict.right()) fail(Status::no_plan, "{}", verdict.fault);
    if (interrupted()) return;
    runner->sample();  // The first finds the caches as the check left them.
  }
  const Stopwatch watch;
  for (int round = 0; round < kFewestRounds || (round < kMostRounds && watch.seconds() < kSeconds); ++round) {
    for (const auto& [runner, taken] : field) {
      if (interrupted()) return;
      taken->push_back(runner->sample());
    }
    std::ranges::reverse(field);
  }
}

}  // namespace

std::vector<double> rematch(Context& context, const Problem& problem, const Catalogue& catalogue,
                            const std::string& winner, const std::vector<std::string>& rivals) {
  Samples samples{{winner, {}}};
  for (const std::string& tag : rivals) {
    if (!tag.empty()) samples[tag];
  }
  std::vector<double> ratios(rivals.size());
  if (samples.size() > 1) {
    if (interrupted()) return ratios;
    try {
      Cancellation::run(interrupted, [&] {
        take_rounds(*problem_builder(context, problem, context.options, catalogue, nullptr), context.options.device,
                    samples);
      });
    } catch (const std::exception& error) {
      warn(fmt::format("the report cannot compare the plan of {}: {}", label_of(problem), error.what()));
      return ratios;
    }
    // The rounds before an interrupt count.
    if (std::ranges::any_of(samples, [](const auto& each) { return each.second.empty(); })) return ratios;
  }
  std::ranges::transform(rivals, ratios.begin(), [&](const std::string& tag) {
    if (tag.empty() || tag == winner) return tag.empty() ? 0.0 : 1.0;
    return quantile(samples.at(tag), 0.5) / quantile(samples.at(winner), 0.5);
  });
  return ratios;
}

}  // namespace hone::impl::cli
