// Iterated local search: go to the first faster neighbour until there is none, then start again a few random moves
// away from the fastest point so far.
#include <algorithm>

#include "tune/search/stepwise_explorer.h"

namespace hone::impl {
namespace {

constexpr size_t kRandomStarts = 10;
constexpr int kLeastKick = 3, kMostKick = 8;  // In moves. Fewer mostly lead straight back.

class LocalExplorer final : public StepwiseExplorer {
 public:
  using StepwiseExplorer::StepwiseExplorer;

 private:
  std::optional<Point> choose() override {
    if (std::optional<Point> winner = next_winner()) return winner;
    const Evaluation* best = fastest();
    if (best == nullptr || record().size() < kRandomStarts) return next_at_random();
    if (best->point != best_) move_to(best_ = best->point);
    while (const Evaluation* faster = faster_neighbour()) move_to(faster->point);
    const auto fresh = std::ranges::find_if(neighbours_, [&](const Point& each) { return on_record(each) == nullptr; });
    if (fresh != neighbours_.end()) return *fresh;
    std::optional<Point> start = kick();
    if (start) move_to(*start);
    return start;
  }

  void move_to(const Point& point) {
    centre_ = point;
    neighbours_ = space_.neighbours(point);
    random_.shuffle(neighbours_);
  }

  const Evaluation* faster_neighbour() const {
    const Evaluation* centre = on_record(centre_);
    if (centre == nullptr || !centre->seconds) return nullptr;
    for (const Point& point : neighbours_) {
      const Evaluation* other = on_record(point);
      if (other != nullptr && other->seconds.value_or(kFailed) < *centre->seconds) return other;
    }
    return nullptr;
  }

  std::optional<Point> kick() {
    Point point = best_;
    for (int moves = 1; moves <= kMostKick; ++moves) {
      const std::vector<Point> near = space_.neighbours(point);
      if (near.empty()) break;
      point = near[random_.below(near.size())];
      if (moves >= kLeastKick && on_record(point) == nullptr) return point;
    }
    return next_at_random();
  }

  Point best_, centre_;
  std::vector<Point> neighbours_;
};

}  // namespace

std::unique_ptr<Explorer> local_explorer(const Space& space, uint64_t seed, std::vector<Relative> relatives) {
  return std::make_unique<LocalExplorer>(space, seed, std::move(relatives));
}

}  // namespace hone::impl
