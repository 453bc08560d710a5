#include "tune/search/catalogue.h"

#include <algorithm>
#include <set>

#include "engine/descent.h"
#include "engine/error_model.h"

namespace hone::impl {
namespace {

void sort_by_estimate(std::vector<Candidate>& candidates) {
  std::ranges::stable_sort(candidates, {}, &Candidate::estimate);
}

}  // namespace

Catalogue::Catalogue(std::span<const Engine* const> engines, const Problem& problem, bool cold_constants,
                     std::optional<PackedFormat> format)
    : cold_(cold_constants), format_(std::move(format)) {
  for (const Engine* engine : engines) {
    std::unique_ptr<Family> family = engine->family(problem);
    if (!family) continue;
    if (!family->reads_constants()) format_.reset();
    Entry& entry = entries_.emplace_back(Entry{&engine->info(), std::move(family)});
    const KnobSpace& space = entry.family->space();
    if (format_ && engine_of(format_->full_tag) == entry.info->name)
      entry.pinned = space.with_format_of(space.nearest(format_->full_tag));
  }
}

// Only constants that are read as they were given are common to several engines.
bool Catalogue::may_have_format(size_t engine) const {
  return !format_ || format_->name == kPlainFormat || entries_[engine].pinned;
}

std::optional<Candidate> Catalogue::candidate(size_t engine, const Config& config) const {
  const std::optional<double> estimate = entries_[engine].family->estimate(config, cold_);
  if (!estimate) return std::nullopt;
  return Candidate{engine, config, *estimate};
}

bool Catalogue::has_stages() const {
  return std::ranges::any_of(entries_, [](const Entry& entry) { return entry.info->staged; });
}

void Catalogue::list_engine(size_t engine, std::vector<Candidate>& all) const {
  std::set<Description> seen;
  entries_[engine].searched().for_each([&](const Config& config) {
    const std::optional<Candidate> found = candidate(engine, config);
    if (found && seen.insert(entries_[engine].family->describe(config)).second) all.push_back(*found);
  });
}

std::vector<Candidate> Catalogue::list() const {
  std::vector<Candidate> all;
  for (size_t engine = 0; engine < entries_.size(); ++engine) {
    if (may_have_format(engine)) list_engine(engine, all);
  }
  sort_by_estimate(all);
  return all;
}

std::vector<Candidate> Catalogue::defaults(const Admits& admits) const {
  std::vector<Candidate> found;
  for (size_t engine = 0; engine < entries_.size(); ++engine) {
    if (format_ && entries_[engine].pinned) {
      if (const auto path = descent_from(format_->full_tag, admits); !path.empty()) found.push_back(path.back());
    } else if (may_have_format(engine)) {
      const auto config = entries_[engine].family->default_config(cold_, [&](const Config& each) {
        return admits({engine, each, 0});
      });
      if (config) found.push_back(candidate(engine, *config).value());
    }
  }
  sort_by_estimate(found);
  return found;
}

std::vector<Candidate> Catalogue::descent_from(std::string_view tag, const Admits& admits) const {
  const auto entry = std::ranges::find(entries_, engine_of(tag),
                                       [](const Entry& each) -> const std::string& { return each.info->name; });
  const size_t engine = entry - entries_.begin();
  if (entry == entries_.end() || !may_have_format(engine)) return {};
  const Objective objective{[&](const Config& config) { return entry->family->estimate(config, cold_); },
                            [&](const Config& config) {
                              return admits({engine, config, 0});
                            }};
  std::vector<Candidate> path;
  for (const Step& step : descend(entry->searched(), entry->searched().nearest(tag), objective))
    path.push_back({engine, step.config, step.cost});
  if (!path.empty()) return path;
  // A narrow filter can leave nothing near the tag, and yet something elsewhere.
  list_engine(engine, path);
  sort_by_estimate(path);
  const auto best = std::ranges::find_if(path, admits);
  return best == path.end() ? std::vector<Candidate>{} : std::vector{*best};
}

std::optional<Candidate> Catalogue::find(std::string_view tag) const {
  for (size_t engine = 0; engine < entries_.size(); ++engine) {
    if (info(engine).name != engine_of(tag)) continue;
    if (const auto config = space(engine).parse(tag)) return candidate(engine, *config);
  }
  return std::nullopt;
}

std::string Catalogue::tag(const Candidate& candidate) const {
  return space(candidate.engine).tag(info(candidate.engine).name, candidate.config);
}

std::string Catalogue::full_tag(const Candidate& candidate) const {
  return space(candidate.engine).full_tag(info(candidate.engine).name, candidate.config);
}

Notes Catalogue::notes(const Candidate& candidate) const {
  return info(candidate.engine).notes | entries_[candidate.engine].family->notes(candidate.config);
}

double Catalogue::error_growth(const Candidate& candidate) const {
  const auto* model = dynamic_cast<const ErrorModel*>(entries_[candidate.engine].family.get());
  return model != nullptr ? model->error_growth(candidate.config) : 1;
}

Built Catalogue::build(const Candidate& candidate) const {
  return {entries_[candidate.engine].family->build(candidate.config), entries_[candidate.engine].info, notes(candidate),
          full_tag(candidate)};
}

}  // namespace hone::impl
