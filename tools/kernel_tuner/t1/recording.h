// A space in which every point has been measured before, so that a search can be replayed without a device.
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

// Kernel Tuner's cache or T4 results, gzipped or not. Entries that broke a constraint lie outside the space.
Recording read_recording(const std::string& path);

// Its runners take the recorded time, or fail as was recorded.
std::unique_ptr<Builder> replaying_builder(std::shared_ptr<const Recording> recording);

}  // namespace hone::impl
