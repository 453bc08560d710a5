// Steepest descent through a knob space, on a cost model.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "engine/knobs.h"

namespace hone::impl {

struct Objective {
  // Nothing for a point that is no candidate.
  std::function<std::optional<double>(const Config&)> cost;
  // It is asked only of points that would be an improvement, so it may be slow.
  std::function<bool(const Config&)> admits;
};

struct Step {
  Config config;
  double cost;
};

// The points from `start` to a local minimum. Each step changes the knob that gains most, or else two knobs at once.
// `start` is left out if it is not admitted, and the path is empty if nothing near it is.
std::vector<Step> descend(const KnobSpace& space, const Config& start, const Objective& objective);

}  // namespace hone::impl
