// The search of hone kernel, which keeps a tally of its results so that it can be given up at any moment.
#include <unistd.h>

#include <map>
#include <mutex>

#include "base/log.h"
#include "tools/cli/deadline.h"
#include "tools/cli/kernel.h"
#include "tools/cli/table.h"

namespace hone::impl::cli {
namespace {

// What a search has found so far. It shows that as one line on standard error, if that is a terminal.
class Tally {
 public:
  void start(const SpaceResults& stored, const Space& space, const SpaceTuning& tuning) {
    const std::lock_guard lock(mutex_);
    findings_ = {stored, tuning.device, tuning.first.empty() ? "" : space.tag(tuning.first.front())};
    tuning_ = tuning;
  }

  void add(const Measurement& result) {
    const std::lock_guard lock(mutex_);
    const auto [place, is_new] = places_.try_emplace(result.tag, findings_.results.size());
    (is_new ? findings_.results.emplace_back() : findings_.results[place->second]) = result;
    failures_ += result.failed() ? 1 : 0;
    if (result.ok() && (best_ == 0 || result.seconds < best_)) best_ = result.seconds;
    if (!shown_) return;
    fmt::print(stderr, "\r\033[K{} tried, {} failed, best {}  {:.0f} s", places_.size(), failures_, time_text(best_),
               watch_.seconds());
  }

  void finish(SpaceResults results) {
    const std::lock_guard lock(mutex_);
    findings_.results = std::move(results.results);
    tuning_.reset();
  }

  // A search that is `given_up` may still be running.
  Findings close(bool given_up = false) {
    const std::lock_guard lock(mutex_);
    if (std::exchange(shown_, false) && !places_.empty()) std::fputs("\r\033[K", stderr);
    if (tuning_) excuse_running_candidate(*tuning_);
    if (tuning_ && given_up) postpone(*tuning_);
    return findings_;
  }

 private:
  std::mutex mutex_;
  Findings findings_;
  std::optional<Tuning> tuning_;          // While the search runs.
  std::map<std::string, size_t> places_;  // Of the new results.
  const Stopwatch watch_{};
  bool shown_ = isatty(STDERR_FILENO) != 0;
  int64_t failures_ = 0;
  double best_ = 0;
};

void warn_if_endless(const Space& space, const SpaceTuning& tuning) {
  constexpr double kManyCandidates = 10'000;
  if (const double size = space.size().admitted;
      size > kManyCandidates && tuning.budget == 0 && tuning.max_evaluations == 0)
    warn(fmt::format("there are {:.0f} configurations, and no --budget or --max-evaluations; Ctrl-C ends the search",
                     size));
}

}  // namespace

Findings search(const std::shared_ptr<const Subject>& subject, SpaceTuning tuning, const Options& options,
                Deadline& deadline) {
  const auto store = std::make_shared<Store>(store_place(options.db), options.base_db);
  const auto tally = std::make_shared<Tally>();
  if (tuning.budget > 0) tuning.budget = std::max(tuning.budget - deadline.seconds_spent(), 1e-9);
  try {
    deadline.run([subject, tuning = std::move(tuning), options, store, tally]() mutable {
      tuning.store = store.get();
      const std::unique_ptr<Builder> builder = subject->open(options, tuning);
      warn_if_endless(subject->space, tuning);
      tuning.on_start = [&](const SpaceResults& stored) { tally->start(stored, subject->space, tuning); };
      tuning.on_result = [&](const Measurement& result) { tally->add(result); };
      tally->finish(tune_space(subject->space, *builder, tuning));
    });
  } catch (const Error&) {
    // An interrupt can make the current step fail. The earlier results remain valid.
    if (interrupted()) return tally->close();
    tally->close();
    throw;
  }
  return tally->close(deadline.missed());
}

}  // namespace hone::impl::cli
