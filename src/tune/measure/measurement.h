// What became of one candidate.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/engine.h"

namespace hone::impl {

enum class Outcome { ok, build_failed, run_failed, wrong, crashed, timeout, skipped };
inline constexpr std::array<std::string_view, 7> kOutcomeNames{"ok",      "build_failed", "run_failed", "wrong",
                                                               "crashed", "timeout",      "skipped"};
inline std::string_view name(Outcome outcome) { return kOutcomeNames.at(static_cast<size_t>(outcome)); }

inline std::optional<Outcome> outcome_named(std::string_view word) {
  const auto* found = std::ranges::find(kOutcomeNames, word);
  return found == kOutcomeNames.end() ? std::nullopt
                                      : std::optional(static_cast<Outcome>(found - kOutcomeNames.begin()));
}

// The message of a failure that may pass, and so is never stored.
constexpr std::string_view kLackOfMemory = "out of memory";

struct Measurement {
  std::string tag;
  Outcome outcome = Outcome::skipped;
  std::string message = {};  // Why it is not ok.
  double seconds = 0;        // In the store, a timeout has its limit here.
  double build_seconds = 0;
  double error = 0;  // The relative L2 error on real-valued data.
  Notes notes = 0;
  size_t workspace = 0;
  std::string version = {};          // Of its engine.
  std::vector<double> samples = {};  // As they were taken, in seconds. A stored plan has none.

  bool ok() const { return outcome == Outcome::ok; }
  bool failed() const { return outcome != Outcome::ok && outcome != Outcome::skipped; }
  bool lacked_memory() const { return failed() && message == kLackOfMemory; }
};

}  // namespace hone::impl
