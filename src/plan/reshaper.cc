#include "plan/reshaper.h"

#include <algorithm>

#include "ops/ranges.h"

namespace hone::impl {
namespace {

class SampleReshaper final : public Reshaper {
 public:
  SampleReshaper(std::shared_ptr<Context> context, Options options, RangeChoices choices)
      : context_(std::move(context)), options_(std::move(options)), range_(std::move(choices)) {
    // Options that name one engine spare a new size the families of all the others.
    for (const Sample& sample : range_.samples)
      with_one_engine_.emplace_back(options_).engines = {std::string(engine_of(sample.choice.tag))};
    if (is_open()) return;
    size_t most = workspace_at(runtime_sizes(range_.problem));
    for (const Sample& sample : range_.samples) {
      if (!covers(range_.problem, sample.problem)) continue;
      // A sample's own size runs its winner, while the sizes round it may start from a leaner one that tied with it.
      most = std::max({most, workspace_at(runtime_sizes(sample.problem)), sample.measurement.workspace});
    }
    options_.max_workspace = std::min(options_.max_workspace.value_or(SIZE_MAX), with_margin(most));
  }

  const Problem& problem() const override { return range_.problem; }
  std::vector<RuntimeSizes> sample_sizes() const override { return range_.sample_sizes; }
  size_t workspace_size() const override { return is_open() ? 0 : options_.max_workspace.value(); }

  Plan plan_for(const RuntimeSizes& sizes) const override {
    Plan plan = planned_for(sizes);
    return plan.problem().const_b == range_.problem.const_b ? std::move(plan)
                                                            : Plan(std::move(plan), at_sizes(range_.problem, sizes));
  }

 private:
  bool is_open() const { return has_open_end(range_.problem); }

  size_t nearest_sample(const RuntimeSizes& sizes) const {
    const auto distance_to = [&](const Sample& sample) { return distance(runtime_sizes(sample.problem), sizes); };
    return std::ranges::min_element(range_.samples, {}, distance_to) - range_.samples.begin();
  }

  // For a size that its sample's choice cannot serve. Any kernel that takes B as an input reads the plain format.
  Selector fallback_at(const RuntimeSizes& sizes) const {
    Problem problem = at_sizes(range_.planned, sizes);
    if (range_.format && range_.format->name != kPlainFormat) return {context_, problem, options_, range_.format};
    problem.const_b = false;
    return {context_, problem, options_};
  }

  size_t workspace_at(const RuntimeSizes& sizes) const {
    const Selector own(context_, at_sizes(range_.planned, sizes), options_, range_.format),
        fallback = fallback_at(sizes);
    const auto fitted = own.fit(range_.samples[nearest_sample(sizes)].choice, own.avoiding());
    const std::vector<Candidate> defaults = fallback.catalogue().defaults(fallback.avoiding());
    return std::max(fitted ? own.catalogue().workspace_size(*fitted) : 0,
                    defaults.empty() ? 0 : fallback.catalogue().workspace_size(defaults.front()));
  }

  Source fitted_source(const Sample& sample) const {
    return sample.is_measured() || range_.source == Source::tag ? Source::neighbour : Source::heuristic;
  }

  // At its own size, a sample that was measured or named by a tag is taken as it is.
  std::optional<Plan> plan_from(const Sample& sample, const Selector& selector) const {
    const Catalogue& catalogue = selector.catalogue();
    const bool is_own_size = runtime_sizes(sample.problem) == runtime_sizes(selector.problem());
    const auto own =
        is_own_size && range_.source != Source::neighbour ? catalogue.find(sample.measurement.tag) : std::nullopt;
    if (own && sample.is_measured())
      return Plan(context_, selector.problem(), selector.build(catalogue, *own), sample.measurement, range_.source,
                  options_.denormals);
    if (own && range_.source == Source::tag) return selector.unmeasured_plan(catalogue, *own, Source::tag);
    return selector.fitted_plan(sample.choice, fitted_source(sample), selector.avoiding());
  }

  Plan planned_for(const RuntimeSizes& sizes) const {
    const Problem problem = at_sizes(range_.planned, sizes);
    const size_t nearest = nearest_sample(sizes);
    const Sample& sample = range_.samples[nearest];
    std::optional<Plan> plan = plan_from(sample, {context_, problem, with_one_engine_[nearest], range_.format});
    if (plan && (is_open() || plan->workspace_size() <= workspace_size())) return std::move(*plan);
    if (plan) {  // Its choice needs more workspace than the range has promised.
      const Selector bounded(context_, problem, options_, range_.format);
      if (auto fitted = bounded.fitted_plan(sample.choice, fitted_source(sample), bounded.avoiding()))
        return std::move(*fitted);
    }
    return fallback_at(sizes).heuristic_plan({});
  }

  const std::shared_ptr<Context> context_;
  Options options_;                       // Its max_workspace is the range's.
  std::vector<Options> with_one_engine_;  // By sample.
  const RangeChoices range_;
};

}  // namespace

// Most of a large workspace holds whole tensors, and grows with the size. The rest holds the threads' blocks, which are
// evened out: a smaller size that just fits one block can need over twice as much as one that is cut in two.
size_t with_margin(size_t workspace) {
  constexpr int64_t kForBlocks = 16 << 20, kForRounding = 4096;
  const auto bytes = int64_t(workspace);
  return bytes == 0 ? 0 : round_up(bytes + std::min(2 * bytes + kForRounding, kForBlocks + bytes / 8), kAlignment);
}

std::shared_ptr<const Reshaper> make_reshaper(std::shared_ptr<Context> context, Options options, RangeChoices choices) {
  return std::make_shared<SampleReshaper>(std::move(context), std::move(options), std::move(choices));
}

}  // namespace hone::impl
