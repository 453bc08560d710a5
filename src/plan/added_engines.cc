#include "plan/added_engines.h"

#include <algorithm>

#include "base/fail.h"

namespace hone::impl {

void AddedEngines::add(std::unique_ptr<Engine> engine) {
  const std::string& name = engine->info().name;
  const std::lock_guard lock(mutex_);
  if (std::ranges::any_of(engines_, [&](const auto& earlier) { return earlier->info().name == name; }))
    invalid("an engine named '{}' has been added before", name);
  engines_.push_back(std::move(engine));
}

std::vector<const Engine*> AddedEngines::list() const {
  const std::lock_guard lock(mutex_);
  std::vector<const Engine*> all(engines_.size());
  std::ranges::transform(engines_, all.begin(), &std::unique_ptr<Engine>::get);
  return all;
}

bool AddedEngines::has(std::string_view name) const {
  return std::ranges::any_of(list(), [&](const Engine* engine) { return engine->info().name == name; });
}

}  // namespace hone::impl
