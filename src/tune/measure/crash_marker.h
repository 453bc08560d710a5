// Notes in the store which candidate is on trial, so that the next tuning gets past one that took the tuner with it.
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

  // Throws CandidateFailure, and does not call `trial`, if this tag is the culprit.
  void watch(const std::string& tag, const std::function<void()>& trial);

 private:
  Cache& cache_;
  const std::string key_;

  std::string suspect_;
  int64_t deaths_ = 0;
};

}  // namespace hone::impl
