// Sets of the numbers below a count, which start apart and are joined.
#pragma once

#include <cstddef>
#include <numeric>
#include <vector>

namespace hone::impl {

class DisjointSets {
 public:
  explicit DisjointSets(size_t count) : leaders_(count) { std::iota(leaders_.begin(), leaders_.end(), 0); }

  // The member that stands for the whole set.
  size_t leader_of(size_t member) {
    while (leaders_[member] != member) member = leaders_[member] = leaders_[leaders_[member]];
    return member;
  }

  // The leader of `other` then leads both.
  void join(size_t one, size_t other) { leaders_[leader_of(one)] = leader_of(other); }

 private:
  std::vector<size_t> leaders_;
};

}  // namespace hone::impl
