// What became of one candidate.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

#include "engine/engine.h"

namespace hone::impl {

enum class Outcome { ok, build_failed, run_failed, wrong, crashed, timeout, skipped };
inline constexpr std::array<std::string_view, 7> kOutcomeNames{"ok",      "build_failed", "run_failed", "wrong",
                                                               "crashed", "timeout",      "skipped"};
inline std::string_view name(Outcome outcome) { return kOutcomeNames.at(static_cast<size_t>(outcome)); }

struct Measurement {
  std::string tag;
  Outcome outcome = Outcome::skipped;
  std::string message = {};  // Why it is not ok.
  double seconds = 0;
  double build_seconds = 0;
  double error = 0;  // The relative L2 error on real-valued data.
  Notes notes = 0;
  size_t workspace = 0;
  std::string version = {};  // Of its engine.

  bool ok() const { return outcome == Outcome::ok; }
  bool failed() const { return outcome != Outcome::ok && outcome != Outcome::skipped; }
};

}  // namespace hone::impl
