#include "engine/engine.h"

#include "engine/descent.h"

namespace hone::impl {

std::optional<Config> Family::default_config(bool cold_constants,
                                             const std::function<bool(const Config&)>& admits) const {
  const Objective objective{[&](const Config& config) { return estimate(config, cold_constants); }, admits};
  std::optional<Step> best;
  // Knobs that depend on each other leave local minima, so there is a start at each end of the space and in its middle.
  for (const double position : {0.5, 0.0, 1.0}) {
    const std::vector<Step> path = descend(space(), space().at(position), objective);
    if (!path.empty() && (!best || path.back().cost < best->cost)) best = path.back();
  }
  return best ? std::optional(best->config) : std::nullopt;
}

}  // namespace hone::impl
