// A GPU engine's candidate for a device that need not be there.
#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "backends/gpu/algorithm.h"
#include "base/fail.h"
#include "ops/text.h"

namespace hone::impl {

struct GpuChoice {
  std::string tag;
  std::vector<gpu::Stage> stages;
};

// The engine's candidate with this tag. If that is only the engine's name, it is the one that costs least.
inline GpuChoice gpu_choice(const gpu::Traits& traits, const std::string& problem, const std::string& tag,
                            const std::vector<gpu::Algorithm>& all = gpu::portable_algorithms()) {
  const gpu::Setting setting = gpu::setting_of(parse_problem(problem), traits);
  const gpu::Algorithm& algorithm =
      *std::ranges::find_if(all, [&](const auto& each) { return tag.starts_with(each.info.name); });
  const KnobSpace space = algorithm.space(setting).value();
  std::optional<Config> chosen = space.parse(tag);
  if (tag == algorithm.info.name) {
    double least = HUGE_VAL;
    space.for_each([&](const Config& config) {
      if (const auto cost = algorithm.cost(setting, config); cost && cost->seconds < least)
        least = cost->seconds, chosen = config;
    });
  }
  if (!chosen || !algorithm.cost(setting, *chosen))
    fail(Status::unsupported, "{} is no candidate for {}", tag, problem);
  return {space.tag(algorithm.info.name, *chosen), gpu::recipe_of(algorithm, setting, *chosen).stages};
}

}  // namespace hone::impl
