// A space in which every point has been measured before, so that a search can be replayed without a device.
//
// The content tells the format:
// - Kernel Tuner's cache, also one that a killed run left open. The time is `time`, in milliseconds. A failure is a
//   word in `time` or `__error__`.
// - T4, also hone's own. The time is the measurement named `time`, else an objective that has a unit of time, else the
//   mean of `runtimes`. A measurement's own `unit` holds, else `metadata.timeunit`. Without either, runtimes have the
//   unit of a measured time beside them, and the last resort is milliseconds. A failure is an `invalidity`, or a
//   `correctness` of 0.
// The aim is the least time, whatever the file's objective was. Of a repeated configuration, the first entry counts.
//
// A replay uses no device and no store. The search knows which configurations there are, and sees the results of only
// those that it asks for. Its budget counts the replay's own seconds, and not the recorded ones.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "tune/measure/builder.h"
#include "tune/search/space.h"

namespace hone::impl {

struct Recorded {
  Outcome outcome;
  double seconds = 0;
  std::string message = {};
};

struct Recording {
  std::string kernel, device;  // Empty if the file does not say.
  Space space;
  std::map<Point, Recorded> results;
};

// Kernel Tuner's cache or T4 results, gzipped or not. Entries that broke a constraint (`InvalidConfig` or
// `constraints`) lie outside the space.
Recording read_recording(const std::string& path);

// Its runners take the recorded time, or fail as was recorded.
std::unique_ptr<Builder> replaying_builder(std::shared_ptr<const Recording> recording);

}  // namespace hone::impl
