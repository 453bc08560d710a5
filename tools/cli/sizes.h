// The single sizes at which the commands show, time and check a problem that may have ranges.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "tools/cli/commands.h"

namespace hone::impl::cli {

struct SizedProblem {
  Problem given;    // It may have ranges.
  Problem problem;  // The same at one size.
  size_t plan = 0;  // The index of its plan, in a list of plans for the given problems.

  // "m=37". Empty without ranges.
  std::string size() const;
  // The name or the text of the given problem, and the size.
  std::string label() const;
  // `problem`, `name` and `count`; with ranges also `range` and `size`.
  Json json() const;
};

// Each plan's problem, or for a range each of the sizes that tuning measures.
std::vector<SizedProblem> sample_problems(std::span<const Plan> plans);
// The reshaped plan for each of `sizes`. After an interrupt some plans may be missing, and it stops at the first.
std::vector<Plan> reshaped_plans(std::span<const Plan> plans, std::span<const SizedProblem> sizes);
// Without a plan: the sizes that tuning would measure on this device.
std::vector<Problem> samples_of(const Problem& problem, const Device& device);
// The size that the plan's own tag and time belong to.
SizedProblem own_size(const Plan& plan);

// Throws if the problem has ranges. `subject` is what cannot take them.
void require_one_size(const Problem& problem, std::string_view subject);

}  // namespace hone::impl::cli
