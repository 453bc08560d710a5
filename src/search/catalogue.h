// All the candidates of some engines for one problem.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "measure/built.h"

namespace hone::impl {

struct Candidate {
  size_t engine;  // Its place in the catalogue.
  Config config;
  double estimate;
};

class Catalogue {
 public:
  // Engines that do not apply are left out.
  Catalogue(std::span<const Engine* const> engines, const Problem& problem, bool cold_constants);

  size_t engine_count() const { return entries_.size(); }
  const EngineInfo& info(size_t engine) const { return *entries_[engine].info; }
  const KnobSpace& space(size_t engine) const { return entries_[engine].family->space(); }

  bool has_stages() const;

  // By rising estimate. Of those that the model cannot tell apart, which are mostly the same kernel, only the first.
  std::vector<Candidate> list() const;
  std::optional<Candidate> candidate(size_t engine, const Config& config) const;
  // Nothing if the tag names no candidate of this catalogue.
  std::optional<Candidate> find(std::string_view tag) const;
  std::string tag(const Candidate& candidate) const;
  Notes notes(const Candidate& candidate) const;
  // Those that any of the engine's candidates has.
  Notes possible_notes(size_t engine) const { return info(engine).notes | entries_[engine].family->possible_notes(); }
  bool is_doubtful(const Candidate& candidate) const {
    return entries_[candidate.engine].family->is_doubtful(candidate.config);
  }
  size_t workspace_size(const Candidate& candidate) const {
    return entries_[candidate.engine].family->workspace_size(candidate.config);
  }
  Built build(const Candidate& candidate) const;

 private:
  struct Entry {
    const EngineInfo* info;
    std::unique_ptr<Family> family;
  };

  std::vector<Entry> entries_;
  bool cold_;
};

}  // namespace hone::impl
