// Marks in the store which candidate is running, so that the next tuning can skip one that crashed the tuner.
//
// The marker covers a candidate's check and first samples, and not its build. It is a row of the kind "on trial" with
// three fields (fields.h): the tag, how many tuners have begun it, and the last one's process id. The row is empty
// between candidates.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "engine/cache.h"

namespace hone::impl {

class CrashMarker {
 public:
  // `key` names the tuning.
  CrashMarker(Cache& cache, std::string key);

  // Calls `trial` with the marker set. If earlier tunings died twice with this tag marked, throws CandidateFailure
  // instead.
  void watch(const std::string& tag, const std::function<void()>& trial);

 private:
  Cache& cache_;
  const std::string key_;

  std::string suspect_;  // The tag that a dead tuner has left marked.
  int64_t deaths_ = 0;
};

}  // namespace hone::impl
