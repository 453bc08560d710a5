#include "tune/search/cluster.h"

#include <algorithm>
#include <bit>

#include "base/fail.h"
#include "base/log.h"
#include "base/words.h"
#include "tune/search/backtracker.h"
#include "tune/search/diagram.h"
#include "tune/search/random.h"

namespace hone::impl {
namespace {

// A step sets one value and tests the conditions that it completes, in some 100 ns if they are interpreted.
constexpr int64_t kStepsToGiveUp = 1 << 25, kStepsInOrder = 1 << 22, kStepsToEstimate = 1 << 20;
constexpr int64_t kStepsToSample = 1 << 16, kStepsToRepair = 1 << 8;
constexpr size_t kMostKnown = 1 << 12;

// For conditions whose diagram would be too large.
class SampledCluster final : public Cluster {
 public:
  SampledCluster(Backtracker backtracker, std::shared_ptr<const Cluster> known)
      : backtracker_(std::move(backtracker)),
        known_(std::move(known)),
        size_(std::max(backtracker_.estimate(kStepsToEstimate), known_->size())),
        share_(size_) {
    for (const size_t member : backtracker_.order()) share_ /= backtracker_.count(member);
  }

  double size() const override { return size_; }
  bool exact() const override { return false; }
  bool admits(const Point& point) const override { return backtracker_.admits(point); }
  void set_first(Point& point) const override { known_->set_first(point); }

  bool advance(Point& point) const override {
    int64_t steps = kStepsToGiveUp;
    if (backtracker_.advance(point, steps)) return true;
    if (steps <= 0)
      warn(fmt::format("the conditions refused {} combinations in a row: the rest are left out", kStepsToGiveUp));
    return false;
  }

  // Drawing until a combination is admitted favours none, where backtracking favours those with few siblings.
  void sample(Point& point, Random& random) const override {
    constexpr double kLeastShareToDraw = 1e-3, kMostDraws = 10 / kLeastShareToDraw;
    for (int draw = 0; share_ >= kLeastShareToDraw && draw < kMostDraws; ++draw) {
      for (const size_t member : backtracker_.order()) point[member] = random.below(backtracker_.count(member));
      if (admits(point)) return;
    }
    int64_t steps = kStepsToSample;
    if (!backtracker_.sample(point, random, steps)) known_->sample(point, random);
  }

  void add_neighbours(const Point& point, std::vector<Point>& neighbours) const override {
    for (const size_t member : backtracker_.order()) {
      for (uint32_t place = 0; place < backtracker_.count(member); ++place) {
        if (!within_reach(point[member], place)) continue;
        Point moved = point;
        moved[member] = place;
        int64_t steps = kStepsToRepair;
        if (backtracker_.repair(moved, member, steps)) neighbours.push_back(std::move(moved));
      }
    }
  }

 private:
  Backtracker backtracker_;
  std::shared_ptr<const Cluster> known_;  // The first points.
  double size_, share_;
};

struct Finding {
  bool found;
  bool certain;
};

Finding find_any(const Backtracker& backtracker, Point& point) {
  int64_t steps = kStepsInOrder;
  if (backtracker.first(point, steps)) return {true, true};
  if (steps > 0) return {false, true};
  Random random(0);
  steps = kStepsToGiveUp;
  const bool found = backtracker.sample(point, random, steps);
  return {found, found || steps > 0};
}

Finding find_any(std::span<const Dimension> dimensions, const std::vector<size_t>& members,
                 const std::vector<Condition>& conditions) {
  const Backtracker backtracker(dimensions, members, conditions);
  if (const auto diagram = diagram_of_conditions(dimensions, backtracker.order(), conditions))
    return {diagram->size() > 0, true};
  Point point(dimensions.size());
  return find_any(backtracker, point);
}

// Blames the first condition that leaves nothing of what the earlier ones admit.
[[noreturn]] void refuse_empty(std::span<const Dimension> dimensions, const std::vector<size_t>& members,
                               const std::vector<Condition>& conditions, Finding finding) {
  auto culprit = conditions.begin();
  for (; culprit + 1 != conditions.end(); ++culprit) {
    const Finding so_far = find_any(dimensions, members, {conditions.begin(), culprit + 1});
    if (so_far.found) continue;
    finding = so_far;
    break;
  }
  const std::string text = printable(culprit->text, 400);
  const std::string_view others = culprit == conditions.begin() ? "" : " that the conditions before it admit";
  if (finding.certain) invalid("the space is empty: the condition '{}' refuses every combination{}", text, others);
  invalid("the space seems empty: in {} tries, the condition '{}' refused every combination{}", kStepsToGiveUp, text,
          others);
}

}  // namespace

bool within_reach(uint32_t from, uint32_t to) {
  constexpr uint32_t kNear = 16;
  const uint32_t apart = std::max(from, to) - std::min(from, to);
  return apart > 0 && (apart < kNear || std::has_single_bit(apart));
}

std::shared_ptr<const Cluster> conditioned_cluster(std::span<const Dimension> dimensions,
                                                   const std::vector<size_t>& members,
                                                   const std::vector<Condition>& conditions) {
  Backtracker backtracker(dimensions, members, conditions);
  if (auto diagram = diagram_of_conditions(dimensions, backtracker.order(), conditions)) {
    if (diagram->size() == 0) refuse_empty(dimensions, members, conditions, {false, true});
    return diagram;
  }
  Point point(dimensions.size());
  if (const Finding finding = find_any(backtracker, point); !finding.found)
    refuse_empty(dimensions, members, conditions, finding);
  const Point any = places_of(point, backtracker.order());

  std::vector<Point> rows;
  int64_t steps = kStepsInOrder;
  bool more = backtracker.first(point, steps);
  for (; more && rows.size() < kMostKnown; more = backtracker.advance(point, steps))
    rows.push_back(places_of(point, backtracker.order()));
  if (!more && steps > 0) return diagram_of_rows(backtracker.order(), std::move(rows));

  rows.push_back(any);
  auto known = diagram_of_rows(backtracker.order(), std::move(rows));
  return std::make_shared<SampledCluster>(std::move(backtracker), std::move(known));
}

}  // namespace hone::impl
