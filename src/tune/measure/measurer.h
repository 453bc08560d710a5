// Takes candidates through a builder, and returns one result for each.
//
// Candidates are built in parallel, then checked and timed one at a time. A race takes them in batches, so that few
// packed constants are alive at once. A batch is timed in rounds, and a candidate that falls behind is eliminated. The
// best of earlier batches, the incumbents, run in those rounds too. The machine's speed drifts, so each sample is
// divided by the drift of its round: the factor by which the incumbents ran slower than their known times.
//
// A candidate's time is the median of its samples, because the fastest sample would favour whichever candidate met a
// quiet moment.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tune/measure/builder.h"
#include "tune/measure/crash_marker.h"
#include "tune/measure/device_lock.h"
#include "tune/measure/in_progress.h"
#include "tune/measure/measurement.h"
#include "tune/measure/rounds.h"
#include "tune/measure/sampling.h"

namespace hone::impl {

class Measurer {
 public:
  struct Settings {
    Sampling sampling = Sampling::race;
    int threads = 1;          // For building.
    std::string device = {};  // As the option. Measurers that name the same one share its lock.
    // Is told how many candidates have worked so far. It returns why no more should be tried, or nothing.
    std::function<std::string(int64_t working)> reason_to_stop = {};
    // Is asked during slow steps whether to give them up. That candidate and all later ones are then skipped.
    std::function<bool()> abandon = {};
    // Is told of each candidate as soon as it has been tried, and again if it fails later.
    std::function<void(const Measurement&)> on_result = {};
    CrashMarker* crash_marker = nullptr;
    // It is kept up to date. After a step was abandoned, it holds the candidates of that step.
    InProgress* in_progress = nullptr;
  };

  Measurer(Builder& builder, Settings settings)
      : builder_(builder), settings_(std::move(settings)), device_lock_(settings_.device) {}

  // One result for each tag, in order.
  std::vector<Measurement> measure(std::span<const std::string> tags);
  // Races the best few against each other once more, and scales all times to the machine's faster rounds.
  void run_final();
  // Of every call so far. The incumbents' times go on improving after their own call has returned.
  const std::vector<Measurement>& results() const { return results_; }

 private:
  // A candidate that has been built, and is not yet eliminated.
  struct Contender {
    size_t index;  // Of its result.
    std::unique_ptr<Runner> runner;
    std::vector<double> samples = {};  // Corrected for drift.
    bool incumbent = false;            // Whether it has survived an earlier batch.
  };

  std::vector<Entry> build(std::span<const std::string> tags);
  std::string reason_to_stop(int64_t working) const;
  // Runs a step on these candidates. Returns false if the step, or an earlier one, was abandoned.
  bool complete(std::span<const std::string> tags, const std::function<void()>& step);
  DeviceLock::Guard lock_device();
  // Checks it, and adds it to the batch if it is right.
  void admit(Contender contender);
  void check_and_time(Contender& contender);
  double sample(const Contender& contender);
  // A failure becomes the candidate's result.
  std::optional<double> try_sample(const Contender& contender);
  void report(const Measurement& result) const;
  double seconds(const Contender& contender) const;
  // Those of the batch that run in the round with this number.
  std::vector<size_t> schedule(size_t round) const;
  void correct_for_drift(const Rounds::Round& round);
  void race_batch();

  Builder& builder_;
  const Settings settings_;
  DeviceLock device_lock_;
  std::vector<Measurement> results_;
  std::vector<Contender> batch_;  // The incumbents, the fastest first, and then the new candidates.
  std::vector<double> drifts_;    // Of every round.
  int64_t working_ = 0;
  bool abandoned_ = false;
};

}  // namespace hone::impl
