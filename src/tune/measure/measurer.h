// Takes candidates through a builder, and returns one result for each.
//
// Candidates are built in parallel, then checked and timed one at a time. A race goes in heats of a few, so that few
// packed constants are alive at once. A heat goes in rounds, in which the best of earlier heats run too. The machine's
// speed drifts, so each sample is divided by the pace of its round: how the known candidates ran against their times.
#pragma once

#include <algorithm>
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
#include "tune/measure/measurement.h"
#include "tune/measure/sampling.h"

namespace hone::impl {

// The seconds by which a step that is under way when a budget ends may overrun it, before it is abandoned.
inline double overtime_for(double budget) { return std::max(1.0, budget / 5); }

class Measurer {
 public:
  struct Settings {
    Sampling sampling = Sampling::race;
    int threads = 1;          // For building.
    std::string device = {};  // As the option. Those who name the same one take turns.
    // Is told how many candidates have worked so far. It returns why no more should be tried, or nothing.
    std::function<std::string(int64_t working)> reason_to_stop = {};
    // Is asked during slow steps whether to give them up. The candidate in hand and all later ones are then skipped.
    std::function<bool()> abandon = {};
    // Is told of each candidate as soon as it has been tried, and again if it fails later.
    std::function<void(const Measurement&)> on_result = {};
    CrashMarker* crash_marker = nullptr;
  };

  Measurer(Builder& builder, Settings settings)
      : builder_(builder), settings_(std::move(settings)), device_lock_(settings_.device) {}

  // One result for each tag, in order.
  std::vector<Measurement> measure(std::span<const std::string> tags);
  // Races the best few against each other once more, and scales all times to the machine's faster rounds.
  void run_final();
  // Of every call so far. Survivors' times go on improving after their own call has returned.
  const std::vector<Measurement>& results() const { return results_; }

 private:
  struct Entrant {
    size_t index;
    std::unique_ptr<Runner> runner;
    std::vector<double> samples = {};  // At the pace of the first round.
    bool veteran = false;              // Of an earlier heat.
  };

  std::vector<Entry> build(std::span<const std::string> tags);
  std::string reason_to_stop(int64_t working) const;
  // Returns false if the step, or an earlier one, was abandoned.
  bool complete(const std::function<void()>& step);
  DeviceLock::Guard take_turn();
  void admit(Entrant entrant);
  void try_out(Entrant& entrant);
  double sample(const Entrant& entrant);
  void report(const Measurement& result) const;
  std::optional<double> take_sample(const Entrant& entrant);
  void run_round(std::span<Entrant* const> runners);
  double seconds(const Entrant& entrant) const;
  void run_rounds();
  void run_heat();

  Builder& builder_;
  const Settings settings_;
  DeviceLock device_lock_;
  std::vector<Measurement> results_;
  std::vector<Entrant> field_;
  std::vector<double> paces_;
  int64_t working_ = 0;
  bool abandoned_ = false;
};

}  // namespace hone::impl
