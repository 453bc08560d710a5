// Takes candidates through a builder and a runner, and returns one result for each.
//
// Candidates are built in parallel, then checked and timed one at a time. A race goes in heats of a few, so that few
// packed constants are alive at once. A heat goes in rounds, in which the best of earlier heats run too. The machine's
// speed drifts, so each sample is divided by the pace of its round: how the known candidates ran against their times.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "measure/measurement.h"
#include "measure/sampling.h"
#include "verify/compare.h"

namespace hone::impl {

struct Built {
  std::shared_ptr<const Kernel> kernel;
  const EngineInfo* engine = nullptr;
};

// It is called from several threads at once, and throws if it cannot build.
using Builder = std::function<Built(const std::string& tag)>;

class Runner {
 public:
  virtual ~Runner() = default;
  // Either may throw, and so may the sampler.
  virtual Verdict check(const Built& built) = 0;
  // Each call of the result times the kernel once more. It holds whatever that needs.
  virtual std::function<double()> sampler(const Built& built) = 0;
};

class Measurer {
 public:
  struct Settings {
    Sampling sampling = Sampling::race;
    std::function<void(int64_t, const std::function<void(int64_t)>&)> parallel_for;
    // Is told how many candidates have worked so far. It returns why no more should be tried, or nothing.
    std::function<std::string(int64_t working)> reason_to_stop = {};
  };

  Measurer(Builder builder, Runner& runner, Settings settings)
      : builder_(std::move(builder)), runner_(runner), settings_(std::move(settings)) {}

  // One result for each tag, in order.
  std::vector<Measurement> measure(std::span<const std::string> tags);
  // Races the best few against each other once more, and scales all times to the machine's faster rounds.
  void run_final();
  // Of every call so far. Survivors' times go on improving after their own call has returned.
  const std::vector<Measurement>& results() const { return results_; }

 private:
  struct Entrant {
    size_t index;
    std::function<double()> sample;
    std::vector<double> samples = {};  // At the pace of the first round.
    bool veteran = false;              // Of an earlier heat.
  };

  void admit(size_t index, const Built& built);
  std::optional<double> take_sample(const Entrant& entrant);
  void run_round(std::span<Entrant* const> runners);
  double seconds(const Entrant& entrant) const;
  void run_heat();

  const Builder builder_;
  Runner& runner_;
  const Settings settings_;
  std::vector<Measurement> results_;
  std::vector<Entrant> field_;
  std::vector<double> paces_;
  int64_t working_ = 0;
};

}  // namespace hone::impl
