#include "tools/cli/sizes.h"

#include <nlohmann/json.hpp>

#include "ops/ranges.h"
#include "plan/range_sizes.h"

namespace hone::impl::cli {

std::string SizedProblem::size() const { return sizes_text(given, problem); }

std::string SizedProblem::label() const { return label_of(given) + (given.least ? " at " + size() : ""); }

Json SizedProblem::json() const {
  Json object{{"problem", canonical_text(problem)}, {"name", given.name}, {"count", given.count}};
  if (given.least) object.update({{"range", canonical_text(given)}, {"size", size()}});
  return object;
}

std::vector<SizedProblem> sample_problems(std::span<const Plan> plans) {
  std::vector<SizedProblem> sizes;
  for (size_t i = 0; i < plans.size(); ++i) {
    const Problem& given = plans[i].problem();
    for (const RuntimeSizes& each : plans[i].sample_sizes()) sizes.push_back({given, at_sizes(given, each), i});
  }
  return sizes;
}

std::vector<Plan> reshaped_plans(std::span<const Plan> plans, std::span<const SizedProblem> sizes) {
  std::vector<Plan> reshaped;
  for (const SizedProblem& size : sizes) {
    if (size.plan >= plans.size() || labelled_text(plans[size.plan].problem()) != labelled_text(size.given)) break;
    reshaped.push_back(plans[size.plan].reshape(runtime_sizes(size.problem)));
  }
  return reshaped;
}

std::vector<Problem> samples_of(const Problem& problem, const Device& device) {
  if (!problem.least) return {problem};
  const RangeSizes sizes(problem, device);
  std::vector<Problem> samples;
  samples.reserve(sizes.samples.size());
  for (const RuntimeSizes& each : sizes.samples) samples.push_back(at_sizes(problem, each));
  return samples;
}

SizedProblem own_size(const Plan& plan) { return {plan.problem(), at_sizes(plan.problem(), plan.typical_sizes())}; }

void require_one_size(const Problem& problem, std::string_view subject) {
  if (!problem.least) return;
  invalid("{} takes one size, and {} is a range; give a size with --set, or with --dim for a model", subject,
          sizes_text(problem, problem));
}

}  // namespace hone::impl::cli
