#include "plan/stages.h"

#include <algorithm>
#include <map>

#include "base/fail.h"
#include "base/log.h"
#include "base/stopwatch.h"
#include "plan/variant.h"
#include "tune/measure/device_lock.h"

namespace hone::impl {
namespace {

constexpr size_t kMostRunners = 8;  // That are kept built.

std::vector<StageShape> stages_of(const Kernel& kernel) {
  const auto* staged = dynamic_cast<const StagedKernel*>(&kernel);
  return staged != nullptr ? staged->stages() : std::vector<StageShape>{};
}

}  // namespace

Built resized(const Built& built, std::span<const WorkSize> sizes) {
  return {dynamic_cast<const StagedKernel&>(*built.kernel).with_local_sizes(sizes), built.engine, built.notes,
          built.full_tag};
}

Built StageTuner::with_stored_sizes(const Built& built, const LocalSizeTable* lender) const {
  std::vector<WorkSize> sizes;
  for (const StageShape& stage : stages_of(*built.kernel)) {
    std::optional<LocalSizeChoice> choice = table_.find(stage);
    if (!choice && lender != nullptr) choice = lender->find(stage);
    sizes.push_back(choice ? choice->size : stage.local);
  }
  return sizes.empty() ? built : resized(built, sizes);
}

bool StageTuner::is_wanted(const StageShape& stage) const {
  return !stage.id.empty() && (options_.stages.empty() || std::ranges::count(options_.stages, stage.kind) > 0);
}

LocalSizeChoice StageTuner::start_of(const StageShape& stage) const {
  LocalSizeChoice start = table_.find(stage).value_or(LocalSizeChoice{stage.local});
  if (options_.mode == Mode::retune) start.tried = 0;
  return start;
}

bool StageTuner::is_settled(const Kernel& kernel) const {
  return std::ranges::none_of(stages_of(kernel), [&](const StageShape& stage) {
    return is_wanted(stage) && start_of(stage).tried < std::ssize(local_size_candidates(stage, options_.lws));
  });
}

std::optional<std::vector<WorkSize>> StageTuner::tune(const std::string& tag, const Kernel& kernel, Builder& builder,
                                                      const std::function<bool()>& stop) const {
  const std::vector<StageShape> stages = stages_of(kernel);
  std::vector<WorkSize> sizes(stages.size());
  std::ranges::transform(stages, sizes.begin(), &StageShape::local);
  std::vector<std::pair<std::string, LocalSizeChoice>> found;
  for (size_t i = 0; i < stages.size(); ++i) {
    if (!is_wanted(stages[i]) || stop()) continue;
    std::map<WorkSize, std::unique_ptr<Runner>> runners;
    const auto time = [&](const WorkSize& size) {
      if (!runners.contains(size)) {
        if (runners.size() == kMostRunners) runners.clear();
        Variant variant{tag, sizes, i};
        variant.sizes[i] = size;
        std::unique_ptr<Runner> runner = builder.build(variant.text());
        runner->check();
        runners[size] = std::move(runner);
      }
      return runners[size]->sample();
    };
    found.emplace_back(stages[i].id, search_local_size(stages[i], options_.lws, start_of(stages[i]), time, stop));
    sizes[i] = found.back().second.size;
  }
  if (const Verdict verdict = builder.build(Variant{tag, sizes}.text())->check(); !verdict.right()) {
    warn(fmt::format("the fastest local sizes give a wrong result, and are not kept: {}", verdict.fault));
    return std::nullopt;
  }
  for (const auto& [id, choice] : found) table_.put(id, choice);
  return sizes;
}

WorkSize StageTuner::size_for(const StageShape& stage, const std::function<double(const WorkSize&)>& time,
                              const std::function<bool()>& interrupted) const {
  if (stage.id.empty() || options_.mode == Mode::heuristic) return stage.local;
  const bool known = table_.find(stage).has_value();
  if (options_.mode == Mode::frozen && !known) {
    fail(Status::no_plan, "mode=frozen, and the store has no local size for {}", printable(stage.id));
  }
  const LocalSizeChoice start = start_of(stage);
  if (known && (options_.mode == Mode::cached || options_.mode == Mode::frozen)) return start.size;
  const Stopwatch watch;
  const auto stop = [&] {
    return (interrupted && interrupted()) || watch.seconds() >= options_.budget.value_or(HUGE_VAL);
  };
  // The lock is taken at the first timing, so that a search with nothing left to try waits for nobody.
  std::optional<DeviceLock> lock;
  DeviceLock::Guard locked;
  const auto time_locked = [&](const WorkSize& size) {
    if (!lock) locked = lock.emplace(options_.device).take(stop);
    return time(size);
  };
  const LocalSizeChoice best = search_local_size(stage, options_.lws, start, time_locked, stop);
  if (best.tried > start.tried) table_.put(stage.id, best);
  return best.size;
}

}  // namespace hone::impl
