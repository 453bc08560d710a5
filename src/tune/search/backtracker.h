// Finds points that meet conditions. It sets one dimension after the other, and tests a condition as soon as it can
// tell, so that a refusal cuts off every combination of the rest.
#pragma once

#include <span>
#include <vector>

#include "tune/search/space.h"

namespace hone::impl {

Point places_of(const Point& point, std::span<const size_t> dimensions);

// A search sets the members of `point`, and takes one from `steps` for each value that it tries. If it returns false
// with steps left, there is no such point.
class Backtracker {
 public:
  // There is at least one member, and each condition uses some of them and no other dimension.
  Backtracker(std::span<const Dimension> dimensions, std::vector<size_t> members, std::vector<Condition> conditions);

  // The members, from the one that changes most slowly.
  const std::vector<size_t>& order() const { return order_; }
  uint32_t count(size_t dimension) const { return counts_[dimension]; }
  bool admits(const Point& point) const;

  bool first(Point& point, int64_t& steps) const;
  bool advance(Point& point, int64_t& steps) const;
  bool sample(Point& point, Random& random, int64_t& steps) const;
  // Keeps one dimension's value, and the others as near to theirs as it can.
  bool repair(Point& point, size_t kept, int64_t& steps) const;

  // How many points there are, by Knuth's random descents.
  double estimate(int64_t steps) const;

 private:
  bool passes(size_t level, const Point& point) const;
  // Whether it passes, and no condition that is still open foresees a refusal.
  bool may_go_on(size_t level, const Point& point) const;
  template <class Choose>
  bool search(Point& point, std::vector<uint32_t> tried, size_t level, int64_t& steps, Choose choose) const;

  std::vector<uint32_t> counts_;
  std::vector<size_t> order_;
  // For each level, which is a place in the order: the conditions whose last dimension it sets, and the other
  // conditions that use its dimension and can foresee a refusal.
  std::vector<std::vector<Condition>> completed_, advanced_;
};

}  // namespace hone::impl
