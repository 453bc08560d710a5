// Draws that are the same with every standard library, which its distributions are not.
#pragma once

#include <cstdint>
#include <random>
#include <utility>
#include <vector>

namespace hone::impl {

class Random {
 public:
  explicit Random(uint64_t seed) : bits_(seed) {}

  size_t below(size_t limit) { return bits_() % limit; }
  // From 0 up to, and without, 1.
  double share() { return static_cast<double>(bits_() >> 11) * 0x1p-53; }

  template <class Item>
  void shuffle(std::vector<Item>& items) {
    for (size_t left = items.size(); left > 1; --left) std::swap(items[left - 1], items[below(left)]);
  }

 private:
  std::mt19937_64 bits_;
};

}  // namespace hone::impl
