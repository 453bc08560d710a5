#include "tune/search/stepwise_explorer.h"

#include <algorithm>
#include <cmath>

namespace hone::impl {

std::vector<Point> StepwiseExplorer::propose(size_t count) {
  std::vector<Point> batch;
  while (batch.size() < count) {
    std::optional<Point> point = choose();
    if (!point) break;
    enter(*point);
    batch.push_back(std::move(*point));
  }
  return batch;
}

void StepwiseExplorer::observe(const Point& point, std::optional<double> seconds) {
  enter(point).seconds = seconds && std::isfinite(*seconds) ? *seconds : kFailed;
}

std::optional<Point> StepwiseExplorer::next_in_order() {
  while (cursor_ && places_.contains(*cursor_)) cursor_ = space_.after(*cursor_);
  return cursor_;
}

std::optional<Point> StepwiseExplorer::next_at_random() {
  constexpr int kDraws = 64;  // If they all miss, next to nothing is left.
  for (int draw = 0; draw < kDraws && cursor_; ++draw) {
    Point point = space_.sample(random_);
    if (!places_.contains(point)) return point;
  }
  return next_in_order();
}

std::optional<Point> StepwiseExplorer::next_winner() const {
  for (const Relative& relative : relatives_) {
    if (!places_.contains(relative.front().point)) return relative.front().point;
  }
  return std::nullopt;
}

const StepwiseExplorer::Evaluation* StepwiseExplorer::on_record(const Point& point) const {
  const auto found = places_.find(point);
  return found == places_.end() ? nullptr : &record_[found->second];
}

const StepwiseExplorer::Evaluation* StepwiseExplorer::fastest() const {
  const auto time = [](const Evaluation& each) { return each.seconds.value_or(kFailed); };
  const auto best = std::ranges::min_element(record_, {}, time);
  return best == record_.end() || time(*best) == kFailed ? nullptr : &*best;
}

StepwiseExplorer::Evaluation& StepwiseExplorer::enter(const Point& point) {
  const auto [entry, is_new] = places_.try_emplace(point, record_.size());
  if (is_new) record_.push_back({point, std::nullopt});
  return record_[entry->second];
}

}  // namespace hone::impl
