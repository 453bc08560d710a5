#include "tune/search/cluster.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "base/fail.h"
#include "base/log.h"
#include "base/words.h"
#include "tune/search/backtracker.h"
#include "tune/search/random.h"

namespace hone::impl {
namespace {

// A step sets one value and tests the conditions that it completes, in some 100 ns if they are interpreted.
constexpr int64_t kStepsToGiveUp = 1 << 25, kStepsToList = 1 << 22, kStepsToEstimate = 1 << 20;
constexpr int64_t kStepsToSample = 1 << 16, kStepsToRepair = 1 << 8;
constexpr size_t kMostRows = 1 << 18;

uint32_t distance(uint32_t a, uint32_t b) { return a > b ? a - b : b - a; }

bool within_reach(uint32_t from, uint32_t to) {
  constexpr uint32_t kNear = 16;
  return from != to && (distance(from, to) < kNear || std::has_single_bit(distance(from, to)));
}

class ListedCluster final : public Cluster {
 public:
  ListedCluster(std::span<const Dimension> dimensions, std::vector<size_t> members, std::vector<Point> rows)
      : members_(std::move(members)), rows_(std::move(rows)) {
    for (const size_t member : members_) counts_.push_back(dimensions[member].values.size());
    std::ranges::sort(rows_);
    rows_.erase(std::unique(rows_.begin(), rows_.end()), rows_.end());
  }

  double size() const override { return rows_.size(); }
  bool exact() const override { return true; }
  bool admits(const Point& point) const override { return std::ranges::binary_search(rows_, row_of(point)); }
  void set_first(Point& point) const override { set(point, rows_.front()); }
  void sample(Point& point, Random& random) const override { set(point, rows_[random.below(rows_.size())]); }

  bool advance(Point& point) const override {
    const auto next = std::ranges::upper_bound(rows_, row_of(point));
    if (next != rows_.end()) set(point, *next);
    return next != rows_.end();
  }

  // One pass finds the nearest row for every value of every member.
  void add_neighbours(const Point& point, std::vector<Point>& neighbours) const override {
    struct Nearest {
      uint64_t distance = std::numeric_limits<uint64_t>::max();
      const Point* row = nullptr;
    };
    std::vector<std::vector<Nearest>> nearest;
    nearest.reserve(counts_.size());
    for (const size_t count : counts_) nearest.emplace_back(count);
    const Point own = row_of(point);
    for (const Point& row : rows_) {
      uint64_t apart = 0;  // The count of changes comes first, then their lengths.
      for (size_t i = 0; i < own.size(); ++i)
        apart += (static_cast<uint64_t>(row[i] != own[i]) << 32) + distance(row[i], own[i]);
      for (size_t i = 0; i < own.size(); ++i) {
        if (apart < nearest[i][row[i]].distance) nearest[i][row[i]] = {apart, &row};
      }
    }
    for (size_t i = 0; i < own.size(); ++i) {
      for (uint32_t place = 0; place < counts_[i]; ++place) {
        if (nearest[i][place].row != nullptr && within_reach(own[i], place))
          set(neighbours.emplace_back(point), *nearest[i][place].row);
      }
    }
  }

 private:
  Point row_of(const Point& point) const { return places_of(point, members_); }
  void set(Point& point, const Point& row) const {
    for (size_t i = 0; i < members_.size(); ++i) point[members_[i]] = row[i];
  }

  std::vector<size_t> members_, counts_;
  std::vector<Point> rows_;
};

class SampledCluster final : public Cluster {
 public:
  SampledCluster(Backtracker backtracker, std::shared_ptr<const Cluster> known)
      : backtracker_(std::move(backtracker)),
        known_(std::move(known)),
        size_(std::max(backtracker_.estimate(kStepsToEstimate), known_->size())) {}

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

  void sample(Point& point, Random& random) const override {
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
  std::shared_ptr<const Cluster> known_;  // The points that were met on the attempt to list it.
  double size_;
};

struct Finding {
  bool found;
  bool certain;
};

Finding find_any(const Backtracker& backtracker, Point& point) {
  int64_t steps = kStepsToList;
  if (backtracker.first(point, steps)) return {true, true};
  if (steps > 0) return {false, true};
  Random random(0);
  steps = kStepsToGiveUp;
  const bool found = backtracker.sample(point, random, steps);
  return {found, found || steps > 0};
}

// Blames the first condition with which, and with those before it, nothing is left.
[[noreturn]] void refuse_empty(std::span<const Dimension> dimensions, const std::vector<size_t>& members,
                               const std::vector<Condition>& conditions, Finding finding) {
  Point point(dimensions.size());
  auto culprit = conditions.begin();
  for (; culprit + 1 != conditions.end(); ++culprit) {
    const Finding so_far = find_any(Backtracker(dimensions, members, {conditions.begin(), culprit + 1}), point);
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

std::shared_ptr<const Cluster> listed_cluster(std::span<const Dimension> dimensions, std::vector<size_t> members,
                                              std::vector<Point> rows) {
  return std::make_shared<ListedCluster>(dimensions, std::move(members), std::move(rows));
}

std::shared_ptr<const Cluster> conditioned_cluster(std::span<const Dimension> dimensions,
                                                   const std::vector<size_t>& members,
                                                   const std::vector<Condition>& conditions) {
  Backtracker backtracker(dimensions, members, conditions);
  Point point(dimensions.size());
  if (const Finding finding = find_any(backtracker, point); !finding.found)
    refuse_empty(dimensions, members, conditions, finding);
  const Point any = places_of(point, backtracker.order());

  std::vector<Point> rows;
  int64_t steps = kStepsToList;
  bool more = backtracker.first(point, steps);
  for (; more && rows.size() < kMostRows; more = backtracker.advance(point, steps))
    rows.push_back(places_of(point, backtracker.order()));
  if (!more && steps > 0) return listed_cluster(dimensions, backtracker.order(), std::move(rows));

  rows.push_back(any);
  auto known = listed_cluster(dimensions, backtracker.order(), std::move(rows));
  return std::make_shared<SampledCluster>(std::move(backtracker), std::move(known));
}

}  // namespace hone::impl
