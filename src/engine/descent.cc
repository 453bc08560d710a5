#include "engine/descent.h"

#include <cmath>

namespace hone::impl {

std::vector<Step> descend(const KnobSpace& space, const Config& start, const Objective& objective) {
  Step best{start, HUGE_VAL};
  const auto consider = [&](const Config& config) {
    const std::optional<double> cost = objective.cost(config);
    if (cost && *cost < best.cost && objective.admits(config)) best = {config, *cost};
  };
  std::vector<Step> path;
  consider(start);
  if (best.cost < HUGE_VAL) path.push_back(best);
  for (;;) {
    const Step here = best;
    space.for_each_change(here.config, 0, [&](const Config& config, size_t /*knob*/) { consider(config); });
    if (best.cost == here.cost) {
      space.for_each_change(here.config, 0, [&](const Config& first, size_t knob) {
        space.for_each_change(first, knob + 1, [&](const Config& both, size_t /*knob*/) { consider(both); });
      });
    }
    if (best.cost == here.cost) return path;
    path.push_back(best);
  }
}

}  // namespace hone::impl
