// What the measurer needs of any kind of kernel: a way to build a candidate from its tag, check it and time it.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "hone/error.hpp"
#include "tune/measure/measurement.h"
#include "verify/compare.h"

namespace hone::impl {

// Any other exception counts as build_failed or run_failed, by where it is thrown.
class CandidateFailure : public Error {
 public:
  CandidateFailure(Outcome outcome, const std::string& message)
      : Error(Status::device_error, message), outcome_(outcome) {}
  Outcome outcome() const { return outcome_; }

 private:
  Outcome outcome_;
};

// No candidate is to blame for it, so it ends the tuning.
class BuilderFailure : public Error {
 public:
  using Error::Error;
};

// Runs `action`, and makes whatever it throws the candidate's result. Returns whether it threw nothing.
// If the work is cancelled, no candidate is to blame, and Cancelled is passed on.
bool attempt(Measurement& result, Outcome failure, const std::function<void()>& action);

// A built candidate. Its builder outlives it. Its functions are called one at a time, and may throw.
class Runner {
 public:
  virtual ~Runner() = default;
  // It is called once, before any sample.
  virtual Verdict check() = 0;
  // Times one more run, in seconds.
  virtual double sample() = 0;

  Notes notes = 0;
  size_t workspace = 0;
};

struct Entry {
  Measurement result;                   // As far as building tells.
  std::unique_ptr<Runner> runner = {};  // Null if it failed.
};

class Builder {
 public:
  virtual ~Builder() = default;
  // It is called from several threads at once, and throws if it cannot build.
  virtual std::unique_ptr<Runner> build(const std::string& tag) = 0;
  // It is asked after a runner has thrown. False if that left the device unusable for this process.
  virtual bool healthy() { return true; }
  // Whether its runners run in another process.
  virtual bool isolated() const { return false; }

  // Is told of a candidate that this process is about to build for a plan. A worker then leaves what it has compiled
  // for that in the store.
  virtual void hand_over(const std::string& /*tag*/) {}

  // One entry for each tag, in order.
  virtual std::vector<Entry> build_all(std::span<const std::string> tags, int threads);
  // The `version` of its result may say what the candidate was built from.
  virtual Entry try_build(const std::string& tag);
};

}  // namespace hone::impl
