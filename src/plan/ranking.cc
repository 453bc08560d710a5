#include "plan/ranking.h"

#include <algorithm>
#include <map>

#include "base/fail.h"
#include "tune/measure/sampling.h"

namespace hone::impl {

std::vector<Measurement> combine(std::vector<Measurement> older, std::span<const Measurement> newer) {
  std::map<std::string, size_t> places;
  for (const Measurement& result : older) places.emplace(result.tag, places.size());
  for (const Measurement& result : newer) {
    const auto [place, added] = places.emplace(result.tag, older.size());
    if (added) {
      older.push_back(result);
    } else if (result.outcome != Outcome::skipped) {
      older[place->second] = result;
    }
  }
  return older;
}

void sort_by_time(std::vector<Measurement>& results) {
  std::ranges::stable_sort(results, {}, [](const Measurement& m) {
    return std::pair(m.ok() ? 0 : m.failed() ? 1 : 2, m.seconds);
  });
}

void rank(std::vector<Measurement>& results, std::string_view incumbent) {
  sort_by_time(results);
  auto winner = results.begin();
  for (auto each = results.begin();
       each != results.end() && each->ok() && each->seconds <= results.front().seconds * kTie; ++each) {
    if (each->tag == incumbent || (winner->tag != incumbent && each->workspace < winner->workspace / 2)) winner = each;
  }
  if (!results.empty()) std::rotate(results.begin(), winner, winner + 1);
}

std::string failures_text(std::span<const Measurement> results) {
  constexpr int kMostShown = 8;
  std::string text;
  int count = 0;
  for (const Measurement& result : results) {
    if (result.failed() && ++count <= kMostShown)
      text += fmt::format("\n  {}: {}: {}", result.tag, name(result.outcome), result.message);
  }
  return count > kMostShown ? text + fmt::format("\n  and {} more", count - kMostShown) : text;
}

}  // namespace hone::impl
