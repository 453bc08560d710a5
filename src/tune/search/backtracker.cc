#include "tune/search/backtracker.h"

#include <algorithm>
#include <numeric>

#include "tune/search/random.h"

namespace hone::impl {
namespace {

uint32_t in_order(size_t /*level*/, uint32_t attempt) { return attempt; }

// The places below `count`, by their distance from `centre`.
uint32_t outwards(uint32_t centre, uint32_t count, uint32_t attempt) {
  const uint32_t above = count - 1 - centre;
  if (attempt <= 2 * std::min(centre, above)) return attempt % 2 == 0 ? centre - attempt / 2 : centre + attempt / 2 + 1;
  return centre < above ? attempt : count - 1 - attempt;
}

// Visits the places below a count in a random order, without listing them.
struct Scatter {
  Scatter() = default;
  Scatter(uint32_t places, Random& random) : count(places), start(random.below(places)) {
    do stride = 1 + random.below(places);
    while (std::gcd(stride, count) != 1);
  }
  uint32_t operator()(uint32_t attempt) const { return (start + attempt * stride) % count; }

  uint64_t count = 1, start = 0, stride = 1;
};

}  // namespace

Point places_of(const Point& point, std::span<const size_t> dimensions) {
  Point places(dimensions.size());
  std::ranges::transform(dimensions, places.begin(), [&](size_t dimension) { return point[dimension]; });
  return places;
}

Backtracker::Backtracker(std::span<const Dimension> dimensions, std::vector<size_t> members,
                         std::vector<Condition> conditions) {
  for (const Dimension& dimension : dimensions) counts_.push_back(dimension.values.size());
  const auto unset = [&](size_t dimension) { return std::ranges::find(order_, dimension) == order_.end(); };
  const auto open_combinations = [&](const Condition& condition) {
    double combinations = 1;
    for (const size_t used : condition.uses) combinations *= unset(used) ? counts_[used] : 1;
    return combinations;
  };
  // Each time, work towards the condition that can be tested soonest.
  while (order_.size() < members.size()) {
    const auto soonest = std::ranges::min_element(conditions, {}, open_combinations);
    order_.push_back(*std::ranges::find_if(soonest == conditions.end() ? members : soonest->uses, unset));
    const auto complete = std::stable_partition(conditions.begin(), conditions.end(), [&](const Condition& condition) {
      return std::ranges::any_of(condition.uses, unset);
    });
    completed_.emplace_back(complete, conditions.end());
    conditions.erase(complete, conditions.end());
    std::ranges::copy_if(conditions, std::back_inserter(advanced_.emplace_back()), [&](const Condition& condition) {
      return condition.foresee && std::ranges::count(condition.uses, order_.back()) > 0;
    });
  }
}

bool Backtracker::passes(size_t level, const Point& point) const {
  return std::ranges::all_of(completed_[level], [&](const Condition& condition) { return condition.holds(point); });
}

bool Backtracker::may_go_on(size_t level, const Point& point) const {
  if (!passes(level, point)) return false;
  if (advanced_[level].empty()) return true;
  Point begun = point;
  for (const size_t later : std::span(order_).subspan(level + 1)) begun[later] = kUnset;
  return std::ranges::none_of(advanced_[level], [&](const Condition& each) { return each.foresee(begun).refused; });
}

bool Backtracker::admits(const Point& point) const {
  for (size_t level = 0; level < order_.size(); ++level) {
    if (!passes(level, point)) return false;
  }
  return true;
}

// `choose(level, attempt)` gives the place to try. One beyond the values ends the level early.
template <class Choose>
bool Backtracker::search(Point& point, std::vector<uint32_t> tried, size_t level, int64_t& steps, Choose choose) const {
  while (steps > 0) {
    const uint32_t count = counts_[order_[level]];
    const uint32_t place = tried[level] < count ? choose(level, tried[level]++) : count;
    if (place >= count) {
      if (level-- == 0) return false;
      continue;
    }
    --steps;
    point[order_[level]] = place;
    if (!may_go_on(level, point)) continue;
    if (++level == order_.size()) return true;
    tried[level] = 0;
  }
  return false;
}

bool Backtracker::first(Point& point, int64_t& steps) const {
  return search(point, std::vector<uint32_t>(order_.size()), 0, steps, in_order);
}

bool Backtracker::advance(Point& point, int64_t& steps) const {
  std::vector<uint32_t> tried = places_of(point, order_);
  for (uint32_t& each : tried) ++each;
  return search(point, std::move(tried), order_.size() - 1, steps, in_order);
}

bool Backtracker::sample(Point& point, Random& random, int64_t& steps) const {
  std::vector<Scatter> scatters(order_.size());
  const auto choose = [&](size_t level, uint32_t attempt) {
    if (attempt == 0) scatters[level] = Scatter(counts_[order_[level]], random);
    return scatters[level](attempt);
  };
  // A bad early choice can hide a vast subtree with nothing in it, so restart often, with more steps each time.
  for (int64_t allowance = 4 * order_.size(); steps > 0; allowance += 1 + allowance / 8) {
    int64_t left = std::min(allowance, steps);
    steps -= left;
    const bool found = search(point, std::vector<uint32_t>(order_.size()), 0, left, choose);
    steps += left;
    if (found || left > 0) return found;
  }
  return false;
}

bool Backtracker::repair(Point& point, size_t kept, int64_t& steps) const {
  if (admits(point)) return true;
  const Point wanted = point;
  return search(point, std::vector<uint32_t>(order_.size()), 0, steps, [&](size_t level, uint32_t attempt) {
    const size_t dimension = order_[level];
    return dimension == kept && attempt > 0 ? counts_[kept] : outwards(wanted[dimension], counts_[dimension], attempt);
  });
}

double Backtracker::estimate(int64_t steps) const {
  constexpr uint32_t kMostTried = 256;  // Of a longer list of values, a sample shows what share passes.
  Random random(0);
  Point point(counts_.size());
  std::vector<uint32_t> passing;
  double sum = 0, descents = 0;
  for (; steps > 0; ++descents) {
    double points = 1;
    for (size_t level = 0; level < order_.size() && points > 0; ++level) {
      uint32_t& place = point[order_[level]];
      const Scatter scatter(counts_[order_[level]], random);
      const uint32_t tries = std::min<uint32_t>(scatter.count, kMostTried);
      passing.clear();
      for (uint32_t attempt = 0; attempt < tries; ++attempt) {
        place = scatter(attempt);
        if (may_go_on(level, point)) passing.push_back(place);
      }
      steps -= tries;
      points *= static_cast<double>(passing.size()) * scatter.count / tries;
      if (!passing.empty()) place = passing[random.below(passing.size())];
    }
    sum += points;
  }
  return sum / descents;
}

}  // namespace hone::impl
