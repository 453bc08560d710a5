// Marks in the store which candidate is running, so that the next tuning can skip one that crashed the tuner.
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
