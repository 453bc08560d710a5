#include "plan/filter.h"

#include <fnmatch.h>

#include <algorithm>

#include "base/digest.h"
#include "base/fail.h"

namespace hone::impl {
namespace {

EngineList with_added(EngineList list, const AddedEngines& added) {
  std::ranges::copy(added.list(), std::back_inserter(list.engines));
  return list;
}

// Vendors' libraries are loaded only if no other engine has the name.
const Engine* find_engine(const Device& device, std::string_view name, const AddedEngines& added) {
  for (const bool with_vendors : {false, true}) {
    for (const Engine* engine : with_added(device.engines(with_vendors), added).engines) {
      if (engine->info().name == name) return engine;
    }
  }
  return nullptr;
}

std::vector<const Engine*> engines_named(const Device& device, const std::string& name, const AddedEngines& added) {
  if (name == "native") return device.engines(false).engines;
  if (const Engine* engine = name == "all" ? nullptr : find_engine(device, name, added)) return {engine};
  const EngineList all = with_added(device.engines(true), added);
  if (name == "all") return all.engines;
  std::vector<std::string_view> names{"native", "all"};
  for (const Engine* engine : all.engines) names.push_back(engine->info().name);
  for (const Absence& absent : all.absent) {
    if (absent.name == name) fail(Status::unsupported, "engines={}: {}", name, absent.reason);
    names.push_back(absent.name);
  }
  invalid("engines={0}: this device has no engine '{0}'; {1}", printable(name), suggestion(name, names));
}

}  // namespace

std::vector<const Engine*> permitted_engines(const Device& device, const Options& options, const AddedEngines& added) {
  std::vector<std::string> names = options.engines;
  if (names.empty()) {
    names.emplace_back(device.vendors_by_default() ? "all" : "native");
    for (const Engine* engine : added.list()) names.push_back(engine->info().name);
  }
  std::vector<const Engine*> engines;
  for (const std::string& name : names) {
    for (const Engine* engine : engines_named(device, name, added)) {
      if ((engine->info().notes & options.deny) == 0 && std::ranges::count(engines, engine) == 0)
        engines.push_back(engine);
    }
  }
  return engines;
}

Catalogue catalogue_for_tag(const Device& device, const Problem& problem, std::string_view tag,
                            const AddedEngines& added) {
  const Engine* engine = find_engine(device, engine_of(tag), added);
  return {{&engine, engine != nullptr ? 1U : 0U}, problem, problem.const_b};
}

bool is_reserved(const Device& device, std::string_view name) {
  return name == "native" || name == "all" || find_engine(device, name, {}) != nullptr ||
         std::ranges::count(device.engines(true).absent, name, &Absence::name) > 0;
}

Filter::Filter(const Options& options, Predicate predicate)
    : denied_(options.denied()),
      exclude_(options.exclude),
      max_workspace_(options.max_workspace),
      max_error_growth_(options.max_error_growth),
      predicate_(std::move(predicate)) {}

bool Filter::rounds_too_much(const Catalogue& catalogue, const Candidate& candidate) const {
  return max_error_growth_ && catalogue.error_growth(candidate) > double(*max_error_growth_);
}

bool Filter::admits(const Catalogue& catalogue, const Candidate& candidate) const {
  const Notes notes = catalogue.notes(candidate);
  if ((notes & denied_) != 0 || !catalogue.has_format(candidate)) return false;
  if (rounds_too_much(catalogue, candidate)) return false;
  if (exclude_.empty() && !max_workspace_ && !predicate_) return true;
  const std::string tag = catalogue.tag(candidate);
  const EngineInfo& engine = catalogue.info(candidate.engine);
  for (const std::string& glob : exclude_) {
    if (glob == engine.name || fnmatch(glob.c_str(), tag.c_str(), 0) == 0) return false;
  }
  if (!max_workspace_ && !predicate_) return true;
  size_t workspace = 0;
  try {
    workspace = catalogue.workspace_size(candidate);
  } catch (const std::exception&) {
    return true;  // Whoever builds it next reports why it fails.
  }
  return workspace <= max_workspace_.value_or(SIZE_MAX) && (!predicate_ || predicate_(tag, notes, workspace));
}

std::vector<std::string> Filter::scope(const Catalogue& catalogue, size_t engine) const {
  std::vector<std::string> words;
  // Of hone's own engines, `deny` leaves out all candidates or none.
  if (const Notes asked = denied_ & ~kNeedConsent; catalogue.info(engine).vendor && asked != 0)
    words.push_back("deny=" + notes_text(asked));
  if (const Notes loose = denied_ & kNeedConsent & catalogue.possible_notes(engine); loose != 0)
    words.push_back("deny=" + notes_text(loose));
  if (!exclude_.empty()) words.push_back(fmt::format("exclude={}", fmt::join(exclude_, ",")));
  if (max_workspace_) words.push_back(fmt::format("max_workspace={}", *max_workspace_));
  if (max_error_growth_ && (catalogue.info(engine).notes & kWinograd) != 0)
    words.push_back(fmt::format("max_error_growth={}", *max_error_growth_));
  if (catalogue.format()) words.push_back("format=" + digest_of(catalogue.format()->name));
  return words;
}

}  // namespace hone::impl
