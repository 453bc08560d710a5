// What the store holds for one problem, and for one kind of artefact.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "tune/measure/measurement.h"

namespace hone::impl {

inline constexpr std::array<std::string_view, 2> kCacheNames{"hot", "cold"};

struct StoreKey {
  std::string problem;
  std::string device;
  int64_t threads = 1;
  std::string cache;  // One of kCacheNames.

  bool operator==(const StoreKey&) const = default;
  bool operator<(const StoreKey& other) const {
    return std::tie(device, threads, problem, cache) <
           std::tie(other.device, other.threads, other.problem, other.cache);
  }
};

// An engine's search ran to its end. The scope names the filters that narrowed it, if any did.
struct FinishedSearch {
  std::string engine;
  std::string version;
  std::string scope;
  bool operator==(const FinishedSearch&) const = default;
};

struct Record {
  std::vector<Measurement> ranking;  // The chosen plan first, then the others by time, then the failures.
  std::vector<FinishedSearch> finished;
};

using Artefacts = std::map<std::string, std::string>;  // By key.

}  // namespace hone::impl
