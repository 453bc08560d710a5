#include "plan/range_planner.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/fail.h"
#include "base/log.h"
#include "ops/ranges.h"
#include "ops/text.h"
#include "plan/misses.h"
#include "plan/shared_budget.h"

namespace hone::impl {
namespace {

// A tag holds whatever the filters say, but for `math`.
Options without_filters_for_tag(Options options, const Context& context) {
  const std::string engine(engine_of(options.tag));
  if (!is_reserved(context.usable_device(), engine) && !context.added_engines.has(engine)) return options;
  options.engines = {engine, "native"};
  options.exclude.clear();
  options.deny = 0;
  options.max_workspace.reset();
  options.max_error_growth.reset();
  return options;
}

PackedFormat format_of(const Sample& sample) { return {sample.format, sample.choice.tag}; }

std::vector<PackedFormat> in_order(const std::multimap<double, PackedFormat>& by_cost) {
  std::vector<PackedFormat> formats;
  formats.reserve(by_cost.size());
  for (const auto& [cost, format] : by_cost) formats.push_back(format);
  return formats;
}

}  // namespace

RangePlanner::RangePlanner(std::shared_ptr<Context> context, Problem problem, Options options, Hooks hooks)
    : context_(std::move(context)),
      problem_(std::move(problem)),
      options_(options.tag.empty() ? std::move(options) : without_filters_for_tag(std::move(options), *context_)),
      hooks_(std::move(hooks)),
      sizes_(problem_, context_->usable_device()),
      planned_(problem_) {
  // A range may end beyond the device's memory, as an upper bound often does. No caller can bind such a size.
  checked_against_memory(at_sizes(problem_, sizes_.pivot), *context_->device);
  if (hooks_.format && !cost_of(*hooks_.format)) hooks_.format.reset();
  if (!problem_.const_b || !options_.tag.empty()) return;
  const std::vector<PackedFormat> formats = hooks_.format ? std::vector{*hooks_.format} : estimated_formats();
  if (formats.empty()) {
    planned_.const_b = false;
  } else {
    untuned_format_ = formats.front();
  }
}

Selector RangePlanner::selector_at(const RuntimeSizes& sizes, std::optional<PackedFormat> format) const {
  return {context_, at_sizes(planned_, sizes), options_, std::move(format)};
}

std::vector<Sample> RangePlanner::stored_at(const RuntimeSizes& sizes, const std::optional<PackedFormat>& format,
                                            size_t most) const {
  const auto alike = std::ranges::find(alike_, sizes, [](const AlikeSize& each) { return runtime_sizes(each.wanted); });
  return stored_samples(*context_, selector_at(sizes, format), options_, most, alike == alike_.end() ? "" : alike->key);
}

std::optional<Sample> RangePlanner::stored_sample(const RuntimeSizes& sizes,
                                                  const std::optional<PackedFormat>& format) const {
  std::vector<Sample> found = stored_at(sizes, format, 1);
  return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
}

std::optional<Sample> RangePlanner::estimated_sample(const RuntimeSizes& sizes,
                                                     const std::optional<PackedFormat>& format) const {
  const Selector selector = selector_at(sizes, format);
  const std::vector<Candidate> defaults = selector.catalogue().defaults(selector.avoiding());
  return defaults.empty() ? std::nullopt : std::optional(selector.sample_of(defaults.front()));
}

std::optional<double> RangePlanner::cost_of(const PackedFormat& format) const {
  for (const RuntimeSizes& end : sizes_.ends) {
    if (std::ranges::count(sizes_.samples, end) == 0 && !estimated_sample(end, format)) return std::nullopt;
  }
  // A larger sample stands for more sizes, and for more of a program's time.
  double sum = 0, weights = 0, weight = 0, surcharge = 1;
  for (const RuntimeSizes& each : sizes_.samples) {
    const std::optional<Sample> sample = estimated_sample(each, format);
    // The pivot's kernel packs the constants, so it must be one that reads them.
    if (!sample || (each == sizes_.pivot && sample->format != format.name)) return std::nullopt;
    if (each == sizes_.pivot) surcharge = surcharge_of(*sample);
    weights += ++weight;
    sum += weight * std::log(sample->estimate + 1e-12);
  }
  return sum / weights + std::log(surcharge);
}

double RangePlanner::surcharge_of(const Sample& sample) const {
  const Selector selector(context_, sample.problem, options_);
  const std::optional<Candidate> candidate = selector.catalogue().find(sample.measurement.tag);
  return candidate ? selector.thrift().surcharge(*candidate) : 1;
}

std::vector<PackedFormat> RangePlanner::estimated_formats() const {
  std::multimap<double, PackedFormat> by_cost;
  std::set<std::string> seen;
  for (const RuntimeSizes& each : {sizes_.pivot, sizes_.samples.front(), sizes_.samples.back()}) {
    const Selector selector = selector_at(each, {});
    for (const Candidate& candidate : selector.catalogue().defaults(selector.avoiding())) {
      const PackedFormat format = format_of(selector.sample_of(candidate));
      if (const auto cost = seen.insert(format.name).second ? cost_of(format) : std::nullopt)
        by_cost.emplace(*cost, format);
    }
  }
  return in_order(by_cost);
}

std::vector<PackedFormat> RangePlanner::measured_formats(const RuntimeSizes& measured) const {
  constexpr size_t kMostJudged = 12;
  if (!untuned_format_ || hooks_.format) return {};
  std::multimap<double, PackedFormat> by_cost;
  for (const Sample& sample : stored_at(measured, {}, kMostJudged)) {
    const PackedFormat format = format_of(sample);
    const std::optional<double> cost = cost_of(format);
    const std::optional<Sample> modelled = estimated_sample(measured, format);
    if (cost && modelled)
      by_cost.emplace(*cost + std::log(sample.measurement.seconds / (modelled->estimate + 1e-12)), format);
  }
  return in_order(by_cost);
}

std::optional<PackedFormat> RangePlanner::format_to_tune() const {
  const std::vector<PackedFormat> measured = measured_formats(sizes_.pivot);
  return measured.empty() ? untuned_format_ : measured.front();
}

void RangePlanner::tune() {
  constexpr double kPivotsShare = 0.4;
  const auto step = [&](const Problem& size, const Options& options, const Hooks& hooks) {
    Planner planner(context_, size, options, hooks);
    const Plan plan = planner.plan();
    if (plan.source() == Source::tuned) source_ = Source::tuned;
    return StepResult{plan.measurement().seconds, !planner.cut_short()};
  };
  Options options = options_;
  Hooks hooks = hooks_;
  const auto allow = [&](double share) {
    if (!options_.budget) return;
    options.budget = share * std::max(0.0, *options_.budget - watch_.seconds());
    hooks.overtime = overtime_of_step(options_, hooks_, watch_.seconds(), *options.budget);
  };
  allow(hooks_.glance || sizes_.samples.size() == 1 ? 1 : kPivotsShare);
  const Problem pivot = at_sizes(planned_, sizes_.pivot);
  bool pivot_finished = step(pivot, options, hooks).finished;
  cut_short_ = hooks_.glance;
  while (!hooks_.glance) {
    hooks.format = format_to_tune();
    std::vector<Problem> others;
    for (const RuntimeSizes& each : sizes_.samples) {
      const bool is_done = each == sizes_.pivot && (stored_sample(each, hooks.format) || !stored_sample(each, {}));
      if (!is_done) others.push_back(at_sizes(planned_, each));
    }
    allow(1);
    cut_short_ = !tune_within_budget(others, options, hooks, [&](size_t i, const Options& own, const Hooks& own_hooks) {
      return step(others[i], own, own_hooks);
    });
    // What the others have left of the budget goes to the pivot, which may then find a better format for them.
    if (pivot_finished || cut_short_ || !is_resumable(options)) break;
    hooks.format = hooks_.format;
    allow(1);
    pivot_finished = step(pivot, options, hooks).finished;
    if (!pivot_finished) break;
  }
  cut_short_ = cut_short_ || !pivot_finished;
  const std::optional<Sample> best = stored_sample(sizes_.pivot, format_to_tune());
  const StoreKey key = store_key(problem_, *context_->device, options_);
  if (best && (source_ == Source::tuned || (!cut_short_ && context_->store.load(key).ranking.empty())))
    context_->store.update(key, [&](const Record&) { return Record{{best->measurement}, {}}; });
}

bool RangePlanner::is_tuned() const {
  const std::optional<PackedFormat> format = format_to_tune();
  const auto is_sample_tuned = [&](const RuntimeSizes& each) {
    return Planner(context_, at_sizes(planned_, each), options_, {.format = format}).is_tuned();
  };
  return StoredSizes(*context_, problem_, options_).covering && std::ranges::all_of(sizes_.samples, is_sample_tuned);
}

// A tag names a candidate of one size, so the first sample for which it does is the only sample.
RangeChoices RangePlanner::tagged_choices() const {
  std::vector<RuntimeSizes> tried{sizes_.pivot, sizes_.ends[1]};
  tried.insert(tried.end(), sizes_.samples.begin(), sizes_.samples.end());
  const auto named = std::ranges::find_if(tried, [&](const RuntimeSizes& each) {
    return catalogue_for_tag(*context_->device, at_sizes(problem_, each), options_.tag, context_->added_engines)
        .find(options_.tag)
        .has_value();
  });
  const Plan plan =
      Planner(context_, at_sizes(problem_, named == tried.end() ? sizes_.pivot : *named), options_).plan();
  const std::optional<PackedFormat> format = problem_.const_b ? std::optional(plan.format()) : std::nullopt;
  if (format && !cost_of(*format))
    invalid("tag={} packs B in a form that does not serve all of {}", printable(options_.tag, 200),
            sizes_text(problem_, problem_));
  const Sample sample{plan.problem(), {plan.full_tag(), HUGE_VAL}, plan.format().name, 0, plan.measurement()};
  return {problem_, planned_, format, sizes_.samples, {sample}, Source::tag};
}

RangeChoices RangePlanner::look_up() {
  const std::optional<Problem> covering = StoredSizes(*context_, problem_, options_).covering;
  if (covering && !is_tuning() && !covers(problem_, *covering)) {
    // Within a wider range that was tuned, that range's samples and format serve.
    RangePlanner wider(context_, *covering, options_, hooks_);
    if (hooks_.format.has_value() == wider.hooks_.format.has_value()) {
      RangeChoices choices = wider.look_up_own(true);
      why_ = wider.why_ + " for " + sizes_text(*covering, *covering);
      planned_.const_b = choices.planned.const_b;
      return {problem_,      planned_, std::move(choices.format), sizes_.samples, std::move(choices.samples),
              choices.source};
    }
  }
  return look_up_own(covering.has_value());
}

std::vector<RuntimeSizes> RangePlanner::stored_sizes() const {
  std::vector<RuntimeSizes> stored;
  for (const Problem& each : StoredSizes(*context_, at_sizes(planned_, sizes_.pivot), options_).sizes) {
    const RuntimeSizes sizes = runtime_sizes(each);
    if (!has_open_end(problem_) && !covers(problem_, each)) continue;
    // The store also gives the problems that have other strides.
    if (const auto own = valid_at(planned_, sizes); own && key_text(*own) == key_text(each)) stored.push_back(sizes);
  }
  return stored;
}

std::vector<RuntimeSizes> RangePlanner::adopt_alike() {
  const auto alike_at = [&](const RuntimeSizes& sizes, bool any_size) {
    return alike_sizes(*context_, at_sizes(planned_, sizes), options_, any_size);
  };
  if (!has_open_end(problem_) && (alike_at(sizes_.ends[0], false).empty() || alike_at(sizes_.ends[1], false).empty()))
    return {};
  alike_ = alike_at(sizes_.pivot, true);
  std::vector<RuntimeSizes> stored;
  stored.reserve(alike_.size());
  for (const AlikeSize& each : alike_) stored.push_back(runtime_sizes(each.wanted));
  if (!stored.empty()) source_ = Source::neighbour;
  return stored;
}

RangeChoices RangePlanner::look_up_own(bool covered) {
  constexpr size_t kMostOtherSizes = 16;
  std::vector<RuntimeSizes> stored = stored_sizes();
  // No tuning covers an open range, so any size will do for it.
  bool takes_any_size = has_open_end(problem_);
  if (hooks_.takes_alike && !is_tuning() && (stored.empty() || !(covered || takes_any_size))) {
    if (std::vector<RuntimeSizes> alike = adopt_alike(); !alike.empty()) {
      stored = std::move(alike);
      takes_any_size = true;
    }
  }
  std::vector<RuntimeSizes> known = sizes_.samples;
  for (const RuntimeSizes& each : stored) {
    if (std::ranges::count(known, each) == 0 && known.size() < sizes_.samples.size() + kMostOtherSizes)
      known.push_back(each);
  }
  const std::optional<RuntimeSizes> nearest_to_pivot = stored.empty() ? std::nullopt : std::optional(stored.front());
  // Of the formats, the best of those in which most samples were measured.
  std::vector<std::optional<PackedFormat>> formats;
  if (nearest_to_pivot) std::ranges::copy(measured_formats(*nearest_to_pivot), std::back_inserter(formats));
  if (formats.empty()) formats.push_back(untuned_format_);
  const auto measured_in = [&](const std::optional<PackedFormat>& format) {
    return std::ranges::count_if(takes_any_size ? known : sizes_.samples,
                                 [&](const RuntimeSizes& each) { return stored_sample(each, format).has_value(); });
  };
  const bool is_settled = is_tuning() && !cut_short_;
  const std::optional<PackedFormat> format =
      is_settled || formats.size() == 1 ? formats.front() : *std::ranges::max_element(formats, {}, measured_in);
  std::vector<Sample> samples;
  for (const RuntimeSizes& each : known) {
    if (auto sample = nearest_to_pivot ? stored_sample(each, format) : std::nullopt)
      samples.push_back(std::move(*sample));
  }
  why_ = fmt::format("{} of its sizes were measured", samples.size());
  if (!alike_.empty()) why_ += " for " + printable(alike_.front().key, 400);
  // What was tuned at one size may pack B in a way that others cannot read. The cost model then chooses.
  const bool is_served = samples.empty() ? takes_any_size && nearest_to_pivot && stored_sample(*nearest_to_pivot, {})
                                         : covered || takes_any_size;
  // The cost model also chooses where all that was measured rounds worse than max_error_growth permits.
  const auto lacks_only_accuracy = [&] {
    if (!options_.max_error_growth || !nearest_to_pivot || !(covered || takes_any_size)) return false;
    Options unbounded = options_;
    unbounded.max_error_growth.reset();
    return !stored_samples(*context_, {context_, at_sizes(planned_, *nearest_to_pivot), unbounded}, unbounded, 1)
                .empty();
  };
  if (!is_tuning() && !is_served && !lacks_only_accuracy()) {
    why_ = covered ? "the stored plans are stale, or the options permit none"
                   : explain_miss(context_->store, store_key(problem_, *context_->device, options_));
    record_miss(problem_);
    if (options_.mode == Mode::frozen) fail(Status::no_plan, "mode=frozen, and {}: {}", why_, canonical_text(problem_));
  }
  return completed(format, std::move(samples));
}

// The cost model chooses for the samples that have no measured size near them.
RangeChoices RangePlanner::completed(std::optional<PackedFormat> format, std::vector<Sample> samples) const {
  for (const RuntimeSizes& each : sizes_.samples) {
    const auto is_near = [&](const Sample& sample) {
      return sample.is_measured() && distance(runtime_sizes(sample.problem), each) < kNearDistance;
    };
    if (auto sample = std::ranges::any_of(samples, is_near) ? std::nullopt : estimated_sample(each, format))
      samples.push_back(std::move(*sample));
  }
  if (samples.empty()) selector_at(sizes_.pivot, format).give_up({});
  return {problem_, planned_, std::move(format), sizes_.samples, std::move(samples), source_};
}

Plan RangePlanner::plan() {
  const bool has_tag = !options_.tag.empty();
  if (!has_tag && is_tuning()) tune();
  why_ = has_tag ? "the tag was asked for" : "mode=heuristic";
  RangeChoices choices = has_tag                            ? tagged_choices()
                         : options_.mode == Mode::heuristic ? completed(untuned_format_, {})
                                                            : look_up();
  // The plan shows the measured size that is nearest to the pivot, and that size's kernel packs the constants.
  const std::optional<PackedFormat> format = choices.format;
  RuntimeSizes typical = sizes_.pivot;
  std::pair least(true, HUGE_VAL);
  for (const Sample& each : choices.samples) {
    const std::pair remoteness(!each.is_measured(), distance(runtime_sizes(each.problem), sizes_.pivot));
    if (remoteness >= least || !covers(problem_, each.problem) || (format && each.format != format->name)) continue;
    least = remoteness;
    typical = runtime_sizes(each.problem);
  }
  const std::shared_ptr<const Reshaper> reshaper = make_reshaper(context_, options_, std::move(choices));
  Plan chosen(reshaper->plan_for(typical), reshaper);
  if (format && chosen.format().name != format->name)
    fail(Status::no_plan, "no candidate can pack B for all of: {}", canonical_text(problem_));
  if (info_wanted()) log_info(fmt::format("{}: {} ({})", canonical_text(problem_), chosen.description(), why_));
  return chosen;
}

}  // namespace hone::impl
