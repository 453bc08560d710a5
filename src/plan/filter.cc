#include "plan/filter.h"

#include <fnmatch.h>

#include <algorithm>

#include "problem/fail.h"

namespace hone::impl {
namespace {

// Vendors' libraries are loaded only if the name is not one of hone's own.
const Engine* find_engine(const Device& device, std::string_view name) {
  for (const bool with_vendors : {false, true}) {
    for (const Engine* engine : device.engines(with_vendors).engines) {
      if (engine->info().name == name) return engine;
    }
  }
  return nullptr;
}

std::vector<const Engine*> engines_named(const Device& device, const std::string& name) {
  if (name == "native" || name == "all") return device.engines(name == "all").engines;
  if (const Engine* engine = find_engine(device, name)) return {engine};
  const EngineList all = device.engines(true);
  std::vector<std::string_view> names{"native", "all"};
  for (const Engine* engine : all.engines) names.push_back(engine->info().name);
  for (const Absence& absent : all.absent) {
    if (absent.name == name) fail(Status::unsupported, "engines={}: {}", name, absent.reason);
    names.push_back(absent.name);
  }
  invalid("engines={0}: this device has no engine '{0}'; {1}", printable(name), suggestion(name, names));
}

}  // namespace

std::vector<const Engine*> permitted_engines(const Device& device, const Options& options) {
  std::vector<std::string> names = options.engines;
  if (names.empty()) names.emplace_back(device.vendors_by_default() ? "all" : "native");
  std::vector<const Engine*> engines;
  for (const std::string& name : names) {
    for (const Engine* engine : engines_named(device, name)) {
      if ((engine->info().notes & options.deny) == 0 && std::ranges::count(engines, engine) == 0)
        engines.push_back(engine);
    }
  }
  return engines;
}

Catalogue catalogue_for_tag(const Device& device, const Problem& problem, std::string_view tag) {
  const Engine* engine = find_engine(device, engine_of(tag));
  return {{&engine, engine != nullptr ? 1U : 0U}, problem, problem.const_b};
}

Filter::Filter(const Options& options, Predicate predicate)
    : exclude_(options.exclude), max_workspace_(options.max_workspace), predicate_(std::move(predicate)) {}

bool Filter::admits(const Catalogue& catalogue, const Candidate& candidate) const {
  if (exclude_.empty() && !max_workspace_ && !predicate_) return true;
  const std::string tag = catalogue.tag(candidate);
  const EngineInfo& engine = catalogue.info(candidate.engine);
  for (const std::string& glob : exclude_) {
    if (glob == engine.name || fnmatch(glob.c_str(), tag.c_str(), 0) == 0) return false;
  }
  if (!max_workspace_ && !predicate_) return true;
  size_t workspace = 0;
  try {
    workspace = catalogue.build(candidate).kernel->workspace_size();
  } catch (const std::exception&) {
    return true;  // Whoever builds it next reports why it fails.
  }
  return workspace <= max_workspace_.value_or(SIZE_MAX) && (!predicate_ || predicate_(tag, engine.notes, workspace));
}

std::string Filter::scope() const {
  std::vector<std::string> words;
  if (!exclude_.empty()) words.push_back(fmt::format("exclude={}", fmt::join(exclude_, ",")));
  if (max_workspace_) words.push_back(fmt::format("max_workspace={}", *max_workspace_));
  return fmt::format("{}", fmt::join(words, " "));
}

}  // namespace hone::impl
