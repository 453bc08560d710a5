// Takes candidates through a builder and a runner, and returns one result for each.
//
// Candidates are built in parallel, then checked and timed one at a time. A race goes in heats of a few, so that few
// packed constants are alive at once. Their samples are interleaved with those of the best candidates of earlier heats,
// which makes times comparable though the machine's speed drifts.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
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
  // Races the best few against each other once more.
  void run_final();
  // Of every call so far. Survivors' times go on improving after their own call has returned.
  const std::vector<Measurement>& results() const { return results_; }

 private:
  struct Entrant {
    size_t index;
    std::function<double()> sample;
    std::vector<double> samples = {};  // Of this heat.
    bool veteran = false;              // Of an earlier one.
  };

  void admit(size_t index, const Built& built);
  void take_sample(Entrant& entrant);
  double seconds(const Entrant& entrant) const;
  void run_heat();
  void keep_survivors();

  const Builder builder_;
  Runner& runner_;
  const Settings settings_;
  std::vector<Measurement> results_;
  std::vector<Entrant> field_;
  int64_t working_ = 0;
};

}  // namespace hone::impl
