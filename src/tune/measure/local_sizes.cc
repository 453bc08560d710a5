#include "tune/measure/local_sizes.h"

#include <algorithm>
#include <bit>
#include <set>

#include "base/fail.h"
#include "base/log.h"
#include "tune/measure/rounds.h"
#include "tune/measure/sampling.h"

namespace hone::impl {
namespace {

// No device gains from longer sides, save from powers of two on the first axis.
constexpr WorkSize kLongestSides{64, 32, 32};
constexpr size_t kLongestLine = 256;

// The nearest size to `wish` that the stage permits. Where an axis is too short, the next one makes up for it.
WorkSize fitted(const StageShape& stage, WorkSize wish) {
  size_t spare = 1;
  for (size_t i = 0; i < wish.size(); ++i) {
    const size_t wanted = wish[i] * spare;
    wish[i] = std::min({wanted, stage.range[i], stage.most_sizes[i]});
    while (!stage.ragged && stage.range[i] % wish[i] != 0) --wish[i];
    spare = wanted / wish[i];
  }
  return wish;
}

std::vector<size_t> sides(const StageShape& stage, size_t axis, Breadth breadth) {
  std::vector<size_t> all;
  for (size_t side = 1; side <= std::min(stage.range[axis], axis == 0 ? kLongestLine : kLongestSides[axis]); ++side) {
    const bool plain = side <= kLongestSides[axis] && (breadth == Breadth::exhaustive || stage.range[axis] % side == 0);
    if (plain || std::has_single_bit(side)) all.push_back(side);
  }
  return all;
}

// Whether the challenger is clearly faster than the incumbent. It is eliminated as soon as it falls behind.
bool beats(const WorkSize& challenger, const WorkSize& incumbent, const std::function<double(const WorkSize&)>& time) {
  // The most that the median ratio of their times may be after each round. The last one asks for a clear gain.
  constexpr std::array kMostRatio{1.3, 1.1, 1.0, 1.0, 0.98};
  time(challenger);  // A driver may compile anew for each local size.
  Rounds rounds(2);
  std::vector<double> ratios;
  bool eliminated = false;
  const auto another = [&] {
    if (rounds.count() == 0) return true;
    ratios.push_back(rounds.samples_of(1).back() / std::max(rounds.samples_of(0).back(), 1e-12));
    eliminated = quantile(ratios, 0.5) > kMostRatio[ratios.size() - 1];
    return !eliminated && ratios.size() < kMostRatio.size();
  };
  rounds.run_while([&](size_t i) { return time(i == 0 ? incumbent : challenger); }, another);
  return !eliminated;
}

}  // namespace

std::vector<WorkSize> local_size_candidates(const StageShape& stage, Breadth breadth) {
  std::vector<WorkSize> listed;
  std::set<WorkSize> seen;
  const auto add = [&](const WorkSize& size) {
    if (stage.permits(size) && seen.insert(size).second) listed.push_back(size);
  };
  if (breadth == Breadth::none) return listed;
  add(kDriversChoice);
  // Lines and squares of about a wavefront, for Adreno and desktop GPUs; then the small groups that Mali and CPUs like.
  for (const WorkSize wish : {WorkSize{8, 8, 1}, {64, 1, 1}, {1, 32, 1}, {32, 8, 1}, {4, 1, 1}, {2, 4, 1}, {2, 2, 4}})
    add(fitted(stage, wish));
  for (const Breadth each : {Breadth::normal, Breadth::exhaustive}) {
    if (each > breadth) break;
    const std::vector<size_t> xs = sides(stage, 0, each), ys = sides(stage, 1, each);
    for (const size_t z : sides(stage, 2, each)) {
      for (const size_t y : ys) {
        for (const size_t x : xs) add({x, y, z});
      }
    }
  }
  return listed;
}

LocalSizeChoice search_local_size(const StageShape& stage, Breadth breadth, LocalSizeChoice start,
                                  const std::function<double(const WorkSize&)>& time,
                                  const std::function<bool()>& stop) {
  const std::vector<WorkSize> candidates = local_size_candidates(stage, breadth);
  LocalSizeChoice best = start;
  if (best.tried < std::ssize(candidates)) time(best.size);
  for (; best.tried < std::ssize(candidates) && !stop(); ++best.tried) {
    const WorkSize& challenger = candidates[best.tried];
    try {
      if (challenger != best.size && beats(challenger, best.size, time)) best.size = challenger;
    } catch (const Error& error) {
      log_info(fmt::format("{}: the local size {} fails: {}", stage.id, fmt::join(challenger, "x"), error.what()));
    }
  }
  return best;
}

}  // namespace hone::impl
