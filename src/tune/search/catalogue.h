// All the candidates of some engines for one problem.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/built.h"
#include "engine/ranked_family.h"

namespace hone::impl {

struct Candidate {
  size_t engine;  // Its place in the catalogue.
  Config config;
  double estimate;
};

using Admits = std::function<bool(const Candidate&)>;

// The layout of packed constants that all sizes of a plan must read.
struct PackedFormat {
  std::string name;
  std::string full_tag;  // Of a candidate that has it, at any size.
};

class Catalogue {
 public:
  // Engines that do not apply are left out. A `format` steers the lists and descents below to candidates that can have
  // it, and has_format() tells which do. Tags name the same candidates with it and without.
  Catalogue(std::span<const Engine* const> engines, const Problem& problem, bool cold_constants,
            std::optional<PackedFormat> format = {});

  size_t engine_count() const { return entries_.size(); }
  const EngineInfo& info(size_t engine) const { return *entries_[engine].info; }
  const KnobSpace& space(size_t engine) const { return entries_[engine].family->space(); }

  // Null unless the engine has heuristics of its own.
  const RankedFamily* ranked_family(size_t engine) const {
    return dynamic_cast<const RankedFamily*>(entries_[engine].family.get());
  }

  bool has_stages() const;

  // By rising estimate. Of those with equal descriptions, only the first.
  std::vector<Candidate> list() const;
  // Each engine's default among those that are admitted, by rising estimate. The first is the heuristic choice.
  std::vector<Candidate> defaults(const Admits& admits) const;
  // The way from the candidate nearest to a tag down to one that the cost model cannot improve. The tag may be from
  // another size, device or release. Empty if its engine is not here, or has no admitted candidate.
  std::vector<Candidate> descent_from(std::string_view tag, const Admits& admits) const;
  std::optional<Candidate> candidate(size_t engine, const Config& config) const;
  // Nothing if the tag names no candidate of this catalogue.
  std::optional<Candidate> find(std::string_view tag) const;
  std::string tag(const Candidate& candidate) const;
  std::string full_tag(const Candidate& candidate) const;
  // Equal for the same kernel, whatever the tag.
  std::pair<size_t, Description> identity(const Candidate& candidate) const {
    return {candidate.engine, entries_[candidate.engine].family->describe(candidate.config)};
  }
  const std::optional<PackedFormat>& format() const { return format_; }
  std::string format_of(const Candidate& candidate) const {
    return entries_[candidate.engine].family->constant_format(candidate.config);
  }
  bool has_format(const Candidate& candidate) const { return !format_ || format_of(candidate) == format_->name; }
  Notes notes(const Candidate& candidate) const;
  // Those that any of the engine's candidates has.
  Notes possible_notes(size_t engine) const { return info(engine).notes | entries_[engine].family->possible_notes(); }
  bool is_doubtful(const Candidate& candidate) const {
    return entries_[candidate.engine].family->is_doubtful(candidate.config);
  }
  // As an ErrorModel gives it; 1 if the engine has none.
  double error_growth(const Candidate& candidate) const;
  size_t workspace_size(const Candidate& candidate) const {
    return entries_[candidate.engine].family->workspace_size(candidate.config);
  }
  Built build(const Candidate& candidate) const;

 private:
  struct Entry {
    const EngineInfo* info;
    std::unique_ptr<Family> family;
    std::optional<KnobSpace> pinned = {};  // With the knobs that decide the format at its values.

    const KnobSpace& searched() const { return pinned ? *pinned : family->space(); }
  };

  bool may_have_format(size_t engine) const;
  void list_engine(size_t engine, std::vector<Candidate>& all) const;

  std::vector<Entry> entries_;
  bool cold_;
  std::optional<PackedFormat> format_;
};

}  // namespace hone::impl
